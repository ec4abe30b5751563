"""Arrays of features with their labels apart: .npy and (X, y) in memory. Nothing is ever unpickled."""

import math
import tokenize
from typing import IO, Any

import numpy as np
import pyarrow as pa

from sweeps.data import limits
from sweeps.data.finding.files import File
from sweeps.data.readers.frames import from_frame, to_columns
from sweeps.data.table import RawColumn, RawTable
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

_ROWS_JUDGED = 1000


def read_memory(rows: Any, spec: DataSpec, is_test: bool = False) -> RawTable:
    """A DataFrame or an (X, y) pair."""
    if isinstance(rows, tuple):
        return from_arrays("data.test" if is_test else "data.source", rows[0], rows[1], spec)
    return from_frame("the test DataFrame" if is_test else "the DataFrame", rows)


def read_npy(file: File, spec: DataSpec) -> RawTable:
    """An .npy file. Its labels are in a second file, or else in one of its columns."""
    X = npy_array(file)
    if X.dtype.names:
        return RawTable(str(file), [to_columns(X[name].ravel())[0] for name in X.dtype.names], list(X.dtype.names))
    if spec.label is None and spec.one_hot_labels is None and spec.label_file is None:
        raise InputError(
            f"{file} holds one array. Name the file of its labels in data.label_file, "
            "or their column in data.label (-1 is the last)."
        )
    return features_table(str(file), X)


def from_arrays(origin: str, X: Any, y: Any, spec: DataSpec) -> RawTable:
    """Features of any array type, followed by their labels."""
    table = from_frame(origin, X) if hasattr(X, "iloc") and X.ndim == 2 else features_table(origin, X)
    return with_labels(table, y, spec)


def with_labels(table: RawTable, y: Any, spec: DataSpec) -> RawTable:
    """The table, which so far holds only features."""
    labels = per_row(table, y, "labels")
    if len(labels) > 1 and spec.one_hot_labels is None:
        raise InputError(
            f"{table.origin} has {len(labels)} labels for each row. If they are one-hot, "
            f"set data.one_hot_labels = {len(labels)}."
        )
    if table.names:
        table.names += [str(getattr(y, "name", None) or "y")] * len(labels)
    table.columns += labels
    table.label, table.fixed_label = len(table.columns) - 1, True
    return table


def features_table(origin: str, X: Any) -> RawTable:
    if hasattr(X, "toarray"):
        limits.check_shape(origin, *X.shape)
        X = X.toarray()
    if isinstance(X, list | tuple) and any(isinstance(row, str) for row in X[:_ROWS_JUDGED]):
        X = np.array(X, object)  # an array of strings would give each the room of the longest
    X = _as_array(origin, X)
    if X.ndim == 1 and any(isinstance(row, str) for row in X[:_ROWS_JUDGED]):
        X = X[:, None]
    if X.ndim == 4 and X.shape[1] in (1, 3) and X.shape[3] not in (1, 3):  # channels first, as in PyTorch
        X = X.transpose(0, 2, 3, 1)
    if X.ndim not in (2, 3, 4) or X.shape[3:] not in ((), (1,), (3,)) or not X.size:
        raise InputError(
            f"{origin} has features of shape {X.shape}. They must be (rows, features), a text for each row, or images: "
            "(rows, height, width) or (rows, height, width, 3)."
        )
    limits.check_array(origin, len(X), math.prod(X.shape[1:]), X.itemsize)
    if X.dtype.kind not in "biufUSOT":
        raise InputError(f"{origin} holds values of type {X.dtype}, which are neither real numbers nor text.")
    rows = X.reshape(len(X), -1)
    columns = [column for values in rows.T for column in to_columns(values)]
    image_shape = X.shape[1:] if X.ndim > 2 else None
    return RawTable(origin, columns, image_shape=image_shape, block=rows if X.dtype.kind in "uf" else None)


def per_row(table: RawTable, values: Any, what: str) -> list[RawColumn]:
    values = _as_array(table.origin, values)
    if values.ndim == 0 or len(values) != table.n_rows:
        raise InputError(f"{table.origin} has {table.n_rows:,} rows, but its {what} have shape {values.shape}.")
    columns = [column for part in values.reshape(len(values), -1).T for column in to_columns(part)]
    return columns or [pa.nulls(len(values), pa.large_string())]


def _as_array(origin: str, values: Any) -> np.ndarray:
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{origin} cannot be made an array: {error}") from None


def npy_array(file: File) -> np.ndarray:
    with file.open() as stream:
        return read_array(stream, str(file))


def read_array(stream: IO[bytes], origin: str) -> np.ndarray:
    """An array in NumPy's format, whose declared size is checked before it is allocated."""
    npy = np.lib.format
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if dtype.hasobject:
            raise InputError(
                f"{origin} holds pickled Python objects, which are never loaded because they can run code. "
                "Save it as numbers, or as text with .astype(str)."
            )
        limits.check_array(origin, math.prod(shape[:1]), math.prod(shape[1:]), dtype.itemsize)
        stream.seek(0)
        array = npy.read_array(stream, allow_pickle=False)
    except InputError:
        raise
    except (ValueError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"{origin} is truncated, or is no NumPy array: {error}.") from None
    return array.astype(array.dtype.newbyteorder("="), copy=False)
