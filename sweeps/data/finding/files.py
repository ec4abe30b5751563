"""Finding and opening files, on disk or on any Arrow file system."""

import bz2
import fnmatch
import gzip
import io
import lzma
import posixpath
import re
import shlex
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from sweeps.common.uris import bare_location, is_uri
from sweeps.data import limits
from sweeps.errors import InputError, MissingFileError, did_you_mean

_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_BLOCK = 1 << 20


@dataclass(frozen=True)
class File:
    """A file or folder that exists. As text it is its path, or its URI without credentials."""

    system: fs.FileSystem
    scheme: str
    path: str
    size: int = 0
    is_folder: bool = False
    content: bytes | None = field(default=None, repr=False)  # of one that lies within another file

    def __str__(self) -> str:
        return self.scheme + self.path

    @property
    def name(self) -> str:
        return posixpath.basename(self.path.rstrip("/"))

    @property
    def packing(self) -> str:
        """The extension of a compressed file, else nothing."""
        return next((ending for ending in _UNPACKERS if self.name.lower().endswith(ending)), "")

    @property
    def extension(self) -> str:
        """The extension in lower case, under any compression."""
        return posixpath.splitext(self.name.lower().removesuffix(self.packing))[1]

    def children(self, recursive: bool = False) -> list["File"]:
        """What a folder holds, with `batch2` before `batch10`."""
        found = self.system.get_file_info(fs.FileSelector(self.path, recursive=recursive))
        return sorted(map(self._described, found), key=_natural_order)

    def at(self, path: str) -> "File | None":
        """The file at another path of the same file system, if there is one."""
        info = self.system.get_file_info(path)
        return None if info.type == fs.FileType.NotFound else self._described(info)

    def beside(self, path: str) -> "File | None":
        """The file at a path that is absolute or starts at this file's folder, if there is one."""
        with suppress(OSError, pa.ArrowException):  # any text may be asked for, and not all of it is a path
            return self.at(posixpath.join(posixpath.dirname(self.path), path.replace("\\", "/")))
        return None

    def _described(self, info: fs.FileInfo) -> "File":
        return File(self.system, self.scheme, info.path, info.size or 0, info.type == fs.FileType.Directory)

    def holding(self, name: str, content: bytes) -> "File":
        """A file that lies within this one."""
        return replace(self, path=f"{self.path}/{name}", size=len(content), content=content)

    def head(self, n_bytes: int = 1 << 16) -> bytes:
        with self.open() as stream:
            return stream.read(n_bytes)

    def read(self) -> bytes:
        """All its unpacked bytes. A file past the limit is refused first, in constant memory."""
        size = self.size
        with self.open() as stream:
            if self.packing:
                size = 0
                while size <= limits.MAX_BYTES and (block := stream.read(_BLOCK)):
                    size += len(block)
                stream.seek(0)
            limits.check_bytes(str(self), size)
            return stream.read()

    def unzipped(self) -> "File":
        """The one file in a .zip file; or itself, if it is none."""
        if self.extension != ".zip" or self.is_folder:
            return self
        try:
            with self.open() as stream, zipfile.ZipFile(stream) as archive:
                members = [each for each in archive.infolist() if not (each.is_dir() or is_hidden(each.filename))]
                if len(members) != 1:
                    raise InputError(
                        f"{self} is an archive of {len(members):,} files. Unpack it, as with "
                        f"`python -m zipfile -e {shlex.quote(str(self))} unpacked`, and name a file or folder in it."
                    )
                limits.check_limit(str(self), members[0].file_size, limits.MAX_TEXT_BYTES, "bytes when unpacked")
                return self.holding(members[0].filename, archive.read(members[0]))
        except (zipfile.BadZipFile, RuntimeError) as error:
            raise InputError(f"{self} is truncated, is locked by a password, or is no zip file: {error}.") from None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes. Whatever goes wrong in reading them becomes an InputError."""
        try:
            raw = self.system.open_input_file(self.path) if self.content is None else pa.BufferReader(self.content)
            with io.BufferedReader(raw, min(self.size + 1, _BLOCK)) as stream:
                yield _UNPACKERS[self.packing](stream) if self.packing else stream
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            cause = " It may be truncated or damaged." if self.packing else ""
            raise InputError(f"{self} cannot be read: {str(error).rstrip('.')}.{cause}") from None

    @contextmanager
    def open_lines(self, encoding: str) -> Iterator[Iterator[str]]:
        """The lines of a text file, with their ends."""
        try:
            with self.open() as stream:
                yield self._lines(io.TextIOWrapper(stream, encoding))
        except UnicodeError:
            raise InputError(self._not_text(encoding)) from None

    def _lines(self, text: io.TextIOWrapper) -> Iterator[str]:
        while line := text.readline(limits.MAX_LINE_LENGTH + 1):
            if "\0" in line:
                raise InputError(self._not_text(text.encoding) + " It holds a NUL character.")
            limits.check_limit(str(self), len(line), limits.MAX_LINE_LENGTH, "characters in one line")
            yield line

    def _not_text(self, encoding: str) -> str:
        return (
            f"{self} is not {encoding.removesuffix('-sig').upper()} text. If it is text, set data.encoding "
            '("cp1252" or "utf-16" for many Windows files). If it is binary, read them in Python, as with '
            "numpy.fromfile, and save the arrays with `numpy.savez('data.npz', X=X, y=y)`."
        )

    def count_lines(self) -> int:
        """The number of line ends, counted in constant memory. A text file past the limits is refused."""
        limits.check_limit(str(self), self.size, limits.MAX_TEXT_BYTES, "bytes")
        size = feeds = returns = unbroken = 0
        with self.open() as stream:
            while block := stream.read(_BLOCK):
                size += len(block)
                feeds += block.count(b"\n") if b"\n" in block else 0
                returns += block.count(b"\r") if b"\r" in block else 0
                unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
                limits.check_limit(str(self), unbroken // 4, limits.MAX_LINE_LENGTH, "characters in one line")
                limits.check_limit(str(self), size, limits.MAX_TEXT_BYTES, "bytes when unpacked")
                limits.check_limit(str(self), max(feeds, returns) - 1, limits.MAX_ROWS, "rows")
        return max(feeds, returns)


def is_hidden(path: str) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in path.split("/"))


def find_files(places: str | list[str], key: str) -> list[File]:
    """The files and folders that paths, URIs and globs name, in order. `key` is the spec key, for messages."""
    return [file for place in ([places] if isinstance(places, str) else places) for file in _find(place, key)]


def _find(place: str, key: str) -> list[File]:
    shown = bare_location(place)
    try:
        wanted = _on_file_system(place, key)
        if found := wanted.at(wanted.path):
            return [found]
        parent, parts = _nearest_folder(wanted)
        if re.search(r"[*?[]", "/".join(parts)):
            matches = list(_matches(parent, parts) if parent else ())
            if shown.endswith("/"):  # as in a shell
                matches = [match for match in matches if match.is_folder]
            if matches:
                return matches
            raise MissingFileError(f"{key}: no file matches {shown}.")
        names = [child.name for child in parent.children()] if parent else []
    except (OSError, pa.ArrowException, UnicodeError) as error:
        raise InputError(f"{key}: {shown} cannot be read: {error}") from None
    hint = did_you_mean(parts[0], names, most_listed=0) if names else ""
    raise MissingFileError(f"{key}: {shown} does not exist. {hint if hint.endswith('?') else ''}".rstrip())


def _on_file_system(place: str, key: str) -> File:
    if not is_uri(place):
        return File(fs.LocalFileSystem(), "", Path(place).absolute().as_posix())
    shown = bare_location(place)
    scheme, _, rest = shown.partition("://")
    if scheme.lower() in ("http", "https", "ftp"):
        raise InputError(f"{key}: {shown} is a web address. Download the file, and name its path.")
    # Arrow sees the URI without its path, where a glob's characters would not be valid.
    path = rest.partition("/")[2]
    before, _, options = place.rpartition(path) if path else (place, "", "")
    try:
        system, root = fs.FileSystem.from_uri(before + options)
    except (ValueError, ImportError, NotImplementedError):  # Arrow's message would repeat the credentials
        raise InputError(
            f"{key}: {shown} is not a URI that Arrow knows. Check its scheme and options, "
            "and percent-encode any special characters in its credentials."
        ) from None
    return File(system, f"{scheme}://", posixpath.join(root, unquote(path)).rstrip("/"))


def _nearest_folder(wanted: File) -> tuple[File | None, list[str]]:
    """The deepest folder on a path that exists as it is written, and the path's parts below it."""
    path, parts = wanted.path, list[str]()
    while (split := posixpath.split(path))[1]:
        path, parts = split[0], [split[1], *parts]
        if path and (folder := wanted.at(path)) and folder.is_folder:
            return folder, parts
    return None, parts


def _matches(folder: File, parts: list[str]) -> Iterator[File]:
    pattern, *below = parts
    if pattern == "**":
        yield from _matches(folder, below or ["*"])
    for child in folder.children():
        if child.name.startswith(".") and not pattern.startswith("."):
            continue
        if pattern == "**":
            yield from _matches(child, parts) if child.is_folder else ()
        elif child.name == pattern or fnmatch.fnmatchcase(child.name.lower(), pattern.lower()):
            if not below:
                yield child
            elif child.is_folder:
                yield from _matches(child, below)


def _natural_order(file: File) -> tuple[list[str], str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", file.path)], file.path
