"""The curricula `searched` and `searched-worst`: the search, run through the cached map."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sweeps.common.arrays import Floats
from sweeps.common.identity import random_stream
from sweeps.common.objectives import OBJECTIVES
from sweeps.common.version import versions_of
from sweeps.common.wording import task_name
from sweeps.execution.cached_map import Arrays, MapFunction
from sweeps.execution.scheduler import FAILURES_BEFORE_STOP
from sweeps.execution.tasks import Failure
from sweeps.orders import learner_subsets
from sweeps.orders.curricula import CvCurriculum
from sweeps.orders.schedule import Schedule
from sweeps.orders.search.confusions import Confusions
from sweeps.orders.search.error_model import fit_error_model
from sweeps.orders.search.held_out import HeldOutRuns, OwnRuns, held_out_folds
from sweeps.orders.search.procedure import Search, SearchRun, step_weights
from sweeps.orders.source import NoOrderError, OrderSource, StepPlan
from sweeps.orders.space import Order
from sweeps.orders.training_set import TrainingSet
from sweeps.store.trial import Columns
from sweeps.training import Learner, warm_up
from sweeps.training.teaching.own_training import ByOwnFunction

log = logging.getLogger(__name__)
_VERSION = 2  # raise it when a change alters the order found
_MOST_EXACT_SECONDS = 3600


@dataclass(frozen=True, eq=False)
class SearchedOrder(OrderSource):
    """The best order that a search with the learner itself finds, or the worst."""

    worst: bool = False
    per_learner = True

    def identity(self) -> object:
        return self.name, self.plan.search.model_dump(), _VERSION

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        assert learner is not None
        if exact := self._exact(training, learner):
            return exact.resolve(training, learner)
        return self.plan.schedule(self._found(training, learner).order)

    def tables(self, training: TrainingSet, learner: Learner, repeat: int) -> dict[str, Columns]:
        if exact := self._exact(training, learner):
            return exact.tables(training, learner, repeat)
        return {} if repeat else self._found(training, learner).tables

    def _exact(self, training: TrainingSet, learner: Learner) -> OrderSource | None:
        if not learner.ignores_order:
            return None
        if is_exact(self.plan, learner_subsets.seconds_on(learner, training.data, grouped=training.groups is not None)):
            return CvCurriculum(self.name, self.plan, "worst" if self.worst else "optimal")
        return None

    def _found(self, training: TrainingSet, learner: Learner) -> "_Found":
        if (key := (self, learner.key)) not in training.found:
            training.found[key] = self._search(training, learner)
        if isinstance(found := training.found[key], str):
            raise NoOrderError(f"The search has no order, since its runs failed: {found}")
        return found

    def _search(self, training: TrainingSet, learner: Learner) -> "_Found | str":
        plan = self.plan
        runs, class_rows, n_folds = self._runs(training, learner)
        # The key is free of the objective, the budget and the direction, so that searches share the runs that they can.
        steps = replace(plan, first=None, easiest_first=False).identity()
        key = "search", _VERSION, training.key, learner.key, versions_of(learner.builder.packages), steps
        warming = partial(warm_up, learner, fits_features=bool(training.data.fitting))
        function = MapFunction(key, runs, warming, FAILURES_BEFORE_STOP)

        weights = step_weights(OBJECTIVES[plan.search.objective].of_final, len(plan.sizes))
        search = Search(
            train=partial(_train, training, function, f"{self.name}, {learner.name}"),
            space=plan.space(plan.first_classes(training) or ()),
            class_rows=class_rows,
            weights=-weights if self.worst else weights,
            budget=plan.search.budget,
            n_folds=n_folds,
            random=random_stream(training.seed, "search"),
        )
        order = search.find()
        failures = [run.result for run in search.runs if isinstance(run.result, str)]
        if order is None:
            return failures[0]
        if failures:
            counts = len(failures), len(search.runs)
            log.warning("%s of the search's %s runs failed for %s. The first: %s", *counts, learner.name, failures[0])
        tables = {
            "search": _run_columns(search.runs, plan, training),
            "search_model": _model_columns(search.confusions(), _item_names(plan, training)),
        }
        return _Found(order, tables)

    def _runs(self, training: TrainingSet, learner: Learner) -> tuple[Callable[[Any], Arrays], Floats | None, int]:
        """What trains an order; the rows of each item, if they are known; and the number of folds."""
        plan, domains = self.plan, training.domains
        if isinstance(learner.teacher, ByOwnFunction):
            return OwnRuns(learner, plan, training.seed), None, 1
        labels = training.data.rows.y_train
        strata = domains.of_row * len(training.classes) + labels if domains else labels
        folds = held_out_folds(strata, training.groups, training.seed)
        runs = HeldOutRuns(training.data, domains, folds, plan.ranks(training), learner, plan, training.seed)
        items = domains.of_row if domains else plan.item_of_unit()[labels]
        return runs, np.bincount(items).astype(float), len(folds)


class _Found(NamedTuple):
    order: Order
    tables: dict[str, Columns]


def is_exact(plan: StepPlan, seconds_per_subset: float) -> bool:
    """Whether an order-free learner's error on every subset of the classes, which prices all orders, is worth it."""
    if not plan.increment or plan.n_items > learner_subsets.MAX_CLASSES:
        return False
    return 2**plan.n_items * seconds_per_subset <= _MOST_EXACT_SECONDS


def _train(
    training: TrainingSet, function: MapFunction, title: str, items: Sequence[tuple[Order, int]]
) -> list[Confusions | str]:
    [results] = training.cached_map.attempt(title, [(function, items)], training.resources)
    return [result.message if isinstance(result, Failure) else Confusions.of_arrays(result) for result in results]


def _item_names(plan: StepPlan, training: TrainingSet) -> Sequence[str]:
    if plan.tasks:
        return [task_name(training.classes[unit] for unit in task) for task in plan.tasks]
    return training.unit_names


def _run_columns(runs: Sequence[SearchRun], plan: StepPlan, training: TrainingSet) -> Columns:
    orders = [[training.unit_names[unit] for unit in plan.schedule(run.order).units] for run in runs]
    errors = [None if isinstance(run.result, str) else run.result.errors_on_taught() for run in runs]
    on_all = [
        1 - run.result.errors().mean() if training.domains and not isinstance(run.result, str) else None for run in runs
    ]
    return {
        "run": list(range(len(runs))),
        "phase": [run.phase for run in runs],
        "draw": [run.draw for run in runs],
        "domain_order" if training.domains else "class_order": orders,
        "status": ["failed" if each is None else "ok" for each in errors],
        "message": [run.result if isinstance(run.result, str) else "" for run in runs],
        "avg_incremental_accuracy": [None if each is None else 1 - np.nanmean(each) for each in errors],
        "avg_accuracy_all_domains": on_all,
        "final_error": [None if each is None else each[-1] for each in errors],
    }


def _model_columns(runs: Sequence[Confusions], classes: Sequence[str]) -> Columns:
    losses = fit_error_model(runs).losses(runs)
    old, new = np.nonzero(np.isfinite(losses))
    labels = np.array(classes, dtype=object)
    return {"old_label": labels[old], "new_label": labels[new], "share": losses[old, new]}
