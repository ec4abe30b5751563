"""Products with the test rows' features, which are never computed: against computing them."""

import numpy as np
import pytest

from learners.curves import streams
from learners.sparse_rows import SparseRows
from sweeps.driver.sweep import Sweep
from sweeps.execution.checkpoints import Checkpoint
from sweeps.features.fitting.products import UnfittedRows
from sweeps.features.fitting.transform import Fitting, Transform
from sweeps.spec.loading import load_spec
from tests.sweeps.running import serial_map, spec_of


def sparse_table(random, n_rows, width, share):
    return random.normal(size=(n_rows, width)) * (random.random((n_rows, width)) < share)


@pytest.mark.parametrize(
    ("n_rows", "width", "share", "n_vectors"),
    [(1, 1, 1, 1), (5, 3, 0, 2), (256, 57, 0.5, 8), (700, 130, 0.1, 13), (600, 20, 0.0003, 0)],
)
def test_sparse_rows_multiply_as_dense_ones(n_rows, width, share, n_vectors):
    random = np.random.default_rng(n_rows)
    X = sparse_table(random, n_rows, width, share)
    vectors, constants = random.normal(size=(n_vectors, width)), random.normal(size=n_vectors)
    expected = vectors @ X.T + constants[:, None]
    np.testing.assert_allclose(SparseRows(X).products(vectors, constants), expected, atol=1e-12)


@pytest.mark.parametrize("pca", [None, 4])
@pytest.mark.parametrize("scale", ["none", "standard", "minmax"])
@pytest.mark.parametrize("share", [0.1, 1])
def test_a_transform_of_the_vectors_equals_one_of_the_rows(share, scale, pca):
    random = np.random.default_rng(0)
    X = sparse_table(random, 340, 80, share)
    X[:, :2] += 1e12  # far from zero
    X[random.random(340) < 0.2, 1] = np.nan
    X[40:, 2] = np.nan  # no test row has it
    X[:, -1] = np.arange(340) > 300  # a category that training has not met
    X[40, 3] = 1e9  # an outlier takes no digits from other rows
    transform = Fitting(80, 79, np.array([1, 2]), scale, pca).on(X[:40])
    features = transform(X[40:])
    vectors, origin = random.normal(size=(7, features.shape[1])), features[1]
    products = UnfittedRows(X[40:]).products(transform, vectors, origin)
    np.testing.assert_allclose(products, vectors @ (features - origin).T, rtol=1e-10, atol=1e-10)


def test_features_that_would_overflow_are_refused():
    transform = Transform(np.zeros(1), np.zeros(1), np.array([1e-100]))
    with pytest.raises(ValueError, match="must be finite"):
        UnfittedRows(np.array([[0.0], [1.0]])).products(transform, np.ones((1, 1)), np.zeros(1))


def wide_table():
    data = {"source": (sparse_table(np.random.default_rng(0), 600, 200, 0.1), np.arange(600) % 3)}
    return spec_of("sample-order", ["online-logistic", "nearest-mean", "streaming-lda", "ilda-apca"], data)


@pytest.mark.parametrize("spec", ["quickstart", wide_table()], ids=["quickstart", "a table"])
def test_the_defaults_update_the_scores_and_never_scale_the_test_rows_on_the_way(spec, monkeypatch):
    sweep = Sweep(load_spec(spec))
    first_trials = [trial for trial in sweep.trials if trial.order_id == "random-0" and trial.order_source == "random"]
    [[(runner, trials)]] = sweep.plan.prepare(first_trials, serial_map())
    n_scaled = []
    through = Transform.through
    monkeypatch.setattr(Transform, "through", lambda self, X, out: n_scaled.append(len(X)) or through(self, X, out))
    monkeypatch.delattr(streams.SparseStream, "advance")
    assert len(trials) == len(sweep.spec.learners)
    for trial in trials:
        n_scaled.clear()
        runner.run([trial], Checkpoint())
        assert n_scaled.count(len(sweep.plan.scenario.first_split.test)) <= 1  # for the final answers
