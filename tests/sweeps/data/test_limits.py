import gzip
import io
import tracemalloc
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import sklearn.datasets  # noqa: F401 (imported before memory is traced)

from sweeps.data import limits
from sweeps.errors import InputError
from sweeps.spec.features import FeatureSpec
from tests.sweeps.running import extracted_features


def bomb(piece, megabytes):
    """A small gzip file that unpacks to many megabytes."""
    return gzip.compress(piece * (1_000_000 // len(piece))) * megabytes


def declared(shape, dtype="<f8"):
    """An .npy file that promises an array and holds none."""
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": dtype, "fortran_order": False, "shape": shape})
    return stream.getvalue()


def zipped(**members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.npy", content)
    return stream.getvalue()


def declared_in_hdf5(shape):
    with h5py.File(stream := io.BytesIO(), "w") as file:
        file.create_dataset("X", shape, float, chunks=True)
        file["y"] = [0, 1]
    return stream.getvalue()


def declared_in_matlab(shape):
    scipy.io.savemat(stream := io.BytesIO(), {"X": scipy.sparse.csc_array(shape), "y": [0, 1]})
    return stream.getvalue()


def feather(column):
    pd.DataFrame({"a": column}).to_feather(stream := io.BytesIO())
    return stream.getvalue()


WIDE_ARFF = "@relation r\n" + "".join(f"@attribute a{i} real\n" for i in range(2000)) + "@data\n" + "{}\n" * 200_000
TOO_LARGE = {
    "rows.csv.gz": (bomb(b"1,2\n", 5000), "rows"),
    "line.csv.gz": (bomb(b"1,", 50), "characters in one line"),
    "columns.csv": ("1," * 100_001 + "a\n", "columns"),
    "values.csv": (("1," * 1999 + "a\n") * 100 + "1\n" * 100_001, "values"),
    "index.svm": ("1 1:1\n2 2000000000:1\n", "columns"),
    "overflow.svm": ("1 1:1\n2 99999999999999999999:1\n", "columns"),
    "dense.svm": ("1 1:1\n2 90000:1\n" * 2000, "values"),
    "sparse.arff": (WIDE_ARFF, "values"),
    "a.npy": (declared((1_000_000, 1000)), "bytes"),
    "text.npy": (declared((100, 100), "<U1000000"), "bytes"),
    "a.npz": (zipped(X=declared((10**12, 5)), y=declared((5,))), "rows"),
    "a.jsonl.gz": (bomb(b'{"a":1}\n', 5000), "rows"),
    "keys.jsonl": ("".join(f'{{"k{n}":1}}\n' for n in range(20_000)), "values"),
    "x-images-idx3-ubyte": (b"\0\0\x08\x03" + np.array([10**6, 100, 100], ">u4").tobytes(), "bytes"),
    "a.h5": (declared_in_hdf5((1_000_000, 1000)), "bytes"),
    "a.mat": (declared_in_matlab((1_000_000, 1000)), "bytes"),
    "a.feather": (feather(np.zeros(5_000_001, bool)), "rows"),
    "a.parquet": (pd.DataFrame({"a": np.zeros(5_000_001, bool)}).to_parquet(), "rows"),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_too_much_is_refused_in_little_memory(load_text, tmp_path, name, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 4_000_000_000)  # as on a laptop with 16 GB
    content, unit = TOO_LARGE[name]
    (tmp_path / "x-labels-idx1-ubyte").touch()
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"{unit}.* limit|limit.* {unit}"):
            load_text(content, name)
        assert tracemalloc.get_traced_memory()[1] < 40e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.xlsx"])
def test_unpacking_stops_at_the_limit(load_text, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 3_000_000)
    monkeypatch.setattr(limits, "MAX_BYTES", 3_000_000)
    with pytest.raises(InputError, match="bytes when unpacked"):
        load_text(bomb(b"1", 50) if name.endswith(".gz") else zipped(a=b"1" * 4_000_000), name)


def test_too_many_categories(load):
    frame = pd.DataFrame({"town": [f"t{i // 2}" for i in range(2002)], "y": [0, 1] * 1001})
    with pytest.raises(InputError, match="column 'town' has 1,001 different texts"):
        load(frame)


def test_embeddings_are_scaled_with_few_copies(load, tmp_path):
    X = np.random.default_rng(0).random((10_000, 256), np.float32)
    np.savez(tmp_path / "a.npz", X=X, y=np.arange(len(X)) % 10)
    tracemalloc.start()
    try:
        extracted_features(load("a.npz"), FeatureSpec()).fit_transform(np.arange(6000), np.arange(6000, len(X)))
        assert tracemalloc.get_traced_memory()[1] < 3.5 * X.nbytes  # the rows as read, and the float64 result
    finally:
        tracemalloc.stop()
