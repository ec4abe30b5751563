"""One driver to a folder. Neither kind of lock outlives its driver."""

import json
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from filelock import FileLock, Timeout

from sweeps.errors import InputError, RunError
from sweeps.store.folder import Folder

_FILE = ".lock"
_SECONDS_BETWEEN_BEATS = 1.5
_SECONDS_OF_SILENCE = 8.0
_SECONDS_FOR_RIVALS = 0.5


def locked(folder: Folder) -> AbstractContextManager[Callable[[], None]]:
    """Hold the folder. Gives a check to call before each write, which raises if the hold was lost."""
    return _system_lock(folder) if folder.is_local else _lease(folder)


def refuse_foreign_lock(folder: Folder) -> None:
    """Taking the lock would empty a file of its name. Ours is empty, or else a lease."""
    if folder.has(_FILE) and folder.read(_FILE)[:10] not in (b"", b'{"holder":'):
        folder.refuse(_FILE)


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
    """Object stores have no locks, so the holder keeps rewriting an object. Watching for that needs no shared clock."""
    me = f"{socket.gethostname()}/{uuid.uuid4().hex}"
    stop = threading.Event()

    def read() -> dict[str, str]:
        try:
            return json.loads(folder.read(_FILE))
        except (FileNotFoundError, ValueError):
            return {}

    def beat() -> None:
        folder.write(_FILE, json.dumps({"holder": me, "beat": uuid.uuid4().hex}).encode())

    def keep_beating() -> None:
        while not stop.wait(_SECONDS_BETWEEN_BEATS):
            with suppress(OSError):
                if read().get("holder") != me:
                    return
                beat()

    def check() -> None:
        if read().get("holder") != me:
            raise RunError(f"Another sweep has taken over {folder.location}, after this one fell silent.")

    seen, deadline = read(), time.monotonic() + _SECONDS_OF_SILENCE
    while seen and time.monotonic() < deadline:
        time.sleep(_SECONDS_FOR_RIVALS)
        if (now := read()) and now != seen:
            raise _taken(folder)
        seen = now
    beat()
    time.sleep(_SECONDS_FOR_RIVALS)  # of two drivers that start together, the later writer wins
    if read().get("holder") != me:
        raise _taken(folder)
    heart = threading.Thread(target=keep_beating, daemon=True)
    heart.start()
    try:
        yield check
    finally:
        stop.set()
        heart.join()
        with suppress(OSError):
            if read().get("holder") == me:
                folder.delete(_FILE)
