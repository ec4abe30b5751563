"""How our processes end: helpers with their caller, and the caller in good order at a signal."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

_RARELY = 100_000  # new objects between two garbage collections


@contextmanager
def interrupted_by_signals() -> Iterator[None]:
    """Meanwhile SIGTERM and SIGHUP act like Ctrl-C, unless they are ignored, as under nohup, or handled."""
    with ExitStack() as stack:
        for name in ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ():
            if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, _interrupt))
        yield


def _interrupt(_number: int, _frame: object) -> None:
    if not isinstance(sys.exception(), KeyboardInterrupt):  # a closing terminal sends several, and one is being served
        raise KeyboardInterrupt


@contextmanager
def importing() -> Iterator[None]:
    """Garbage collections would take a fifth of the time of heavy imports, and find nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Garbage collections would take a sixth of the time of drawing figures."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_RARELY)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def helper_pool(size: int, variables: Mapping[str, str]) -> Any:
    """An executor whose processes have these environment variables, and print nothing."""
    from loky import ProcessPoolExecutor  # unlike the standard library's, it does not run the user's script again

    return ProcessPoolExecutor(
        size, initializer=partial(_set_up, os.getpid()), env={"PYTHONSAFEPATH": "1", **variables}
    )


def _set_up(caller: int) -> None:
    def end_with_caller() -> None:  # so that it never writes beside a rerun
        while os.getppid() == caller:
            time.sleep(0.1)
        os._exit(0)

    threading.Thread(target=end_with_caller, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle
    for stream in (1, 2):  # MLflow prints links, and its log lines may quote credentials
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    gc.set_threshold(_RARELY)  # a helper's life is mostly imports
