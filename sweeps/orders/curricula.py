"""Works out, on the workers, the curricula and easiest starts that pending class orders name."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bounds.curricula import Curriculum
from bounds.lattice import Lattice
from bounds.table import NeighbourTable
from sweeps.execution.cached_map import Arrays, Parts, Request
from sweeps.orders.class_orders import Recipe
from sweeps.orders.finder import Finder


@dataclass(frozen=True)
class Cost:
    """kNN bounds from a lattice or, past its limit, from the table alone; or else a learner's own errors."""

    key: str
    errors: NDArray[np.float64] | None = None
    lattice: Lattice | None = None
    table: NeighbourTable | None = None
    k: int = 1


def find_curricula(
    parts: Parts, wanted: Sequence[tuple[Cost, Sequence[Recipe]]], increment: int
) -> list[Mapping[Recipe, Curriculum]]:
    """Each recipe must name a curriculum, and its start's classes unless they are free."""
    requests = [
        Request(("curriculum", cost.key, increment), partial(_find, cost, increment), recipes)
        for cost, recipes in wanted
    ]
    return [
        {recipe: _restore(arrays) for recipe, arrays in zip(recipes, results, strict=True)}
        for (_, recipes), results in zip(wanted, parts.compute("Curricula", requests), strict=True)
    ]


def _find(cost: Cost, increment: int, recipe: Recipe) -> Arrays:
    finder = Finder(cost.errors if cost.lattice is None else cost.lattice.lower(), cost.table, cost.k)
    method = str(recipe.curriculum).removesuffix("-cv")
    if method == "greedy":
        found = finder.greedy(recipe.start.size, increment, recipe.start.classes)[0]
    else:
        found = finder.extreme(recipe.start.size, increment, recipe.start.classes, worst=method == "worst")
    return {name: np.array(value) for name, value in asdict(found).items()}


def _restore(arrays: Arrays) -> Curriculum:
    fields: dict[str, Any] = {name: tuple(each.tolist()) if each.ndim else each.item() for name, each in arrays.items()}
    return Curriculum(**fields)
