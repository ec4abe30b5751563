"""The class orders that a spec names, checked against the data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sweeps.data import Dataset
from sweeps.errors import InputError
from sweeps.kinds.ordered import Order, refuse_repeats
from sweeps.orders.finder import first_step
from sweeps.spec.model import OrderSpec
from sweeps.spec.section import Label

_CUSTOMARY_SEED = 1993


class Start(NamedTuple):
    """The first step: any `size` classes, these `classes`, or the `easiest` ones by their kNN bound."""

    size: int
    classes: tuple[int, ...] | None = None
    easiest: bool = False


class Recipe(NamedTuple):
    """A random order by its number, or else the `fixed` one, or else a `curriculum` by its name."""

    start: Start
    number: int = 0
    fixed: tuple[int, ...] | None = None
    curriculum: str | None = None

    @property
    def learns_cost(self) -> bool:
        return (self.curriculum or "").endswith("-cv")

    @property
    def needs_knn(self) -> bool:
        return self.start.easiest or (self.curriculum is not None and not self.learns_cost)


def plain_start(spec: OrderSpec, n_classes: int) -> Start:
    return Start(first_step(spec.initial_classes, spec.increment, n_classes, "orders.initial_classes"))


def class_orders(spec: OrderSpec, dataset: Dataset, knn_settings: object) -> list[Order]:
    refuse_repeats(spec.curricula, "orders.curricula")
    starts = [_start(entry, dataset, f"orders.initial.{position}") for position, entry in enumerate(spec.initial)]
    refuse_repeats([start._replace(classes=tuple(sorted(start.classes or ()))) for start in starts], "orders.initial")
    usual = plain_start(spec, len(dataset.classes))

    def order(name: str, source: str, recipe: Recipe, start: int | None = None) -> Order:
        identity = (recipe, knn_settings if recipe.needs_knn else None)
        return Order(name if start is None else f"start-{start}/{name}", source, recipe, identity, start)

    orders = []
    for position, start in enumerate(starts or [usual]):
        number = position if starts else None
        orders += [order(f"random-{each}", "random", Recipe(start, each), number) for each in range(spec.count)]
        orders += [order(name, "curriculum", Recipe(start, curriculum=name), number) for name in spec.curricula]
    fixed = [_fixed(entry, dataset, f"orders.fixed.{position}") for position, entry in enumerate(spec.fixed)]
    refuse_repeats(fixed, "orders.fixed")
    for position, (entry, classes) in enumerate(zip(spec.fixed, fixed, strict=True)):
        orders.append(
            order(entry if isinstance(entry, str) else f"fixed-{position}", "fixed", Recipe(usual, fixed=classes))
        )
    return orders


def _start(entry: Sequence[Label] | int, dataset: Dataset, key: str) -> Start:
    if not isinstance(entry, int):
        if not entry:
            raise InputError(f"{key} names no class.")
        return Start(len(entry), _indices(entry, dataset, key))
    if not 2 <= entry <= len(dataset.classes):
        raise InputError(
            f"{key} = {entry} asks for that many easiest classes, which must be 2 to {len(dataset.classes)}. "
            "To name classes, use a list within the list."
        )
    return Start(entry, easiest=True)


def _fixed(entry: Sequence[Label] | str, dataset: Dataset, key: str) -> tuple[int, ...]:
    if isinstance(entry, str):
        # The field's customary order comes from this legacy generator and from no other.
        return tuple(np.random.RandomState(_CUSTOMARY_SEED).permutation(len(dataset.classes)).tolist())
    indices = _indices(entry, dataset, key)
    if missing := [label for index, label in enumerate(dataset.classes) if index not in indices]:
        raise InputError(f"{key} leaves out the class {missing[0]!r}. To teach only some classes, set data.classes.")
    return indices


def _indices(labels: Sequence[Label], dataset: Dataset, key: str) -> tuple[int, ...]:
    indices = tuple(dataset.class_index(label, key) for label in labels)
    for position, index in enumerate(indices):
        if index in indices[:position]:
            raise InputError(f"{key} repeats the class {dataset.classes[index]!r}.")
    return indices
