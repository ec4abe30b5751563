"""The specs in docs/reference/data.md, on the public datasets that they describe."""

import re
import tarfile
import tomllib
from pathlib import Path

import numpy as np
import pytest

from sweeps.data import load_dataset, split_rows
from sweeps.spec import presets
from sweeps.spec.data import DataSpec
from sweeps.spec.features import FeatureSpec
from tests.manual import text_of
from tests.shared_data import ROOT, shared_path
from tests.sweeps.running import extracted_features, store

PAGE = text_of("reference/data.md")
EXAMPLES = [tomllib.loads(block) for block in re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)]
TABLE = re.findall(r"^\| ([^|]+) \| `(\{.*\})` \| (\d+) \| (\d+) \| (\d+) \|$", PAGE, re.MULTILINE)
CLASS_SIZES = {"optdigits": (554, 572), "Semeion": (155, 162), "Letter": (734, 813), "Plant": (16, 16)}
CLASS_SIZES |= {"Gas": (592, 1779), "QCM": (25, 25), "Palmer": (68, 152), "Glass": (9, 76), "Dry": (522, 3546)}


def prepared(example, base):
    spec = DataSpec(**example["data"]).located(base)
    dataset = load_dataset(spec)
    split = split_rows(dataset, spec, 0)
    extracted = extracted_features(dataset, FeatureSpec(**example.get("features", {})))
    train, test = extracted.fit_transform(split.train, split.test)
    assert np.isfinite(train).all()
    assert np.isfinite(test).all()
    assert not dataset.warnings
    return dataset, split, train, test


def assert_sweeps(example, base, out):
    spec = {"kind": "class-order", "orders": {"count": 1}, "scoring": {"every": "step"}, "learners": ["nearest-mean"]}
    located = DataSpec(**example["data"]).located(base).model_dump(include=set(example["data"]))
    results = store(spec | example | {"data": located}, out)
    assert results.trials["balanced_accuracy"].item() > 1.2 / len(results.classes)


def example_of(name):
    return next(example for example in EXAMPLES if name in str(example))


def test_the_page_has_its_examples():
    assert (len(EXAMPLES), len(TABLE)) == (3, 13)


@pytest.mark.parametrize(("name", "data", "n_rows", "n_features", "n_classes"), TABLE, ids=[row[0] for row in TABLE])
def test_tables(name, data, n_rows, n_features, n_classes, tmp_path):
    example = tomllib.loads(f"data = {data}")
    shared_path(Path(example["data"]["source"]).parent)
    dataset, *_ = prepared(example, ROOT)
    assert_sweeps(example, ROOT, tmp_path)
    assert (len(dataset.y), dataset.n_features, len(dataset.classes)) == (int(n_rows), int(n_features), int(n_classes))
    if extremes := CLASS_SIZES.get(name.split()[0]):
        assert (np.bincount(dataset.y).min(), np.bincount(dataset.y).max()) == extremes


@pytest.mark.parametrize(("view", "n_rows"), [("Sha", 1600), ("Tex", 1599)])
def test_other_views_of_plant_leaves(load, view, n_rows):
    dataset = load(shared_path(f"plant-leaves/data_{view}_64.txt"), label=0)
    assert (*dataset.numbers.shape, len(dataset.classes)) == (n_rows, 64, 100)


def test_usps(tmp_path):
    assert_sweeps(example_of("usps"), shared_path("usps").parent, tmp_path)
    dataset, _, train, test = prepared(example_of("usps"), shared_path("usps").parent)
    assert dataset.classes == tuple("0123456789")
    assert (len(dataset.y), np.bincount(dataset.y).min(), np.bincount(dataset.y).max()) == (9298, 708, 1553)
    assert (train.shape, test.shape) == ((1900, 612), (1800, 612))


@pytest.mark.slow
def test_facade_elements(tmp_path):
    with tarfile.open(shared_path("cmp-facade-elements/cmp-facade-elements.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    dataset, split, train, _ = prepared(example_of("cmp-facade"), tmp_path)
    sizes = np.bincount(dataset.y)
    assert sizes.tolist() == [187, 430, 468, 391, 67, 193, 576, 181, 488, 2019]
    assert train.shape[1] == 512
    assert_sweeps(example_of("cmp-facade"), tmp_path, tmp_path / "out")
    assert not set(dataset.groups[split.train]) & set(dataset.groups[split.test])
    np.testing.assert_allclose(np.bincount(dataset.y[split.test]) / sizes, 0.4, atol=0.03)


@pytest.mark.parametrize("name", [name for name in presets.of_paper("wenzel") if name.endswith("digits")])
def test_the_digits_that_openml_counts_from_one_keep_their_names(name):
    data, digits = presets.values(name, local_files=False)["data"], np.tile(np.arange(10), 400)
    source = np.random.default_rng(0).random((len(digits), 256)), digits + 1
    dataset = load_dataset(DataSpec(**data | {"source": source}))
    assert [dataset.classes[code] for code in dataset.y] == list(map(str, digits))
