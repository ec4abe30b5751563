"""kNN errors of single subsets, and of all small ones, for any number of classes."""

import itertools
import math
from collections.abc import Iterable

import numpy as np
from numba import njit

from bounds.arrays import check_classes, check_count, read_only
from bounds.compiling import CACHE
from bounds.table import MISSING, NeighbourTable

MAX_SUBSETS = 5_000_000


def check_small_subsets(n_classes: int, size: int) -> None:
    """Refuse a size that has too many subsets to list."""
    check_count("The subset size", size, 1, n_classes)
    if (count := math.comb(n_classes, size)) > MAX_SUBSETS:
        largest = next(smaller for smaller in range(size) if math.comb(n_classes, smaller + 1) > MAX_SUBSETS)
        raise ValueError(
            f"{n_classes} classes have {count:,} subsets of size {size}; the limit is {MAX_SUBSETS:,}. "
            f"Ask for sizes up to {largest}."
        )


def small_subset_errors(table: NeighbourTable, k: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """All subsets of `size` classes, one a row in lexicographic order, and their leave-one-out kNN errors."""
    check_small_subsets(table.n_classes, size)
    members = itertools.chain.from_iterable(itertools.combinations(range(table.n_classes), size))
    subsets = np.fromiter(members, np.int64, size * math.comb(table.n_classes, size)).reshape(-1, size)
    return subsets, _errors(table, k, subsets)


def set_error(table: NeighbourTable, k: int, classes: Iterable[int]) -> float:
    """The leave-one-out kNN error among the rows of these classes; 0 for fewer than two classes."""
    subset = np.array([check_classes("classes", classes, table.n_classes)], dtype=np.int64)
    return float(_errors(table, k, subset)[0])


def _errors(table: NeighbourTable, k: int, subsets: np.ndarray) -> np.ndarray:
    rows = table.contested_rows(k)
    if subsets.shape[1] < 2:
        return np.zeros(len(subsets))
    rows = rows[np.argsort(table.labels[rows], kind="stable")]
    class_starts = np.searchsorted(table.labels[rows], np.arange(table.n_classes + 1))
    wrong = _count_wrong(read_only(table.ranks, np.int32), rows, class_starts, int(k), subsets)
    return wrong / np.maximum(table.class_sizes[subsets].sum(axis=1), 1)


@njit(cache=CACHE, nogil=True)
def _count_wrong(
    ranks: np.ndarray, rows: np.ndarray, class_starts: np.ndarray, k: int, subsets: np.ndarray
) -> np.ndarray:
    n_subsets, size = subsets.shape
    wrong = np.zeros(n_subsets, dtype=np.int64)
    votes = np.empty(size, dtype=np.int64)
    for s in range(n_subsets):
        for own in range(size):
            label = subsets[s, own]
            for row in rows[class_starts[label] : class_starts[label + 1]]:
                votes[:] = 0
                winner = -1
                for _ in range(k):
                    voter, nearest = -1, MISSING
                    for member in range(size):
                        rank = ranks[row, subsets[s, member], votes[member]]
                        if rank < nearest:
                            voter, nearest = member, rank
                    if voter < 0:
                        break
                    votes[voter] += 1
                    if (
                        winner < 0
                        or votes[voter] > votes[winner]
                        or (
                            votes[voter] == votes[winner]
                            and ranks[row, subsets[s, voter], 0] < ranks[row, subsets[s, winner], 0]
                        )
                    ):
                        winner = voter
                    if 2 * votes[voter] > k:
                        break
                wrong[s] += winner != own
    return wrong
