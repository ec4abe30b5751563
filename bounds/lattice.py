"""The leave-one-out kNN error of all 2^C class subsets, from one neighbour table.

Walking a row's neighbours, and branching on whether each class met is in the subset, splits the lattice into cubes
("these classes in, those out, the rest free") on which the vote is settled. A cube goes into a histogram by
inclusion-exclusion over its "in" classes, or subset by subset where that is less work. One superset-sum transform then
turns the histogram into counts. A tied vote goes to the tied class with the nearest neighbour.
"""

from collections.abc import Iterator
from decimal import Decimal

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from bounds.arrays import check_count, read_only
from bounds.bayes import lower_bound
from bounds.compiling import CACHE
from bounds.table import MISSING, NeighbourTable

MAX_CLASSES = 26
_BYTES_PER_SUBSET = 18  # a count, a bound and a cell of the dynamic programme
_TRANSFORM_BITS = 22  # a histogram of this size stays in the processor's cache
_CHUNK_BITS = 14


def check_lattice(n_classes: int) -> None:
    """Refuse more classes than the full lattice allows."""
    if n_classes > MAX_CLASSES:
        gigabytes = Decimal(_BYTES_PER_SUBSET << int(n_classes)) / 10**9
        amount = f"{gigabytes:,.0f}" if gigabytes < 10**9 else f"{gigabytes:.1e}"
        raise ValueError(
            f"All 2^{n_classes} subsets of {n_classes} classes would need about {amount} GB of memory; the limit is "
            f"{MAX_CLASSES} classes. Keep fewer classes, or ask for the subsets up to a small size and a searched "
            "order (search_curriculum), which work for any number of classes."
        )


def lattice_block(table: NeighbourTable, k: int, block: int, n_blocks: int) -> np.ndarray:
    """How many rows kNN gets wrong in each subset of one of `n_blocks` equal runs of masks.

    Subsets of fewer than two classes count none.
    """
    check_lattice(table.n_classes)
    check_count("n_blocks", n_blocks, 1, 1 << table.n_classes)
    if n_blocks & (n_blocks - 1):
        raise ValueError(f"n_blocks must be a power of two, not {n_blocks}.")
    check_count("block", block, 0, n_blocks - 1)
    rows = table.contested_rows(k)
    ranks, labels = read_only(table.ranks, np.int32), read_only(table.labels, np.int64)
    length = (1 << table.n_classes) // int(n_blocks)
    first = int(block) * length
    bits = min(length.bit_length() - 1, _TRANSFORM_BITS)
    wrong = np.empty(length, dtype=np.min_scalar_type(len(labels)))
    for offset in range(0, length, 1 << bits):
        histogram, direct = np.zeros(1 << bits, dtype=np.int32), np.zeros(1 << bits, dtype=np.int32)
        _add_wrong_rows(ranks, labels, rows, int(k), first + offset, histogram, direct)
        _sum_over_supersets(histogram)
        np.add(histogram, direct, out=wrong[offset : offset + (1 << bits)], casting="unsafe")
    singles = (1 << np.arange(table.n_classes)) - first
    wrong[singles[(singles >= 0) & (singles < length)]] = 0
    return wrong


