"""Rows that stand several times: kept together in splits and folds, and counted where they are not."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from sweeps.data import load_dataset, split_rows
from sweeps.data.copies import find_copies
from sweeps.spec.data import DataSpec
from tests.shared_data import shared_path
from tests.sweeps.running import spec_of, store

ONE_NEIGHBOUR = {"type": "sklearn.neighbors.KNeighborsClassifier", "name": "knn", "params": {"n_neighbors": 1}}
QUICK = {"orders": {"count": 6, "increment": 2, "reruns": 3}, "scoring": {"every": "step"}}


def rows(n_rows, seed=0, signal=0.6):
    random = np.random.default_rng(seed)
    y = np.arange(n_rows) % 4
    return random.normal(size=(n_rows, 10)) + signal * np.eye(10)[y], y


def tripled(X, y):
    order = np.random.default_rng(0).permutation(3 * len(y)) % len(y)
    return X[order], y[order]


@pytest.mark.parametrize("seed", range(8))
def test_copies_are_those_of_a_plain_comparison(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(30, random.choice([5, 40, 200])))
    X[random.random(X.shape) < 0.1] = np.nan
    X[:, 0] = 0
    picks = random.integers(30, size=80)
    X, y, categories = X[picks], random.integers(2, size=80), picks[:, None] % 3
    X[::2, 0] = -0.0
    X[7, -4:] += 1
    expected = [
        next(other for other in range(80) if y[other] == y[row] and np.array_equal(X[other], X[row], equal_nan=True))
        for row in range(80)
    ]
    assert find_copies(y, [X, categories], None).tolist() == expected


@pytest.mark.parametrize("keys", [{}, {"test_per_class": 20}, {"train_per_class": 30}], ids=str)
def test_a_random_split_keeps_copies_on_one_side(keys):
    X, y = tripled(*rows(200))
    spec = DataSpec(source=(X, y), **keys)
    train, test = split_rows(load_dataset(spec), spec, 0)
    assert not set(X[train, 0]) & set(X[test, 0])
    side, count = (train, 120) if "train_per_class" in keys else (test, 80 if keys else 240)
    assert len(side) == count


@pytest.mark.parametrize("one_hot", [False, True])
def test_where_few_rows_are_possible_copies_are_natural(one_hot):
    codes = np.random.default_rng(0).integers(4, size=(600, 4))
    X = np.eye(4)[codes].reshape(600, -1) if one_hot else codes
    assert load_dataset(DataSpec(source=(X, codes[:, 0] % 2))).originals is None


def test_the_letters_repeat_naturally_and_the_beans_do_not():
    letters = load_dataset(DataSpec(source=str(shared_path("letter/letter-recognition.data")), label=0))
    beans = load_dataset(DataSpec(source=str(shared_path("user-files/Dry_Bean_Dataset.csv"))))
    assert (letters.originals, len(beans.y) - len(set(beans.originals))) == (None, 68)


def test_copied_images_stay_on_one_side(tmp_path, load):
    pixels = np.random.default_rng(0).integers(256, size=(2, 6, 4, 4), dtype=np.uint8)
    for label, number in np.ndindex(2, 12):
        (tmp_path / "images" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[label, number % 6]).save(tmp_path / "images" / str(label) / f"{number}.png")
    dataset = load("images")
    train, test = split_rows(dataset, DataSpec(source="images"), 0)
    assert not {dataset.images[row].tobytes() for row in train} & {dataset.images[row].tobytes() for row in test}


@pytest.mark.parametrize("kind", ["class-order", "stages"])
def test_remembering_rows_wins_nothing_on_a_tripled_table(kind, tmp_path):
    tables = QUICK if kind == "class-order" else {"stages": {"counts": [[90] * 4, [90] * 4], "trials": 3}}
    spec = spec_of(kind, [ONE_NEIGHBOUR, "streaming-lda"], {"source": tripled(*rows(400))}, **tables)
    results = store(spec, tmp_path)
    final = results.summary["final_accuracy"]
    assert final["knn"] < final["streaming-lda"] < 0.6
    assert not any("have a copy" in finding for finding in results.findings)


def test_tuning_holds_copies_out_together(tmp_path):
    data = {"source": tripled(*rows(400, signal=1.2)), "test": rows(200, seed=1, signal=1.2)}
    results = store(spec_of("class-order", [ONE_NEIGHBOUR | {"tune": {"n_neighbors": [45]}}], data, **QUICK), tmp_path)
    assert results.tuning.query("chosen")["setting"].tolist() == ['{"n_neighbors": 45}']


@pytest.mark.parametrize("n_copied", [200, 40])
def test_no_lead_rests_on_test_rows_that_are_copies(n_copied, tmp_path):
    X, y = rows(400, signal=0)
    test = [np.concatenate([old[:n_copied], new[n_copied:]]) for old, new in zip((X, y), rows(200, 1, 0), strict=True)]
    spec = spec_of("class-order", [ONE_NEIGHBOUR, "nearest-mean"], {"source": (X, y), "test": test}, **QUICK)
    results = store(spec, tmp_path)
    assert results.summary["final_accuracy"].idxmax() == "knn"
    assert pd.isna(results.comparisons["better"]).all()
    assert not results.verdicts[["order_matters", "order_matters_final"]].any(axis=None)
    assert any(f"{n_copied} of the 200 test rows have a copy" in finding for finding in results.findings)


def test_a_lead_beyond_a_few_copies_is_still_found(tmp_path):
    X, y = rows(400, signal=2)
    test = [np.concatenate([old[:4], new]) for old, new in zip((X, y), rows(400, 1, 2), strict=True)]
    spec = spec_of("class-order", ["online-logistic", "nearest-mean"], {"source": (X, y), "test": test}, **QUICK)
    assert "nearest-mean" in set(store(spec, tmp_path).comparisons["better"])
