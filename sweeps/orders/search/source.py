"""The curricula `searched` and `searched-worst`: the search, run through the cached map."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sweeps.common.arrays import Floats
from sweeps.common.identity import digest, random_stream
from sweeps.common.objectives import OBJECTIVES
from sweeps.common.version import versions_of
from sweeps.common.wording import task_name
from sweeps.execution.cached_map import Arrays, MapFunction, Together
from sweeps.execution.scheduler import FAILURES_BEFORE_STOP
from sweeps.execution.tasks import Failure
from sweeps.orders import learner_subsets
from sweeps.orders.curricula import CvCurriculum
from sweeps.orders.folds import held_out_folds
from sweeps.orders.schedule import Schedule
from sweeps.orders.search.confusions import Confusions
from sweeps.orders.search.error_model import fit_error_model
from sweeps.orders.search.held_out import HeldOutRuns, OwnRuns
from sweeps.orders.search.procedure import Search, SearchRun, step_weights
from sweeps.orders.search.row_procedure import RowRun
from sweeps.orders.source import OrderSource, StepPlan
from sweeps.orders.training_set import TrainingSet
from sweeps.store.trial import Columns, NoChoiceError
from sweeps.training import Learner, warm_up
from sweeps.training.teaching.own_training import ByOwnFunction

log = logging.getLogger(__name__)
VERSION = 2  # raise it when a change alters the order found
_MOST_EXACT_SECONDS = 3600
T = TypeVar("T")


class Found(NamedTuple):
    """A search's order of items or of rows, or None if its first runs all failed; and its tables."""

    order: Sequence[int] | None
    tables: dict[str, Columns]


@dataclass(frozen=True, eq=False)
class SearchedOrder(OrderSource):
    """The best order of classes, tasks or domains that a search with the learner itself finds, or the worst."""

    worst: bool = False
    per_learner = True

    def identity(self) -> object:
        return self.name, self.plan.search.model_dump(), VERSION

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        assert learner is not None
        if exact := self._exact(training, learner):
            return exact.resolve(training, learner)
        found = self._found(training, learner)
        if found.order is None:
            raise NoChoiceError(f"The search has no order, since its runs failed: {_failures(found)[0]}")
        return self._schedule_of(found.order)

    def tables(self, training: TrainingSet, learner: Learner, repeat: int) -> dict[str, Columns]:
        if exact := self._exact(training, learner):
            return exact.tables(training, learner, repeat)
        return {} if repeat else self._found(training, learner).tables

    def is_exact(self, seconds_per_subset: float) -> bool:
        """Whether an order-free learner's error on every class subset, which prices all orders, is worth it."""
        if not self.plan.increment or self.plan.n_items > learner_subsets.MAX_CLASSES:
            return False
        return 2**self.plan.n_items * seconds_per_subset <= _MOST_EXACT_SECONDS

    def _exact(self, training: TrainingSet, learner: Learner) -> OrderSource | None:
        if not learner.ignores_order:
            return None
        if self.is_exact(learner_subsets.seconds_on(learner, training.data, grouped=training.groups is not None)):
            return CvCurriculum(self.name, self.plan, "worst" if self.worst else "optimal")
        return None

    def _found(self, training: TrainingSet, learner: Learner) -> Found:
        key = self, learner.key
        if key not in training.found:
            training.found[key] = self._stored_or_searched(training, learner)
            _warn_of_failures(training.found[key], learner)
        return training.found[key]

    def _stored_or_searched(self, training: TrainingSet, learner: Learner) -> Found:
        key = digest("search", training.key, _key_of(learner, training), self.plan.identity(), self.identity())
        if stored := training.cached_map.choice(key):
            return Found(**stored)
        found = self._search(training, learner)
        if found.order is not None:
            training.cached_map.keep_choice(key, found._asdict())
        return found

    def _schedule_of(self, order: Sequence[int]) -> Schedule:
        return self.plan.schedule(order)

    def _trainer(
        self,
        training: TrainingSet,
        learner: Learner,
        runs: Together,
        read: Callable[[Arrays], T],
        key: object,
    ) -> Callable[[Sequence[Any]], list[T | str]]:
        """What trains items through the cached map. It gives each one's result, or why it failed."""
        key = "search", VERSION, training.key, _key_of(learner, training), versions_of(learner.builder.packages), key
        warming = partial(warm_up, learner, fits_features=bool(training.data.fitting))
        function = MapFunction.of_groups(
            key, runs, learner.teacher.width(learner, training.data), warming, FAILURES_BEFORE_STOP
        )

        def train(items: Sequence[Any]) -> list[T | str]:
            title = f"{self.name}, {learner.name}"
            [results] = training.cached_map.attempt(title, [(function, items)], training.resources)
            return [result.message if isinstance(result, Failure) else read(result) for result in results]

        return train

    def _search(self, training: TrainingSet, learner: Learner) -> Found:
        plan = self.plan
        runs, class_rows, n_folds = self._runs(training, learner)
        # The key is free of the objective, the budget and the direction, so that searches share the runs that they can.
        steps = replace(plan, first=None, easiest_first=False).identity()
        weights = step_weights(OBJECTIVES[plan.search.objective].of_final, len(plan.sizes))
        search = Search(
            train=self._trainer(training, learner, runs, Confusions.of_arrays, steps),
            space=plan.space(plan.first_classes(training) or ()),
            class_rows=class_rows,
            weights=-weights if self.worst else weights,
            budget=plan.search.budget,
            n_folds=n_folds,
            random=random_stream(training.seed, "search"),
        )
        order = search.find()
        tables: dict[str, Columns] = {"search": run_columns(search.runs) | _order_columns(search.runs, plan, training)}
        if order is None:
            return Found(None, tables)
        tables["search_model"] = _model_columns(search.confusions(), _item_names(plan, training))
        return Found(order, tables)

    def _runs(self, training: TrainingSet, learner: Learner) -> tuple[Together, Floats | None, int]:
        """What trains an order; the rows of each item, if they are known; and the number of folds."""
        plan, domains = self.plan, training.domains
        if isinstance(learner.teacher, ByOwnFunction):
            return OwnRuns(learner, plan, training.seed, domains), None, 1
        labels = training.data.rows.y_train
        strata = domains.of_row * len(training.classes) + labels if domains else labels
        folds = held_out_folds(strata, training.groups, training.seed)
        runs = HeldOutRuns(training.data, domains, folds, plan.ranks(training), learner, plan, training.seed)
        items = domains.of_row if domains else plan.item_of_unit()[labels]
        return runs, np.bincount(items).astype(float), len(folds)


