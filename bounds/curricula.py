"""Curricula under any cost per subset: the greedy search of Wenzel and Förstner (2009), and the exact optimum.

Their Algorithm 1 stops at M classes and names one start. Like their tables, we go on to all classes and list ties.
"""

import itertools
import math
from collections.abc import Iterable

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from bounds.arrays import classes_of, mask_of, masks_of_size
from bounds.compiling import CACHE
from bounds.paths import Paths
from bounds.steps import Curriculum

MAX_LISTED = 20
MAX_STARTS = 10_000
_MAX_LOOKUPS = 5_000_000


def greedy_curricula(
    cost: ArrayLike, n_initial: int | Iterable[int] = 2, increment: int = 1, *, initial: Iterable[int] | None = None
) -> list[Curriculum]:
    """Start from the cheapest set of `n_initial` classes, or from `initial`, and always take the cheapest next step.

    Tied starts are all followed (the first 10,000, or fewer under large increments), and tied steps go to the lower
    bitmask.

    Parameters
    ----------
    cost
        A cost for each subset of the classes, indexed by bitmask, such as `subset_errors(X, y).lower`.
    n_initial
        The classes in the first step; or several sizes, such as `range(2, 6)`, as in the paper's tables.
    increment
        The classes in each later step. The last step may be short.
    initial
        Class indices that make up the first step, in place of `n_initial`.

    Returns
    -------
    list[Curriculum]
        For each size, the curricula of its 20 best tied starts, the lowest total first.

    Examples
    --------
    >>> cost = [0, 0, 0, 0.2, 0, 0.1, 0.3, 0.4]
    >>> greedy_curricula(cost)[0].order
    (0, 2, 1)
    """
    if isinstance(n_initial, Iterable):
        if initial is not None:
            raise ValueError("Give either several initial sizes or an initial set, not both.")
        return [curriculum for size in n_initial for curriculum in greedy_curricula(cost, size, increment)]
    paths = Paths(cost, n_initial, increment, initial)
    steps = paths.steps
    if steps.given:
        starts = np.array([mask_of(steps.given)])
    else:
        starts = masks_of_size(steps.n_classes, steps.sizes[0])
        start_costs = paths.cost[starts]
        starts = starts[start_costs == start_costs.min()]

    choices = [(steps.n_classes - before, after - before) for before, after in itertools.pairwise(steps.sizes)]
    affordable = _MAX_LOOKUPS // (1 + sum(math.comb(*choice) for choice in choices))
    taught = [starts[: min(MAX_STARTS, max(MAX_LISTED, affordable))]]
    for n_left, n_new in choices:
        taught.append(_cheapest_step(paths.cost, taught[-1], masks_of_size(n_left, n_new), n_left))
    routes = np.column_stack(taught)
    totals = [math.fsum(costs) for costs in paths.cost[routes].tolist()]
    best_routes = routes[np.argsort(totals, kind="stable")[:MAX_LISTED]]
    orders = [[c for new in np.diff(route, prepend=0).tolist() for c in classes_of(new)] for route in best_routes]
    return [paths.curriculum(order, n_ties=len(starts)) for order in orders]


def optimal_curriculum(
    cost: ArrayLike,
    n_initial: int = 2,
    increment: int = 1,
    *,
    initial: Iterable[int] | None = None,
    worst: bool = False,
) -> Curriculum:
    """The order with the lowest total cost, or with `worst` the highest, proven by dynamic programming.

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
    worst
        Find the highest total instead.

    Returns
    -------
    Curriculum
        A curriculum, with its `order`, `step_costs` and `total`.

    Examples
    --------
    >>> cost = [0, 0, 0, 0.2, 0, 0.1, 0.3, 0.4]
    >>> optimal_curriculum(cost).order, optimal_curriculum(cost, worst=True).order
    ((0, 2, 1), (1, 2, 0))
    """
    return Paths(cost, n_initial, increment, initial).extreme(worst=worst)


@njit(cache=CACHE, nogil=True)
def _cheapest_step(cost: np.ndarray, masks: np.ndarray, choices: np.ndarray, n_left: int) -> np.ndarray:
    """For each mask its cheapest extension, where bit i of a choice picks the i-th class that the mask lacks."""
    extended = np.empty(len(masks), dtype=np.int64)
    left = np.empty(n_left, dtype=np.int64)
    for m in range(len(masks)):
        absent = ~masks[m]
        for i in range(n_left):
            left[i] = absent & -absent
            absent &= absent - 1
        lowest = np.inf
        for choice in choices:
            mask = masks[m]
            for i in range(n_left):
                mask |= left[i] & -(choice >> i & 1)
            if cost[mask] < lowest:
                lowest, extended[m] = cost[mask], mask
    return extended
