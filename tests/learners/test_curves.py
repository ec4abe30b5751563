"""Scored streams give the curve that `partial_fit` and `predict` give, by every path."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits
from sklearn.naive_bayes import GaussianNB

from benchmarks.usps import usps_hog
from learners import IncrementalLDAaPCA, NearestClassMean, OnlineLogisticRegression, StreamingLDA
from learners.curves import Workload, tuned_stream
from learners.curves.streams import REFRESH_ROWS, DenseStream, SparseStream
from learners.curves.workload import View
from tests.learners.samples import DEFAULTS, LEARNERS, blobs, count_correct, lattice, plain_curve, workload_of
from tests.learners.twins import twin_of
from tests.shared_data import shared_path

DENSE, SPARSE = 1, 1e9
each_learner = pytest.mark.parametrize("estimator", LEARNERS, ids=repr)


def every(rows):
    return np.arange(1, len(rows) + 1)


def curve(estimator, workload, rows, gap=DENSE):
    stream = tuned_stream(estimator, workload, gap)
    assert isinstance(stream, DenseStream if gap == DENSE else SparseStream)
    return stream.advance(rows, every(rows))


def wide_and_flat():
    """Enough features for projections to go through the Gram matrix, and residuals too small for that to be exact."""
    X, y = blobs(80, 4)
    rng = np.random.default_rng(0)
    return X @ rng.normal(size=(4, 200)) / 14 + 1e-8 * rng.normal(size=(80, 200)), y


PROBLEMS = {
    "blobs": blobs(90),
    "wide": blobs(90, 200),
    "wide and flat": wide_and_flat(),
    "one feature": blobs(40, 1),
    "far": (blobs(60)[0] + 1e5, blobs(60)[1]),
    "ties": lattice(),
    "more ties": lattice(seed=1, n_features=1),
    "all alike": (np.full((30, 2), 0.1), lattice(30)[1]),
}


@each_learner
@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("by_class", [False, True])
def test_every_path_gives_the_plain_curve(estimator, problem, by_class, monkeypatch):
    workload = workload_of(*PROBLEMS[problem])
    rows = np.argsort(-workload.y_train, kind="stable") if by_class else np.arange(len(workload.y_train))
    expected = plain_curve(estimator, workload, rows, every(rows))
    assert_array_equal(curve(estimator, workload, rows), expected)
    assert_array_equal(curve(estimator, workload, rows, SPARSE), expected)
    monkeypatch.setattr("learners.curves.workload.GRAM_BYTES", 0)
    assert_array_equal(curve(estimator, workload_of(*PROBLEMS[problem]), rows), expected)


@each_learner
def test_the_curve_is_the_twins(estimator):
    workload = workload_of(*blobs(160, seed=1))
    rows, twin, expected = np.random.default_rng(0).permutation(80), twin_of(estimator, 12), []
    for row in rows:
        twin.learn(workload.X_train[row], workload.y_train[row])
        expected.append(count_correct(twin.predict(workload.X_test), workload))
    assert_array_equal(curve(estimator, workload, rows), expected)


@each_learner
@pytest.mark.parametrize("gap", [DENSE, SPARSE])
def test_cuts_and_stops_do_not_matter(estimator, gap):
    workload, rng = workload_of(*blobs(200, 150)), np.random.default_rng(0)
    rows = rng.integers(0, 100, 400)
    expected, stream = curve(estimator, workload, rows), tuned_stream(estimator, workload, gap)
    for part in np.split(np.arange(len(rows)), [0, 1, 3, 3, 50, 60, 350]):
        stops = np.flatnonzero(rng.random(len(part)) < 0.15) + 1
        assert_array_equal(stream.advance(rows[part], stops), expected[part[stops - 1]])


@each_learner
def test_long_replays_do_not_drift(estimator):
    workload = workload_of(*blobs(400, 150))
    rows = np.random.default_rng(0).integers(0, 200, 2 * REFRESH_ROWS + 300)
    stops = np.arange(270, len(rows), 270)
    assert_array_equal(curve(estimator, workload, rows)[stops - 1], plain_curve(estimator, workload, rows, stops))


@pytest.mark.parametrize("estimator", DEFAULTS, ids=repr)
def test_dense_and_sparse_agree_on_integer_pixels(estimator):
    workload = workload_of(*load_digits(return_X_y=True))
    rows = np.random.default_rng(0).permutation(len(workload.y_train))[:400]
    assert_array_equal(curve(estimator, workload, rows), curve(estimator, workload, rows, SPARSE))


@pytest.mark.parametrize(("estimator", "least"), list(zip(DEFAULTS, [0.9, 0.94, 0.94, 0.88], strict=True)), ids=str)
def test_defaults_suit_hog_and_the_paths_agree_there(estimator, least):
    shared_path("usps")
    workload, rows = Workload(*usps_hog()), np.random.default_rng(0).permutation(1900)
    stops = np.array([3, 20, 100, 600, 1900])
    found = tuned_stream(estimator, workload, DENSE).advance(rows, stops)
    assert_array_equal(found, plain_curve(estimator, workload, rows, stops))
    assert found[-1].sum() / 1800 >= least


def test_streaming_lda_ends_alike_under_every_order_and_logistic_regression_does_not():
    workload, rng = workload_of(*blobs(600, 30)), np.random.default_rng(0)
    orders = [rng.permutation(300) for _ in range(10)] + [np.argsort(workload.y_train)]
    assert len({tuple(curve(StreamingLDA(), workload, rows)[-1]) for rows in orders}) == 1
    assert len({tuple(curve(OnlineLogisticRegression(), workload, rows)[-1]) for rows in orders}) > 5


def test_earlier_use_of_a_workload_does_not_matter():
    data, rows = blobs(120, 200), np.arange(60)
    shared = workload_of(*data)
    for estimator in LEARNERS * 2:
        assert_array_equal(curve(estimator, shared, rows), curve(estimator, workload_of(*data), rows))


def test_wide_subspace_streams_do_not_multiply_out_the_test_rows(monkeypatch):
    workload = workload_of(*blobs(1000, 300))
    stream = tuned_stream(IncrementalLDAaPCA(), workload, DENSE)
    monkeypatch.setattr(View, "products", lambda *_: pytest.fail("fell back to the direct product"))
    assert stream.advance(np.arange(500), np.array([500])).sum() > 200


@pytest.mark.parametrize("estimator", [StreamingLDA(), IncrementalLDAaPCA(n_components=3, ridge=1.0)], ids=repr)
def test_a_ridge_far_below_the_scatter_is_scored_afresh(estimator):
    X, y = blobs(60)
    workload, rows = workload_of(X * 1e7, y), np.arange(30)
    found = tuned_stream(estimator, workload, DENSE).advance(rows, every(rows))
    assert_array_equal(found, plain_curve(estimator, workload, rows, every(rows)))


@each_learner
@pytest.mark.parametrize("gap", [DENSE, SPARSE])
def test_classes_may_lack_training_or_test_rows(estimator, gap):
    X, y = blobs(60)
    workload, rows = Workload(X[y != 1], y[y != 1], X[y != 2], y[y != 2], 6), np.arange(25)
    assert_array_equal(curve(estimator, workload, rows, gap), plain_curve(estimator, workload, rows, every(rows)))


def test_only_the_exact_types_are_tuned():
    class Custom(NearestClassMean):
        pass

    workload = workload_of(*blobs())
    assert tuned_stream(Custom(), workload, DENSE) is None
    assert tuned_stream(GaussianNB(), workload, DENSE) is None


@pytest.mark.parametrize("gap", [DENSE, SPARSE])
@pytest.mark.parametrize("stops", [[0], [4], [2, 1]])
def test_bad_stops_are_refused(gap, stops):
    with pytest.raises(ValueError, match="stops must ascend"):
        tuned_stream(StreamingLDA(), workload_of(*blobs()), gap).advance(np.arange(3), np.array(stops))


def test_bad_workloads_are_refused_before_a_kernel_sees_them():
    X, y = blobs()
    with pytest.raises(ValueError, match="label from 0 to 2"):
        tuned_stream(StreamingLDA(), Workload(X, y, X, y, 3), DENSE)
    with pytest.raises(ValueError, match="finite"):
        tuned_stream(StreamingLDA(), Workload(X, y, X * np.nan, y, 4), DENSE)
