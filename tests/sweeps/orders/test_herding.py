"""Herding against its definition, and on rows that invite trouble."""

import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sweeps.orders.herding import herd, kernel_matrix


def plain_kernel(X):
    distances = cdist(X, X, "sqeuclidean")
    return np.exp(-distances / np.median(distances[distances > 0])) if distances.any() else np.ones(distances.shape)


def discrepancy(kernel, rows):
    """The squared distance of these rows' mean embedding from that of all rows."""
    return kernel[np.ix_(rows, rows)].mean() - 2 * kernel[rows].mean() + kernel.mean()


def plain_herding(X):
    kernel, order = plain_kernel(X), []
    while len(order) < len(X):
        left = [row for row in range(len(X)) if row not in order]
        order.append(min(left, key=lambda row: round(discrepancy(kernel, [*order, row]), 11)))
    return order


@pytest.mark.parametrize("seed", range(20))
def test_it_equals_its_definition_with_duplicates_and_constant_columns(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(random.integers(1, 25), 3)) * [1, 5, 0] + 1000 * (seed % 2)
    X = X[random.integers(len(X), size=len(X) + seed % 4)]
    X.flags.writeable = False
    assert herd(X).tolist() == plain_herding(X)


@pytest.mark.parametrize("n_rows", [1, 2, 50])
def test_equal_rows_keep_their_order(n_rows):
    assert herd(np.full((n_rows, 4), 0.1), block_rows=20).tolist() == list(range(n_rows))


def test_prefixes_of_a_class_in_blocks_resemble_it_almost_as_well():
    random = np.random.default_rng(0)
    X = random.normal(size=(1201, 5)) + 3 * (np.arange(1201) % 3)[:, None]
    kernel, in_blocks = kernel_matrix(X, 1.0), herd(X, block_rows=200)
    assert sorted(in_blocks) == list(range(len(X)))
    for length in (10, 50, 200, 600):
        at_random = np.mean([discrepancy(kernel, random.permutation(len(X))[:length]) for _ in range(20)])
        assert discrepancy(kernel, in_blocks[:length]) < 0.2 * at_random


def test_a_large_class_needs_no_full_kernel_matrix():
    X = np.random.default_rng(0).normal(size=(6000, 4))
    tracemalloc.start()
    try:
        herd(X, block_rows=500)
        assert tracemalloc.get_traced_memory()[1] < 8 * len(X) ** 2 / 20
    finally:
        tracemalloc.stop()
