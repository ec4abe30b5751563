"""Running statistics of each column, from which its scale follows."""

import math

import numpy as np

from learners.arrays import kernel, routine
from sweeps.common.arrays import Floats

METHODS = ("none", "standard", "minmax")
_NONE, _STANDARD, _MINMAX = range(3)
_COUNT, _MEAN, _SQUARES, _LOWEST, _HIGHEST = range(5)  # the rows of the table of statistics
_ROUNDING = 4 * np.finfo(float).eps
_SMALLEST_SPREAD = 1e-150
_BLOCK_VALUES = 2**18


class Moments:
    """The first `n_numbers` columns hold numbers, with NaN for missing, and the others are one-hot."""

    def __init__(self, width: int, n_numbers: int, method: str) -> None:
        self.n_rows = 0
        self._n_numbers = n_numbers
        self._method = METHODS.index(method)
        self._table = np.zeros((5, width))
        self._table[_LOWEST] = np.inf
        self._table[_HIGHEST] = -np.inf
        self._shifts = np.empty(width)
        self._spreads = np.empty(width)
        self._n_rows_of_scales = -1

    @property
    def variances(self) -> Floats:
        """A missing value counts as one that lies at the mean."""
        return self._table[_SQUARES] / max(1, self.n_rows)

    def add(self, X: Floats) -> None:
        """Count these rows in."""
        if len(X) == 1 or self.n_rows:
            _add_rows(self._table, np.ascontiguousarray(X))
        elif len(X):
            self._table = _of_block(X)
        self.n_rows += len(X)

    def scales(self) -> tuple[Floats, Floats, Floats]:
        """For each column: what a missing value becomes, what is subtracted, and what the rest is divided by."""
        self._update_scales()
        return self._table[_MEAN].copy(), self._shifts.copy(), self._spreads.copy()

    def add_and_scale(self, X: Floats, stride: int) -> None:
        """Scale each row in place, by the statistics as they stand at that row. Every `stride`-th is counted in."""
        _add_and_scale(self._table, self.n_rows, self._n_numbers, self._method, X, stride, self._shifts, self._spreads)
        self.n_rows += math.ceil(len(X) / stride)
        self._n_rows_of_scales = self.n_rows

    def _update_scales(self) -> None:
        if self._n_rows_of_scales != self.n_rows:
            _scales(self._table, self.n_rows, self._n_numbers, self._method, self._shifts, self._spreads)
            self._n_rows_of_scales = self.n_rows


def _of_block(X: Floats) -> Floats:
    """The table of many rows at once, which loses fewer digits than adding them in turn."""
    table = np.array([np.full(X.shape[1], len(X)), X.mean(axis=0), X[0], X.min(axis=0), X.max(axis=0)], float)
    # The clip keeps a constant column constant: its mean may be off by a rounding error.
    table[_MEAN] = np.clip(table[_MEAN], table[_LOWEST], table[_HIGHEST])
    table[_SQUARES] = 0
    for block in np.array_split(X, 1 + X.size // _BLOCK_VALUES):
        deviations = block - table[_MEAN]
        table[_SQUARES] += np.einsum("ij,ij->j", deviations, deviations)
    for column in np.flatnonzero(np.isnan(table[_MEAN])):
        known = X[~np.isnan(X[:, column]), column]
        table[:, column] = _of_block(known[:, None])[:, 0] if len(known) else (0, 0, 0, np.inf, -np.inf)
    return table


@routine
def _add_row(table: Floats, row: Floats) -> None:
    """Welford's update."""
    for j in range(len(row)):
        value = row[j]
        if not math.isnan(value):
            table[_COUNT, j] += 1
            deviation = value - table[_MEAN, j]
            table[_MEAN, j] += deviation / table[_COUNT, j]
            table[_SQUARES, j] += deviation * (value - table[_MEAN, j])
            table[_LOWEST, j] = min(table[_LOWEST, j], value)
            table[_HIGHEST, j] = max(table[_HIGHEST, j], value)


@routine
def _set_scales(table: Floats, n_rows: int, n_numbers: int, method: int, shifts: Floats, spreads: Floats) -> None:
    for j in range(n_numbers):
        shift, spread = 0.0, 1.0
        if method == _STANDARD and table[_COUNT, j] > 0:
            shift, spread = table[_MEAN, j], math.sqrt(table[_SQUARES, j] / n_rows)
        elif method == _MINMAX and table[_COUNT, j] > 0:
            shift, spread = table[_LOWEST, j], table[_HIGHEST, j] - table[_LOWEST, j]
        is_constant = spread <= max(_ROUNDING * abs(shift), _SMALLEST_SPREAD)
        shifts[j] = shift
        spreads[j] = 1.0 if is_constant else spread
    # Scaling would inflate a rare category, so it stays 0 or 1. One that has not been met is 0 in every row.
    for j in range(n_numbers, len(shifts)):
        shifts[j] = 0.0
        spreads[j] = 1.0 if table[_HIGHEST, j] > 0 else np.inf


@kernel
def _add_rows(table: Floats, X: Floats) -> None:
    for t in range(len(X)):
        _add_row(table, X[t])


@kernel
def _scales(table: Floats, n_rows: int, n_numbers: int, method: int, shifts: Floats, spreads: Floats) -> None:
    _set_scales(table, n_rows, n_numbers, method, shifts, spreads)


@kernel
def _add_and_scale(
    table: Floats, n_rows: int, n_numbers: int, method: int, X: Floats, stride: int, shifts: Floats, spreads: Floats
) -> None:
    for t in range(len(X)):
        if t % stride == 0:
            n_rows += 1
            _add_row(table, X[t])
            _set_scales(table, n_rows, n_numbers, method, shifts, spreads)
        for j in range(X.shape[1]):
            value = table[_MEAN, j] if math.isnan(X[t, j]) else X[t, j]
            X[t, j] = (value - shifts[j]) / spreads[j]
