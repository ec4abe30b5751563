"""A file that is not read is named for what it is, and the message's advice is followed here to the letter."""

import gzip
import pickle
import re
import sqlite3
import subprocess
import tarfile
from contextlib import closing

import numpy as np
import pytest
import scipy.io

from sweeps.errors import InputError
from tests.sweeps.data.samples import FRAME, PIXELS, X, Y, assert_is_the_table, png, save_folders


@pytest.fixture
def refusal(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def message(name):
        with pytest.raises(InputError) as refused:
            load(name)
        return str(refused.value)

    return message


def quoted_code(message):
    return re.search("`(.+)`", message)[1]


def save_database(path):
    with closing(sqlite3.connect(path)) as database:
        FRAME.to_sql("animals", database, index=False)


CONVERTED = {
    "Ann's.json": ("JSON", lambda path: FRAME.to_json(path, orient="records")),
    "a.dta": ("Stata", lambda path: FRAME.to_stata(path, write_index=False)),
    "a.orc": ("ORC", FRAME.to_orc),
    "a.xml": ("XML", lambda path: FRAME.to_xml(path, index=False, parser="etree")),
    "a.db": ("SQLite", save_database),
}


@pytest.mark.parametrize("name", CONVERTED)
def test_a_line_of_pandas_converts_it(load, refusal, tmp_path, name):
    what, save = CONVERTED[name]
    save(tmp_path / name)
    message = refusal(name)
    assert what in message
    exec(quoted_code(message).replace("'TABLE'", "'animals'"))
    np.testing.assert_allclose((dataset := load("data.csv")).numbers, X)
    assert dataset.classes == ("ant", "bee", "cat")


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


@pytest.mark.parametrize("name", ["a.pkl", "data_batch_1", "a.pt"])
def test_a_pickle_is_never_loaded(load, refusal, tmp_path, name):
    (tmp_path / name).write_bytes(pickle.dumps(Trap()))
    exec(quoted_code(refusal(name)), {"X": X, "y": Y})
    assert_is_the_table(load("data.npz"))
    assert not (tmp_path / "sprung").exists()


def test_an_archive_is_unpacked(load, refusal, tmp_path):
    FRAME.to_csv(tmp_path / "a.csv", index=False)
    with tarfile.open(tmp_path / "my files.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "a.csv", "set/rows.csv")
    subprocess.run(quoted_code(refusal("my files.tar.gz")), shell=True, check=True)
    assert_is_the_table(load("set/rows.csv"))


MISNAMED = {
    "a.bin": FRAME.to_parquet,
    "b.bin": FRAME.to_feather,
    "a.txt": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "lines.json": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "c.bin": lambda path: scipy.io.savemat(path, {"X": X, "y": np.array(Y)}),
}


@pytest.mark.parametrize("name", MISNAMED)
def test_a_format_under_another_name(load, refusal, tmp_path, name):
    MISNAMED[name](tmp_path / name)
    assert_is_the_table(load(name, format=re.search(r'data.format = "(\w+)"', refusal(name))[1]))


@pytest.mark.parametrize(
    "save",
    [
        lambda path: path.write_bytes(gzip.compress(FRAME.to_csv().encode())),
        lambda path: FRAME.to_csv(path, compression="zip"),
    ],
)
def test_a_packed_file_under_another_name(load, refusal, tmp_path, save):
    save(path := tmp_path / "a.csv")
    assert_is_the_table(load(path.rename(path.name + re.search(r"End its name in (\.\w+)", refusal(path))[1])))


def test_one_image_is_no_dataset(load, refusal, tmp_path):
    save_folders(tmp_path / "set", ["cat", "dog"])
    assert "Name the folder that has one sub-folder of images per class" in refusal("set/cat/0.png")
    assert load("set").classes == ("cat", "dog")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as .xlsx or CSV"),
        ("a.rds", gzip.compress(b"X\n", mtime=0), "write.csv"),
        ("a.csv", b"<!DOCTYPE html>\n<html>", "a web page"),
        ("a.csv", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.parquet", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.7z", png(PIXELS[0]), "Unpack it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_needs_another_program(refusal, tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    assert words in refusal(name)
