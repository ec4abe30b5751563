"""Rows drawn within each class."""

import numpy as np

from sweeps.spec.data import DataSpec


def stratified_sample(y: np.ndarray, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """`n_rows` ascending row numbers in the classes' proportions; more if that is needed for two of each class."""
    if n_rows >= len(y):
        return np.arange(len(y))
    _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    ranks = shuffled_ranks(codes, rng)
    # Rows queue by how far into their class they are, after the first two of every class.
    queue = np.lexsort((codes, np.where(ranks < 2, 0, (ranks + 0.5) / sizes[codes])))
    return np.sort(queue[: max(n_rows, np.count_nonzero(ranks < 2))])


def shuffled_ranks(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's place within its class after a shuffle."""
    order = rng.permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    ranks = np.empty(len(y), np.int64)
    ranks[order] = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    return ranks


def count_test_rows(sizes: np.ndarray, spec: DataSpec) -> np.ndarray:
    if spec.test_per_class:
        return np.full_like(sizes, spec.test_per_class)
    if spec.train_per_class:
        return sizes - spec.train_per_class
    return np.clip(np.floor(sizes * spec.test + 0.5), 1, sizes - 1)


def shares_for_test(sizes: np.ndarray, spec: DataSpec) -> np.ndarray:
    """The part of each class that its test groups should hold, leaving both sides the same room to spare."""
    if spec.train_per_class and spec.test_per_class:
        return np.full(len(sizes), spec.test_per_class / (spec.train_per_class + spec.test_per_class))
    return count_test_rows(sizes, spec) / sizes
