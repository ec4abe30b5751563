import numpy as np
import pytest
from sklearn.base import clone

from learners import NearestClassMean, OnlineLogisticRegression, StreamingLDA
from learners.subsets import group_folds, is_order_free, subset_cv_errors, subset_seconds, subset_test_errors

LEARNERS = pytest.mark.parametrize("estimator", [StreamingLDA(), StreamingLDA(ridge=0.01), NearestClassMean()], ids=str)
MASKS = np.arange(16)


def members(mask):
    return [c for c in range(4) if mask >> c & 1]


def rows(seed, sizes, n_features=3):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(4), sizes))
    return rng.normal(size=(len(y), n_features)) + 0.7 * y[:, None], y


def fitted_error(estimator, X, y, X_test, y_test, classes):
    train, test = np.isin(y, classes), np.isin(y_test, classes)
    if len(classes) < 2 or not test.any():
        return 0.0
    if not train.any():
        return 1.0
    return np.mean(clone(estimator).fit(X[train], y[train]).predict(X_test[test]) != y_test[test])


def refitted_scores(estimator, X, y, row):
    """Minus half the squared distance to each class's mean."""
    means = {c: X[y == c].mean(axis=0) for c in set(y.tolist())}
    metric = np.eye(X.shape[1])
    if isinstance(estimator, StreamingLDA):
        metric = estimator.ridge * metric + sum(np.outer(x - means[c], x - means[c]) for x, c in zip(X, y, strict=True))
    return {c: -(row - mean) @ np.linalg.solve(metric, row - mean) / 2 for c, mean in means.items()}


def refitted_cv_error(estimator, X, y, folds, classes):
    kept = np.isin(y, classes)
    X, y, folds = X[kept], y[kept], folds[kept]
    if len(classes) < 2 or not len(y):
        return 0.0
    scores = [refitted_scores(estimator, X[folds != f], y[folds != f], x) for x, f in zip(X, folds, strict=True)]
    losses = []
    for own, score in zip(y, scores, strict=True):
        worst = 0.0 if own in score else 1.0
        for rival in set(score) - {own} if own in score else ():
            peers = [s[own] - s[rival] for s, c in zip(scores, y, strict=True) if c == own and own in s and rival in s]
            margin, width = score[own] - score[rival], 0.45 * np.std(peers)
            worst = max(worst, (1 - np.tanh(margin / width / 2)) / 2 if width else float(margin < 0))
        losses.append(worst)
    return np.mean(losses)


@LEARNERS
@pytest.mark.parametrize(
    ("sizes", "n_features", "change"),
    [
        ([9, 20, 5, 12], 3, np.asarray),
        ([1, 2, 0, 4], 12, np.asarray),
        ([0, 0, 5, 5], 2, np.float32),
        ([2, 2, 4, 4], 1, np.round),
        ([2, 3, 3, 1], 2, np.zeros_like),
        ([9, 20, 5, 12], 3, lambda X: X + 1e6),
    ],
    ids=["plain", "wide", "untaught", "ties", "constant", "far"],
)
def test_test_errors_equal_fitting_each_subset(estimator, sizes, n_features, change):
    (X, y), (X_test, y_test) = rows(0, sizes, n_features), rows(1, [30, 10, 0, 20], n_features)
    X, X_test = change(X), change(X_test)
    X.flags.writeable = y.flags.writeable = False
    expected = [fitted_error(estimator, X, y, X_test, y_test, members(mask)) for mask in MASKS]
    assert subset_test_errors(estimator, X, y, X_test, y_test, 4, MASKS).tolist() == expected


@LEARNERS
@pytest.mark.parametrize("n_groups", [None, 2, 9])
@pytest.mark.parametrize(("sizes", "n_features"), [([6, 9, 4, 5], 3), ([1, 3, 0, 5], 12), ([0, 0, 4, 4], 2)])
def test_cv_errors_equal_refitting_for_each_row(estimator, sizes, n_features, n_groups):
    X, y = rows(2, sizes, n_features)
    groups = n_groups and np.random.default_rng(0).integers(0, n_groups, len(y))
    folds = np.arange(len(y)) if groups is None else group_folds(y, groups, 3)
    found = subset_cv_errors(estimator, X, y, 4, MASKS, groups=groups, seed=3)
    expected = [refitted_cv_error(estimator, X, y, folds, members(mask)) for mask in MASKS]
    np.testing.assert_allclose(found, expected, atol=1e-8)
    cut = [subset_cv_errors(estimator, X, y, 4, part, groups=groups, seed=3) for part in np.split(MASKS, [0, 7, 8])]
    np.testing.assert_array_equal(np.concatenate(cut), found)


@LEARNERS
def test_classes_that_nothing_tells_apart_cost_a_half(estimator):
    assert subset_cv_errors(estimator, np.ones((6, 2)), np.arange(6) % 2, 2, [3]).tolist() == [0.5]


def test_folds_keep_groups_whole_and_spread_each_class():
    groups = np.repeat(np.arange(20), 3) * 7
    y = groups % 2
    folds = group_folds(y, groups, 0)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert [np.bincount(y[folds == fold]).tolist() for fold in range(5)] == [[6, 6]] * 5
    assert folds.tolist() == group_folds(y, groups, 0).tolist() != group_folds(y, groups, 1).tolist()


def test_only_order_free_learners_are_served():
    class Forgetful(StreamingLDA):
        pass

    X, y = rows(0, [3, 3, 3, 3])
    assert is_order_free(StreamingLDA())
    assert is_order_free(NearestClassMean())
    assert not is_order_free(Forgetful())
    with pytest.raises(ValueError, match="OnlineLogisticRegression may depend on the order"):
        subset_cv_errors(OnlineLogisticRegression(), X, y, 4, MASKS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"masks": [16]}, "Masks"),
        ({"n_classes": 3}, "class indices"),
        ({"groups": np.zeros(12, int)}, "two groups"),
        ({"groups": np.arange(5)}, "12 rows"),
        ({"estimator": StreamingLDA(ridge=-1)}, "ridge"),
        ({"X": np.full((12, 2), np.nan)}, "finite"),
    ],
)
def test_bad_input_is_refused(change, message):
    X, y = rows(0, [3, 3, 3, 3])
    with pytest.raises(ValueError, match=message):
        subset_cv_errors(**{"estimator": StreamingLDA(), "X": X, "y": y, "n_classes": 4, "masks": [3], **change})


def test_the_time_estimate_follows_the_work():
    narrow, wide = (subset_seconds(StreamingLDA(), 2000, n_features, 10) for n_features in (50, 1000))
    assert 0 < subset_seconds(NearestClassMean(), 2000, 50, 10) < narrow < wide / 20
