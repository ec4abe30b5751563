"""Images and tables as they are published."""

import gzip
import json
import sys
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
import scipy.io

from sweeps.errors import InputError
from tests.sweeps.data.samples import DIGITS, FRAME, PIXELS, X, Y, assert_is_the_digits, assert_is_the_table, png


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.astype(np.uint8).tobytes()


@pytest.mark.parametrize("place", ["", "MNIST/raw"])
def test_a_folder_of_idx_files(load, tmp_path, place):
    (folder := tmp_path / "mnist" / place).mkdir(parents=True)
    for part, rows in (("train", slice(30)), ("t10k", slice(30, None))):
        for name, array in ((f"{part}-images-idx3-ubyte", PIXELS), (f"{part}-labels-idx1-ubyte", DIGITS)):
            (folder / f"{name}.gz").write_bytes(gzip.compress(idx(array[rows])))
            if place:  # torchvision keeps both
                (folder / name).write_bytes(idx(array[rows]))
    assert_is_the_digits(load("mnist"), n_test=10)


def test_idx_files_under_other_names(load_text, tmp_path):
    (tmp_path / "answers").write_bytes(idx(DIGITS))
    with pytest.raises(InputError, match=r"data\.label_file"):
        load_text(idx(PIXELS), "pictures")
    assert_is_the_digits(load_text(idx(PIXELS), "pictures", label_file="answers"))


def hugging_face_table(rows, names):
    images = [{"bytes": png(pixels), "path": None} for pixels in PIXELS[rows]]
    kind = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    features = {"label": {"names": list(names), "_type": "ClassLabel"}, "image": {"_type": "Image"}}
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.table({"label": DIGITS[rows], "image": pa.array(images, kind)}, metadata=about)


def test_a_hugging_face_repository(load, tmp_path):
    (tmp_path / "set/data").mkdir(parents=True)
    shards = {"train-00000-of-00002": slice(15), "train-00001-of-00002": slice(15, 30), "test-00000": slice(30, None)}
    for name, rows in shards.items():
        pq.write_table(hugging_face_table(rows, "jihgfedcba"), tmp_path / f"set/data/{name}.parquet")
    assert_is_the_digits(dataset := load("set"), n_test=10, names="jihgfedcba")
    assert dataset.targets.class_order(list("abcdefghij"))[0] == list(range(9, -1, -1))


