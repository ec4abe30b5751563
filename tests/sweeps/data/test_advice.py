"""A file that is not read is named for what it is, and the message's advice is followed here to the letter."""

import gzip
import pickle
import re
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.io

from sweeps.errors import InputError
from tests.sweeps.data.samples import FRAME, PIXELS, X, Y, assert_is_the_table, png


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
    "Ann's.json": (lambda path: FRAME.to_json(path, orient="records"), pd.read_json),
    "a.dta": (lambda path: FRAME.to_stata(path, write_index=False), pd.read_stata),
    "a.xml": (lambda path: FRAME.to_xml(path, index=False, parser="etree"), partial(pd.read_xml, parser="etree")),
    "a.db": (save_database, lambda path: pd.read_sql_table("animals", f"sqlite:///{path}")),
}


@pytest.mark.parametrize("name", CONVERTED)
def test_pandas_converts_it(load, refusal, tmp_path, name):
    save, read = CONVERTED[name]
    save(tmp_path / name)
    frame = read(tmp_path / name).round(9)
    exec(quoted_code(refusal(name)), {"numpy": np, "X": frame.iloc[:, :2].to_numpy(), "y": list(frame["animal"])})
    assert_is_the_table(load("data.npz"))


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


@pytest.mark.parametrize("name", ["a.pkl", "data_batch_1", "a.pt"])
def test_a_pickle_is_never_loaded(load, refusal, tmp_path, name):
    (tmp_path / name).write_bytes(pickle.dumps(Trap()))
    exec(quoted_code(refusal(name)), {"numpy": np, "X": X, "y": Y})
    assert_is_the_table(load("data.npz"))
    assert not (tmp_path / "sprung").exists()


def test_an_archive_is_unpacked(load, refusal, tmp_path):
    FRAME.to_csv(tmp_path / "a.csv", index=False)
    with tarfile.open(tmp_path / "my files.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "a.csv", "set/rows.csv")
    assert "Unpack an archive" in refusal("my files.tar.gz")
    subprocess.run(["tar", "-xf", "my files.tar.gz"], check=True)
    assert_is_the_table(load("set/rows.csv"))


MISNAMED = {
    "parquet": FRAME.to_parquet,
    "arrow": FRAME.to_feather,
    "jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "mat": lambda path: scipy.io.savemat(path, {"X": X, "y": np.array(Y)}),
}


@pytest.mark.parametrize("name", MISNAMED)
def test_a_format_under_another_name(load, refusal, tmp_path, name):
    MISNAMED[name](tmp_path / "a.bin")
    assert "set data.format" in refusal("a.bin")
    assert_is_the_table(load("a.bin", format=name))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.xls", b"\xd0\xcf\x11\xe0\0\0", "is binary or structured text"),
        ("a.csv", gzip.compress(b"X\n", mtime=0), "Unpack an archive"),
        ("a.png", png(PIXELS[0]), "is binary or structured text"),
        ("a.csv", b"<!DOCTYPE html>\n<html>", "a web page"),
        ("a.parquet", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_needs_another_program(refusal, tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    assert words in refusal(name)
