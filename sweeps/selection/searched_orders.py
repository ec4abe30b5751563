"""The curricula `searched` and `searched-worst`: the search's runs, its tables, and its confirmation."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import digest, random_stream
from sweeps.common.measures import ACCURACY, MEASURES, Measure, choosing_measure
from sweeps.common.named_scores import NamedScores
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
from sweeps.selection.order_search import Result, Search, SearchRun
from sweeps.selection.proposals import Goal
from sweeps.selection.row_search import RowRun
from sweeps.selection.step_model import StepScores
from sweeps.store.trial import Columns, NoChoiceError
from sweeps.training.evaluation import CandidateRun, Evaluation
from sweeps.training.learner import Learner
from sweeps.training.runs import RunResult, TrainingData

log = logging.getLogger(__name__)
VERSION = 3  # raise it when a change alters the order found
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
        return self.name, self.plan.search.model_dump(), self.plan.is_lower_better, VERSION

    def goal(self, training: TrainingSet) -> Goal:
        space = self.plan.space(self.plan.first_classes(training) or ())
        objective = OBJECTIVES[self.plan.search.objective]
        return Goal(space, objective.of_final, self.worst, objective.of_first_step)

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
        if measure != ACCURACY or self.plan.constraints or not self.plan.increment:
            return False
        if self.plan.n_items > learner_subsets.MAX_CLASSES or OBJECTIVES[self.plan.search.objective].of_first_step:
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
        key = digest("search", training.key, learner.key, self.plan.identity(), self.identity())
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
        packages = versions_of(learner.builder.packages)
        key = "search", VERSION, training.key, self.plan.is_lower_better, learner.key, packages, key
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
        search = Search(
            train=self._evaluator(training, learner, plan_run, _result_of, steps),
            goal=self.goal(training),
            class_rows=item_rows,
            budget=plan.search.budget,
            n_folds=max(1, len(folds)),
            random=random_stream(training.seed, "search"),
        )
        order = search.find()
        tables: dict[str, Columns] = {"search": run_columns(search.runs) | _order_columns(search.runs, plan, training)}
        if order is None:
            return Found(None, tables)
        if model := _model_columns(search.results(), _item_names(plan, training), data.named_scores):
            tables["search_model"] = model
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
            return _as_reported(result, data, plan, step_of, measure)._asdict()
        return _on_held_out_rows(result, data, held, plan, step_of, MEASURES[measure or ACCURACY.name])._asdict()

    return CandidateRun(learner, data, run, held, summarise)


def _result_of(arrays: Arrays) -> Result:
    return Confusions(**arrays) if "cells" in arrays else StepScores.of_arrays(arrays)


def _on_held_out_rows(
    result: RunResult, data: TrainingData, held: Ints, plan: StepPlan, step_of: Ints, measure: Measure
) -> Result:
    labels = data.y_train[held]
    if data.unit_of_row is not None:  # a wrong answer names no domain, so there are no confusions
        domains = data.unit_of_row[held]
        n_rows = np.bincount(domains, minlength=len(step_of)).astype(float)
        sums = [np.bincount(domains, scores, len(n_rows)) for scores in measure.by_step(labels, result.predictions)]
        return StepScores(step_of, sums / np.where(n_rows > 0, n_rows, np.nan), n_rows, counts_untaught=True)
    confusions = Confusions.of(step_of, labels, np.array(result.predictions, np.int64), plan.item_of_unit())
    if measure == ACCURACY:
        return confusions
    items = plan.item_of_unit()[labels]
    is_taught = step_of[items] <= np.arange(len(result.predictions))[:, None]
    errors = 1 - measure.by_step(labels, result.predictions, is_taught).mean(axis=1)
    weights = np.bincount(items, 1 / np.bincount(labels)[labels], len(step_of))
    return confusions._replace(measured_errors=errors, item_weights=np.maximum(weights, _LEAST_WEIGHT))


def _as_reported(
    result: RunResult, data: TrainingData, plan: StepPlan, step_of: Ints, measure_name: str | None
) -> Result:
    reported = result.reported
    assert reported is not None
    if named := data.named_scores:
        return StepScores(step_of, named.as_merits(reported), named.weights, counts_untaught=True)
    item_of = plan.item_of_unit()
    step_of_class = step_of[item_of]
    accuracy = np.full((len(plan.sizes), len(item_of)), np.nan)
    if reported.ndim == 2:
        accuracy[-len(reported) :] = reported[:, step_of_class]
        return StepScores.of_classes(accuracy, np.ones(len(item_of)), step_of_class, item_of)
    n_test = reported[-1].sum(axis=1)
    measure = choosing_measure(measure_name, n_test)
    if len(reported) < len(accuracy):
        accuracy[-1] = reported[-1].diagonal() / n_test
        return StepScores.of_classes(
            accuracy, n_test if measure == ACCURACY else np.sign(n_test), step_of_class, item_of
        )
    confusions = Confusions.of_counts(step_of, reported, item_of)
    if measure == ACCURACY:
        return confusions
    errors = 1 - measure.after_steps(reported, step_of_class)
    return confusions._replace(measured_errors=errors, item_weights=np.bincount(item_of).astype(float))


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
    scores = [
        {} if isinstance(run.result, str) else _score_columns(run.result, training.data.named_scores) for run in runs
    ]
    columns = {name: [each.get(name) for each in scores] for name in dict.fromkeys(itertools.chain(*scores))}
    return {"domain_order" if training.data.domain_names else "class_order": orders, **columns}


def _score_columns(result: Result, named: NamedScores | None) -> dict[str, Any]:
    if isinstance(result, Confusions):
        errors = result.errors()
        return {"avg_incremental_accuracy": 1 - np.nanmean(errors), "final_error": errors[-1]}
    means = result.means()
    if named and not named.are_accuracies:
        scores = named.as_merits(means)  # which turns them back
        return {"avg_score": np.nanmean(scores), "final_score": scores[-1]}
    columns = {"avg_incremental_accuracy": np.nanmean(result.means(taught_only=True)), "final_error": 1 - means[-1]}
    return columns | {"avg_accuracy_all_domains": np.nanmean(means)} if result.counts_untaught else columns


def _model_columns(runs: Sequence[Result], names: Sequence[str], named: NamedScores | None) -> Columns | None:
    """The table `search_model`: what an old item loses to a new one, or of a domain what is wrong after another."""
    confusions = [run for run in runs if isinstance(run, Confusions)]
    of_domains = [run for run in runs if isinstance(run, StepScores) and run.counts_untaught]
    if confusions:
        losses = fit_error_model(confusions).losses(confusions)
    elif of_domains and (named is None or named.are_accuracies):
        after = np.ma.masked_invalid([run.scores[run.step_of] for run in of_domains])
        losses = 1 - after.mean(axis=0).filled(np.nan).T
        np.fill_diagonal(losses, np.nan)
    else:
        return None
    old, new = np.nonzero(np.isfinite(losses))
    labels = np.array(names, dtype=object)
    return {"old_label": labels[old], "new_label": labels[new], "share": losses[old, new]}
