"""Arrays of features with their labels apart: .npz, .npy and (X, y) in memory. Nothing is ever unpickled."""

import math
import tokenize
import zipfile
from typing import IO, Any

import numpy as np
import pyarrow as pa

from sweeps.data import limits
from sweeps.data.files import File
from sweeps.data.readers.frames import from_frame, to_columns
from sweeps.data.roles import ASIDE
from sweeps.data.table import RawColumn, RawTable, some
from sweeps.errors import InputError, did_you_mean
from sweeps.spec.data import DataSpec

_FEATURE_ARRAYS = ("x", "features", "embeddings", "data", "images", "arr_0")
_LABEL_ARRAYS = ("y", "labels", "label", "target", "targets", "arr_1")


def read_memory(rows: Any, spec: DataSpec, is_test: bool = False) -> RawTable:
    """A DataFrame or an (X, y) pair."""
    if isinstance(rows, tuple):
        return from_arrays("data.test" if is_test else "data.source", rows[0], rows[1], spec)
    return from_frame("the test DataFrame" if is_test else "the DataFrame", rows)


def read_npz(file: File, spec: DataSpec) -> RawTable:
    """An .npz file with X and y. data.label, group, domain and time may name other arrays in it."""
    with file.open() as stream:
        try:
            archive = zipfile.ZipFile(stream)
            members = {name.removesuffix(".npy"): name for name in archive.namelist()}

            def read(name: str) -> np.ndarray:
                with archive.open(members[name]) as member:
                    return _read_array(member, f"{file}, array {name!r},")

            label = _array_name(file, list(members), spec.label, _LABEL_ARRAYS, "label")
            named = (key for key in ASIDE if isinstance(getattr(spec, key), str))
            aside = {_array_name(file, list(members), getattr(spec, key), (), key): f"{key}s" for key in named}
            rest = [name for name in members if name not in (label, *aside)]
            features = rest[0] if len(rest) == 1 else _array_name(file, list(members), None, _FEATURE_ARRAYS, "feature")
            table = from_arrays(str(file), read(features), read(label), spec)
            columns = [_per_row(table, read(name), what)[0] for name, what in aside.items()]
        except (zipfile.BadZipFile, pa.ArrowInvalid, RuntimeError) as error:
            raise InputError(f"{file} is truncated, or is no .npz file: {error}.") from None
    if aside or isinstance(spec.label, str):  # the arrays' names become columns' names, for the spec to find
        table.names = [""] * (len(table.columns) - 1) + [label]
    if aside and table.names:
        first_label = -spec.one_hot_labels if isinstance(spec.one_hot_labels, int) else -1
        table.columns[first_label:first_label], table.names[first_label:first_label] = columns, list(aside)
        table.label = len(table.columns) - 1
    table.how_read = f"features from array {features!r}, labels from {label!r}"
    return table


def read_npy(file: File, label_file: File | None, spec: DataSpec) -> RawTable:
    """An .npy file. Its labels are in a second file, or else in one of its columns."""
    X = _read_npy(file)
    if label_file is None:
        if X.dtype.names:
            return RawTable(str(file), [to_columns(X[name].ravel())[0] for name in X.dtype.names], list(X.dtype.names))
        if spec.label is None and spec.one_hot_labels is None:
            raise InputError(
                f"{file} holds one array. Name the file of its labels in data.label_file, "
                "or their column in data.label (-1 is the last)."
            )
        return _features(str(file), X)
    if label_file.extension == ".npy":
        return from_arrays(str(file), X, _read_npy(label_file), spec)
    label_file.count_lines()
    with label_file.open_lines(spec.encoding) as lines:
        labels = [label for line in lines if (label := line.strip().strip('"'))]
    return from_arrays(str(file), X, np.array(labels[1:] if spec.header else labels, object), spec)


def from_arrays(origin: str, X: Any, y: Any, spec: DataSpec) -> RawTable:
    """Features of any array type, followed by their labels."""
    table = from_frame(origin, X) if hasattr(X, "iloc") and X.ndim == 2 else _features(origin, X)
    labels = _per_row(table, y, "labels")
    if len(labels) > 1 and spec.one_hot_labels is None:
        raise InputError(
            f"{origin} has {len(labels)} labels for each row. If they are one-hot, "
            f"set data.one_hot_labels = {len(labels)}."
        )
    if table.names:
        table.names += [str(getattr(y, "name", None) or "y")] * len(labels)
    table.columns += labels
    table.label, table.fixed_label = len(table.columns) - 1, True
    return table


def _features(origin: str, X: Any) -> RawTable:
    if hasattr(X, "toarray"):
        limits.check_shape(origin, *X.shape)
        X = X.toarray()
    X = _as_array(origin, X)
    if X.ndim == 4 and X.shape[1] in (1, 3) and X.shape[3] not in (1, 3):  # channels first, as in PyTorch
        X = X.transpose(0, 2, 3, 1)
    if X.ndim not in (2, 3, 4) or X.shape[3:] not in ((), (1,), (3,)) or not X.size:
        raise InputError(
            f"{origin} has features of shape {X.shape}. They must be (rows, features), or images: "
            "(rows, height, width) or (rows, height, width, 3)."
        )
    limits.check_shape(origin, len(X), math.prod(X.shape[1:]))
    if X.dtype.kind not in "biufUSOT":
        raise InputError(f"{origin} holds values of type {X.dtype}, which are neither real numbers nor text.")
    columns = [column for values in X.reshape(len(X), -1).T for column in to_columns(values)]
    return RawTable(origin, columns, image_shape=X.shape[1:] if X.ndim > 2 else None)


def _per_row(table: RawTable, values: Any, what: str) -> list[RawColumn]:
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


def _array_name(file: File, names: list[str], wanted: str | int | None, usual: tuple[str, ...], role: str) -> str:
    if isinstance(wanted, str):
        if wanted in names:
            return wanted
        raise InputError(f"data.{role}: {file} has no array {wanted!r}. {did_you_mean(wanted, names)}")
    by_lower = {name.lower(): name for name in names}
    if found := [by_lower[name] for name in usual if name in by_lower]:
        return found[0]
    fix = "Name it in data.label, or save it as y" if role == "label" else "Save it as X"
    raise InputError(f"{file} holds {some(names) or 'no arrays'}, and none is known as the {role} array. {fix}.")


def _read_npy(file: File) -> np.ndarray:
    with file.open() as stream:
        return _read_array(stream, str(file))


def _read_array(stream: IO[bytes], origin: str) -> np.ndarray:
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
        limits.check_shape(origin, math.prod(shape[:1]), math.prod(shape[1:]))
        limits.check_limit(origin, math.prod(shape) * dtype.itemsize, limits.MAX_BINARY_BYTES, "bytes")
        stream.seek(0)
        array = npy.read_array(stream, allow_pickle=False)
    except InputError:
        raise
    except (ValueError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"{origin} is truncated, or is no NumPy array: {error}.") from None
    return array.astype(array.dtype.newbyteorder("="), copy=False)
