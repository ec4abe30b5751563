"""Finds curricula exactly where the lattice allows and by search elsewhere, and lays them out as rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bounds.curricula import Curriculum, greedy_curricula, optimal_curriculum
from bounds.search import greedy_from_table, search_from_table
from bounds.table import NeighbourTable
from sweeps.errors import InputError
from sweeps.store.trial import Columns

Start = Sequence[int] | None


@dataclass(frozen=True)
class Finder:
    """`cost` is by bitmask, where there is a lattice; `table` serves where there is none."""

    cost: NDArray[np.float64] | None
    table: NeighbourTable | None = None
    k: int = 1

    def greedy(self, n_initial: int, increment: int, initial: Start = None) -> list[Curriculum]:
        if self.cost is not None:
            return greedy_curricula(self.cost, n_initial, increment, initial=initial)
        assert self.table is not None
        return greedy_from_table(self.table, self.k, n_initial, increment, initial=initial)

    def extreme(self, n_initial: int, increment: int, initial: Start = None, *, worst: bool) -> Curriculum:
        if self.cost is not None:
            return optimal_curriculum(self.cost, n_initial, increment, initial=initial, worst=worst)
        assert self.table is not None
        return search_from_table(self.table, self.k, n_initial, increment, initial=initial, worst=worst)


def first_step(initial_classes: int | None, increment: int, n_classes: int, key: str) -> int:
    """The size of the first step. `key` is where the user gave `initial_classes`."""
    if initial_classes is None:
        return min(max(2, increment), n_classes)
    if initial_classes > n_classes:
        raise InputError(f"{key} is {initial_classes}, but the data has {n_classes} classes.")
    return initial_classes


def task_sizes(n_classes: int, n_initial: int, increment: int) -> list[int]:
    """The classes in each step; the last takes what is left.

    >>> task_sizes(10, 5, 2)
    [5, 2, 2, 1]
    """
    return [n_initial, *(min(increment, n_classes - taught) for taught in range(n_initial, n_classes, increment))]


def method_name(curriculum: Curriculum, *, worst: bool) -> str:
    """Only a proven order is called optimal or worst."""
    return ("worst" if worst else "optimal") if curriculum.proven else ("hardest" if worst else "easiest")


def curricula_columns(
    found: Sequence[tuple[str, Curriculum]], classes: Sequence[str], features: str, k: int | None, increment: int
) -> Columns:
    rows: list[dict[str, Any]] = [
        {
            "features": features,
            "k": k,
            "method": method,
            "proven": curriculum.proven,
            "n_initial": len(curriculum.initial),
            "increment": increment,
            "initial": [classes[index] for index in curriculum.initial],
            "added": [classes[index] for index in curriculum.added],
            "n_ties": curriculum.n_ties,
            "initial_bound": curriculum.step_costs[0],
            "step_bounds": list(curriculum.step_costs),
            "total": curriculum.total,
        }
        for method, curriculum in found
    ]
    return {name: [row[name] for row in rows] for name in rows[0]}
