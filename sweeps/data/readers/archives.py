"""Files of named arrays: NumPy's .npz, MATLAB's .mat, HDF5 and safetensors. Nothing is ever unpickled."""

import importlib
import math
import zipfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa

from sweeps.data import limits
from sweeps.data.columns.roles import ASIDE
from sweeps.data.finding.files import File
from sweeps.data.finding.parts import part_of, train_and_test
from sweeps.data.readers.arrays import features_table, per_row, read_array, with_labels
from sweeps.data.table import RawTable, some
from sweeps.errors import InputError, did_you_mean
from sweeps.spec.data import DataSpec

Arrays = Mapping[str, Callable[[], Any]]  # each is read only if it is needed
_FEATURE_ARRAYS = ("x", "features", "embeddings", "data", "images", "arr_0", "fea")
_LABEL_ARRAYS = ("y", "labels", "label", "target", "targets", "arr_1", "gnd")


def read_npz(file: File, spec: DataSpec) -> list[RawTable]:
    def read(member: str) -> np.ndarray:
        with archive.open(member) as stream:
            return read_array(stream, f"{file}, array {member.removesuffix('.npy')!r},")

    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            return _tables(file, {name.removesuffix(".npy"): partial(read, name) for name in archive.namelist()}, spec)
    except (zipfile.BadZipFile, pa.ArrowInvalid, RuntimeError) as error:
        raise InputError(f"{file} is truncated, or is no .npz file: {error}.") from None


def read_mat(file: File, spec: DataSpec) -> list[RawTable]:
    from scipy import io

    def read(name: str, shape: Sequence[int]) -> Any:
        _check_size(file, name, shape)
        return io.loadmat(stream, variable_names=[name], squeeze_me=True)[name]

    with file.open() as stream:
        try:
            arrays = {name: partial(read, name, shape) for name, shape, _ in io.whosmat(stream)}
            return _tables(file, arrays, spec, from_matlab=True)
        except NotImplementedError:
            raise InputError(f"{file} is in MATLAB's format 7.3. There, save it with the option '-v7'.") from None
        except InputError:
            raise
        except (io.matlab.MatReadError, ValueError, TypeError, IndexError) as error:
            raise InputError(f"{file} is truncated, or is no .mat file: {error}.") from None


def read_hdf5(file: File, spec: DataSpec) -> list[RawTable]:
    h5py, arrays = _package("h5py", file), {}

    def read(name: str, array: Any) -> np.ndarray:
        _check_size(file, name, array.shape or (), array.dtype.itemsize)
        if array.external or array.is_virtual:
            raise InputError(f"{file}: the array {name!r} lies in other files. Save a copy that holds it.")
        return (array.asstr() if h5py.check_string_dtype(array.dtype) else array)[()]

    def note(name: str, entry: Any) -> None:
        if isinstance(entry, h5py.Dataset):
            arrays[name] = partial(read, name, entry)

    with file.open() as stream, h5py.File(stream) as archive:
        archive.visititems(note)
        return _tables(file, arrays, spec)


def read_safetensors(file: File, spec: DataSpec) -> list[RawTable]:
    safetensors = _package("safetensors", file)
    try:
        arrays = importlib.import_module("safetensors.numpy").load(file.read())
    except safetensors.SafetensorError as error:
        raise InputError(f"{file} is truncated, or is no safetensors file: {error}.") from None
    except (KeyError, TypeError) as error:
        raise InputError(f"{file} holds a type that NumPy lacks ({error}). Save the tensors after .float().") from None
    return _tables(file, {name: partial(arrays.get, name) for name in arrays}, spec)


def _package(name: str, file: File) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(f"Reading {file} needs the package {name}: pip install {name}") from None


def _check_size(file: File, name: str, shape: Sequence[int], item_bytes: int = 8) -> None:
    limits.check_bytes(f"{file}, array {name!r},", math.prod(shape) * item_bytes)


def _tables(file: File, arrays: Arrays, spec: DataSpec, from_matlab: bool = False) -> list[RawTable]:
    """One table; or two, if the names tell of a split, as x_train and train_images do."""
    by_part: dict[str | None, dict[str, Callable[[], Any]]] = {}
    for name, read in arrays.items():
        part, rest = part_of(name)
        by_part.setdefault(part, {})[rest or "data"] = read
    parts = train_and_test(by_part)
    if not parts or any(name.lower() in _FEATURE_ARRAYS for name in arrays):
        return [_table(str(file), arrays, spec, from_matlab)]
    tables = [_table(f"{file} ({part})", own, spec, from_matlab) for part, own in parts.items()]
    for table, part in zip(tables, parts, strict=True):
        table.part = part
    return tables


def _table(origin: str, arrays: Arrays, spec: DataSpec, from_matlab: bool) -> RawTable:
    """Features and labels. data.label, group, domain and time may name arrays."""
    names = list(arrays)
    label = None if spec.label_file else _array_name(origin, names, spec.label, _LABEL_ARRAYS, "label")
    named = (key for key in ASIDE if isinstance(getattr(spec, key), str))
    aside = {_array_name(origin, names, getattr(spec, key), (), key): f"{key}s" for key in named}
    rest = [name for name in names if name not in (label, *aside)]
    features = rest[0] if len(rest) == 1 else _array_name(origin, names, None, _FEATURE_ARRAYS, "feature")
    X, y = arrays[features](), arrays[label]() if label else np.empty(())
    is_turned = np.ndim(y) == 1 and isinstance(X, np.ndarray) and X.ndim > 1 and len(X) != len(y) == X.shape[-1]
    if is_turned := is_turned and from_matlab:  # whose users often store an example in each column
        X = np.moveaxis(X, -1, 0)
    table = features_table(origin, X)
    if aside or isinstance(spec.label, str):  # the arrays' names become columns' names, for the spec to find
        table.names = [""] * len(table.columns) + list(aside)
        table.columns += [per_row(table, arrays[name](), what)[0] for name, what in aside.items()]
    if label:
        with_labels(table, y, spec)
        if table.names:
            table.names[-1] = label
    table.how_read = f"features from array {features!r}" + (f", labels from {label!r}" if label else "")
    table.how_read += ", with the examples along its last axis" * is_turned
    return table


def _array_name(origin: str, names: list[str], wanted: str | int | None, usual: tuple[str, ...], role: str) -> str:
    if isinstance(wanted, str):
        if wanted in names:
            return wanted
        raise InputError(f"data.{role}: {origin} has no array {wanted!r}. {did_you_mean(wanted, names)}")
    by_lower = {name.lower(): name for name in names}
    if found := [by_lower[name] for name in usual if name in by_lower]:
        return found[0]
    fix = "Name it in data.label, or save it as y" if role == "label" else "Save it as X"
    raise InputError(f"{origin} holds {some(names) or 'no arrays'}, and none is known as the {role} array. {fix}.")
