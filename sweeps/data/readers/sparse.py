"""LIBSVM's text format: a label, then `index:value` for each value that is not zero."""

import re
from typing import Any

from sweeps.data import limits
from sweeps.data.finding.files import File
from sweeps.data.table import RawTable
from sweeps.errors import InputError

_BOM = b"\xef\xbb\xbf"
_LINE = re.compile(rb"^[ \t]*[-+.0-9eE]+[ \t]+(?:qid:\d+[ \t]+)?\d+:[-+.0-9eE]+(?:[ \t]+\d+:|[ \t\r]*(?:#|$))", re.M)


def looks_like_libsvm(file: File) -> bool:
    """Whether the first line that holds more than a label or a comment is in LIBSVM's format."""
    with file.open() as stream:
        lines = stream.read(1 << 16).removeprefix(_BOM).splitlines()
    first = next((line for line in lines if len(line.split(b"#")[0].split()) > 1), b"")
    return _LINE.match(first) is not None


def read_libsvm(files: list[File]) -> list[RawTable]:
    """The files as dense tables of one width. Indices count from 1, unless a file uses index 0."""
    if not files:
        return []
    parts = [_parse(file) for file in files]
    width = max(X.shape[1] for X, _ in parts)
    first = 0 if any((X.indices == 0).any() for X, _ in parts) else 1
    widest = next(file for file, (X, _) in zip(files, parts, strict=True) if X.shape[1] == width)
    limits.check_shape(f"{widest}, with its zeros filled in,", sum(len(y) for _, y in parts), width - first)
    tables = []
    for file, (X, y) in zip(files, parts, strict=True):
        X.resize(len(y), width)
        columns = [*X.toarray().T[first:], y]
        how = f"LIBSVM format, indices from {first}"
        tables.append(RawTable(str(file), columns, label=len(columns) - 1, fixed_label=True, how_read=how))
    return tables


def _parse(file: File) -> tuple[Any, Any]:
    from sklearn.datasets import load_svmlight_file

    file.count_lines()
    with file.open() as stream:
        if stream.read(len(_BOM)) != _BOM:
            stream.seek(0)
        try:
            return load_svmlight_file(stream, zero_based=True)
        except OverflowError:
            raise InputError(f"{file} has an index beyond the limit of {limits.MAX_COLUMNS:,} columns.") from None
        except ValueError as error:
            raise InputError(
                f"{file} is truncated, or is not in LIBSVM format (data.format chooses another): {str(error)[:200]}"
            ) from None
