"""Curricula for any number of classes, from the neighbour table alone. None is proven best.

The cost of a subset is the lower bound on its Bayes error. Effort is capped by counts of work, never by the clock, so
the same table always gives the same order.
"""

import math
from collections.abc import Iterable

import numpy as np

from bounds.bayes import lower_bound
from bounds.curricula import MAX_LISTED, MAX_STARTS
from bounds.rivals import Rivals, anneal, find_rivals, grow
from bounds.small import small_subset_errors
from bounds.steps import Curriculum, Steps
from bounds.table import NeighbourTable

_MAX_START_SETS = 1_000_000
_START_WORK = 5e8
_GREEDY_WORK = 2e7
_ANNEALING_WORK = 6e7
_SWEEPS_PER_ROUND = (10, 500)
# Temperatures, as shares of the mean step cost. Each round reheats the best order so far, and less than the last did.
_HOTTEST = (0.5, 0.3, 0.2, 0.1, 0.05, 0.03)
_COLDEST = 0.003


def greedy_from_table(
    table: NeighbourTable, k: int, n_initial: int = 2, increment: int = 1, *, initial: Iterable[int] | None = None
) -> list[Curriculum]:
    """Greedy orders from the tied best starts: at most 20, lowest total first.

    Classes join one at a time, also within a step. Where the sets of `n_initial` classes are too many to list, starts
    are grown from the best pairs, and `n_ties` counts the tied starts found that way.
    """
    steps = Steps.plan(table.n_classes, n_initial, increment, initial)
    orders, _, costs, n_ties = _greedy(table, find_rivals(table, k), steps, 1.0)
    listed = zip(orders[:MAX_LISTED].tolist(), costs, strict=False)
    return [steps.curriculum(order, step_costs, n_ties=n_ties) for order, step_costs in listed]


def search_from_table(
    table: NeighbourTable,
    k: int,
    n_initial: int = 2,
    increment: int = 1,
    *,
    initial: Iterable[int] | None = None,
    worst: bool = False,
) -> Curriculum:
    """The easiest order found, or with `worst` the hardest, by simulated annealing from the best greedy order."""
    steps = Steps.plan(table.n_classes, n_initial, increment, initial)
    rivals = find_rivals(table, k)
    direction = -1.0 if worst else 1.0
    orders, wrong, costs, _ = _greedy(table, rivals, steps, direction)
    best = steps.curriculum(orders[0].tolist(), costs[0])
    if len(steps.sizes) == 1 or not steps.free or not len(rivals.labels):
        return best

    n_classes, n_free = steps.n_classes, len(steps.free)
    weights = direction * np.isin(np.arange(n_classes + 1), steps.sizes)
    affordable = _ANNEALING_WORK / (len(_HOTTEST) * _work_per_pass(rivals))
    n_moves = n_free * int(np.clip(affordable, *_SWEEPS_PER_ROUND))
    scale = max(best.total / len(steps.sizes), 1 / len(table.labels))
    rng = np.random.default_rng(0)
    noise = rng.gumbel(size=(1 << 16) + n_classes)
    order, prefix_wrong = orders[0], wrong[0]
    for hottest in _HOTTEST:
        temperatures = scale * np.geomspace(hottest, _COLDEST, n_moves)
        temperatures[-3 * n_free :] = 0.0
        classes = rng.permuted(np.tile(steps.free, (n_moves // n_free, 1)), axis=1).ravel()
        moves = np.column_stack([classes, rng.integers(1 << 16, size=n_moves)])
        found = anneal(rivals, order, prefix_wrong, weights, len(steps.given), moves, temperatures, noise)
        _, found_wrong = grow(rivals, found[None], direction)
        candidate = steps.curriculum(found.tolist(), _step_costs(rivals, steps, found[None], found_wrong)[0])
        if direction * candidate.total < direction * best.total:
            best, order, prefix_wrong = candidate, found, found_wrong[0]
    return best


def _greedy(
    table: NeighbourTable, rivals: Rivals, steps: Steps, direction: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Orders, wrong rows per prefix and step costs, best total first, and the number of tied starts."""
    starts = np.array([steps.given]) if steps.given else _tied_starts(table, rivals, steps.sizes[0], direction)
    n_ties = len(starts)
    n_followed = int(np.clip(_GREEDY_WORK / _work_per_pass(rivals), MAX_LISTED, MAX_STARTS))
    # An even spread, since neighbouring starts share most of their classes.
    followed = starts[np.linspace(0, n_ties - 1, min(n_ties, n_followed)).round().astype(np.intp)]
    orders, wrong = grow(rivals, followed, direction)
    costs = _step_costs(rivals, steps, orders, wrong)
    kept = np.arange(len(orders))
    if starts.shape[1] < steps.sizes[0]:
        tied = np.flatnonzero(direction * costs[:, 0] == (direction * costs[:, 0]).min())
        kept = tied[np.unique(np.sort(orders[tied, : steps.sizes[0]]), axis=0, return_index=True)[1]]
        n_ties = len(kept)
    kept = kept[np.argsort([direction * math.fsum(row) for row in costs[kept].tolist()], kind="stable")]
    return orders[kept], wrong[kept], costs[kept], n_ties


def _tied_starts(table: NeighbourTable, rivals: Rivals, size: int, direction: float) -> np.ndarray:
    """The best sets of `size` classes in bitmask order; pairs or single classes where those sets are too many."""
    n_sets = math.comb(table.n_classes, size)
    work_per_set = size * (1 + size * rivals.k * len(rivals.labels) / table.n_classes)
    if size > 1 and (n_sets > _MAX_START_SETS or (size > 2 and n_sets * work_per_set > _START_WORK)):
        return _tied_starts(table, rivals, min(size - 1, 2), direction)
    sets, errors = small_subset_errors(table, rivals.k, size)
    values = direction * lower_bound(errors, size)
    tied = sets[values == values.min()]
    return tied[np.lexsort(tied.T)]


def _step_costs(rivals: Rivals, steps: Steps, orders: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    sizes = np.array(steps.sizes)
    n_rows = rivals.class_sizes[orders].cumsum(axis=1)[:, sizes - 1]
    return lower_bound(wrong[:, sizes] / np.maximum(n_rows, 1), sizes)


def _work_per_pass(rivals: Rivals) -> float:
    """Roughly, the votes counted when every class joins or moves once."""
    return 4 * rivals.k * len(rivals.touched) + len(rivals.class_sizes) ** 2
