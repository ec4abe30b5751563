import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from sweeps.common.uris import bare_location
from sweeps.spec.data import DataSpec
from sweeps.spec.features import FeatureSpec


def test_paths_are_located_and_names_are_not():
    base = Path("/specs")
    spec = DataSpec(source=[Path("a.npy"), "~/b.npy", "s3://b/c.npy"], test="t.npy", label_file="y.npy").located(base)
    assert spec.source == ["/specs/a.npy", str(Path.home() / "b.npy"), "s3://b/c.npy"]
    assert (spec.test, spec.label_file) == ("/specs/t.npy", "/specs/y.npy")
    assert [DataSpec(source=name).located(base).source for name in ("digits", "openml:28")] == ["digits", "openml:28"]


@pytest.mark.parametrize("source", [(np.eye(2), [0, 1]), pd.DataFrame({"a": [1]})])
def test_data_in_memory_is_described_in_words(source):
    dumped = DataSpec(source=source).located(Path("/")).model_dump(mode="json")
    assert json.loads(json.dumps(dumped))["source"].endswith("in memory")


def test_a_dump_is_a_valid_spec():
    data, features = DataSpec(source="a.csv", test=0), FeatureSpec(hog=True, grid={"pca": [False, 2]})
    assert DataSpec(**data.model_dump(mode="json")) == data
    assert FeatureSpec(**features.model_dump(mode="json")) == features


@pytest.mark.parametrize("secret", ["key:hush@", "key:hu/sh@", "key:hu@sh@", "hush@"])
def test_credentials_are_left_out(secret):
    uri = f"s3://{secret}bucket/a.csv?session_token=hush"
    assert bare_location(uri) == DataSpec(source=uri).model_dump(mode="json")["source"] == "s3://bucket/a.csv"


def test_an_at_sign_in_a_path_is_kept():
    assert bare_location("s3://bucket/me@home/a.csv") == "s3://bucket/me@home/a.csv"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"source": 3}, "must be a file"),
        ({"source": []}, "is empty"),
        ({"lable": 0}, "Did you mean 'label'"),
        ({"label": True}, "name or its index"),
        ({"test": 40}, "fraction below 1"),
        ({"test": 0.3, "train_per_class": 5}, "either by a fraction"),
        ({"test": 0, "test_per_class": 5}, "asks for none"),
        ({"label": 0, "one_hot_labels": 3}, "only one of"),
        ({"one_hot_labels": 1}, "two or more"),
        ({"classes": ["a"]}, "at least two"),
        ({"encoding": "hex"}, "no text encoding"),
        ({"group_pattern": "("}, "no regular expression"),
        ({"image_shape": [16, 0]}, "height, width"),
    ],
)
def test_bad_data_keys(keys, message):
    with pytest.raises(ValidationError, match=message):
        DataSpec(**{"source": "a.csv", **keys})


def test_the_grid_overrides_only_its_keys():
    spec = FeatureSpec(hog={"cell": 8}, pca=5, grid={"hog": {"orientations": [4, 6]}, "pca": [False]})
    assert spec.settings() == [
        (f"hog.orientations={n}, pca=false", FeatureSpec(hog={"cell": [8, 8], "orientations": n})) for n in (4, 6)
    ]
    assert FeatureSpec(pca=5).settings() == [("", FeatureSpec(pca=5))]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"pca": 5}, "must be a list"),
        ({"pca": []}, "must be a list"),
        ({"pca": [-1]}, "pca=-1"),
        ({"pca": [0, False]}, "repeats"),
        ({"hog.orientation": [4]}, "Did you mean 'orientations'"),
        ({"pca": list(range(1, 100)), "divide": list(range(1, 100))}, "the limit is 1,000"),
    ],
)
def test_bad_grids(grid, message):
    with pytest.raises(ValidationError, match=message):
        FeatureSpec(grid=grid)


def test_the_spec_imports_nothing_heavy():
    code = "import sys, sweeps.spec.data; print(sorted({'numpy', 'pandas', 'pyarrow'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
