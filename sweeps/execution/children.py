"""Ends the processes that a trial has started."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_SET_CHILD_SUBREAPER = 36  # of Linux's prctl
_SECONDS_TO_END = 2.0
# Python starts these helpers once for the whole process, and they run no trial's code.
_SHARED_HELPERS = ("resource_tracker import main", "forkserver import main")
_older_children: list[set[psutil.Process]] = []  # those that each open block found when it began


@contextmanager
def ending_children() -> Iterator[None]:
    """Processes that start meanwhile end with the block. No other thread may start any."""
    _older_children.append(set(psutil.Process().children(recursive=True)))
    _adopt_orphans(True)
    try:
        yield
    finally:
        _stop_joblib()
        end_children()
        _adopt_orphans(False)
        _older_children.pop()


def end_children() -> None:
    """Those of the open block, if there is one."""
    for older in _older_children[-1:]:
        children = [child for child in psutil.Process().children(recursive=True) if child not in older]
        children = [child for child in children if not _is_shared_helper(child)]
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        psutil.wait_procs(children, _SECONDS_TO_END)


def _is_shared_helper(child: psutil.Process) -> bool:
    with suppress(psutil.Error):
        is_direct = child.ppid() == psutil.Process().pid
        return is_direct and any(sign in " ".join(child.cmdline()) for sign in _SHARED_HELPERS)
    return False


def _adopt_orphans(adopts: bool) -> None:
    """Else a process whose parent has ended, as a shell's background job, would no longer count as ours."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, int(adopts), 0, 0, 0)


def _stop_joblib() -> None:
    """joblib keeps its pool for the next call, and must know that it is gone."""
    module = sys.modules.get("joblib.externals.loky.reusable_executor")
    if pool := getattr(module, "_executor", None):
        pool.shutdown(kill_workers=True)
