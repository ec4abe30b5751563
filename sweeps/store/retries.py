"""Outlasts an object store's passing errors."""

import io
import logging
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

import pyarrow as pa

from sweeps.common.uris import without_credentials

T = TypeVar("T")
log = logging.getLogger(__name__)
FIRST_SECONDS = 15.0  # before a sweep has begun, when the address may simply be wrong
OUTAGE_SECONDS = 300.0
_LONGEST_PAUSE = 5.0
_SECONDS_BEFORE_NOTICE = 5.0
# As Arrow reports refusals of S3 and GCS that no waiting cures.
_LASTING = re.compile(
    r"ACCESS_DENIED|NO_SUCH_BUCKET|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT_MATCH|PERMISSION_DENIED|UNAUTHENTICATED"
    r"|INVALID_ARGUMENT|HTTP status (301|40[013])"
)


def patiently(request: Callable[[], T], seconds: float, location: str) -> T:
    """The request's result, if any attempt within `seconds` gives one. It must be safe to repeat."""
    start, pause, has_said = time.monotonic(), 0.1, False
    while True:
        try:
            return request()
        except OSError as error:
            waited = time.monotonic() - start
            if isinstance(error, FileNotFoundError) or waited >= seconds or _LASTING.search(str(error)):
                raise
            if waited > _SECONDS_BEFORE_NOTICE and not has_said:
                has_said, cause = True, without_credentials(str(error)).rstrip(".")[:300]
                log.warning("%s fails: %s. Retrying, for %.0f s in all.", location, cause, seconds)
            time.sleep(pause := min(2 * pause, _LONGEST_PAUSE))


def opened(file: pa.NativeFile) -> pa.NativeFile:
    """Where its first request to GCS fails, Arrow may give a closed file and no error."""
    if file.closed:
        raise OSError("The store did not open the object")
    return file


class PatientFile(io.RawIOBase):
    """An object that never changes, of which each part is asked for through `attempt`."""

    def __init__(self, opener: Callable[[], pa.NativeFile], attempt: Callable[[Callable[[], Any]], Any]) -> None:
        self._opener, self._attempt, self._file, self._position = opener, attempt, None, 0
        self._size = attempt(lambda: self._use(lambda file: file.size()))

    def _use(self, request: Callable[[pa.NativeFile], T]) -> T:
        """A file of GCS is spoilt by a request that fails, so the next attempt opens another."""
        file, self._file = self._file or self._opener(), None
        result, self._file = request(opened(file)), file
        return result

    def read(self, size: int = -1) -> bytes:
        size = max(0, self._size - self._position if size < 0 else min(size, self._size - self._position))
        content = self._attempt(lambda: self._use(lambda file: file.read_at(size, self._position))) if size else b""
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readable(self) -> bool:
        return True

    seekable = readable
