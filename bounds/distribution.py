"""The distribution of the total cost over all class orders.

Mean, spread and extremes are exact for any lattice. Percentiles and histograms are exact up to 14 freely placed
classes, by meeting in the middle: an order is any way to a half-sized set followed by any way on from it. Above 14,
they are sampled.

>>> spread = order_distribution([0, 0, 0, 0.2, 0, 0.1, 0.3, 0.4])
>>> spread.n_orders, round(spread.mean, 12), spread.percentile([0, 2, 1]).beats == 4 / 6
(6, 0.6, True)
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from bounds.arrays import check_count, masks_of_size
from bounds.compiling import CACHE
from bounds.paths import Paths

MAX_EXACT_CLASSES = 14
N_SAMPLED_ORDERS = 200_000
_RELATIVE_TOLERANCE = 1e-12
_Z_95 = 1.959963984540054
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Percentile:
    """Where one order stands among all orders.

    Attributes
    ----------
    beats
        The share of orders with a higher total.
    ties
        The share with an equal total, the order itself included.
    low
        The lower end of a 95% Wilson interval for `beats`. It equals `beats` where that is exact.
    high
        The upper end of that interval.
    """

    beats: float
    ties: float
    low: float
    high: float


class OrderDistribution:
    """The distribution of the total cost over all orders.

    Attributes
    ----------
    n_orders
        The number of orders: all permutations of the classes that are not in a given initial set.
    n_steps
        The number of steps.
    mean
        The exact mean of the total.
    std
        Its exact standard deviation.
    best
        The curriculum with the lowest total.
    worst
        The curriculum with the highest total.
    exact
        Whether percentiles and histograms are exact. Otherwise they are sampled.
    """

    def __init__(self, paths: Paths, seed: int) -> None:
        self._paths = paths
        self._seed = seed
        self._n_free = len(paths.steps.free)
        self.n_orders = math.factorial(self._n_free)
        self.n_steps = len(paths.steps.sizes)
        self.exact = self._n_free <= MAX_EXACT_CLASSES
        self.best = paths.extreme(worst=False)
        self.worst = paths.extreme(worst=True)
        self._tolerance = _RELATIVE_TOLERANCE * sum(map(abs, self.best.step_costs + self.worst.step_costs))
        self.mean, self.std = self._moments()

    def __repr__(self) -> str:
        return (
            f"<OrderDistribution of {self.n_orders:,} orders: best={self.best.total:.4g}, mean={self.mean:.4g}, "
            f"std={self.std:.4g}, worst={self.worst.total:.4g}>"
        )

    def total(self, order: Iterable[int]) -> float:
        """The summed cost of an order of all class indices."""
        return self._paths.curriculum(self._paths.steps.check_order(order)).total

    def percentile(self, order: Iterable[int]) -> Percentile:
        """Where an order stands. Totals that differ only by rounding tie."""
        total = self.total(order)
        limits = np.array([total - self._tolerance, np.nextafter(total + self._tolerance, np.inf)])
        (n_lower, n_not_higher), n = self._count_below(limits)
        beats, ties = float((n - n_not_higher) / n), float((n_not_higher - n_lower) / n)
        if self.exact:
            return Percentile(beats, ties, beats, beats)
        extra = _Z_95**2 / n
        centre = (beats + extra / 2) / (1 + extra)
        radius = math.sqrt(extra * beats * (1 - beats) + extra**2 / 4) / (1 + extra)
        return Percentile(beats, ties, min(beats, max(0.0, centre - radius)), max(beats, min(1.0, centre + radius)))

    def histogram(self, bins: int) -> tuple[np.ndarray, np.ndarray]:
        """The share of orders in each of `bins` equal bins from the best total to the worst, and the bins' edges."""
        check_count("bins", bins, 1)
        padding = 0.5 if self.worst.total - self.best.total <= self._tolerance else 0.0
        edges = np.linspace(self.best.total - padding, self.worst.total + padding, bins + 1)
        below, n = self._count_below(edges[1:-1] - self._tolerance)
        return np.diff(below, prepend=0, append=n) / n, edges

    def _count_below(self, limits: np.ndarray) -> tuple[np.ndarray, int]:
        """How many totals lie below each limit, and out of how many."""
        if not self.exact:
            return np.searchsorted(self._sampled_totals, limits), N_SAMPLED_ORDERS
        heads, tails = self._halves
        return _count_sums_below(heads, tails, limits), heads.size * tails.shape[1]

    @cached_property
    def _halves(self) -> tuple[np.ndarray, np.ndarray]:
        cost, ends_step = self._paths.free_cost, self._paths.ends_step
        middle = (self._n_free + 1) // 2
        heads = _path_totals(cost, ends_step[: middle + 1])
        # Reversed, the array is indexed by the classes still to come. The middle set's cost is already in the heads.
        tails = _path_totals(cost[::-1], np.append(ends_step[:middle:-1], False))
        return heads, np.ascontiguousarray(tails[::-1])

    @cached_property
    def _sampled_totals(self) -> np.ndarray:
        bits = np.tile(1 << np.arange(self._n_free, dtype=np.int32), (N_SAMPLED_ORDERS, 1))
        np.random.default_rng(self._seed).permuted(bits, axis=1, out=bits)
        masks = np.pad(bits, ((0, 0), (1, 0))).cumsum(axis=1, dtype=np.int32)
        return np.sort(self._paths.free_cost[masks[:, self._paths.ends_step]].sum(axis=1))

    def _moments(self) -> tuple[float, float]:
        """A random order meets every subset of one size equally often, so both moments are sums over subsets."""
        chances = 1.0 / np.array([math.comb(self._n_free, size) for size in range(self._n_free + 1)])
        sums = sum(np.bincount(sizes, costs, len(chances)) for _, sizes, costs in self._step_ends())
        means = chances * sums
        if self.worst.total - self.best.total <= self._tolerance:
            return self.best.total, 0.0
        to_go = self._paths.expected_to_go(means)
        variance = 0.0
        for masks, sizes, costs in self._step_ends():
            deviations = costs - means[sizes]
            variance += float(np.sum(chances[sizes] * deviations * (2 * to_go[masks] - deviations)))
        return math.fsum(means), math.sqrt(max(variance, 0.0))

    def _step_ends(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Masks, sizes and costs of the subsets at which a step can end, a chunk at a time."""
        cost = self._paths.free_cost
        low_sizes = np.bitwise_count(np.arange(min(len(cost), _CHUNK))).astype(np.intp)
        lows = [np.flatnonzero(self._paths.ends_step[low_sizes + n]) for n in range(self._n_free - low_sizes[-1] + 1)]
        for start in range(0, len(cost), _CHUNK):
            low = lows[start.bit_count()]
            masks = start + low
            yield masks, low_sizes[low] + start.bit_count(), cost[masks]


def order_distribution(
    cost: ArrayLike, n_initial: int = 2, increment: int = 1, *, initial: Iterable[int] | None = None, seed: int = 0
) -> OrderDistribution:
    """The distribution of the total over all orders, for a cost indexed by bitmask.

    Parameters
    ----------
    cost
        A cost for each subset of the classes, indexed by bitmask, such as `subset_errors(X, y).lower`.
    n_initial
        The classes in the first step.
    increment
        The classes in each later step. The last step may be short.
    initial
        Class indices that make up the first step, in place of `n_initial`.
    seed
        The seed of the orders that are sampled, above 14 classes.

    Returns
    -------
    OrderDistribution
        The distribution.

    Examples
    --------
    >>> cost = [0, 0, 0, 0.2, 0, 0.1, 0.3, 0.4]
    >>> round(order_distribution(cost).mean, 4)
    0.6
    """
    check_count("seed", seed, 0)
    return OrderDistribution(Paths(cost, n_initial, increment, initial), seed)


def _path_totals(cost: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """For each set of `len(counted) - 1` classes, ascending, the sorted totals of the paths that lead to it."""
    n_classes = len(cost).bit_length() - 1
    bits = 1 << np.arange(n_classes)
    masks, totals = np.zeros(1, dtype=np.int64), np.full((1, 1), cost[0] if counted[0] else 0.0)
    for size in range(1, len(counted)):
        before, masks = masks, masks_of_size(n_classes, size)
        parents = (masks[:, None] ^ bits)[masks[:, None] & bits > 0].reshape(len(masks), size)
        if not counted[1:size].any():
            parents = parents[:, :1]  # all paths so far have the same total, so one stands for them
        totals = totals[np.searchsorted(before, parents)].reshape(len(masks), -1)
        if counted[size]:
            totals += cost[masks, None]
    totals.sort(axis=1)
    return totals


@njit(cache=CACHE, nogil=True)
def _count_sums_below(heads: np.ndarray, tails: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Per limit, how many sums of a head and a tail from the same row lie below it. Rows are sorted."""
    counts = np.zeros(len(limits), dtype=np.int64)
    for row in range(len(heads)):
        for i in range(len(limits)):
            if heads[row, -1] + tails[row, -1] < limits[i]:
                counts[i] += heads.shape[1] * tails.shape[1]
            elif heads[row, 0] + tails[row, 0] < limits[i]:
                n_tails = tails.shape[1]
                for head in heads[row]:
                    while n_tails > 0 and head + tails[row, n_tails - 1] >= limits[i]:
                        n_tails -= 1
                    counts[i] += n_tails
    return counts
