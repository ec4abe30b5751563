"""The curricula `searched` and `searched-worst`: the search's runs, its tables, and its confirmation."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import digest, random_stream
from sweeps.common.measures import ACCURACY, MEASURES, Measure, choosing_measure
from sweeps.common.objectives import OBJECTIVES
from sweeps.common.version import versions_of
from sweeps.common.wording import task_name
from sweeps.data import Dataset
from sweeps.errors import InputError
from sweeps.execution.cached_map import Arrays
from sweeps.execution.scheduler import FAILURES_BEFORE_STOP
from sweeps.orders import learner_subsets
from sweeps.orders.curricula import CvCurriculum
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import OrderSource, RandomOrder, Reshuffled, StepPlan
from sweeps.orders.space import Order
from sweeps.orders.training_set import TrainingSet
from sweeps.selection.confusions import Confusions
from sweeps.selection.error_model import fit_error_model
from sweeps.selection.evaluator import Evaluator
from sweeps.selection.held_out import held_out_folds
from sweeps.selection.order_search import Search, SearchRun, step_weights
from sweeps.selection.row_search import RowRun
from sweeps.store.trial import Columns, NoChoiceError
from sweeps.training.evaluation import CandidateRun, Evaluation
from sweeps.training.learner import Learner
from sweeps.training.runs import RunResult, TrainingData

log = logging.getLogger(__name__)
VERSION = 2  # raise it when a change alters the order found
_MOST_EXACT_SECONDS = 3600
_MOST_ITEMS = 1000
_LEAST_WEIGHT = 1e-3  # of an item without held-out rows, in classes
_FEWEST_PAIRS = 6
_MOST_PAIRS = 100
_RUNS_PER_PAIR = 4  # of the budget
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

    def check(self, dataset: Dataset, rows: Ints, seed: int) -> None:
        """Refuse training rows that no search can run on."""
        if (n_items := self.plan.n_items) > _MOST_ITEMS:
            raise InputError(f"The search orders at most {_MOST_ITEMS:,} classes or tasks, and here are {n_items:,}.")
        groups = None if dataset.inseparable is None else dataset.inseparable[rows]
        if len(rows) and not held_out_folds(dataset.strata()[rows], groups, seed):
            unit = "rows" if dataset.inseparable is None else "groups"
            raise InputError(f"The search scores on training {unit} that it holds out, and no class has any to spare.")

    def run_size(self, n_rows: int) -> tuple[int, int, int | str]:
        """The rows that each of its runs learns and is scored on, and how often it is scored."""
        return n_rows * 3 // 4, n_rows // 4, "step"

    def is_exact(self, seconds_per_subset: float, measure: Measure) -> bool:
        """Whether an order-free learner's error on every class subset, which prices all orders, is worth it."""
        if measure != ACCURACY or not self.plan.increment or self.plan.n_items > learner_subsets.MAX_CLASSES:
            return False
        return 2**self.plan.n_items * seconds_per_subset <= _MOST_EXACT_SECONDS

    def _exact(self, training: TrainingSet, learner: Learner) -> OrderSource | None:
        if not learner.ignores_order:
            return None
        seconds = learner_subsets.seconds_on(learner, training.data, grouped=training.groups is not None)
        if self.is_exact(seconds, training.measure):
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

    def _evaluator(
        self,
        training: TrainingSet,
        learner: Learner,
        plan_run: Callable[[Any], CandidateRun],
        read: Callable[[Arrays], T],
        key: object,
    ) -> Evaluator[T]:
        key = "search", VERSION, training.key, _key_of(learner, training), versions_of(learner.builder.packages), key
        width = learner.adapter.width(learner, training.data)
        evaluation = Evaluation(key, plan_run, learner, bool(training.data.fitting), width, FAILURES_BEFORE_STOP)
        return Evaluator(f"{self.name}, {learner.name}", evaluation, read, training.cached_map, training.resources)

    def _search(self, training: TrainingSet, learner: Learner) -> Found:
        plan, data = self.plan, training.data
        folds: list[Ints] = []  # nothing can be held out from a user's function: its own scores are all there is
        item_rows = None
        measure: str | None = training.scoring.measure  # a function's class sizes show only in its counts
        if not learner.has_own_data:
            measure = training.measure.name
            folds = held_out_folds(training.strata, training.groups, training.seed)
            items = plan.item_of_unit()[data.y_train] if data.unit_of_row is None else data.unit_of_row
            item_rows = np.bincount(items).astype(float)
        plan_run = partial(search_run, learner, data, plan, plan.ranks(training), folds, measure, training.seed)
        # The key is free of the objective, the budget and the direction, so that searches share the runs that they can.
        steps = replace(plan, first=None, easiest_first=False).identity()
        weights = step_weights(OBJECTIVES[plan.search.objective].of_final, len(plan.sizes))
        search = Search(
            train=self._evaluator(training, learner, plan_run, Confusions.of_arrays, steps),
            space=plan.space(plan.first_classes(training) or ()),
            class_rows=item_rows,
            weights=-weights if self.worst else weights,
            budget=plan.search.budget,
            n_folds=max(1, len(folds)),
            random=random_stream(training.seed, "search"),
        )
        order = search.find()
        tables: dict[str, Columns] = {"search": run_columns(search.runs) | _order_columns(search.runs, plan, training)}
        if order is None:
            return Found(None, tables)
        tables["search_model"] = _model_columns(search.confusions(), _item_names(plan, training))
        return Found(order, tables)


