"""A folder on disk or in an object store, whose files appear whole or not at all."""

import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NoReturn, TypeVar

import pyarrow as pa
from pyarrow import fs

from sweeps.common.uris import is_uri, without_credentials
from sweeps.errors import InputError, RunError
from sweeps.store import retries

T = TypeVar("T")
_DRAFT = ".ordersweep.tmp"
SET_ASIDE = "set-aside"
CHOICES = "choices"
RERUNS = "reruns"  # a store of its own, with only the table `trials`


@dataclass(frozen=True)
class Folder:
    system: fs.FileSystem
    path: str
    location: str  # for people to read: absolute, and without credentials
    options: str = ""  # of its URI, such as the endpoint, from the question mark on; again without credentials
    patience: float = 0.0  # seconds for which a failed request is repeated

    @classmethod
    def at(cls, location: str | os.PathLike[str]) -> "Folder":
        text = os.fspath(location)
        if not is_uri(text):
            path = Path(text).expanduser().resolve().as_posix()
            return cls(fs.LocalFileSystem(), path, path)
        try:
            system, path = fs.FileSystem.from_uri(_with_short_retries(text))
        except (pa.ArrowException, OSError) as error:
            raise InputError(without_credentials(f"Cannot open {text}: {error}")) from None
        if isinstance(system, fs.LocalFileSystem):
            return cls.at(path)
        shown, _, query = without_credentials(text).partition("?")
        options = "&".join(option for option in query.split("&") if not option.endswith("=***"))
        return cls(system, path.rstrip("/"), shown.rstrip("/"), options and f"?{options}", retries.FIRST_SECONDS)

    @property
    def address(self) -> str:
        """For a command that opens it."""
        return self.location + self.options

    def outlasting(self, seconds: float) -> "Folder":
        """The same folder, in which a request to an object store is repeated for so long."""
        return self if self.is_local else replace(self, patience=seconds)

    def _attempt(self, request: Callable[[], T]) -> T:
        return retries.patiently(request, self.patience, self.location)

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, fs.LocalFileSystem)

    def __truediv__(self, name: str) -> "Folder":
        return replace(self, path=f"{self.path}/{name}", location=f"{self.location}/{name}")

    @contextmanager
    def explaining_errors(self, error_type: type[Exception] = RunError, advice: str = "") -> Iterator[None]:
        """Put the file system's errors in one line."""
        try:
            yield
        except OSError as error:
            raise error_type(
                without_credentials(f"Cannot use {self.location}: {str(error).rstrip('.')}.{advice}")
            ) from error

    def create(self) -> None:
        if self.is_local:  # object stores have no folders to make
            self.system.create_dir(self.path)

    def entries(self) -> list[fs.FileInfo]:
        return self._attempt(lambda: self.system.get_file_info(fs.FileSelector(self.path, allow_not_found=True)))

    def names(self) -> set[str]:
        return {entry.base_name for entry in self.entries()}

    def has(self, name: str) -> bool:
        return self._attempt(lambda: self.system.get_file_info(f"{self.path}/{name}")).is_file

    def open(self, name: str) -> pa.NativeFile:
        opener = partial(self.system.open_input_file, f"{self.path}/{name}")
        return opener() if self.is_local else pa.PythonFile(retries.PatientFile(opener, self._attempt), mode="r")

    def read(self, name: str) -> bytes:
        def request() -> bytes:  # a stream, unlike a file, is not tied to a version that may be replaced meanwhile
            with self.system.open_input_stream(f"{self.path}/{name}", compression=None) as stream:
                return retries.opened(stream).read()

        return self._attempt(request)

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as file:
            file.write(content)

    def write_log(self, texts: Iterable[str]) -> None:
        self.write(f"logs/{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:8]}.log", "\n".join(texts).encode())

    @contextmanager
    def writing(self, name: str) -> Iterator[pa.NativeFile]:
        """A file that takes its name only once it is complete and durable."""
        target = f"{self.path}/{name}"
        if not self.is_local:
            # An upload becomes visible only once it is whole. Kept in memory until then, it can be repeated.
            yield (content := pa.BufferOutputStream())
            self._attempt(partial(self._upload, target, content.getvalue()))
            return
        parent, _, base = target.rpartition("/")
        draft = f"{parent}/.{base}.{uuid.uuid4().hex[:8]}{_DRAFT}"
        self.system.create_dir(parent)
        try:
            with self.system.open_output_stream(draft, compression=None) as file:
                yield file
            with Path(draft).open("rb+") as written:
                os.fsync(written.fileno())
        except BaseException:
            with suppress(OSError):
                self.system.delete_file(draft)
            raise
        self.system.move(draft, target)

    def _upload(self, target: str, content: pa.Buffer) -> None:
        with self.system.open_output_stream(target, compression=None) as file:
            retries.opened(file).write(content)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._attempt(lambda: self.system.delete_file(f"{self.path}/{name}"))

    def quarantine(self, name: str) -> None:
        """Move a damaged file to set-aside/damaged/, under a name that replaces nothing there."""
        target = self / SET_ASIDE / "damaged"
        target.create()
        moved = f"{target.path}/{uuid.uuid4().hex[:8]}-{name.replace('/', '-')}"
        with suppress(FileNotFoundError):
            self._attempt(lambda: self.system.move(f"{self.path}/{name}", moved))

    def refuse(self, name: str) -> NoReturn:
        raise InputError(
            f"{self.location}/{name} is in the way: ordersweep did not write it, and needs its name. "
            "Choose another --out, or move it."
        )

    def delete_drafts(self) -> None:
        """Remove what `writing` left when its process was killed."""
        for entry in self.entries():
            if entry.is_file and entry.base_name.endswith(_DRAFT):
                self.delete(entry.base_name)


def _with_short_retries(uri: str) -> str:
    """Arrow would repeat a request to GCS for a quarter of an hour, in silence."""
    if uri.lower().startswith(("gs://", "gcs://")) and "retry_limit_seconds" not in uri:
        return f"{uri}{'&' if '?' in uri else '?'}retry_limit_seconds=1"
    return uri
