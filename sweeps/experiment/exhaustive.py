"""`orders.exhaustive`: one trial that prices all orders of an order-free learner, by its error on each class subset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from bounds.distribution import OrderDistribution, order_distribution
from sweeps.common.arrays import Floats
from sweeps.common.identity import digest
from sweeps.common.parts import BY_PART, N_PARTS, PICKING, usual_variance
from sweeps.errors import InputError
from sweeps.execution.checkpoints import Checkpoint
from sweeps.experiment.scenarios.base import Scenario
from sweeps.experiment.scoring import OnAllRows, Scoring
from sweeps.experiment.tables import Runner
from sweeps.orders.curricula import CvCurriculum
from sweeps.orders.learner_subsets import check_subsets, errors_on_test_rows, subset_errors
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import RandomOrder, StepPlan
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.model import Spec
from sweeps.store.trial import ALL_ORDERS, Config, Rows, Trial
from sweeps.training.learner import Learner
from sweeps.training.loop import train
from sweeps.training.runs import Run, TrainingData

_RANDOM_ORDERS = 20  # whose scores by part stand in for those of all orders


@dataclass(frozen=True, slots=True)
class ExhaustiveTrial(Trial):
    plans: tuple[StepPlan, ...]  # one for each start

    @classmethod
    def of(cls, config: Config, scenario: Scenario) -> Self:
        by_start = {source.plan.start: source.plan for source in scenario.sources if source.plan.start is not None}
        plans = tuple(by_start.values()) or (scenario.usual_plan,)
        starts = [(plan.start, plan.identity()) for plan in plans]
        return cls(digest(config.key, ALL_ORDERS, starts), config, ALL_ORDERS, ALL_ORDERS, plans)


def check_subset_users(
    spec: Spec, scenario: Scenario, learners: Sequence[Learner], n_classes: int, seconds: float
) -> Iterator[str]:
    """Check what needs the learners' errors on every subset of the classes, each in `seconds`. Yields warnings."""
    users = [f"The curriculum {source.name}" for source in scenario.sources if isinstance(source, CvCurriculum)][:1]
    if spec.orders.exhaustive:
        if not scenario.usual_plan.increment:
            raise InputError('orders.exhaustive needs later steps of one size, and no fixed tasks. Use count = "all".')
        users.insert(0, "orders.exhaustive")
    others = dict.fromkeys(learner.family for learner in learners if not learner.ignores_order)
    for user in users:
        check_subsets(user, learners, n_classes, len(users) * seconds)
        if others:
            yield f"{user} is left out for {', '.join(others)}, whose model depends on the order."


@dataclass(frozen=True)
class _Start:
    plan: StepPlan
    first: tuple[int, ...] | None
    random_orders: list[Schedule]

    def distribution(self, errors: Floats) -> OrderDistribution:
        sizes = self.plan.sizes
        return order_distribution(errors, sizes[0], sizes[min(1, len(sizes) - 1)], initial=self.first)


@dataclass(eq=False)
class ExhaustiveRunner(Runner):
    """It also picks each start's best order on half of the test rows, so that its gain can be measured on the rest."""

    learner: Learner
    data: TrainingData
    scoring: OnAllRows
    classes: tuple[str, ...]
    starts: list[_Start]
    errors: Floats  # by bitmask
    picking_errors: Floats  # the same, on the test rows that an order is picked on

    @classmethod
    def of(
        cls, trial: ExhaustiveTrial, learner: Learner, data: TrainingData, scoring: Scoring, training: TrainingSet
    ) -> Self:
        assert isinstance(scoring, OnAllRows)
        is_picking = np.isin(scoring.part_of_test_row, np.arange(N_PARTS)[PICKING])
        samples = np.column_stack([np.ones_like(is_picking), is_picking])
        function = partial(errors_on_test_rows, learner.blueprint, data, samples)
        errors = subset_errors(training.cached_map, digest("test errors", trial.config.key), function, learner, data)
        starts = []
        for plan in trial.plans:
            orders = [RandomOrder("", plan, number).resolve(training, None) for number in range(_RANDOM_ORDERS)]
            starts.append(_Start(plan, plan.first_classes(training), orders))
        return cls(learner, data, scoring, training.classes, starts, errors[:, 0].copy(), errors[:, 1].copy())

    def run(self, trials: Sequence[ExhaustiveTrial], checkpoint: Checkpoint) -> list[Rows]:
        return list(map(self._rows, trials))

    def _rows(self, trial: ExhaustiveTrial) -> Rows:
        trial.raise_obstacle()
        sizes = trial.plans[0].sizes
        masks = np.arange(len(self.errors))
        n_classes = np.bitwise_count(masks).astype(np.int32)
        # Over all orders, every subset of a step's size is equally likely to be the one taught by then.
        mean_error = np.mean([self.errors[n_classes == size].mean() for size in np.cumsum(sizes)])
        orders = [start.distribution(self.picking_errors).best.order for start in self.starts]
        gains, variances = zip(*map(self._gain_by_part, self.starts, orders), strict=True)
        picks = {
            "start": [start.plan.start for start in self.starts],
            "class_order": [[self.classes[index] for index in order] for order in orders],
            "gain_by_part": gains,
            "usual_variance": variances,
        }
        return Rows(
            {"task_sizes": sizes, "final_error": self.errors[-1], "avg_incremental_accuracy": 1 - mean_error},
            {"subset_scores": {"bitmask": masks, "n_classes": n_classes, "error": self.errors}, "picks": picks},
        )

    def _gain_by_part(self, start: _Start, order: tuple[int, ...]) -> tuple[Floats, float]:
        """In average incremental accuracy, over the mean of all orders; and how far a random order's gain varies."""
        schedules = [start.plan.schedule(order), *start.random_orders]
        runs = [Run(schedule.sequence(self.data.y_train, seed=0), seed=0) for schedule in schedules]
        trials = map(self.scoring.rows, train(self.learner, self.data, runs), schedules)
        own, *others = (rows.trial[BY_PART["avg_incremental_accuracy"]] for rows in trials)
        gains = own - np.mean(others, axis=0)
        totals = start.distribution(self.errors)
        return gains - gains.mean() + (totals.mean - totals.total(order)) / totals.n_steps, usual_variance(
            np.array(others)
        )
