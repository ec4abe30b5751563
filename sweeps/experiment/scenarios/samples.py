"""The kind `sample-order`: all classes at once, their rows in many orders (Wenzel and Förstner 2009, experiment 1)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sweeps.errors import InputError, refuse_repeats
from sweeps.experiment.scenarios.one_split import FEWEST_RERUNS, OneSplit
from sweeps.experiment.scoring import OnAllRows
from sweeps.orders.row_sources import AsGiven, ClassesInTurns, RankedRows, Shuffle
from sweeps.orders.source import OrderSource, StepPlan
from sweeps.selection.searched_rows import SearchedRows
from sweeps.store.trial import AS_GIVEN, IN_TURNS
from sweeps.training.learner import Learner
from sweeps.training.runs import scoring_points

_WITHOUT_TURNS = ("typical-first", "hard-first")


class SampleOrder(OneSplit):
    """An order is one step, with its rows shuffled, sorted, searched or as they came."""

    scoring_type = OnAllRows
    tables = (*OnAllRows.tables, "search", "row_orders", "prefix_scores")

    def _usual_plan(self) -> StepPlan:
        return StepPlan((len(self._dataset.classes),), "mixed", has_steps=False)

    def _sources(self) -> list[OrderSource]:
        orders = self._spec.orders
        refuse_repeats(orders.sample_curricula, "orders.sample_curricula")
        if orders.count == "all":
            raise InputError('orders.count = "all" is for orders of classes, tasks or domains: rows have too many.')
        if orders.fixed not in ([], [AS_GIVEN]):
            raise InputError(f'orders.fixed takes only ["{AS_GIVEN}"] in the kind {self._spec.kind}.')
        return [
            *(Shuffle(f"random-{number}", self.usual_plan, number) for number in range(orders.count)),
            *map(self._curriculum, orders.sample_curricula),
            *(AsGiven(AS_GIVEN, self.usual_plan) for _ in orders.fixed),
        ]

    def _curriculum(self, name: str) -> OrderSource:
        spec = self._spec
        if name != "searched":
            return RankedRows(name, replace(self.usual_plan, within_step=name, knn_settings=spec.bounds.neighbour_rule))
        if spec.scoring.prequential:
            raise InputError(
                'The curriculum "searched" is judged by the error on test rows. Remove it, or scoring.prequential.'
            )
        return SearchedRows(name, replace(self.usual_plan, search=spec.search), every=spec.scoring.every)

    def reruns(self, learner: Learner) -> Iterator[tuple[OrderSource, int]]:
        """Beside a curriculum that lets the classes take turns, also shuffles that do nothing but that."""
        yield from super().reruns(learner)
        orders = self._spec.orders
        if orders.count and not orders.max_runs and any(name not in _WITHOUT_TURNS for name in orders.sample_curricula):
            count = FEWEST_RERUNS if orders.reruns is None else min(orders.reruns, FEWEST_RERUNS)
            for number in range(count):
                yield ClassesInTurns(f"{IN_TURNS}-{number}", self.usual_plan, number), 0

    def _check_steps(self, learners: Sequence[Learner]) -> list[str]:
        end = np.array([len(self.first_split.train)])
        for learner in learners:
            if self._spec.scoring.prequential and len(scoring_points(end, self.every, learner.batch_size)) < 2:
                raise InputError(
                    f"scoring.prequential has nothing to predict, since {learner.name} learns all rows in one stretch. "
                    "Set scoring.every, and any batch_size, to a number below the training rows'."
                )
        return []
