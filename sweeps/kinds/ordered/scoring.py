"""The ways of scoring an order: how a run's answers become a trial's rows and metrics."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.metrics import TaskMatrix, TrialScores
from sweeps.data import Dataset, Domains, Split
from sweeps.kinds.score_tables import score_columns
from sweeps.orders.schedule import Schedule
from sweeps.store.trial import Rows
from sweeps.training import Answers

UNKNOWN = np.full(1, np.nan)
_NO_SCORES = "It gives no scores by decision_function or predict_proba, so it has no task-aware accuracy."


class OnAllRows:
    """Every score is of all test rows. The other ways of scoring add to this one."""

    tables: ClassVar[tuple[str, ...]] = ("curves", "class_scores", "timings")
    has_steps: ClassVar[bool] = False  # else an order is one stream of rows
    needs_answers: ClassVar[bool] = False

    def __init__(self, dataset: Dataset, split: Split) -> None:
        self._classes = dataset.classes
        self._y_train = dataset.y[split.train]
        self._y_test = dataset.y[split.test]
        self._n_test = np.bincount(self._y_test, minlength=len(dataset.classes))

    def rows(self, answers: Answers, schedule: Schedule) -> tuple[Rows, TrialScores]:
        """A trial's tables, and what its metrics come from."""
        sequence = answers.sequence
        labels, first_rows = np.unique(self._y_train[sequence.rows], return_index=True)
        arrival = np.argsort(first_rows)
        n_classes = np.searchsorted(first_rows[arrival], answers.points)
        steps = np.searchsorted(sequence.step_ends, answers.points) + 1
        curves: dict[str, Any] = {"n_samples": answers.points, "n_classes": n_classes, "step": steps}
        timings = {"n_samples": answers.timed_points, "seconds_per_sample": answers.seconds_per_row}
        rows = Rows({"n_samples": len(sequence.rows)}, {"curves": curves, "timings": timings})
        scores = TrialScores(UNKNOWN, UNKNOWN[None])
        if len(self._y_test):
            n_seen = self._n_test[labels[arrival]].cumsum()[n_classes - 1]
            curves["error_all"] = (len(self._y_test) - answers.hits) / len(self._y_test)
            with np.errstate(invalid="ignore"):  # the latest rows of a stream may lack a class
                curves["error_seen"] = (n_seen - answers.hits) / n_seen
                accuracy = answers.class_hits / self._n_test
            rows.tables["class_scores"] = score_columns(accuracy, self._n_test, self._classes)
            scores = TrialScores(curves["error_all"], accuracy[:, self._n_test > 0])
        if answers.n_wrong_before_learning:
            so_far = np.cumsum(answers.n_wrong_before_learning) / (answers.points[1:] - answers.points[0])
            curves["error_prequential"] = [None, *so_far.tolist()]
            scores = replace(scores, prequential_error=so_far[-1])
        return rows, scores

    def order_columns(self, schedule: Schedule) -> dict[str, Any]:
        """What the trial's own row says of its order."""
        return {}


class ByTask(OnAllRows):
    """Each step brings new classes, and the metrics count the taught classes alone."""

    tables = (*OnAllRows.tables, "task_scores")
    has_steps = True

    def rows(self, answers: Answers, schedule: Schedule) -> tuple[Rows, TrialScores]:
        if answers.reported is not None:
            return self._reported_rows(answers.reported, schedule)
        rows, scores = super().rows(answers, schedule)
        step_of = schedule.step_of_unit()
        tasks = TaskMatrix.of(scores.class_accuracy, self._n_test, step_of)
        scores = replace(scores, errors=rows.tables["curves"]["error_seen"], tasks=tasks)
        if answers.at_step_ends:  # they are kept for scoring.task_aware
            task_aware = self._within_tasks(answers.class_scores, answers.at_step_ends[-1], step_of)
            scores = replace(scores, task_aware_accuracy=task_aware)
            if np.isnan(task_aware):
                rows.trial["message"] = _NO_SCORES
        return rows, scores

    def order_columns(self, schedule: Schedule) -> dict[str, Any]:
        return {"class_order": [self._classes[unit] for unit in schedule.units], "task_sizes": schedule.sizes}

    def _within_tasks(self, scores: Floats | None, answers: Ints, step_of: Ints) -> float:
        """An answer that lies in the row's own task stands. Any other gives way to that task's best score."""
        if scores is None or np.isnan(scores).any():
            return np.nan
        y = self._y_test
        n_right = 0
        for step in np.unique(step_of):
            classes = np.flatnonzero(step_of == step)
            rows = step_of[y] == step
            best = classes[scores[rows][:, classes].argmax(axis=1)]
            chosen = np.where(np.isin(answers[rows], classes), answers[rows], best)
            n_right += (chosen == y[rows]).sum()
        return n_right / len(y)

    def _reported_rows(self, reported: np.ndarray, schedule: Schedule) -> tuple[Rows, TrialScores]:
        """From a user's function. An accuracy matrix says nothing of rows, so there each class counts alike."""
        sizes = np.array(schedule.sizes)
        steps = np.arange(1, len(sizes) + 1)
        if reported.ndim == 3:
            step_of = schedule.step_of_unit()
            n_test = reported[-1].sum(axis=1)
            accuracy = np.where(step_of < steps[:, None], reported.diagonal(axis1=1, axis2=2) / n_test, 0)
            matrix = TaskMatrix.of(accuracy, n_test, step_of)
            tables = {"class_scores": score_columns(accuracy, n_test, self._classes)}
        else:
            accuracy = UNKNOWN[None]
            matrix = TaskMatrix(reported, sizes.astype(float))
            after, on = np.tril_indices(len(sizes))
            tables = {"task_scores": {"step": after + 1, "task": on + 1, "accuracy": reported[after, on]}}
        error_seen = 1 - matrix.taught
        error_all = 1 - matrix.accuracy @ matrix.n_test / matrix.n_test.sum()
        tables["curves"] = {
            "n_classes": sizes.cumsum(),
            "step": steps,
            "error_all": error_all,
            "error_seen": error_seen,
        }
        return Rows({}, tables), TrialScores(error_seen, accuracy, matrix)


class ByDomain(OnAllRows):
    """Each step brings a domain, and after it every domain's test rows are scored."""

    tables = (*OnAllRows.tables, "domain_scores")
    has_steps = True
    needs_answers = True

    def __init__(self, dataset: Dataset, split: Split) -> None:
        super().__init__(dataset, split)
        assert dataset.domains is not None
        self._domains: Domains = dataset.domains.take(split.test)

    def rows(self, answers: Answers, schedule: Schedule) -> tuple[Rows, TrialScores]:
        rows, scores = super().rows(answers, schedule)
        n_test = self._count(np.ones(len(self._y_test), bool))
        accuracy = np.array([self._count(given == self._y_test) for given in answers.at_step_ends]) / n_test
        rows.tables["domain_scores"] = score_columns(accuracy, n_test, self._domains.names, "domain")
        return rows, replace(
            scores,
            tasks=TaskMatrix.of(accuracy, n_test, schedule.step_of_unit()),
            chance=1 / len(self._classes),
            tasks_share_test_rows=self._domains.share_test_rows,
        )

    def order_columns(self, schedule: Schedule) -> dict[str, Any]:
        return {"domain_order": [self._domains.names[unit] for unit in schedule.units]}

    def _count(self, chosen: np.ndarray) -> Ints:
        """How many of each domain's test rows are chosen."""
        if self._domains.share_test_rows:
            return np.full(len(self._domains.names), chosen.sum())
        return np.bincount(self._domains.of_row[chosen], minlength=len(self._domains.names))
