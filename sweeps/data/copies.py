"""Rows that are copies of each other. A learner that is scored on a copy of a training row need only remember it."""

import hashlib
from collections.abc import Sequence

import numpy as np
from pandas.util import hash_array

from learners.arrays import blocks_of
from sweeps.common.arrays import Ints

_COLUMNS_AT_ONCE = 32
_ROWS_PROBED = 40
_WIDE = 8  # from so many columns on, a row that differs in two is a neighbour, as with one-hot columns


def find_copies(
    y: Ints, tables: Sequence[np.ndarray], images: Sequence[np.ndarray] | None, texts: np.ndarray | None = None
) -> Ints | None:
    """For each row, the first with the same features and label. None if there are no copies, or only natural ones.

    `tables` hold the features' columns. Copies are natural where few distinct rows are possible. That shows in
    neighbours: rows that differ from a repeated one in a single column. Letter case makes no other text.

    >>> find_copies(np.array([0, 1, 0]), [np.array([[0.3, 1.7], [2.5, 0.4], [0.3, 1.7]])], None)
    array([0, 1, 0])
    """
    tables = [table for table in tables if table.shape[1]]
    if texts is not None:
        tables.append(_first_of_equal(np.array([text.casefold() for text in texts], object))[:, None])
    if images is not None:
        originals = _first_of_equal(np.array(list(map(_image_hash, y, images))))
    else:
        originals = _originals(y, tables)
    repeated = np.unique(originals[originals != np.arange(len(y))])
    may_be_natural = images is None and texts is None
    if not len(repeated) or (may_be_natural and _have_neighbours(repeated, np.unique(originals), tables)):
        return None
    return originals


def _image_hash(label: int, image: np.ndarray) -> str:
    return hashlib.sha256(f"{label}{image.shape}".encode() + image.tobytes()).hexdigest()


def _originals(y: Ints, tables: Sequence[np.ndarray]) -> Ints:
    """A few columns tell most rows apart. Only the other rows are hashed whole."""
    originals = np.arange(len(y))
    samples = [table[:, :: 1 + table.shape[1] // _COLUMNS_AT_ONCE] for table in tables]
    alike = _first_of_equal(_hashes(y, samples, originals))
    suspects = np.flatnonzero(np.bincount(alike)[alike] > 1)
    originals[suspects] = suspects[_first_of_equal(_hashes(y, tables, suspects))]
    return originals


def _hashes(y: Ints, tables: Sequence[np.ndarray], rows: Ints) -> np.ndarray:
    hashes = hash_array(y[rows])
    random = np.random.default_rng(0)
    for table in tables:
        factors = random.integers(2**63, size=table.shape[1], dtype=np.uint64) * 2 + 1
        for block in blocks_of(len(rows), table.shape[1]):
            values = _comparable(table[rows[block]])
            hashes[block] += hash_array(values.ravel()).reshape(values.shape) @ factors
    return hashes


def _first_of_equal(values: np.ndarray) -> Ints:
    _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
    return firsts[codes]


def _have_neighbours(repeated: Ints, distinct: Ints, tables: Sequence[np.ndarray]) -> bool:
    """Whether most of the repeated rows have one among the distinct rows."""
    most_differing = 1 if sum(table.shape[1] for table in tables) < _WIDE else 2
    probed = repeated[:: 1 + len(repeated) // _ROWS_PROBED]
    n_with_neighbour = sum(_has_neighbour(row, distinct, tables, most_differing) for row in probed)
    return 2 * n_with_neighbour >= len(probed)


def _has_neighbour(row: int, others: Ints, tables: Sequence[np.ndarray], most_differing: int) -> bool:
    n_differing = np.zeros(len(others), np.int64)
    for table in tables:
        n_passes = -(-table.shape[1] // _COLUMNS_AT_ONCE)
        for start in range(n_passes):
            columns = table[:, start::n_passes]
            n_differing += np.count_nonzero(_comparable(columns[others]) != _comparable(columns[row]), axis=1)
            is_near = n_differing <= most_differing
            others = others[is_near]
            n_differing = n_differing[is_near]
    return bool(n_differing.any())


def _comparable(values: np.ndarray) -> np.ndarray:
    """Equal values get equal bits: -0.0 becomes 0.0, and a missing one infinite, which no feature is."""
    return np.where(np.isnan(values), np.inf, values + 0.0) if values.dtype.kind == "f" else values
