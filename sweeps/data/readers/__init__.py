"""Stage 2: from files to raw tables. There is one reader for each format, and this module chooses among them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sweeps.data import limits
from sweeps.data.columns.labels import Coded
from sweeps.data.columns.roles import count_index_columns
from sweeps.data.finding.files import File, find_files
from sweeps.data.finding.parts import role_of
from sweeps.data.readers import archives, arff, arrays, frames, idx, named, sparse
from sweeps.data.readers.delimited import read_delimited
from sweeps.data.readers.refusals import refuse_stand_in, refuse_unread
from sweeps.data.readers.workbook import read_workbook
from sweeps.data.table import RawTable
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec, InMemory

_EXTENSIONS = {
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".feather", ".ipc"),
    "jsonl": (".jsonl", ".ndjson"),
    "xlsx": (".xlsx", ".xlsm"),
    "arff": (".arff",),
    "npz": (".npz",),
    "npy": (".npy",),
    "mat": (".mat",),
    "hdf5": (".h5", ".hdf5", ".hdf"),
    "safetensors": (".safetensors",),
    "libsvm": (".libsvm", ".svm", ".svmlight"),
}
_READERS: dict[str, Callable[[File, DataSpec], RawTable | list[RawTable]]] = {
    "text": read_delimited,
    "parquet": frames.read_parquet,
    "arrow": frames.read_arrow,
    "jsonl": frames.read_json_lines,
    "xlsx": read_workbook,
    "arff": arff.read_arff,
    "npz": archives.read_npz,
    "npy": arrays.read_npy,
    "mat": archives.read_mat,
    "hdf5": archives.read_hdf5,
    "safetensors": archives.read_safetensors,
    "idx": idx.read_idx,
}


class Input(NamedTuple):
    """A file or folder to read."""

    file: File
    position: int  # of what the spec names, through data.source and then data.test
    is_test: bool


def read_tables(spec: DataSpec, inputs: Sequence[Input], n_sources: int) -> list[RawTable]:
    """A table for each file or each part of one, or for a source that is no file; and the same for the test rows."""
    files = [each.file.unzipped() for each in inputs]
    formats = [spec.format or _format(file, spec) for file in files]
    label_files = _label_files(spec, inputs, n_sources)
    # A LIBSVM file leaves out zeros, so only all the files together tell how wide they are.
    libsvm = iter(sparse.read_libsvm([file for file, kind in zip(files, formats, strict=True) if kind == "libsvm"]))
    tables = []
    if not n_sources:
        tables.append(arrays.read_memory(spec.source, spec) if spec.in_memory else named.read_named(spec))
    for (named_file, position, is_test), file, kind, labels in zip(inputs, files, formats, label_files, strict=True):
        read = next(libsvm) if kind == "libsvm" else _READERS[kind](file, spec)
        for table in read if isinstance(read, list) else [read]:
            if (role := role_of(table.part, is_test, spec)) is not None:
                table.file, table.position, table.is_test = named_file, position + (not n_sources), role
                tables.append(_labelled(table, labels.unzipped(), spec) if labels else table)
        n_rows = sum(table.n_rows for table in tables)
        item_bytes = getattr(tables[-1].columns[0], "itemsize", 8) if tables[-1].columns else 0
        limits.check_array("The pooled data", n_rows, len(tables[-1].columns), item_bytes)
    if isinstance(spec.test, InMemory):
        tables.append(arrays.read_memory(spec.test.rows, spec, is_test=True))
        tables[-1].position, tables[-1].is_test = n_sources or 1, True
    for table in tables:
        if not table.n_rows:
            raise InputError(f"{table.origin} has no rows of data.")
    return tables


def has_labels(part: File, spec: DataSpec) -> bool:
    """Benchmarks publish their test part without: as loose images, or with -1 in place of each label."""
    if part.is_folder:
        return any(child.is_folder for child in part.children())
    if part.extension not in (".parquet", ".arrow"):
        return True
    table = frames.read_parquet(part, spec) if part.extension == ".parquet" else frames.read_arrow(part, spec)
    index = table.label if spec.label is None else table.find_one(spec.label, "data.label")
    if index is None:
        return True
    return bool(set(Coded.of(table.columns[index]).names) - {"-1", "-1.0"})


def _format(file: File, spec: DataSpec) -> str:
    if not file.size:
        raise InputError(f"{file} is empty.")
    refuse_stand_in(file)
    if known := [name for name, extensions in _EXTENSIONS.items() if file.extension in extensions]:
        return known[0]
    if idx.is_idx(file):
        return "idx"
    refuse_unread(file, spec.encoding)
    signs = {"arff": arff.looks_like_arff, "libsvm": sparse.looks_like_libsvm}
    return next((name for name, shows in signs.items() if shows(file)), "text")


def _label_files(spec: DataSpec, inputs: Sequence[Input], n_sources: int) -> Sequence[File | None]:
    if spec.label_file is None:
        return [None] * len(inputs)
    if not n_sources:
        raise InputError("data.label_file is for files. Other data holds its labels itself.")
    paired: list[File] = []
    n_training = sum(each.position < n_sources for each in inputs)
    for key, count in (("label_file", n_training), ("test_label_file", len(inputs) - n_training)):
        paired += (found := find_files(getattr(spec, key) or [], f"data.{key}"))
        if len(found) != count:
            raise InputError(f"data.{key} must name one file for each file of rows: {count}, not {len(found)}.")
    return paired


def _labelled(table: RawTable, file: File, spec: DataSpec) -> RawTable:
    if table.fixed_label or table.part:
        raise InputError(f"{table.origin} holds its labels itself. Remove data.label_file.")
    labels = _read_labels(file, spec)
    if len(labels) == table.n_rows + 1 and (
        spec.header or (isinstance(labels[0], str) and labels[0] not in labels[1:])
    ):
        labels = labels[1:]
    if len(labels) != table.n_rows:
        raise InputError(f"{table.origin} has {table.n_rows:,} rows, but {file} has {len(labels):,} labels.")
    return arrays.with_labels(table, labels, spec)


def _read_labels(file: File, spec: DataSpec) -> Any:
    """An array, a text with one on each line, or a table of one column besides its index."""
    if (kind := _format(file, spec)) in ("npy", "idx"):
        return np.atleast_1d(arrays.npy_array(file) if kind == "npy" else idx.idx_array(file))
    if kind in ("text", "libsvm"):
        file.count_lines()
        with file.open_lines(spec.encoding) as lines:
            labels = [label for line in lines if (label := line.strip().rstrip(",;\t").strip('"'))]
        if len(set(labels)) < len(labels) or len(labels) < 4:
            return np.array(labels, object)
    table = _READERS.get(kind, read_delimited)(file, DataSpec(label_file=str(file), encoding=spec.encoding))
    table = table[0] if isinstance(table, list) else table
    if len(columns := table.columns[count_index_columns(table) :]) != 1:
        raise InputError(f"data.label_file: {file} has {len(columns)} columns. It must hold the labels alone.")
    return np.asarray(columns[0])
