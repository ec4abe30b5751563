"""A folder on disk or in an object store, whose files appear whole or not at all."""

import os
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import pyarrow as pa
from pyarrow import fs

from sweeps.common.uris import is_uri, without_credentials
from sweeps.errors import InputError, RunError

_DRAFT = ".ordersweep.tmp"
SET_ASIDE = "set-aside"
RERUNS = "reruns"  # a store of its own, with only the table `trials`


@dataclass(frozen=True)
class Folder:
    system: fs.FileSystem
    path: str
    location: str  # for people to read: absolute, and without credentials

    @classmethod
    def at(cls, location: str | os.PathLike[str]) -> "Folder":
        text = os.fspath(location)
        if not is_uri(text):
            path = Path(text).expanduser().resolve().as_posix()
            return cls(fs.LocalFileSystem(), path, path)
        try:
            system, path = fs.FileSystem.from_uri(text)
        except (pa.ArrowException, OSError) as error:
            raise InputError(without_credentials(f"Cannot open {text}: {error}")) from None
        if isinstance(system, fs.LocalFileSystem):
            return cls.at(path)
        return cls(system, path.rstrip("/"), without_credentials(text).partition("?")[0].rstrip("/"))

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, fs.LocalFileSystem)

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.system, f"{self.path}/{name}", f"{self.location}/{name}")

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
        return self.system.get_file_info(fs.FileSelector(self.path, allow_not_found=True))

    def names(self) -> set[str]:
        return {entry.base_name for entry in self.entries()}

    def has(self, name: str) -> bool:
        return self.system.get_file_info(f"{self.path}/{name}").is_file

    def open(self, name: str) -> pa.NativeFile:
        return self.system.open_input_file(f"{self.path}/{name}")

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as file:
            file.write(content)

    def write_log(self, texts: Iterable[str]) -> None:
        self.write(f"logs/{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:8]}.log", "\n".join(texts).encode())

    @contextmanager
    def writing(self, name: str) -> Iterator[pa.NativeFile]:
        """A file that takes its name only once it is complete and durable."""
        target = f"{self.path}/{name}"
        parent, _, base = target.rpartition("/")
        # An upload becomes visible only when it is closed, so it needs no other name.
        draft = f"{parent}/.{base}.{uuid.uuid4().hex[:8]}{_DRAFT}" if self.is_local else target
        if self.is_local:
            self.system.create_dir(parent)
        try:
            with self.system.open_output_stream(draft, compression=None) as file:
                yield file
            if self.is_local:
                with Path(draft).open("rb+") as written:
                    os.fsync(written.fileno())
        except BaseException:
            with suppress(OSError):
                self.system.delete_file(draft)
            raise
        if self.is_local:
            self.system.move(draft, target)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.system.delete_file(f"{self.path}/{name}")

    def quarantine(self, name: str) -> None:
        """Move a damaged file to set-aside/damaged/, under a name that replaces nothing there."""
        target = self / SET_ASIDE / "damaged"
        target.create()
        with suppress(FileNotFoundError):
            self.system.move(f"{self.path}/{name}", f"{target.path}/{uuid.uuid4().hex[:8]}-{name.replace('/', '-')}")

    def refuse(self, name: str) -> NoReturn:
        raise InputError(
            f"{self.location}/{name} is in the way: ordersweep did not write it, and needs its name. "
            "Choose another --out, or move it."
        )

    def delete_drafts(self) -> None:
        """Remove what `writing` left when its process was killed."""
        for entry in self.entries():
            if entry.is_file and entry.base_name.endswith(_DRAFT):
                self.system.delete_file(entry.path)
