"""One reader for each format, and the choice among them."""

from collections.abc import Callable

from sweeps.data import limits
from sweeps.data.files import File, find_files
from sweeps.data.readers import arrays, frames, idx, named, sparse
from sweeps.data.readers.delimited import read_delimited
from sweeps.data.readers.images import IMAGE_EXTENSIONS
from sweeps.data.table import RawTable
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec, InMemory

_FORMATS = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".npz": "npz",
    ".npy": "npy",
    ".arff": "arff",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
    ".svmlight": "libsvm",
}
_READERS: dict[str, Callable[[File, DataSpec], RawTable]] = {
    "text": read_delimited,
    "parquet": frames.read_parquet,
    "arff": frames.read_arff,
    "npz": arrays.read_npz,
    "idx": idx.read_idx,
}
_ADVICE = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods", ".numbers"), "is a spreadsheet. Save it as CSV."),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z", ".rar"), "is an archive. Unpack it, and name what it holds."),
    **dict.fromkeys((".pkl", ".pickle", ".joblib", ".pt", ".pth"), "is a pickle, which can run code. Save it as .npz."),
    **dict.fromkeys((".json", ".jsonl", ".h5", ".mat", ".feather"), "is in a format that is not read. Use Parquet."),
    **dict.fromkeys(IMAGE_EXTENSIONS, "is an image. Name the folder that has one sub-folder of images per class."),
}


def read_tables(spec: DataSpec, sources: list[File], tests: list[File]) -> list[RawTable]:
    """One table for each source file, or for a source that is no file; then the same for the test rows."""
    files = sources + tests
    formats = [spec.format or _format(file) for file in files]
    label_files = _label_files(spec, sources, tests, formats)
    # A LIBSVM file leaves out zeros, so only all the files together tell how wide they are.
    libsvm = iter(sparse.read_libsvm([file for file, kind in zip(files, formats, strict=True) if kind == "libsvm"]))
    tables = []
    if not sources:
        tables.append(arrays.read_memory(spec.source, spec) if spec.in_memory else named.read_named(spec))
    for file, kind, label_file in zip(files, formats, label_files, strict=True):
        if kind == "npy":
            tables.append(arrays.read_npy(file, label_file, spec))
        else:
            tables.append(next(libsvm) if kind == "libsvm" else _READERS[kind](file, spec))
        limits.check_shape("The pooled data", sum(table.n_rows for table in tables), len(tables[-1].columns))
    if isinstance(spec.test, InMemory):
        tables.append(arrays.read_memory(spec.test.rows, spec, is_test=True))
    for table in tables:
        if not table.n_rows:
            raise InputError(f"{table.origin} has no rows of data.")
    return tables


def _format(file: File) -> str:
    if not file.size:
        raise InputError(f"{file} is empty.")
    if file.extension in _ADVICE:
        raise InputError(f"{file} {_ADVICE[file.extension]}")
    if idx.is_idx(file):
        return "idx"
    return _FORMATS.get(file.extension) or ("libsvm" if sparse.looks_like_libsvm(file) else "text")


def _label_files(spec: DataSpec, sources: list[File], tests: list[File], formats: list[str]) -> list[File | None]:
    if spec.label_file is None:
        return [None] * len(formats)
    if not sources or set(formats) != {"npy"}:
        raise InputError("data.label_file is for .npy files. Other data holds its labels itself.")
    paired: list[File | None] = []
    for key, files in (("label_file", sources), ("test_label_file", tests)):
        found = find_files(getattr(spec, key) or [], f"data.{key}")
        if len(found) != len(files):
            raise InputError(f"data.{key} must name one file for each .npy file: {len(files)}, not {len(found)}.")
        paired += found
    return paired
