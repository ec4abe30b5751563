"""Keeps a learner's use of the process's global state apart from the caller's, and from every other trial's."""

import os
import random
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

_handlers: dict[str, Any] = {}


@contextmanager
def seeded_generators(seed: int) -> Iterator[None]:
    """Seed the global generators of `random`, NumPy and, if it is loaded, torch. Restore them afterwards."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
            stack.enter_context(torch.random.fork_rng(gpus))
            torch.manual_seed(seed)
        yield


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """torch keeps a count of its own, and rounds differently with another."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        yield


@contextmanager
def importable(modules: Mapping[str, ModuleType]) -> Iterator[None]:
    """Within this context, importing one of these names gives the user's module."""
    hidden = {name: sys.modules[name] for name in modules if name in sys.modules}
    sys.modules.update(modules)
    try:
        yield
    finally:
        for name in modules:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)


@contextmanager
def plain_forks() -> Iterator[None]:
    """A process that is forked within this context ends at SIGTERM, as multiprocessing expects, and does not hang."""
    _watch_forks()
    _handlers["is_learning"] = threading.current_thread() is threading.main_thread()
    try:
        yield
    finally:
        _handlers["is_learning"] = False


@cache
def _watch_forks() -> None:
    def before() -> None:
        if _handlers["is_learning"] and threading.current_thread() is threading.main_thread():
            _handlers["held"] = signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def after() -> None:
        if held := _handlers.pop("held", None):
            signal.signal(signal.SIGTERM, held)

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=before, after_in_parent=after)
