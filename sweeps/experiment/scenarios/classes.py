"""The kind `class-order`: classes arrive step by step, in many orders (Wenzel and Förstner 2009, experiments 2, 3)."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sweeps.common.wording import task_name
from sweeps.data import Dataset
from sweeps.errors import InputError, refuse_repeats
from sweeps.experiment.scenarios.constraint_keys import read_constraints
from sweeps.experiment.scenarios.listing import fixed_orders, varied_orders
from sweeps.experiment.scenarios.one_split import OneSplit
from sweeps.experiment.scoring import ByTask
from sweeps.orders.finder import first_step, task_sizes
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import OrderSource, StepPlan
from sweeps.spec.model import OrderSpec, Spec
from sweeps.spec.section import Label
from sweeps.store.trial import AS_GIVEN

_CUSTOMARY_SEED = 1993


class ClassOrder(OneSplit):
    scoring_type = ByTask
    tables = (*ByTask.tables, "search", "search_model", "curricula", "subset_scores", "picks")
    tunes_on_untaught = False

    def _usual_plan(self) -> StepPlan:
        plan = _plan_without_start(self._spec, self._dataset)
        item_of_class = plan.item_of_unit()

        def item_of(label: Label, key: str) -> int:
            return int(item_of_class[self._dataset.class_index(label, key)])

        return replace(plan, constraints=read_constraints(self._spec.orders, item_of))

    def _sources(self) -> list[OrderSource]:
        orders, usual = self._spec.orders, self.usual_plan
        plans = [_started(usual, orders, position, self._dataset) for position in range(len(orders.initial))]
        refuse_repeats([(plan.sizes, sorted(plan.first or ())) for plan in plans], "orders.initial")
        classes = self._dataset.classes
        names = [task_name(classes[unit] for unit in task) for task in usual.tasks] or classes
        varied = [source for plan in plans or [usual] for source in varied_orders(orders, plan, names)]
        of_fixed = plans[0] if self._spec.has_start else usual
        return varied + fixed_orders(orders, of_fixed, names, partial(_fixed, of_fixed, self._dataset))

    def _classes_in_later_steps(self) -> list[int]:
        """Any fixed task may come late."""
        return list(map(len, self.usual_plan.tasks)) or super()._classes_in_later_steps()


def _plan_without_start(spec: Spec, dataset: Dataset) -> StepPlan:
    """The steps of an order that may start with any classes."""
    orders, n_classes, increment = spec.orders, len(dataset.classes), spec.orders.increment
    knn_settings = spec.bounds.neighbour_rule, spec.bounds.max_rows
    plan = partial(StepPlan, within_step=orders.within_step, knn_settings=knn_settings, search=spec.search)
    if orders.tasks:
        classes = _all_classes([label for task in orders.tasks for label in task], dataset, "orders.tasks")
        if len(orders.tasks) < 2:
            raise InputError("orders.tasks needs two tasks or more, each a list of classes.")
        tasks = Schedule.cut(classes, [len(task) for task in orders.tasks]).steps
        return plan((1,) * len(tasks), increment=0, tasks=tasks)
    if isinstance(increment, int):
        n_initial = first_step(orders.initial_classes, increment, n_classes, "orders.initial_classes")
        return plan(task_sizes(n_classes, n_initial, increment), increment=increment)
    if sum(sizes := tuple(increment)) != n_classes:
        raise InputError(
            f"orders.increment lists steps of {sum(sizes):,} classes in all, and the data has {n_classes:,}. "
            "It gives the size of every step, the first included."
        )
    later = sizes[min(1, len(sizes) - 1)]
    return plan(sizes, increment=later if sizes == task_sizes(n_classes, sizes[0], later) else 0)


def _started(usual: StepPlan, orders: OrderSpec, position: int, dataset: Dataset) -> StepPlan:
    entry = orders.initial[position]
    key, n_classes = f"orders.initial.{position}", len(dataset.classes)
    if isinstance(entry, int) and not 2 <= entry <= n_classes:
        raise InputError(
            f"{key} = {entry} asks for that many easiest classes, which must be 2 to {n_classes}. "
            "To name classes, use a list within the list."
        )
    if not entry:
        raise InputError(f"{key} names no class.")
    size, first = (entry, None) if isinstance(entry, int) else (len(entry), _indices(entry, dataset, key))
    sizes = usual.sizes if isinstance(orders.increment, list) else task_sizes(n_classes, size, usual.increment)
    if sizes[0] != size:
        raise InputError(f"{key} has {size:,} classes, and the first step of orders.increment has {sizes[0]:,}.")
    return replace(usual, sizes=sizes, first=first, easiest_first=first is None, start=position)


def _fixed(plan: StepPlan, dataset: Dataset, entry: Sequence[Label] | str, key: str) -> Sequence[int]:
    if entry == AS_GIVEN and plan.tasks:
        return range(plan.n_items)
    if entry == AS_GIVEN:
        raise InputError(f"{key}: classes have no given order without orders.tasks. List them.")
    if isinstance(entry, str):
        # The field's customary order comes from this legacy generator and from no other.
        positions = np.random.RandomState(_CUSTOMARY_SEED).permutation(len(dataset.classes))
        classes = dataset.targets.ranked(dataset.classes)[positions].tolist()
    else:
        classes = _all_classes(entry, dataset, key)
    items = [item for item, _ in itertools.groupby(plan.item_of_unit()[list(classes)].tolist())]
    if len(items) > plan.n_items:
        raise InputError(f"{key} splits a task of orders.tasks. List all classes, task after task.")
    if plan.first and set(items[: len(plan.first)]) != set(plan.first):
        raise InputError(f"{key} must begin with the {len(plan.first):,} classes of the model of start.")
    return items


def _all_classes(labels: Sequence[Label], dataset: Dataset, key: str) -> tuple[int, ...]:
    indices = _indices(labels, dataset, key)
    if missing := [label for index, label in enumerate(dataset.classes) if index not in indices]:
        raise InputError(f"{key} leaves out the class {missing[0]!r}. To teach only some classes, set data.classes.")
    return indices


def _indices(labels: Sequence[Label], dataset: Dataset, key: str) -> tuple[int, ...]:
    indices = tuple(dataset.class_index(label, key) for label in labels)
    for position, index in enumerate(indices):
        if index in indices[:position]:
            raise InputError(f"{key} repeats the class {dataset.classes[index]!r}.")
    return indices
