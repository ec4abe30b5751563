"""What all four linear learners promise."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from learners import IncrementalLDAaPCA, NearestClassMean, OnlineLogisticRegression, StreamingLDA
from tests.learners.samples import DEFAULTS, LEARNERS, ORDER_FREE, blobs, lattice
from tests.learners.twins import twin_of


def each(estimators):
    return pytest.mark.parametrize("estimator", estimators, ids=repr)


def scores_of(estimator, X):
    """A column per label of `classes_`, less the row's mean, which no prediction depends on."""
    classes, scores = estimator._scores(X)
    return scores[:, np.argsort(classes)] - scores.mean(axis=1, keepdims=True)


@each(DEFAULTS)
def test_passes_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


@each(LEARNERS)
@pytest.mark.parametrize("by_class", [False, True])
def test_scores_equal_the_twins_after_every_row(estimator, by_class):
    X, y = blobs(70)
    rows = np.argsort(-y, kind="stable") if by_class else range(len(X))
    estimator, twin = clone(estimator), twin_of(estimator, X.shape[1])
    for row in rows:
        estimator.partial_fit(X[[row]], y[[row]])
        twin.learn(X[row], y[row])
        expected = twin.scores(X)[:, np.argsort(twin.labels)]
        assert_allclose(scores_of(estimator, X), expected - expected.mean(axis=1, keepdims=True), atol=1e-7)


@each(LEARNERS)
def test_batching_does_not_matter(estimator):
    X, y = blobs(1100)
    pieces = clone(estimator)
    for part in np.split(np.arange(len(X)), [1, 2, 9, 40]):
        pieces.partial_fit(X[part], y[part])
    assert_allclose(scores_of(pieces, X), scores_of(clone(estimator).fit(X, y), X), atol=1e-11)


@each(LEARNERS)
def test_order_matters_only_where_documented(estimator):
    X, y = blobs()
    forwards, backwards = (scores_of(clone(estimator).fit(X[::step], y[::step]), X) for step in (1, -1))
    assert np.allclose(forwards, backwards, atol=1e-12) == isinstance(estimator, StreamingLDA | NearestClassMean)


@each(ORDER_FREE)
@pytest.mark.parametrize("seed", range(5))
def test_ties_do_not_depend_on_order(estimator, seed):
    X, y = lattice(9, seed=seed)
    grid, rng = lattice(200)[0], np.random.default_rng(seed)
    expected = clone(estimator).fit(X, y).predict(grid)
    for _ in range(6):
        rows = rng.permutation(len(X))
        assert_array_equal(clone(estimator).fit(X[rows], y[rows]).predict(grid), expected)


@each(LEARNERS)
def test_ties_do_not_depend_on_labels(estimator):
    X = np.array([[1.0, 0, 0], [0, 1, 0], [0, 0, 1]])
    grid = np.array(list(itertools.product([0, 0.1, 1], repeat=3)))
    expected = clone(estimator).fit(X, [0, 1, 2]).predict(grid)
    for names in itertools.permutations("abc"):
        assert_array_equal(clone(estimator).fit(X, names).predict(grid), np.array(names)[expected])


@each([*ORDER_FREE, IncrementalLDAaPCA()])
def test_a_tie_goes_to_more_rows_then_the_least_row_then_the_lower_label(estimator):
    def winner(column, labels):
        return clone(estimator).fit(np.array(column)[:, None], list(labels)).predict([[0.2]]).item()

    assert winner([0.1, 0.3, 0.3], "abb") == "b"
    assert winner([0.3, 0.1], "ab") == "b"
    assert winner([0.1, 0.1], "ba") == "a"


@each(DEFAULTS)
def test_classes_grow_and_declared_ones_are_not_predicted(estimator):
    estimator = clone(estimator).partial_fit([[1.0, 2.0]], ["m"], classes=["a", "m", "z"])
    assert estimator.classes_.tolist() == ["m"]
    assert estimator.predict([[1, 2], [-50, 7]]).tolist() == ["m", "m"]
    X, y = [[9.0, 0.0], [1.0, 2.0], [-9.0, 0.0]], ["a much longer label", "m", "undeclared"]
    estimator.partial_fit(X * 20, y * 20)
    assert estimator.classes_.tolist() == y
    assert estimator.predict(X).tolist() == y


@each(DEFAULTS)
@pytest.mark.parametrize(
    "labels", [[-7, 10**12], [False, True], [3.0, 6.0], pd.Series(["NA", "x"]), pd.Categorical(["b", "a"])], ids=str
)
def test_takes_any_labels(estimator, labels):
    X, estimator = np.array([[-1.0], [1.0]]), clone(estimator)
    for row in (1, 0, 1, 0):
        estimator.partial_fit(X[row : row + 1], labels[row : row + 1])
    assert estimator.predict(X).tolist() == list(labels)