class Lattice:
    """Errors and lower bounds by bitmask, computed on demand from the counts of wrong rows.

    >>> Lattice(np.array([0, 0, 0, 18]), [50, 50]).errors().tolist()
    [0.0, 0.0, 0.0, 0.18]
    """

    def __init__(self, wrong: np.ndarray, class_sizes: ArrayLike) -> None:
        sizes = np.asarray(class_sizes)
        if wrong.shape != (1 << len(sizes),):
            raise ValueError(f"{len(sizes)} classes need {1 << len(sizes)} counts, not shape {wrong.shape}.")
        self.wrong = wrong
        self.n_classes = len(sizes)
        self._low_rows = _subset_sums(sizes[:_CHUNK_BITS])
        self._high_rows = _subset_sums(sizes[_CHUNK_BITS:])
        self._low_sizes = np.bitwise_count(np.arange(len(self._low_rows)))

    def errors(self, masks: ArrayLike | None = None) -> np.ndarray:
        """The kNN error of the given subsets, or of all."""
        if masks is None:
            errors = np.empty(len(self.wrong))
            for part, values, _ in self._chunks():
                errors[part] = values
            return errors
        chosen = np.asarray(masks, dtype=np.int64)
        rows = self._low_rows[chosen % len(self._low_rows)] + self._high_rows[chosen >> _CHUNK_BITS]
        return self.wrong[chosen] / np.maximum(rows, 1.0)

    def lower(self, masks: ArrayLike | None = None) -> np.ndarray:
        """The lower bound on the Bayes error of the given subsets, or of all."""
        if masks is None:
            lower = np.empty(len(self.wrong))
            for part, errors, sizes in self._chunks():
                lower[part] = lower_bound(errors, sizes)
            return lower
        sizes = np.bitwise_count(np.asarray(masks, dtype=np.int64)).astype(np.float64)
        return lower_bound(self.errors(masks), sizes)

    def extremes(self, count: int) -> np.ndarray:
        """The masks, ascending, of the `count` lowest and highest lower bounds of each size from 2 up.

        Ties go to the lower mask.
        """
        check_count("count", count, 1)
        lowest, highest = _LowestPerSize(self.n_classes, count), _LowestPerSize(self.n_classes, count)
        for part, errors, sizes in self._chunks():
            lower, whole_sizes = lower_bound(errors, sizes), sizes.astype(np.intp)
            lowest.offer(part.start, lower, whole_sizes)
            highest.offer(part.start, -lower, whole_sizes)
        return np.union1d(lowest.prune(), highest.prune())

    def _chunks(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Runs of masks with their errors and sizes, short enough for their temporaries to stay in the cache."""
        length = len(self._low_rows)
        low_sizes = self._low_sizes.astype(np.float64)
        for high, high_rows in enumerate(self._high_rows):
            part = slice(high * length, (high + 1) * length)
            yield part, self.wrong[part] / np.maximum(self._low_rows + high_rows, 1.0), low_sizes + high.bit_count()


class _LowestPerSize:
    """Keeps the masks with the lowest values of each size from 2 up, out of runs offered in ascending order."""

    def __init__(self, n_classes: int, count: int) -> None:
        self._count = count
        self._to_beat = np.where(np.arange(n_classes + 1) < 2, -np.inf, np.inf)
        self._held: list[tuple[np.ndarray, np.ndarray]] = []
        self._n_new = 0

    def offer(self, first_mask: int, values: np.ndarray, sizes: np.ndarray) -> None:
        better = np.flatnonzero(values < self._to_beat[sizes])
        self._held.append((first_mask + better, values[better]))
        self._n_new += len(better)
        if self._n_new > self._count * len(self._to_beat):
            self.prune()

    def prune(self) -> np.ndarray:
        masks, values = (np.concatenate(parts) for parts in zip(*self._held, strict=True))
        order = np.lexsort((masks, values, np.bitwise_count(masks)))
        masks, values = masks[order], values[order]
        sizes = np.bitwise_count(masks)
        place = np.arange(len(masks)) - np.searchsorted(sizes, sizes)
        last, kept = place == self._count - 1, place < self._count
        self._to_beat[sizes[last]] = values[last]
        self._held, self._n_new = [(masks[kept], values[kept])], 0
        return masks[kept]


def _subset_sums(values: np.ndarray) -> np.ndarray:
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums, sums + value])
    return sums


@njit(cache=CACHE, nogil=True)
def _bit_count(mask: int) -> int:
    count = 0
    while mask:
        mask &= mask - 1
        count += 1
    return count


@njit(cache=CACHE, nogil=True)
def _add_cube(histogram: np.ndarray, direct: np.ndarray, inside: int, outside: int, weight: int) -> None:
    """Add `weight` to every subset that holds all of `inside` and none of `outside`."""
    everything = len(histogram) - 1
    inside &= everything
    free = everything & ~(inside | outside)
    by_histogram = _bit_count(inside) <= _bit_count(free)
    varied = inside if by_histogram else free
    part = varied
    while True:
        if by_histogram:
            histogram[free | part] += -weight if _bit_count(inside ^ part) & 1 else weight
        else:
            direct[inside | part] += weight
        if part == 0:
            return
        part = (part - 1) & varied


@njit(cache=CACHE, nogil=True)
def _add_wrong_rows(
    ranks: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    k: int,
    first_mask: int,
    histogram: np.ndarray,
    direct: np.ndarray,
) -> None:
    """Count each row as wrong wherever its class is in, then take back the cubes where it wins its vote."""
    n_classes, depth = ranks.shape[1], ranks.shape[2]
    fixed_out = ~first_mask & ~(len(histogram) - 1)
    neighbours = np.empty(n_classes * depth, dtype=np.int64)
    votes = np.zeros(n_classes, dtype=np.int64)
    voters = np.empty(k, dtype=np.int64)
    branches = np.empty((n_classes + 1, 5), dtype=np.int64)
    for row in rows:
        own = labels[row]
        if fixed_out >> own & 1:
            continue
        _add_cube(histogram, direct, 1 << own, np.int64(0), np.int64(1))
        if ranks[row, own, 0] == MISSING:
            continue
        n_neighbours = 0
        for c in range(n_classes):
            for j in range(depth):
                if ranks[row, c, j] != MISSING:
                    neighbours[ranks[row, c, j]] = c
                    n_neighbours += 1

        place, n_votes, n_branches, rival = 0, 0, 0, -1
        inside, outside = first_mask | 1 << own, fixed_out
        while True:
            # The lead counts half votes, so that the nearer first neighbour settles a tie.
            lead = 2 * votes[own] + 1
            if rival >= 0:
                lead -= 2 * votes[rival] + (2 if ranks[row, rival, 0] < ranks[row, own, 0] else 0)
            to_come = k - n_votes if place < n_neighbours else 0
            # A class behind the rival may have the nearer first neighbour, unless the row's own class voted first.
            doubt = 2 if to_come > 0 and (n_votes == 0 or voters[0] != own) else 0
            wins = lead - 2 * to_come - doubt > 0
            if wins or lead + 2 * to_come < 0:
                if wins:
                    _add_cube(histogram, direct, inside, outside, np.int64(-1))
                kept_votes = branches[n_branches - 1, 1] if n_branches else 0
                while n_votes > kept_votes:
                    n_votes -= 1
                    votes[voters[n_votes]] -= 1
                if n_branches == 0:
                    break
                n_branches -= 1
                place, rival = branches[n_branches, 0], branches[n_branches, 2]
                inside, outside = branches[n_branches, 3], branches[n_branches, 4]
                continue

            while place < n_neighbours and outside >> neighbours[place] & 1:
                place += 1
            if place == n_neighbours:
                continue
            c = neighbours[place]
            place += 1
            if not inside >> c & 1:
                branches[n_branches, 0], branches[n_branches, 1], branches[n_branches, 2] = place, n_votes, rival
                branches[n_branches, 3], branches[n_branches, 4] = inside, outside | 1 << c
                n_branches += 1
                inside |= 1 << c
            voters[n_votes] = c
            n_votes += 1
            votes[c] += 1
            if c != own and (
                rival < 0
                or votes[c] > votes[rival]
                or (votes[c] == votes[rival] and ranks[row, c, 0] < ranks[row, rival, 0])
            ):
                rival = c


@njit(cache=CACHE, nogil=True)
def _sum_over_supersets(values: np.ndarray) -> None:
    """Replace each mask's value by the sum over its supersets. Overflow on the way cancels out."""
    length = np.uint64(len(values))
    half = np.uint64(1)
    while half < length:
        # Unsigned indices spare the test for negative ones, which would stop vectorisation.
        for start in range(np.uint64(0), length, half + half):
            for mask in range(start, start + half):
                values[mask] += values[mask + half]
        half += half
