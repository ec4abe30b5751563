"""Products of vectors with rows' features under any transform, without computing those features."""

from collections.abc import Callable
from functools import partial

import numpy as np

from learners.model import check_magnitude
from learners.sparse_rows import SparseRows
from sweeps.common.arrays import Floats
from sweeps.features.fitting.transform import Transform

_ROWS_FOR_TYPICAL_VALUES = 255
_LEAST_SHARE_OF_ZEROS = 0.25  # for zero to count as a column's typical value
_MOST_SPARSE_SHARE = 0.3  # of the values. Past it, a dense product is faster.


class UnfittedRows:
    """A transform is affine, so it can be applied to the vectors, and all runs can share these rows.

    They are measured from a typical row: that keeps their digits far from zero, and most values of a sparse table zero.
    A missing value is 0, and has a 1 in a column of its own.
    """

    def __init__(self, X: Floats) -> None:
        self._typical = _typical_row(X)
        self._extremes = np.array([np.fmin.reduce(X), np.fmax.reduce(X)])
        is_missing = np.isnan(X)
        self._gaps = np.flatnonzero(is_missing.any(axis=0))
        measured = np.hstack([X, is_missing[:, self._gaps]])
        measured[:, : X.shape[1]] -= self._typical
        np.copyto(measured[:, : X.shape[1]], 0.0, where=is_missing)
        self._products = _multiplier(measured)

    def products(self, transform: Transform, vectors: Floats, origin: Floats) -> Floats:
        """`vectors @ (transform(X) - origin).T`"""
        landmarks = transform(np.vstack([self._typical, self._extremes]))
        check_magnitude(landmarks)
        by_column = vectors @ transform.components.axes.T if transform.components else vectors
        weights = by_column / transform.spreads
        if len(self._gaps):
            fills = (transform.fills - self._typical)[self._gaps]
            weights = np.hstack([weights, weights[:, self._gaps] * fills])
        return self._products(weights, vectors @ (landmarks[0] - origin))


def _typical_row(X: Floats) -> Floats:
    sample = np.sort(X[:: 1 + len(X) // _ROWS_FOR_TYPICAL_VALUES], axis=0)  # missing values come last
    n_known = np.count_nonzero(~np.isnan(sample), axis=0)
    medians = sample[n_known // 2, np.arange(X.shape[1])]
    is_often_zero = np.count_nonzero(sample == 0, axis=0) >= _LEAST_SHARE_OF_ZEROS * n_known
    return np.where(is_often_zero, 0.0, medians)


def _multiplier(X: Floats) -> Callable[[Floats, Floats], Floats]:
    most_values = _MOST_SPARSE_SHARE * X.size
    if np.count_nonzero(X) <= most_values and (sparse := SparseRows(X)).size <= most_values:
        return sparse.products
    return partial(_dense_products, X)


def _dense_products(X: Floats, vectors: Floats, constants: Floats) -> Floats:
    products = vectors @ X.T
    products += constants[:, None]
    return products
