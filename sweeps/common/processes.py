"""Helper processes that never outlive their caller."""

import gc
import os
import signal
import threading
import time
from collections.abc import Mapping
from functools import partial
from typing import Any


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
    gc.set_threshold(100_000)  # collections would take a fifth of the imports' time
