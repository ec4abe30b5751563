"""An order as a path through the lattice, from no class to all, and dynamic programming over all such paths.

A step of several classes is several single moves of which only the last has a cost, so the work is C·2^C for any
increment.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from bounds.arrays import mask_of, read_only
from bounds.compiling import CACHE
from bounds.lattice import check_lattice
from bounds.steps import Curriculum, Steps

_CHUNK = 256


def count_classes(cost: np.ndarray) -> int:
    """The number of classes that a cost array stands for."""
    if cost.ndim != 1 or len(cost) < 2 or len(cost) & (len(cost) - 1):
        raise ValueError(f"cost must hold one value for each of the 2^C bitmasks, not an array of shape {cost.shape}.")
    return len(cost).bit_length() - 1


class Paths:
    """All orders that share a plan of steps, under one cost per subset."""

    def __init__(self, cost: ArrayLike, n_initial: int, increment: int, initial: Iterable[int] | None) -> None:
        n_classes = count_classes(np.asarray(cost))
        check_lattice(n_classes)
        self.steps = Steps.plan(n_classes, n_initial, increment, initial)
        self.cost = read_only(cost, np.float64)
        if not (np.isfinite(self.cost.min()) and np.isfinite(self.cost.max())):
            masks = np.flatnonzero(~np.isfinite(self.cost))
            given = mask_of(self.steps.given)
            used = masks[np.isin(np.bitwise_count(masks), self.steps.sizes) & (masks & given == given)]
            if len(used):
                raise ValueError(
                    f"cost must be finite wherever a step can end, but is {self.cost[used[0]]} at {used[0]}."
                )

    @cached_property
    def free_cost(self) -> np.ndarray:
        """The costs of the supersets of the given initial set, by bitmask over the other classes."""
        n_classes = self.steps.n_classes
        index = tuple(1 if bit in self.steps.given else slice(None) for bit in reversed(range(n_classes)))
        return read_only(self.cost.reshape((2,) * n_classes)[index].ravel(), np.float64)

    @cached_property
    def ends_step(self) -> np.ndarray:
        """For 0, 1, ... free classes taught, whether a step ends there."""
        return np.isin(np.arange(len(self.steps.given), self.steps.n_classes + 1), self.steps.sizes)

    def curriculum(self, order: Sequence[int], *, proven: bool = False, n_ties: int = 1) -> Curriculum:
        costs = [self.cost[mask_of(order[:size])] for size in self.steps.sizes]
        return self.steps.curriculum(order, costs, proven=proven, n_ties=n_ties)

    def extreme(self, *, worst: bool) -> Curriculum:
        """The order with the lowest total, or the highest. Ties go to the lower class index."""
        weights = self.ends_step * (-1.0 if worst else 1.0)
        to_go = _cost_to_go(self.free_cost, weights, np.zeros(len(weights)), False)
        free, order, mask = self.steps.free, list(self.steps.given), 0
        for _ in free:
            _, bit = min((to_go[mask | 1 << bit], bit) for bit in range(len(free)) if not mask >> bit & 1)
            mask |= 1 << bit
            order.append(free[bit])
        return self.curriculum(order, proven=True)

    def expected_to_go(self, offsets: np.ndarray) -> np.ndarray:
        """Per subset, the mean over all ways on of the costs from there, each less the offset for its size."""
        return _cost_to_go(self.free_cost, self.ends_step * 1.0, offsets, True)


@njit(cache=CACHE, nogil=True, error_model="numpy")
def _cost_to_go(cost: np.ndarray, weights: np.ndarray, offsets: np.ndarray, average: bool) -> np.ndarray:
    """Each subset's weighted cost plus the least, or the mean, of the results for its supersets with one class more."""
    n_classes = len(weights) - 1
    length = min(len(cost), _CHUNK)
    low_sizes = np.zeros(length, dtype=np.int64)
    for low in range(1, length):
        low_sizes[low] = low_sizes[low >> 1] + (low & 1)
    to_go = np.empty(len(cost))
    onward = np.empty(length)
    for start in range(len(cost) - length, -1, -length):
        # A high bit leads to a whole finished chunk, which vectorises; only the low bits go mask by mask.
        onward[:] = 0.0 if average else np.inf
        high_size = 0
        bit = length
        while bit < len(cost):
            if start & bit:
                high_size += 1
            else:
                finished = to_go[start + bit : start + bit + length]
                for low in range(length):
                    onward[low] = onward[low] + finished[low] if average else min(onward[low], finished[low])
            bit *= 2
        chunk = to_go[start : start + length]
        for low in range(length - 1, -1, -1):
            value = onward[low]
            absent = length - 1 - low
            while absent:
                following = chunk[np.uint64(low | (absent & -absent))]
                value = value + following if average else min(value, following)
                absent &= absent - 1
            size = high_size + low_sizes[low]
            if size == n_classes:
                value = 0.0
            elif average:
                value /= n_classes - size
            chunk[low] = value + weights[size] * (cost[start + low] - offsets[size]) if weights[size] else value
    return to_go
