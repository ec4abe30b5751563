"""Datasets as Hugging Face's library and hub store them."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sweeps.errors import InputError
from tests.sweeps.data.samples import PIXELS, labels_of, png

NAMES = ["owl", "bat", "elk"]


def table(columns, **class_names):
    features = {column: {"names": names, "_type": "ClassLabel"} for column, names in class_names.items()}
    return pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def rows(labels, names=NAMES):
    return table({"label": labels, "mass": np.sqrt(np.arange(len(labels)))}, label=names)


def save_arrow(folder, content, name="data-00000-of-00001.arrow"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "state.json").write_text("{}")
    with pa.ipc.new_stream(str(folder / name), content.schema) as writer:
        writer.write_table(content)


def test_the_class_label_is_the_label_and_minus_one_is_none(load, tmp_path):
    pq.write_table(rows([0, 1, 2, -1, 0, 1]), tmp_path / "rows.parquet")
    with pytest.raises(InputError, match="row 4, column 'label': the label is missing"):
        load("rows.parquet")
    dataset = load("rows.parquet", missing="drop")
    assert labels_of(dataset) == ["owl", "bat", "elk", "owl", "bat"]
    assert dataset.targets.of_label == {"owl": 0, "bat": 1, "elk": 2}


def test_two_classes_of_one_name_stay_two(load, tmp_path):
    pq.write_table(rows([0, 1, 2] * 2, ["bat", "owl", "bat"]), tmp_path / "rows.parquet")
    assert labels_of(load("rows.parquet"))[:3] == ["bat (0)", "owl", "bat (2)"]


def test_two_class_labels_are_a_question_and_domains_have_names(load, tmp_path):
    images = [{"bytes": png(pixels), "path": None} for pixels in PIXELS[:12]]
    columns = {"img": images, "fine_label": [0, 1, 2] * 4, "coarse_label": [0] * 6 + [1] * 6}
    pq.write_table(table(columns, fine_label=NAMES, coarse_label=["zoo", "wild"]), tmp_path / "rows.parquet")
    for keys in ({}, {"columns": ["img"]}):
        with pytest.raises(InputError, match=r"data.label"):
            load("rows.parquet", **keys)
    dataset = load("rows.parquet", label="fine_label", domain="coarse_label")
    assert (dataset.classes, dataset.domains.names) == (("bat", "elk", "owl"), ["wild", "zoo"])


def test_a_saved_dataset_is_read_with_its_split_and_without_its_caches(load, tmp_path):
    save_arrow(tmp_path / "saved/train", rows([0, 1, 2] * 3))
    save_arrow(tmp_path / "saved/train", rows([0, 0]), "cache-1a2b.arrow")
    save_arrow(tmp_path / "saved/test", rows([0, 1, 2]))
    assert (load("saved").file_index < 0).tolist() == [False] * 9 + [True] * 3
    assert (len(load("saved/train").y), load("saved/train").has_own_test) == (9, False)


def test_hidden_test_labels_give_way_to_the_validation_rows(load, tmp_path):
    (folder := tmp_path / "repo/data").mkdir(parents=True)
    pq.write_table(rows([0, 1, 2] * 3), folder / "train-00000-of-00001.parquet")
    pq.write_table(rows([-1] * 5), folder / "test-00000-of-00001.parquet")
    assert (len(load("repo").y), load("repo").has_own_test) == (9, False)
    pq.write_table(rows([2, 1, 0]), folder / "validation-00000-of-00001.parquet")
    dataset = load("repo")
    assert (dataset.file_index < 0).tolist() == [False] * 9 + [True] * 3
    assert "data: left out the test part, which has no labels." in dataset.notes
