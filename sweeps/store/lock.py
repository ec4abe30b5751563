"""One driver to a folder. Neither kind of lock outlives its driver."""

import json
import re
import socket
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sweeps.errors import InputError, RunError
from sweeps.store.folder import Folder

_FILE = ".lock"
_OURS = re.compile(rb'\Z|\{"holder":')
_SECONDS_BETWEEN_BEATS = 1.5
_SECONDS_OF_SILENCE = 8.0
_SECONDS_FOR_RIVALS = 0.5


def locked(folder: Folder) -> AbstractContextManager[Callable[[], None]]:
    """Hold the folder. Gives a check to call before each write, which raises if the hold was lost."""
    return _system_lock(folder) if folder.is_local and _has_locks(folder) else _lease(folder)


def refuse_foreign_lock(folder: Folder) -> None:
    """Taking the lock would empty a file of its name. Ours is empty, or holds a lease."""
    with suppress(FileNotFoundError):
        if folder.has(_FILE) and not _OURS.match(folder.read(_FILE)):
            folder.refuse(_FILE)


def _has_locks(folder: Folder) -> bool:
    """Many cluster file systems are mounted without flock. filelock would then leave a marker that outlives a kill."""
    if sys.platform == "win32":
        return True
    import fcntl

    with Path(folder.path, _FILE).open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return True


def _taken(folder: Folder) -> InputError:
    return InputError(f"Another sweep is running in {folder.location}. Wait for it to end, or choose another --out.")


@contextmanager
def _system_lock(folder: Folder) -> Iterator[Callable[[], None]]:
    lock = FileLock(f"{folder.path}/{_FILE}", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise _taken(folder) from None
    try:
        yield lambda: None
    finally:
        lock.release()


@contextmanager
def _lease(folder: Folder) -> Iterator[Callable[[], None]]:
    """Where there are no locks, the holder keeps rewriting a file. Watching for that needs no shared clock."""
    me = f"{socket.gethostname()}/{uuid.uuid4().hex}"
    stop, hasty = threading.Event(), folder.outlasting(0)  # a beat that came late could overwrite a successor's

    def read(place: Folder = folder) -> dict[str, str]:
        try:
            return json.loads(place.read(_FILE))
        except (FileNotFoundError, ValueError):
            return {}

    def is_lost(place: Folder = folder) -> bool:
        return read(place).get("holder", me) != me

    def beat(place: Folder = folder) -> None:
        place.write(_FILE, json.dumps({"holder": me, "beat": uuid.uuid4().hex}).encode())

    def keep_beating() -> None:
        while not stop.wait(_SECONDS_BETWEEN_BEATS):
            with suppress(OSError):
                if is_lost(hasty):
                    return
                beat(hasty)

    def check() -> None:
        if is_lost():
            raise RunError(f"Another sweep has taken over {folder.location}, after this one failed to renew its lock.")

    seen, deadline = read(), time.monotonic() + _SECONDS_OF_SILENCE
    while seen and time.monotonic() < deadline:
        time.sleep(_SECONDS_FOR_RIVALS)
        if (now := read()) and now != seen:
            raise _taken(folder)
        seen = now
    beat()
    time.sleep(_SECONDS_FOR_RIVALS)  # of two drivers that start together, the later writer wins
    if is_lost():
        raise _taken(folder)
    heart = threading.Thread(target=keep_beating, daemon=True)
    heart.start()
    try:
        yield check
    finally:
        stop.set()
        heart.join()
        with suppress(OSError):
            if not is_lost(hasty):
                hasty.delete(_FILE)
