"""The sample curriculum `searched`: the search for an order of rows, run through the cached map."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.common.identity import random_stream
from sweeps.common.objectives import OBJECTIVES
from sweeps.execution.cached_map import Arrays
from sweeps.orders.schedule import Schedule
from sweeps.orders.search.held_out import seed_of
from sweeps.orders.search.row_procedure import RowErrors, RowOrder, RowSearch
from sweeps.orders.search.source import Found, SearchedOrder, run_columns
from sweeps.orders.training_set import TrainingSet
from sweeps.store.trial import Columns
from sweeps.training import Learner, Run, TrainingData, train
from sweeps.training.runs import TrainingSequence

MOST_SCORED_ROWS = 4000
_MOST_SCORES = 300
_WIDTHS = (1.0, 0.4, 4.0, 30.0)  # of the kernels that herd the starts. The widest all but herds plain means


@dataclass(frozen=True, eq=False)
class SearchedRows(SearchedOrder):
    """The best order of the rows that a search with the learner itself finds."""

    every: int | str = 1  # as scoring.every

    def identity(self) -> object:
        return super().identity(), self.every

    def is_exact(self, seconds_per_subset: float) -> bool:
        return False

    def every_of_runs(self, n_rows: int) -> int | str:
        """The rows between the scores of the search's own runs."""
        return self.every if isinstance(self.every, str) else max(self.every, n_rows // _MOST_SCORES)

    def _search(self, training: TrainingSet, learner: Learner) -> Found:
        labels = training.data.rows.y_train
        starts = [self._schedule(training.herded(width)).sequence(labels, training.seed).rows for width in _WIDTHS]
        scored = np.sort(random_stream(training.seed, "search rows").permutation(len(labels))[:MOST_SCORED_ROWS])
        every = self.every_of_runs(len(labels))
        runs = _RowRuns(training.data.tested_on(scored), starts, learner, every, training.seed)
        search = RowSearch(
            train=self._trainer(training, learner, runs, lambda arrays: RowErrors(**arrays), ("rows", every)),
            starts=starts,
            labels=labels,
            scored=scored,
            of_final=OBJECTIVES[self.plan.search.objective].of_final,
            uses_seed=not learner.ignores_seed,
            budget=self.plan.search.budget,
            random=random_stream(training.seed, "search"),
        )
        rows = search.find()
        results = [None if isinstance(run.result, str) else run.result for run in search.runs]
        errors = {
            "mean_error": [each and each.mean.mean() for each in results],
            "final_error": [each and each.final.mean() for each in results],
        }
        tables: dict[str, Columns] = {"search": run_columns(search.runs) | errors}
        if rows is None:
            return Found(None, tables)
        return Found(rows.tolist(), tables | training.row_order_table(rows))

    def _schedule_of(self, order: Sequence[int]) -> Schedule:
        return self._schedule(np.argsort(order))

    def _schedule(self, ranks: np.ndarray) -> Schedule:
        return self.plan.schedule(range(self.plan.n_items), ranks=ranks)


@dataclass(frozen=True)
class _RowRuns:
    """Trains a learner on an order of all training rows, and scores it on some of those same rows."""

    data: TrainingData
    starts: Sequence[Ints]
    learner: Learner
    every: int | str
    seed: int

    def __call__(self, items: Sequence[tuple[RowOrder, int]]) -> list[Arrays]:
        runs = [
            Run(
                TrainingSequence.of_steps([order.rows(self.starts)]),
                seed_of(self.seed, draw),
                self.every,
                is_stream=True,
            )
            for order, draw in items
        ]
        return [
            RowErrors(1 - each.times_right / len(each.points), each.at_step_ends[-1] != self.data.rows.y_test)._asdict()
            for each in train(self.learner, self.data, runs)
        ]
