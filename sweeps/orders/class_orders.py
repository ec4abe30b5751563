"""The class orders that a spec names, checked against the data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sweeps.data import Dataset
from sweeps.errors import InputError, did_you_mean, refuse_repeats
from sweeps.orders.curricula import CvCurriculum, KnnCurriculum
from sweeps.orders.finder import first_step, task_sizes
from sweeps.orders.search.source import SearchedOrder
from sweeps.orders.source import FixedOrder, OrderSource, RandomOrder, StepPlan
from sweeps.spec.model import Spec
from sweeps.spec.section import Label

_CUSTOMARY_SEED = 1993
# What `orders.curricula` may name. Each is called with its name and a step plan.
CURRICULA: dict[str, Callable[[str, StepPlan], OrderSource]] = {
    "greedy": partial(KnnCurriculum, method="greedy"),
    "optimal": partial(KnnCurriculum, method="optimal"),
    "worst": partial(KnnCurriculum, method="worst"),
    "greedy-cv": partial(CvCurriculum, method="greedy"),
    "optimal-cv": partial(CvCurriculum, method="optimal"),
    "worst-cv": partial(CvCurriculum, method="worst"),
    "searched": SearchedOrder,
    "searched-worst": partial(SearchedOrder, worst=True),
}


def usual_plan(spec: Spec, n_classes: int) -> StepPlan:
    """The steps of an order that may start with any classes."""
    orders = spec.orders
    n_initial = first_step(orders.initial_classes, orders.increment, n_classes, "orders.initial_classes")
    knn_settings = spec.bounds.neighbour_rule, spec.bounds.max_rows
    sizes = task_sizes(n_classes, n_initial, orders.increment)
    return StepPlan(sizes, orders.within_step, orders.increment, knn_settings, search=spec.search)


def class_orders(spec: Spec, dataset: Dataset) -> list[OrderSource]:
    orders, usual = spec.orders, usual_plan(spec, len(dataset.classes))
    refuse_repeats(orders.curricula, "orders.curricula")
    if unknown := [name for name in orders.curricula if name not in CURRICULA]:
        raise InputError(
            f"orders.curricula: there is no curriculum {unknown[0]!r}. {did_you_mean(unknown[0], CURRICULA)}"
        )
    plans = [_started(usual, position, entry, dataset) for position, entry in enumerate(orders.initial)]
    refuse_repeats([(plan.sizes, sorted(plan.first or ())) for plan in plans], "orders.initial")
    fixed = [_fixed(entry, dataset, f"orders.fixed.{position}") for position, entry in enumerate(orders.fixed)]
    refuse_repeats(fixed, "orders.fixed")

    sources: list[OrderSource] = []
    for plan in plans or [usual]:
        sources += [RandomOrder(f"random-{number}", plan, number) for number in range(orders.count)]
        sources += [CURRICULA[name](name, plan) for name in orders.curricula]
    for position, (entry, classes) in enumerate(zip(orders.fixed, fixed, strict=True)):
        sources.append(FixedOrder(entry if isinstance(entry, str) else f"fixed-{position}", usual, classes))
    return sources


def _started(usual: StepPlan, position: int, entry: Sequence[Label] | int, dataset: Dataset) -> StepPlan:
    key, n_classes = f"orders.initial.{position}", len(dataset.classes)
    if isinstance(entry, int) and not 2 <= entry <= n_classes:
        raise InputError(
            f"{key} = {entry} asks for that many easiest classes, which must be 2 to {n_classes}. "
            "To name classes, use a list within the list."
        )
    if not entry:
        raise InputError(f"{key} names no class.")
    size, first = (entry, None) if isinstance(entry, int) else (len(entry), _indices(entry, dataset, key))
    sizes = task_sizes(n_classes, size, usual.increment)
    return replace(usual, sizes=sizes, first=first, easiest_first=first is None, start=position)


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
