import numpy as np
import pandas as pd
import pytest

from sweeps.data import load_dataset, split_rows, stratified_sample
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

Y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [10, 20, 50]))


def split(y, groups=None, seed=0, **keys):
    frame = pd.DataFrame({"x": 0.5, "g": 0 if groups is None else groups, "y": y})
    spec = DataSpec(source=frame, group=None if groups is None else "g", **keys)
    return split_rows(load_dataset(spec), spec, seed)


@pytest.mark.parametrize(
    ("keys", "train", "test"),
    [
        ({}, [6, 12, 30], [4, 8, 20]),
        ({"test": 0.001}, [9, 19, 49], [1, 1, 1]),
        ({"test": 0.999}, [1, 1, 1], [9, 19, 49]),
        ({"test": 0}, [10, 20, 50], []),
        ({"test": 0, "train_per_class": 4}, [4, 4, 4], []),
        ({"train_per_class": 4}, [4, 4, 4], [6, 16, 46]),
        ({"test_per_class": 3}, [7, 17, 47], [3, 3, 3]),
        ({"train_per_class": 7, "test_per_class": 3}, [7, 7, 7], [3, 3, 3]),
    ],
)
def test_sizes(keys, train, test):
    rows = split(Y, **keys)
    assert (np.bincount(Y[rows.train]).tolist(), np.bincount(Y[rows.test]).tolist()) == (train, test)
    assert not set(rows.train) & set(rows.test)
    for side in (rows.train, rows.test):
        assert side.dtype == np.int64
        assert (np.diff(side) > 0).all()


def test_a_split_follows_the_seed_and_not_the_labels_text():
    first = split(Y).test.tolist()
    assert split(np.array([-2, 7, 100])[Y]).test.tolist() == first
    assert split(np.array(["ant", "bee", "cat"])[Y]).test.tolist() == first
    assert split(Y, seed=1).test.tolist() != first


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("n_groups", [3, 8, 200])
def test_groups_stay_whole(seed, n_groups):
    rng = np.random.default_rng(seed)
    y = rng.choice(4, 1000, p=[0.03, 0.17, 0.3, 0.5])
    groups = rng.integers(n_groups, size=len(y))
    rows = split(y, groups, seed)
    assert not set(groups[rows.train]) & set(groups[rows.test])
    assert sorted([*rows.train, *rows.test]) == list(range(len(y)))
    assert set(y[rows.train]) == set(y[rows.test]) == {0, 1, 2, 3}
    if n_groups == 200:
        np.testing.assert_allclose(np.bincount(y[rows.test]) / np.bincount(y), 0.4, atol=0.06)


def test_groups_within_classes_reach_both_sides():
    y, groups = np.repeat([0, 1, 2], 10), np.repeat(np.arange(6), [9, 1] * 3)
    rows = split(y, groups, test=0.02)
    assert set(y[rows.train]) == set(y[rows.test]) == {0, 1, 2}


def test_groups_with_rows_per_class():
    groups = np.arange(len(Y)) // 2
    rows = split(Y, groups, train_per_class=5, test_per_class=3)
    assert (np.bincount(Y[rows.train]).tolist(), np.bincount(Y[rows.test]).tolist()) == ([5] * 3, [3] * 3)
    assert not set(groups[rows.train]) & set(groups[rows.test])


@pytest.mark.parametrize(
    ("y", "groups", "keys", "message"),
    [
        (list("aab"), None, {}, "Class 'b' has only 1 row"),
        (list("aab"), None, {"test": 0}, "Class 'b' has only 1 row"),
        (Y, None, {"train_per_class": 10}, "Class '0' has only 10 rows, and needs 11 for data.train_per_class"),
        (list("aabb"), [0, 1, 2, 2], {}, "class 'b' are in one group"),
        (list("aabbcc"), [0, 1, 1, 2, 2, 0], {}, "when groups are kept whole"),
    ],
)
def test_impossible_splits_name_the_class(y, groups, keys, message):
    with pytest.raises(InputError, match=message):
        split(y, groups, **keys)


def test_a_test_file(tmp_path):
    path = tmp_path / "test.csv"
    path.write_text("x,g,y\n1,5,a\n2,6,b\n")
    rows = split(list("abab"), [1, 2, 3, 4], test=path)
    assert (rows.train.tolist(), rows.test.tolist()) == ([0, 1, 2, 3], [4, 5])
    with pytest.raises(InputError, match="share 1 group"):
        split(list("abab"), [1, 2, 3, 5], test=path)
    assert split(list("abcc"), test=path).train.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("n_rows", "counts"), [(1, [1, 2, 2, 2]), (10, [1, 2, 2, 5]), (50, [1, 2, 15, 32]), (999, [1, 4, 30, 65])]
)
def test_stratified_sample(n_rows, counts):
    y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2, 3], [1, 4, 30, 65]))
    rows = stratified_sample(y, n_rows, np.random.default_rng(1))
    assert np.bincount(y[rows]).tolist() == counts
    assert (np.diff(rows) > 0).all()
