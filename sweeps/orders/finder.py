"""Finds curricula exactly where the lattice allows and by search elsewhere, and lays them out as rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from bounds.curricula import Curriculum, greedy_curricula, optimal_curriculum
from bounds.lattice import Lattice
from bounds.search import greedy_from_table, search_from_table
from bounds.table import NeighbourTable
from sweeps.common.arrays import Floats
from sweeps.errors import InputError
from sweeps.execution.cached_map import Arrays, CachedMap, MapFunction
from sweeps.store.trial import Columns

Method = Literal["greedy", "optimal", "worst"]
_UNPROVEN = {"optimal": "easiest", "worst": "hardest"}


@dataclass(frozen=True)
class Finder:
    """Finds curricula by a cost for each subset or a lattice's bounds; or else from a neighbour table alone."""

    cost: Floats | Lattice | None
    table: NeighbourTable | None = None
    k: int = 1

    @cached_property
    def _costs(self) -> Floats | None:
        return self.cost.lower() if isinstance(self.cost, Lattice) else self.cost

    def find(
        self, method: Method, n_initial: int, increment: int, initial: Sequence[int] | None = None
    ) -> list[Curriculum]:
        """One curriculum; or with `greedy`, one for each tied start, the best first."""
        source: tuple[Any, ...] = (self.table, self.k) if self._costs is None else (self._costs,)
        greedy: Any = greedy_from_table if self._costs is None else greedy_curricula
        extreme: Any = search_from_table if self._costs is None else optimal_curriculum
        if method == "greedy":
            return greedy(*source, n_initial, increment, initial=initial)
        return [extreme(*source, n_initial, increment, initial=initial, worst=method == "worst")]


class CachedFinder:
    """A finder that runs on the workers, and finds each curriculum once."""

    def __init__(self, key: str, finder: Finder, cached_map: CachedMap) -> None:
        self._function, self._cached_map = MapFunction(("curriculum", key), partial(_as_arrays, finder)), cached_map
        self._found: dict[object, Curriculum] = {}

    def find(
        self, method: Method, n_initial: int, increment: int, initial: tuple[int, ...] | None = None
    ) -> Curriculum:
        if (item := (method, n_initial, increment, initial)) not in self._found:
            [[arrays]] = self._cached_map.compute("Curricula", [(self._function, [item])])
            fields: Any = {name: tuple(each.tolist()) if each.ndim else each.item() for name, each in arrays.items()}
            self._found[item] = Curriculum(**fields)
        return self._found[item]


def _as_arrays(finder: Finder, item: tuple[Any, ...]) -> Arrays:
    return {name: np.array(value) for name, value in asdict(finder.find(*item)[0]).items()}


def first_step(initial_classes: int | None, increment: int, n_classes: int, key: str) -> int:
    """The size of the first step. `key` is where the user gave `initial_classes`."""
    if initial_classes is None:
        return min(max(2, increment), n_classes)
    if initial_classes > n_classes:
        raise InputError(f"{key} is {initial_classes}, but the data has {n_classes} classes.")
    return initial_classes


def task_sizes(n_classes: int, n_initial: int, increment: int) -> tuple[int, ...]:
    """The classes in each step; the last takes what is left.

    >>> task_sizes(10, 5, 2)
    (5, 2, 2, 1)
    """
    return n_initial, *(min(increment, n_classes - taught) for taught in range(n_initial, n_classes, increment))


def method_name(method: Method, curriculum: Curriculum) -> str:
    """The `method` to store: only a proven order is called optimal or worst."""
    return method if curriculum.proven else _UNPROVEN.get(method, method)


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
