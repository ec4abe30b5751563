"""Products of rows that are mostly zero with many vectors at once, several times as fast as SciPy's."""

import math
from itertools import pairwise

import numpy as np

from learners.arrays import Floats, Ints, kernel

_VALUES_PER_GROUP = 4
# Within a tile of so many rows and columns, the vectors' entries and the sums stay in the processor's caches.
_TILE_ROWS = 256
_TILE_COLUMNS = 56
_VALUES_PER_CACHE_LINE = 8


class SparseRows:
    """Holds the values that are not zero in groups of four from one row, tile after tile."""

    def __init__(self, X: Floats) -> None:
        self._n_rows = len(X)
        rows, columns = np.nonzero(X)
        by_tile = np.lexsort((columns // _TILE_COLUMNS, rows // _TILE_ROWS))
        rows, columns = rows[by_tile], columns[by_tile]
        is_first = (np.diff(rows, prepend=-1) != 0) | (np.diff(columns // _TILE_COLUMNS, prepend=-1) != 0)
        positions = np.arange(len(rows))
        places = (positions - np.maximum.accumulate(positions * is_first)) % _VALUES_PER_GROUP
        groups = np.cumsum(places == 0) - 1
        bands, rows_in_band = np.divmod(rows[places == 0], _TILE_ROWS)
        edges = np.searchsorted(bands, np.arange(math.ceil(len(X) / _TILE_ROWS) + 1))
        self._bands = [slice(*pair) for pair in pairwise(edges)]  # the groups of each band of tiles
        self._rows = rows_in_band.astype(np.uint32)
        self._columns = np.zeros((len(self._rows), _VALUES_PER_GROUP), np.uint32)
        self._values = np.zeros(self._columns.shape)
        self._columns[groups, places] = columns
        self._values[groups, places] = X[rows, columns]

    @property
    def size(self) -> int:
        """The values held, with the zeros that fill up the groups."""
        return self._values.size

    def products(self, vectors: Floats, constants: Floats) -> Floats:
        """`vectors @ X.T + constants[:, None]`"""
        by_column = _aligned_zeros(*vectors.T.shape)
        by_column[:, : len(vectors)] = vectors.T
        sums = _aligned_zeros(_TILE_ROWS, len(vectors))
        products = np.empty((len(vectors), self._n_rows))
        for first, groups in zip(range(0, self._n_rows, _TILE_ROWS), self._bands, strict=True):
            _add_products(self._rows[groups], self._columns[groups], self._values[groups], by_column, sums)
            _move_out(sums, constants, products, first)
        return products


def _aligned_zeros(n_rows: int, least_width: int) -> Floats:
    """Each row is of whole cache lines, which makes the kernel half as fast again."""
    width = least_width + -least_width % _VALUES_PER_CACHE_LINE
    memory = np.zeros(n_rows * width + _VALUES_PER_CACHE_LINE)
    start = -(memory.ctypes.data // memory.itemsize) % _VALUES_PER_CACHE_LINE
    return memory[start : start + n_rows * width].reshape(n_rows, width)


@kernel
def _add_products(rows: Ints, columns: Ints, values: Floats, by_column: Floats, sums: Floats) -> None:
    for group in range(len(rows)):
        target = sums[rows[group]]
        a, b, c, d = values[group, 0], values[group, 1], values[group, 2], values[group, 3]
        first, second = by_column[columns[group, 0]], by_column[columns[group, 1]]
        third, fourth = by_column[columns[group, 2]], by_column[columns[group, 3]]
        for j in range(len(target)):
            target[j] += a * first[j] + b * second[j] + c * third[j] + d * fourth[j]


@kernel
def _move_out(sums: Floats, constants: Floats, products: Floats, first: int) -> None:
    """Transpose the sums into the products from the row `first` on, and clear them."""
    for j in range(len(products)):
        target = products[j, first : first + len(sums)]
        for i in range(len(target)):
            target[i] = sums[i, j] + constants[j]
    for i in range(len(sums)):
        for j in range(sums.shape[1]):
            sums[i, j] = 0.0
