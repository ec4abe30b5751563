"""The sample curriculum `searched`: the search for an order of rows, with its runs and tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.common.identity import random_stream
from sweeps.common.measures import MACRO_F1, Measure
from sweeps.common.objectives import OBJECTIVES
from sweeps.data import Dataset
from sweeps.execution.cached_map import Arrays
from sweeps.orders.schedule import Schedule
from sweeps.orders.training_set import TrainingSet
from sweeps.selection.row_search import RowErrors, RowOrder, RowSearch
from sweeps.selection.searched_orders import Found, SearchedOrder, run_columns, seed_of_draw
from sweeps.store.trial import Columns
from sweeps.training.evaluation import CandidateRun
from sweeps.training.learner import Learner
from sweeps.training.runs import Run, RunResult, TrainingData, TrainingSequence

_MOST_SCORED_ROWS = 4000
_MOST_SCORES = 300
_WIDTHS = (1.0, 0.4, 4.0, 30.0)  # of the kernels that herd the starts. The widest all but herds plain means


@dataclass(frozen=True, eq=False)
class SearchedRows(SearchedOrder):
    """The best order of the rows that a search with the learner itself finds."""

    every: int | str = 1  # as scoring.every

    def identity(self) -> object:
        return super().identity(), self.every

    def is_exact(self, seconds_per_subset: float, measure: Measure) -> bool:
        return False

    def check(self, dataset: Dataset, rows: Ints, seed: int) -> None:
        """It holds no rows out, so any will do."""

    def run_size(self, n_rows: int) -> tuple[int, int, int | str]:
        every = self.every if isinstance(self.every, str) else max(self.every, n_rows // _MOST_SCORES)
        return n_rows, min(n_rows, _MOST_SCORED_ROWS), every

    def _search(self, training: TrainingSet, learner: Learner) -> Found:
        labels = training.data.y_train
        starts = [self._schedule(training.herded(width)).sequence(labels, training.seed).rows for width in _WIDTHS]
        _, n_scored, every = self.run_size(len(labels))
        scored = np.sort(random_stream(training.seed, "search rows").permutation(len(labels))[:n_scored])
        plan_run = partial(
            _search_run, learner, training.data.tested_on(scored), starts, every, training.measure, training.seed
        )
        search = RowSearch(
            train=self._evaluator(training, learner, plan_run, lambda arrays: RowErrors(**arrays), ("rows", every)),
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


def _search_run(
    learner: Learner,
    data: TrainingData,
    starts: Sequence[Ints],
    every: int | str,
    measure: Measure,
    seed: int,
    item: tuple[RowOrder, int],
) -> CandidateRun:
    """The run of an order of all training rows and a draw. The data's test rows are some of those same rows."""
    order, draw = item
    sequence = TrainingSequence.of_steps([order.rows(starts)])
    run = Run(sequence, seed_of_draw(seed, draw), every, is_stream=True, keeps_prefixes=measure == MACRO_F1)

    def summarise(result: RunResult) -> Arrays:
        final = measure.row_scores(data.y_test, result.predictions[-1])
        return RowErrors(1 - result.stream_scores(measure, data.y_test), 1 - final)._asdict()

    return CandidateRun(learner, data, run, None, summarise)
