"""iLDAaPCA and its eigensolver."""

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from learners import IncrementalLDAaPCA, StreamingLDA
from learners.subspace.eigen import SCRATCH_ROWS, add_rank_one
from tests.learners.samples import blobs, lattice
from tests.learners.twins import SubspaceTwin


def assert_orthonormal(rows):
    assert_allclose(rows @ rows.T, np.eye(len(rows)), atol=1e-12)


def projector(rows):
    return rows.T @ rows


def test_truncation_keeps_the_lda_vectors_and_the_principal_axes():
    X, y = blobs(60)
    estimator, twin = IncrementalLDAaPCA(n_components=3, ridge=1.0), SubspaceTwin(X.shape[1], 3, 1.0)
    dropped = 0
    for x, label in zip(X, y, strict=True):
        twin.absorb(x, label)
        untruncated, size = twin.lda_vectors() @ twin.basis, len(twin.basis)
        twin.truncate()
        assert_allclose(projector(twin.lda_vectors() @ twin.basis), projector(untruncated), atol=1e-9)
        basis = estimator.partial_fit([x], [label])._model.basis
        assert_allclose(untruncated @ projector(basis), untruncated, atol=1e-9)
        assert_allclose(projector(basis), projector(twin.basis), atol=1e-8)
        dropped += size - len(basis)
    assert len(basis) == 3 + 4 - 1
    assert dropped == len(X) - 1 - len(basis)


def nearly_flat():
    X, y = blobs(3000, 3)
    rng = np.random.default_rng(0)
    return X @ rng.normal(size=(3, 20)) + 1e-8 * rng.normal(size=(3000, 20)), y


def one_hot():
    rng = np.random.default_rng(0)
    return np.eye(20)[rng.integers(0, 20, 3000)], rng.integers(0, 4, 3000)


def badly_scaled():
    X, y = blobs(3000, 20)
    return X * np.logspace(-6, 6, 20), y


@pytest.mark.parametrize("data", [blobs(20_000, 20), lattice(3000, 12), nearly_flat(), one_hot(), badly_scaled()])
def test_the_basis_stays_orthonormal_and_small(data):
    model = IncrementalLDAaPCA(n_components=5).fit(*data)._model
    assert 5 <= len(model.basis) <= 5 + 4 - 1
    assert_orthonormal(model.basis)
    assert_orthonormal(model.rotation)


@pytest.mark.parametrize("estimator", [IncrementalLDAaPCA(n_components=10**9, ridge=1e-9), StreamingLDA(ridge=1e-9)])
def test_without_truncation_it_is_batch_lda(estimator):
    X, y = blobs(300)
    batch = LinearDiscriminantAnalysis(priors=np.full(4, 0.25)).fit(X, y)
    assert_array_equal(estimator.fit(X, y).predict(X), batch.predict(X))


def test_a_zero_residual_adds_no_direction():
    X = np.array([[1.0, 2, 3], [1, 2, 3], [2, 4, 6], [3, 6, 9], [1.75, 3.5, 5.25]])
    estimator = IncrementalLDAaPCA()
    sizes = [len(estimator.partial_fit([x], [i % 2])._model.basis) for i, x in enumerate(X)]
    assert sizes == [0, 0, 1, 1, 1]


def test_one_row_classes_are_told_apart_beyond_the_principal_axes():
    X = np.random.default_rng(0).normal(size=(8, 10))
    assert_array_equal(IncrementalLDAaPCA(n_components=1).fit(X, np.arange(8)).predict(X), np.arange(8))


def test_classes_with_one_mean_need_no_extra_direction():
    X = np.array([[3.0, 0, 0], [-3, 0, 0], [0, 1, 0], [0, -1, 0]])
    estimator = IncrementalLDAaPCA(n_components=1).fit(X, [0, 0, 1, 1])
    assert_allclose(np.abs(estimator._model.basis), [[1, 0, 0]], atol=1e-12)


def test_lowering_n_components_midstream_shrinks_the_subspace():
    X, y = blobs()
    estimator = IncrementalLDAaPCA(n_components=8).fit(X, y).set_params(n_components=2).partial_fit(X[:1], y[:1])
    assert len(estimator._model.basis) == 2 + 4 - 1
    assert_orthonormal(estimator._model.basis)


def test_rank_one_update_matches_lapack_on_hard_spectra():
    rng, compiled = np.random.default_rng(0), njit(lambda *arguments: add_rank_one(*arguments))
    for _ in range(1500):
        n = rng.integers(1, 35)
        spectra = [
            rng.random(n),
            rng.integers(0, 3, n) * 1.0,
            1 + rng.random(n) * 10.0 ** rng.integers(-16, -5),
            10 ** rng.uniform(-30, 5, n),
            np.zeros(n),
        ]
        values = np.sort(spectra[rng.integers(5)])[::-1].copy()
        z = rng.normal(size=n) * [1, rng.integers(0, 2, n), 10 ** rng.uniform(-18, 0, n)][rng.integers(3)]
        weight = [1.0, 10 ** rng.uniform(-20, 20)][rng.integers(2)]
        matrix, axes = np.diag(values) + weight * np.outer(z, z), np.eye(n)
        compiled(values, axes, z, weight, np.zeros((n + SCRATCH_ROWS, n)))
        expected = np.linalg.eigvalsh(matrix)[::-1]
        assert np.abs(values - expected).max() <= 1e-13 * expected[0]
        assert np.abs(axes.T * values @ axes - matrix).max() <= 1e-13 * expected[0]
        assert np.abs(axes @ axes.T - np.eye(n)).max() <= 1e-14
