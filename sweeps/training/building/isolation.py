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


def generator_states() -> dict[str, Any]:
    """The states of the global generators of `random`, NumPy and, if it is loaded, torch."""
    states = {"random": random.getstate(), "numpy": np.random.get_state(legacy=False)}  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state()
        states["cuda"] = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return states


def set_generator_states(states: Mapping[str, Any]) -> None:
    random.setstate(states["random"])
    np.random.set_state(states["numpy"])  # noqa: NPY002
    if "torch" in states:
        torch = sys.modules["torch"]
        torch.set_rng_state(states["torch"])
        torch.cuda.set_rng_state_all(states["cuda"])


@contextmanager
def seeded_generators(seed: int, *, on_gpu: bool = False) -> Iterator[None]:
    """Seed the global generators, and restore them afterwards. `on_gpu` says that the block may start CUDA."""
    states = generator_states()
    try:
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            _seed_torch(torch, seed, on_gpu)
        yield
    finally:
        set_generator_states(states)


def _seed_torch(torch: ModuleType, seed: int, on_gpu: bool) -> None:
    """`torch.manual_seed` keeps the seed for devices that have not started. That is slow, and outlasts the trial."""
    if on_gpu or torch.cuda.is_initialized() or torch.backends.mps.is_built() or torch.xpu.is_available():
        torch.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)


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
