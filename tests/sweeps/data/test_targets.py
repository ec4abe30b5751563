"""The list for other frameworks. These values were checked with Avalanche 0.6, Continuum 1.2 and torchvision 0.29."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.sweeps.data.samples import save_folders
from tests.sweeps.running import command

IMAGE_FOLDER = {"0": 0, "1": 1, "10": 2, "2": 3, "3": 4}


def numbers_by_label(*arguments):
    advice = json.loads(command("curriculum", *arguments, "--json").stdout)
    return dict(zip(advice["order"], advice["class_order"], strict=True))


def write_table(path, labels):
    pd.DataFrame({"x": np.random.default_rng(0).normal(size=6 * len(labels)), "y": labels * 6}).to_csv(path)
    return path


def test_folders_count_as_image_folder_sorts_them(tmp_path):
    save_folders(tmp_path / "numbered", IMAGE_FOLDER)
    assert numbers_by_label(tmp_path / "numbered") == IMAGE_FOLDER
    assert numbers_by_label(tmp_path / "numbered", "--set=data.classes=[3, 10]") == {"3": 4, "10": 2}
    save_folders(tmp_path / "named", ["ant", "Bee", "_cat"])
    assert numbers_by_label(tmp_path / "named") == {"Bee": 0, "_cat": 1, "ant": 2}


@pytest.mark.parametrize(
    ("labels", "meaning"),
    [([0, 1, 2], "the labels themselves"), ([1, 2, 10], "so that '1' is 0"), (["a", "b", "c"], "so that 'a' is 0")],
)
def test_a_tables_labels_count_from_zero(tmp_path, labels, meaning):
    table = write_table(tmp_path / "a.csv", labels)
    assert numbers_by_label(table) == {str(label): number for number, label in enumerate(labels)}
    said = " ".join(command("curriculum", table).stdout.split())
    assert (meaning in said, "or Continuum's class_order" in said) == (True, True)


def test_chosen_classes_keep_the_sources_numbers(tmp_path):
    arguments = write_table(tmp_path / "a.csv", [0, 1, 2, 3, 4]), "--set=data.classes=[4, 1, 3]"
    assert numbers_by_label(*arguments) == {"4": 4, "1": 1, "3": 3}
    assert "not for Continuum" in " ".join(command("curriculum", *arguments).stdout.split())


def test_renamed_classes_keep_their_rows_and_numbers(load, tmp_path):
    table = write_table(tmp_path / "a.csv", [1, 2, 10])
    dataset = load(table, class_names=["zero", "one", "nine"], classes=["nine", "zero"])
    assert (dataset.classes, dataset.y[:2].tolist()) == (("nine", "zero"), [1, 0])
    assert dataset.targets.class_order(dataset.classes)[0] == [2, 0]
