"""How the predictions of a run through stages become a trial's rows and metrics."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.common.measures import Measure
from sweeps.common.metrics import Predictions, TaskMatrix, TrialScores, all_metrics
from sweeps.common.parts import RowParts, dealt_into_parts, part_columns
from sweeps.experiment import part_scores
from sweeps.experiment.scenarios.draws import Draws
from sweeps.experiment.scoring import Scoring, class_hits
from sweeps.experiment.tables import add_logged, score_columns
from sweeps.orders.schedule import Schedule
from sweeps.store.trial import Columns, Rows
from sweeps.training.runs import RunResult


class ByStage(Scoring):
    """Each draw has test rows of its own. A stage may bring new classes, or more rows of old ones."""

    tables = ("stages", "class_scores", "members", "tuning", "logged")

    def __init__(self, draws: Draws, groups: Ints | None, classes: Sequence[str], measure: Measure) -> None:
        self.measure = measure
        self._draws = draws
        self._groups = groups
        self._classes = classes
        counts = draws.counts
        # For each class, the first stage that teaches it; or the number of stages, if none does.
        self._first_stage = np.where(counts.any(axis=0), (counts > 0).argmax(axis=0), len(counts))

    def rows(self, result: RunResult, schedule: Schedule) -> Rows:
        test = self._draws.split(schedule.split).test
        labels = self._draws.y[test]
        n_test = np.bincount(labels, minlength=len(self._classes))
        is_tested = n_test > 0
        accuracy = result.hits / len(test)
        by_class = class_hits(result, labels, len(n_test))[:, is_tested] / n_test[is_tested]
        tables = _stage_tables(accuracy, result.member_hits, len(test))
        tables["class_scores"] = score_columns(by_class, n_test[is_tested], list(compress(self._classes, is_tested)))

        first_stage = self._first_stage[is_tested]
        has_tasks = set(range(len(accuracy))) <= set(first_stage.tolist())
        tasks = TaskMatrix.of(by_class, n_test[is_tested], first_stage) if has_tasks else None
        metrics = all_metrics(TrialScores(1 - accuracy, Predictions(labels, result.predictions[-1]), tasks))
        parts = RowParts(self._part_of_row[test], labels, len(n_test), self._part_of_row.max() + 1)
        without_each = part_scores.of_final_model(parts, labels, result.predictions[-1], self.measure)
        if "forgetting" in metrics:
            without_each |= part_scores.of_tasks(parts, np.array(result.predictions) == labels, self._first_stage)

        trial = self._order_columns() | {"n_samples": len(result.sequence.rows)}
        rows = Rows(trial | metrics | part_columns(metrics, without_each), tables)
        add_logged(rows, result.logbook)
        return rows

    def _order_columns(self) -> dict[str, object]:
        n_new = np.bincount(self._first_stage, minlength=len(self._draws.counts) + 1)[:-1]
        taught = np.argsort(self._first_stage, kind="stable")[: n_new.sum()]
        return {"class_order": [self._classes[index] for index in taught], "task_sizes": n_new.tolist()}

    @cached_property
    def _part_of_row(self) -> Ints:
        """A row has one part in all draws, so that the parts show the luck of the dataset itself."""
        y = self._draws.y
        tested = self._draws.fixed[1] if self._draws.fixed else np.arange(len(y))
        groups = None if self._groups is None else self._groups[tested]
        parts = np.zeros(len(y), np.int64)
        parts[tested] = dealt_into_parts(y[tested], groups, self._draws.seed)
        return parts


def _stage_tables(accuracy: np.ndarray, member_hits: Sequence[Ints], n_test: int) -> dict[str, Columns]:
    numbers = np.arange(1, len(accuracy) + 1)
    sizes = [len(hits) for hits in member_hits]
    n_estimators = np.cumsum(sizes) if sizes else [None] * len(accuracy)
    tables: dict[str, Columns] = {"stages": {"stage": numbers, "accuracy": accuracy, "n_estimators": n_estimators}}
    if sizes:
        tables["members"] = {
            "stage": np.repeat(numbers, sizes),
            "n_estimators": np.arange(1, sum(sizes) + 1),
            "accuracy": np.concatenate(member_hits) / n_test,
        }
    return tables
