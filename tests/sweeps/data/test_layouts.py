"""Ordinary layouts that could pass for others. Each gives the clean file's result, or stops and names a key."""

import numpy as np
import pandas as pd
import pytest

from sweeps.errors import InputError
from tests.sweeps.data.samples import (
    DIGITS,
    FRAME,
    PIXELS,
    X,
    Y,
    assert_is_the_digits,
    assert_is_the_table,
    labels_of,
    save_folders,
)


def as_r_writes(separator, corner):
    rows = [[f'"{n}"', str(a), str(b), f'"{y}"'] for n, ((a, b), y) in enumerate(zip(X, Y, strict=True), 1)]
    return "\n".join(map(separator.join, [[*corner, '"width"', '"height"', '"animal"'], *rows]))


INDEXED = {
    "pandas": FRAME.to_csv(),
    "after concat": FRAME.set_axis([0, 1, 2, 3] * 3).to_csv(),
    "of names": FRAME.set_axis(list("aabbccddeeff")).to_csv(),
    "of two levels": FRAME.set_index([[0, 1] * 6, list(range(12))]).to_csv(),
    "saved twice": FRAME.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "without a header": FRAME.to_csv(header=False),
    "write.csv": as_r_writes(",", ['""']),
    "write.table": as_r_writes(" ", []),
    "write.table with tabs": as_r_writes("\t", []),
}


@pytest.mark.parametrize("way", INDEXED)
def test_an_index_column_is_no_feature(load_text, way):
    assert_is_the_table(dataset := load_text(INDEXED[way]))
    assert any("Left out column 0" in note for note in dataset.notes)


@pytest.mark.parametrize("name", [None, "row"])
@pytest.mark.parametrize("extension", ["parquet", "xlsx"])
def test_nor_is_it_in_other_formats(load, tmp_path, name, extension):
    frame, path = FRAME.set_axis([7, 3, 3, 1] * 3).rename_axis(name), tmp_path / f"a.{extension}"
    frame.to_parquet(path) if extension == "parquet" else frame.rename_axis(None).to_excel(path)
    assert_is_the_table(load(path))


def test_an_index_column_that_is_asked_for_stays(load_text):
    assert load_text(FRAME.to_csv(), columns=[0, 1]).numbers[:, 0].tolist() == list(range(12))


@pytest.mark.parametrize("labels", [DIGITS, DIGITS + 1, np.array(list("abcdefghij"))[DIGITS]], ids=["0", "1", "a"])
def test_a_label_in_the_first_column_is_asked_about(load_text, labels):
    text = pd.DataFrame(PIXELS.reshape(40, -1)[:, :62], labels).to_csv(header=False)
    with pytest.raises(InputError, match=r"data\.label = 0 or data\.label = -1"):
        load_text(text)
    assert labels_of(load_text(text, label=0)) == list(map(str, labels))


def test_a_first_column_like_the_others_is_not_asked_about(load_text):
    answers = np.random.default_rng(0).integers(0, 3, (300, 5))
    for rows in (answers, np.column_stack([PIXELS.reshape(40, -1), DIGITS])):
        assert labels_of(load_text(pd.DataFrame(rows).to_csv(header=False, index=False))) == list(map(str, rows[:, -1]))


@pytest.mark.parametrize("channels", ["first", "last"])
def test_the_arrangement_of_colours_is_found_or_asked_about(load, channels):
    def rows(images):
        return (images.transpose(0, 3, 1, 2) if channels == "first" else images).reshape(40, -1), DIGITS

    assert_is_the_digits(load(rows(np.stack([PIXELS] * 3, axis=3)), image_shape=8))
    tinted = np.stack([PIXELS, PIXELS // 2, 240 - PIXELS], axis=3)
    np.testing.assert_array_equal(load(rows(tinted), image_shape=8, color=True).numbers, tinted.reshape(40, -1))

    noise = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3))
    with pytest.raises(InputError, match=r"data\.channels"):
        load(rows(noise), image_shape=8)
    settled = load(rows(noise), image_shape=8, color=True, channels=channels)
    np.testing.assert_array_equal(settled.numbers, noise.reshape(40, -1))


@pytest.mark.parametrize(
    "splits",
    [
        ("train", "test"),
        ("seg_train", "seg_test"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("Training", "Testing"),
        ("TRAIN", "TEST"),
        ("training_set", "test_set"),
        ("TrainSet", "TestSet"),
        ("train2017", "val2017"),
        ("train", "valid"),
        ("train", "test", "val"),
        ("pets/train", "pets/test"),
    ],
    ids="+".join,
)
def test_split_folders_are_the_split(load, tmp_path, splits):
    for split, n_each in zip(splits, (3, 1, 2), strict=False):
        save_folders(tmp_path / "root" / split, ["cat", "dog"], n_each)
    dataset = load("root")
    assert (dataset.classes, dataset.has_own_test) == (("cat", "dog"), True)
    assert (dataset.file_index < 0).tolist() == [False] * 6 + [True] * 2


def test_a_test_key_overrides_the_folders_split(load, tmp_path):
    for split, n_each in (("train", 3), ("test", 1)):
        save_folders(tmp_path / "root" / split, ["cat", "dog"], n_each)
    pooled, alone = load("root", test=0.5), load("root", test=0)
    assert (len(pooled.y), pooled.has_own_test, len(alone.y)) == (8, False, 6)


def test_classes_may_be_called_train_and_test_tube(load, tmp_path):
    save_folders(tmp_path / "things", ["bus", "test tube", "train"])
    assert load("things").classes == ("bus", "test tube", "train")


def test_test_images_without_classes_are_no_class(load, tmp_path):
    save_folders(tmp_path / "root/train", ["cat", "dog"])
    save_folders(tmp_path / "root", ["test"])
    assert load("root").classes == load("root/train").classes == ("cat", "dog")
    save_folders(tmp_path / "flat", ["train", "test"])
    with pytest.raises(InputError, match="splits, not classes"):
        load("flat")
