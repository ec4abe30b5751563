"""The training runs of a search: on three quarters of the training rows, or through the user's own function."""

from collections.abc import Sequence
from dataclasses import dataclass

from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import random_stream
from sweeps.data import Dataset, Domains
from sweeps.errors import InputError
from sweeps.execution.cached_map import Arrays
from sweeps.orders.folds import answers_on_held_out, held_out_folds
from sweeps.orders.search.confusions import Confusions
from sweeps.orders.source import StepPlan
from sweeps.training import Learner, Run, TrainingData, train
from sweeps.training.runs import NO_DATA

_MOST_ITEMS = 1000


def check_search(dataset: Dataset, rows: Ints, plan: StepPlan, seed: int) -> None:
    """Refuse training rows that no search can run on."""
    if plan.n_items > _MOST_ITEMS:
        raise InputError(f"The search orders at most {_MOST_ITEMS:,} classes or tasks, and here are {plan.n_items:,}.")
    groups = None if dataset.inseparable is None else dataset.inseparable[rows]
    if len(rows) and not held_out_folds(dataset.strata()[rows], groups, seed):
        unit = "rows" if dataset.inseparable is None else "groups"
        raise InputError(f"The search scores on training {unit} that it holds out, and no class has any to spare.")


@dataclass(frozen=True)
class HeldOutRuns:
    """Trains a learner on orders. A draw's number sets the fold, the learner's seed and the shuffle."""

    data: TrainingData
    domains: Domains | None
    folds: Sequence[Ints]
    ranks: Floats | None  # of the rows within a step
    learner: Learner
    plan: StepPlan
    seed: int

    def __call__(self, items: Sequence[tuple[Sequence[int], int]]) -> list[Arrays]:
        runs = [self._run(order, draw) for order, draw in items]
        folds = [self.folds[draw % len(self.folds)] for _, draw in items]
        given = [each.at_step_ends for each in answers_on_held_out(self.learner, self.data, runs, folds)]
        return list(map(self._confusions, (order for order, _ in items), folds, given))

    def _run(self, order: Sequence[int], draw: int) -> Run:
        seed = seed_of(self.seed, draw)
        schedule = self.plan.schedule(order, ranks=self.ranks)
        sequence = schedule.sequence(self.data.rows.y_train, seed, self.domains)
        return Run(sequence.without(self.folds[draw % len(self.folds)]), seed, is_stream=schedule.by_class)

    def _confusions(self, order: Sequence[int], held: Ints, given: Ints) -> Arrays:
        labels = self.data.rows.y_train[held]
        step_of = self.plan.space(()).step_of(tuple(order))
        if self.domains:
            return Confusions.of_domains(step_of, self.domains.of_row[held], given != labels)._asdict()
        return Confusions.of(step_of, labels, given, self.plan.item_of_unit())._asdict()


@dataclass(frozen=True)
class OwnRuns:
    """Calls a user's function on an order. Nothing can be held out from it: its own scores are all there is."""

    learner: Learner
    plan: StepPlan
    seed: int
    domains: Domains | None

    def __call__(self, items: Sequence[tuple[Sequence[int], int]]) -> list[Arrays]:
        return [self._confusions(order, draw) for order, draw in items]

    def _confusions(self, items: Sequence[int], draw: int) -> Arrays:
        run = self.plan.schedule(items).run_of_function(seed_of(self.seed, draw), self.domains)
        [answers] = train(self.learner, NO_DATA, [run])
        reported = answers.reported
        assert reported is not None
        step_of = self.plan.space(()).step_of(tuple(items))
        if self.domains:
            return Confusions.of_scores(step_of, reported[:, step_of])._asdict()
        if reported.ndim != 3:
            raise ValueError("The search needs confusion counts, and the function gave an accuracy matrix.")
        return Confusions.of_counts(step_of, reported, self.plan.item_of_unit())._asdict()


def seed_of(seed: int, draw: int) -> int:
    return int(random_stream(seed, "search run", draw).integers(2**31))
