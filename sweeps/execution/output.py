"""Catches what a worker prints, compiled libraries included. Ray would leave it in a log on the worker's node."""

import mmap
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_MOST_BYTES = 100_000  # of one item
_BYTES_PER_LAP = 2**23
_SECONDS_BETWEEN_LOOKS = 0.02


class _Ring:
    """A file that is written from its start again when it grows long.

    A pipe would be simpler, but code that holds the interpreter's lock would fill it and hang.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._lock = threading.Lock()
        self._end_of_last_lap = b""

    def keep_short(self, is_closed: threading.Event) -> None:
        while not is_closed.wait(_SECONDS_BETWEEN_LOOKS):
            with self._lock:
                if os.lseek(self._descriptor, 0, os.SEEK_CUR) > _BYTES_PER_LAP:
                    os.lseek(self._descriptor, 0, os.SEEK_SET)
                    self._end_of_last_lap = self._bytes_before(os.fstat(self._descriptor).st_size)
                    os.ftruncate(self._descriptor, _BYTES_PER_LAP)

    def take(self) -> str:
        sys.stdout.flush()
        sys.stderr.flush()
        with self._lock:
            content = self._end_of_last_lap + self._bytes_before(os.lseek(self._descriptor, 0, os.SEEK_CUR))
            if content:
                self._end_of_last_lap = b""
                os.lseek(self._descriptor, 0, os.SEEK_SET)
                os.ftruncate(self._descriptor, 0)
        return content[-_MOST_BYTES:].decode(errors="replace")

    def _bytes_before(self, end: int) -> bytes:
        """Read without moving the position, which the writers share."""
        if not end or not os.fstat(self._descriptor).st_size:
            return b""
        with mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ) as content:
            return content[max(0, end - _MOST_BYTES) : end]


@contextmanager
def captured_output() -> Iterator[Callable[[], str]]:
    """Gives a function that returns what was printed since its last call: the end of it, if it is long."""
    with tempfile.TemporaryFile(buffering=0) as file, ExitStack() as stack:
        for stream in (1, 2):
            original = os.dup(stream)
            stack.callback(os.close, original)
            stack.callback(os.dup2, original, stream)
            os.dup2(file.fileno(), stream)
        ring = _Ring(file.fileno())
        is_closed = threading.Event()
        watcher = threading.Thread(target=ring.keep_short, args=[is_closed], daemon=True)
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(is_closed.set)
        yield ring.take