@each(DEFAULTS)
@pytest.mark.parametrize(
    ("X", "y", "classes", "message"),
    [
        ([[1.0]], ["1"], None, "Mix of label"),
        ([[1.0]], [0.5], None, "continuous"),
        ([[1.0]], [2], [0, 1], r"not in classes: \[2\]"),
        ([[1e200]], [2], None, "Scale them"),
        ([[np.nan]], [2], None, "NaN"),
    ],
)
def test_a_refused_call_changes_nothing(estimator, X, y, classes, message):
    estimator = clone(estimator).fit([[0.0], [1.0]], [0, 1])
    before = pickle.dumps(estimator)
    with pytest.raises(ValueError, match=message):
        estimator.partial_fit(X, y, classes=classes)
    assert pickle.dumps(estimator) == before


@each(LEARNERS)
def test_pickling_and_predicting_midstream_change_nothing(estimator):
    X, y = blobs()
    quiet, busy = (clone(estimator).partial_fit(X[:50], y[:50]) for _ in range(2))
    busy.predict(X)
    assert pickle.dumps(busy) == pickle.dumps(quiet)
    buffers = []
    pickled = pickle.dumps(busy, protocol=5, buffer_callback=buffers.append)
    revived = pickle.loads(pickled, buffers=[bytes(buffer.raw()) for buffer in buffers])  # read-only, as from Ray
    for other in (quiet, busy, revived):
        assert_array_equal(scores_of(other.partial_fit(X[50:], y[50:]), X), scores_of(quiet, X))


@each(LEARNERS)
@pytest.mark.parametrize("factor", [0, 1e-170, 1e-100, 1e-8, 1, 1e9, 1e49])
def test_scores_stay_finite_on_degenerate_data_of_any_scale(estimator, factor):
    X, y = lattice(60, n_features=5)
    X, estimator = np.hstack([X, X]) * factor, clone(estimator)
    for part in np.split(np.arange(len(X)), [1, 2, 3, 5, 8, 20]):
        assert np.isfinite(scores_of(estimator.partial_fit(X[part], y[part]), X)).all()


@each([*ORDER_FREE, IncrementalLDAaPCA(n_components=3)])
def test_a_far_origin_changes_no_prediction(estimator):
    X, y = blobs()
    assert_array_equal(clone(estimator).fit(X + 1e8, y).predict(X + 1e8), clone(estimator).fit(X, y).predict(X))


@pytest.mark.parametrize(
    "estimator",
    [
        *(OnlineLogisticRegression(learning_rate=bad) for bad in (0, -1, np.inf, np.nan, "fast")),
        *(OnlineLogisticRegression(l2=bad) for bad in (-1, np.inf, None)),
        *(kind(ridge=bad) for kind in (StreamingLDA, IncrementalLDAaPCA) for bad in (0, np.inf, "1")),
        *(IncrementalLDAaPCA(n_components=bad) for bad in (0, 2.5)),
    ],
    ids=repr,
)
def test_bad_parameters_are_refused_without_data(estimator):
    with pytest.raises(ValueError, match=r"parameter of \w+ must be"):
        estimator._validate_params()


@pytest.mark.parametrize(
    ("estimator", "least"), list(zip(DEFAULTS, [0.85, 0.92, 0.92, 0.8], strict=True)), ids=lambda value: str(value)
)
@pytest.mark.parametrize("load", [load_iris, load_digits])
def test_defaults_suit_standardised_data(estimator, least, load):
    X, y = load(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(scale(X), y, test_size=0.4, stratify=y, random_state=0)
    assert clone(estimator).fit(X_train, y_train).score(X_test, y_test) >= least


def test_probabilities_are_the_softmax_of_the_twins_scores():
    X, y = blobs()
    estimator = OnlineLogisticRegression().fit(X, y)
    twin = twin_of(estimator, X.shape[1])
    for x, label in zip(X, y, strict=True):
        twin.learn(x, label)
    odds = np.exp(twin.scores(X)[:, np.argsort(twin.labels)])
    assert_allclose(estimator.predict_proba(X), odds / odds.sum(axis=1, keepdims=True), atol=1e-8)


def test_a_new_parameter_applies_from_the_next_call():
    X, y = blobs()
    changed = StreamingLDA(ridge=1).fit(X[:50], y[:50]).set_params(ridge=99).partial_fit(X[50:], y[50:])
    assert_allclose(scores_of(changed, X), scores_of(StreamingLDA(ridge=99).fit(X, y), X), atol=1e-12)


def test_streaming_lda_refuses_more_features_than_its_scatter_can_hold():
    with pytest.raises(ValueError, match="at most 10,000 features, not 10,001"):
        StreamingLDA().fit(np.zeros((1, 10_001)), [0])


@pytest.mark.filterwarnings("error")
def test_a_new_class_in_every_row_is_no_cause_for_a_warning():
    X = np.arange(60.0)[:, None]
    estimator = NearestClassMean().fit(X[:30], np.arange(30)).partial_fit(X[30:], np.arange(30, 60))
    assert_array_equal(estimator.predict(X), np.arange(60))