def _key_of(learner: Learner, training: TrainingSet) -> str:
    return learner.key_on(training.data.image_shape, fits_so_far=bool(training.data.fitting))


def _failures(found: Found) -> list[str]:
    runs = found.tables["search"]
    return [message for message, status in zip(runs["message"], runs["status"], strict=True) if status == "failed"]


def _warn_of_failures(found: Found, learner: Learner) -> None:
    failures = _failures(found)
    if failures and found.order is not None:
        counts = len(failures), len(found.tables["search"]["run"])
        log.warning("%s of the search's %s runs failed for %s. The first: %s", *counts, learner.name, failures[0])


def run_columns(runs: Sequence[SearchRun] | Sequence[RowRun]) -> dict[str, Any]:
    """The columns of the table `search` that every search has."""
    return {
        "run": list(range(len(runs))),
        "phase": [run.phase for run in runs],
        "draw": [run.draw for run in runs],
        "status": ["failed" if isinstance(run.result, str) else "ok" for run in runs],
        "message": [run.result if isinstance(run.result, str) else "" for run in runs],
    }


def _item_names(plan: StepPlan, training: TrainingSet) -> Sequence[str]:
    if plan.tasks:
        return [task_name(training.classes[unit] for unit in task) for task in plan.tasks]
    return training.unit_names


def _order_columns(runs: Sequence[SearchRun], plan: StepPlan, training: TrainingSet) -> dict[str, Any]:
    orders = [[training.unit_names[unit] for unit in plan.schedule(run.order).units] for run in runs]
    results = [None if isinstance(run.result, str) else run.result for run in runs]
    columns: dict[str, Any] = {
        "domain_order" if training.domains else "class_order": orders,
        "avg_incremental_accuracy": [each and 1 - np.nanmean(each.errors_on_taught()) for each in results],
        "final_error": [each and each.errors()[-1] for each in results],
    }
    if training.domains:
        columns["avg_accuracy_all_domains"] = [each and 1 - each.errors().mean() for each in results]
    return columns


def _model_columns(runs: Sequence[Confusions], classes: Sequence[str]) -> Columns:
    losses = fit_error_model(runs).losses(runs)
    old, new = np.nonzero(np.isfinite(losses))
    labels = np.array(classes, dtype=object)
    return {"old_label": labels[old], "new_label": labels[new], "share": losses[old, new]}
