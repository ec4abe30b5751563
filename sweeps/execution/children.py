"""Ends the processes that a trial has started."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

import psutil

_SET_CHILD_SUBREAPER = 36  # of Linux's prctl
_LATEST_PROCESS = "/proc/sys/kernel/ns_last_pid"  # Linux: it changes whenever a process starts
_SECONDS_TO_END = 2.0
# Python starts these helpers once for the whole process, and they run no trial's code.
_SHARED_HELPERS = ("resource_tracker import main", "forkserver import main")
_older_children: list[frozenset[psutil.Process]] = []  # those that each open block found when it began


@contextmanager
def ending_children() -> Iterator[None]:
    """Processes that start meanwhile end with the block. No other thread may start any."""
    _older_children.append(_children())
    _adopt_orphans(True)
    try:
        yield
    finally:
        _stop_joblib()
        end_children()
        _adopt_orphans(False)
        _older_children.pop()


def end_children() -> None:
    """End the processes that have started within the innermost `ending_children`, if one is open."""
    for older in _older_children[-1:]:
        children = [child for child in _children() - older if not _is_shared_helper(child)]
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        if children:
            psutil.wait_procs(children, _SECONDS_TO_END)


def _children() -> frozenset[psutil.Process]:
    """All descendants, and perhaps some that have ended. Finding them takes milliseconds, so it is seldom done anew."""
    with suppress(OSError), open(_LATEST_PROCESS, "rb", buffering=0) as file:  # noqa: PTH123 (twice as quick)
        return _children_as_of(os.getpid(), file.read(32))
    return frozenset(psutil.Process().children(recursive=True))


@lru_cache(maxsize=1)
def _children_as_of(parent: int, latest_process: bytes) -> frozenset[psutil.Process]:
    return frozenset(psutil.Process(parent).children(recursive=True))


def _is_shared_helper(child: psutil.Process) -> bool:
    with suppress(psutil.Error):
        is_direct = child.ppid() == psutil.Process().pid
        return is_direct and any(sign in " ".join(child.cmdline()) for sign in _SHARED_HELPERS)
    return False


def _adopt_orphans(adopts: bool) -> None:
    """Else a process whose parent has ended, as a shell's background job, would no longer count as ours."""
    if sys.platform == "linux":
        _c_library().prctl(_SET_CHILD_SUBREAPER, int(adopts), 0, 0, 0)


@lru_cache(maxsize=1)
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _stop_joblib() -> None:
    """joblib keeps its pool for the next call, and must know that it is gone."""
    module = sys.modules.get("joblib.externals.loky.reusable_executor")
    if pool := getattr(module, "_executor", None):
        pool.shutdown(kill_workers=True)