def confirming(searched: Sequence[SearchedOrder], first_repeat: int) -> Iterator[tuple[OrderSource, int]]:
    """The sources and repeats of the trials that put searched orders to the proof on test rows.

    In a repeat, a start's searched orders and a new random one share seed and shuffle. A small budget means slow runs,
    so it gets fewer repeats.
    """
    for plan in dict.fromkeys(source.plan for source in searched):
        n_pairs = min(_MOST_PAIRS, max(_FEWEST_PAIRS, plan.search.budget // _RUNS_PER_PAIR))
        found = [each for each in searched if each.plan == plan]
        for repeat in range(first_repeat, first_repeat + n_pairs):
            number = -1 - repeat  # the sweep's own random orders count up from 0
            for source in (RandomOrder(f"fresh-{repeat}", plan, number), *found):
                yield Reshuffled(source.name, plan, source, number), repeat


def seed_of_draw(seed: int, draw: int) -> int:
    return int(random_stream(seed, "search run", draw).integers(2**31))


def search_run(
    learner: Learner,
    data: TrainingData,
    plan: StepPlan,
    ranks: Floats | None,
    folds: Sequence[Ints],
    measure: str | None,
    seed: int,
    item: tuple[Order, int],
) -> CandidateRun:
    """The run of an order and a draw. The draw sets the fold, the learner's seed and the shuffle."""
    order, draw = item
    run_seed = seed_of_draw(seed, draw)
    run = plan.schedule(order, ranks=ranks).run(data, run_seed, run_seed)
    held = folds[draw % len(folds)] if folds else None
    if held is not None:
        run = replace(run, sequence=run.sequence.without(held))

    def summarise(result: RunResult) -> Arrays:
        step_of = plan.space().step_of(order)
        if held is None:
            return _reported_confusions(result, data, plan, step_of, measure)._asdict()
        return _confusions(result, data, held, plan, step_of, MEASURES[measure or ACCURACY.name])._asdict()

    return CandidateRun(learner, data, run, held, summarise)


def _confusions(
    result: RunResult, data: TrainingData, held: Ints, plan: StepPlan, step_of: Ints, measure: Measure
) -> Confusions:
    labels = data.y_train[held]
    predictions = np.array(result.predictions, np.int64)
    if data.unit_of_row is None:
        items = plan.item_of_unit()[labels]
        confusions = Confusions.of(step_of, labels, predictions, plan.item_of_unit())
        is_counted = step_of[items] <= np.arange(len(predictions))[:, None]
    else:
        items = data.unit_of_row[held]
        confusions = Confusions.of_domains(step_of, items, predictions != labels)
        is_counted = None
    if measure == ACCURACY:
        return confusions
    errors = 1 - measure.by_step(labels, result.predictions, is_counted).mean(axis=1)
    weights = np.bincount(items, 1 / np.bincount(labels)[labels], len(step_of))
    return confusions._replace(measured_errors=errors, item_weights=np.maximum(weights, _LEAST_WEIGHT))


def _reported_confusions(
    result: RunResult, data: TrainingData, plan: StepPlan, step_of: Ints, measure_name: str | None
) -> Confusions:
    counts = result.reported
    assert counts is not None
    if data.domain_names:
        return Confusions.of_scores(step_of, counts[:, step_of])
    if counts.ndim != 3:
        raise ValueError("The search needs confusion counts, and the function gave an accuracy matrix.")
    item_of = plan.item_of_unit()
    confusions = Confusions.of_counts(step_of, counts, item_of)
    measure = choosing_measure(measure_name, counts[-1].sum(axis=1))
    if measure == ACCURACY:
        return confusions
    errors = 1 - measure.after_steps(counts, step_of[item_of])
    return confusions._replace(measured_errors=errors, item_weights=np.bincount(item_of).astype(float))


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
        "domain_order" if training.data.domain_names else "class_order": orders,
        "avg_incremental_accuracy": [each and 1 - np.nanmean(each.errors_on_taught()) for each in results],
        "final_error": [each and each.errors()[-1] for each in results],
    }
    if training.data.domain_names:
        columns["avg_accuracy_all_domains"] = [each and 1 - each.errors().mean() for each in results]
    return columns


def _model_columns(runs: Sequence[Confusions], classes: Sequence[str]) -> Columns:
    losses = fit_error_model(runs).losses(runs)
    old, new = np.nonzero(np.isfinite(losses))
    labels = np.array(classes, dtype=object)
    return {"old_label": labels[old], "new_label": labels[new], "share": losses[old, new]}