def test_images_beside_other_columns_are_asked_about(load, tmp_path):
    table = hugging_face_table(slice(None), "0123456789").append_column("coarse", pa.array(DIGITS // 5))
    pq.write_table(table, tmp_path / "a.parquet")
    with pytest.raises(InputError, match=r"alone in data\.columns"):
        load("a.parquet")
    assert_is_the_digits(load("a.parquet", columns="image"))


def test_a_table_of_paths(load, tmp_path):
    (tmp_path / "set/pictures").mkdir(parents=True)
    for number, pixels in enumerate(PIXELS):
        (tmp_path / f"set/pictures/{number}.png").write_bytes(png(pixels))
    paths = [f"pictures/{n}.png" for n in range(38)] + ["pictures\\38.png", str(tmp_path / "set/pictures/39.png")]
    pd.DataFrame({"file": paths, "digit": DIGITS}).to_csv(tmp_path / "set/list.csv", index=False)
    assert_is_the_digits(load("set/list.csv"))
    (tmp_path / "set/pictures/3.png").unlink()
    with pytest.raises(InputError, match=r"line 5.*pictures/3\.png does not exist"):
        load("set/list.csv")


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


SAVERS = {
    "npz": lambda path, arrays: np.savez(path, **arrays),
    "mat": scipy.io.savemat,
    "h5": save_hdf5,
    "safetensors": lambda path, arrays: safetensors.numpy.save_file(arrays, path),
}
NAMINGS = {
    "Keras": ("x_{}", "y_{}"),
    "MedMNIST": ("{}_images", "{}_labels"),
    "camel case": ("X{}", "Y{}"),
    "groups": ("{}/data", "{}/target"),
}


@pytest.mark.parametrize(
    ("extension", "naming"), [*zip(SAVERS, ["MedMNIST", "camel case", "groups", "Keras"], strict=True)]
)
def test_named_arrays_with_and_without_their_split(load, tmp_path, extension, naming):
    (images, labels), arrays = NAMINGS[naming], {}
    for part, rows in (("train", slice(30)), ("val", slice(5)), ("test", slice(30, None))):
        arrays |= {images.format(part): PIXELS[rows], labels.format(part): DIGITS[rows, None].copy()}
    SAVERS[extension](tmp_path / f"split.{extension}", arrays)
    assert_is_the_digits(load(f"split.{extension}"), n_test=10)
    assert_is_the_digits(load(f"split.{extension}", test=0.5))

    SAVERS[extension](tmp_path / f"plain.{extension}", {"vectors": X, "answer": np.arange(12) % 3})
    with pytest.raises(InputError, match=r"Name it in data\.label"):
        load(f"plain.{extension}")
    np.testing.assert_array_equal(load(f"plain.{extension}", label="answer").numbers, X)


def test_matlab_may_hold_an_example_in_each_column(load, tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"fea": X.T, "gnd": np.array(Y)})
    assert_is_the_table(load("a.mat"))


@pytest.mark.parametrize(("name", "package"), [("a.hdf5", "h5py"), ("a.safetensors", "safetensors")])
def test_a_missing_library_is_named(load_text, monkeypatch, name, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=f"pip install {package}"):
        load_text(b"any", name)


def save_stream(path):
    table = pa.Table.from_pandas(FRAME)
    with pa.ipc.new_stream(path, table.schema) as stream:
        stream.write_table(table)


ROWS = [f"{a}, {b}, {y}" for (a, b), y in zip(X, Y, strict=True)]
MOA = "@relation 'generators.SEAGenerator '\n\n@attribute width numeric\n@attribute height numeric\n"
MOA += "@attribute class {ant,bee,cat}\n\n@data\n\n" + "".join(f"{row.replace(' ', '')},\n" for row in ROWS)
KEEL = "@relation r\n@attribute width real [-3.0, 3.0]\n@attribute height real[-3.0,3.0]\n"
KEEL += "@attribute class{ant, bee, cat}\n@inputs width, height\n@outputs class\n@data\n" + "\n".join(ROWS)
TABLES = {
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "offset.XLSX": lambda path: FRAME.to_excel(path, index=False, startrow=3, startcol=2, engine="openpyxl"),
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.ndjson.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "label-first.jsonl": lambda path: (
        FRAME.set_index("animal").rename_axis("Label").reset_index().to_json(path, orient="records", lines=True)
    ),
    "a.feather": FRAME.to_feather,
    "stream.arrow": lambda path: save_stream(str(path)),
    "a.zip": lambda path: FRAME.to_csv(path, index=False),
    "moa.arff": lambda path: path.write_text(MOA),
    "keel.dat": lambda path: path.write_text(KEEL),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables(load, tmp_path, name):
    TABLES[name](tmp_path / name)
    assert_is_the_table(load(name))


@pytest.mark.parametrize("name", ["a.xlsx", "a.jsonl", "a.feather", "stream.arrow", "a.zip"])
def test_a_truncated_table_is_refused(load, tmp_path, name):
    TABLES[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=name):
        load(name)


@pytest.mark.parametrize("extension", SAVERS)
def test_truncated_arrays_are_refused(load, tmp_path, extension):
    SAVERS[extension](path := tmp_path / f"a.{extension}", {"X": X, "y": np.arange(12) % 3})
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=path.name):
        load(path)


def test_a_workbook_with_a_title_and_notes(load, tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["Animals, 2024"], [], list(FRAME), *FRAME.to_numpy().tolist()[:6], [], *FRAME.to_numpy().tolist()[6:]):
        workbook.active.append(row)
    workbook.create_sheet("Unused")
    workbook.save(tmp_path / "a.xlsx")
    assert_is_the_table(load("a.xlsx"))
    workbook.create_sheet("Notes", 0).append(["measured in May"])
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"'Notes', 'Sheet'.*data\.sheet"):
        load("a.xlsx")
    assert_is_the_table(load("a.xlsx", sheet="sheet"))


def test_a_zip_holds_one_file_of_any_format(load, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("folder/rows.parquet", FRAME.to_parquet())
        archive.writestr("__MACOSX/folder/._rows.parquet", "x")
    assert_is_the_table(load("a.zip"))
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("other.csv", "1,2")
    with pytest.raises(InputError, match="Unpack it"):
        load("a.zip")


FEATURES = {
    "rows.data": lambda path: np.savetxt(path, X),
    "rows.csv": FRAME.iloc[:, :2].to_csv,
    "rows.parquet": FRAME.iloc[:, :2].to_parquet,
    "rows.xlsx": FRAME.iloc[:, :2].to_excel,
    "rows.npz": lambda path: np.savez(path, X),
}
LABELS = {
    "y.labels": lambda path: path.write_text("\r\n".join(Y) + "\r\n\r\n"),
    "y.txt": lambda path: FRAME["animal"].to_csv(path, index=False),
    "y.csv": FRAME["animal"].to_csv,
    "y.parquet": FRAME[["animal"]].to_parquet,
    "y.npy": lambda path: np.save(path, np.array(Y)),
}


@pytest.mark.parametrize(("rows", "labels"), [*zip(FEATURES, LABELS, strict=True)])
def test_labels_in_a_second_file(load, tmp_path, rows, labels):
    FEATURES[rows](tmp_path / rows)
    LABELS[labels](tmp_path / labels)
    assert_is_the_table(load(rows, label_file=labels))
    (tmp_path / "few").write_text("\n".join(Y[:9]))
    with pytest.raises(InputError, match=r"12 rows, but .*few has 9 labels"):
        load(rows, label_file="few")
