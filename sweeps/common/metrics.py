"""The registry of metrics. Each is a column of `trials`, is averaged in the report, and is logged to MLflow.

Tools disagree under one name, so docs/results.md gives each formula.

>>> by_class = np.array([[0.6, 0.1, 0.0], [0.8, 0.7, 0.2], [0.5, 0.9, 0.9]])
>>> scores = TrialScores(np.array([0.4]), by_class, n_test=np.ones(3), task_of_class=np.arange(3))
>>> round(average_incremental_accuracy(scores), 4), round(forgetting(scores), 4)
(0.7056, 0.05)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sweeps.common.arrays import Floats, Ints


@dataclass(frozen=True)
class TrialScores:
    """All that a metric is computed from. Classes without test rows are left out."""

    errors: Floats  # at each score along the sequence
    class_accuracy: Floats  # steps by classes, at each step's end
    n_test: Ints  # rows of each class
    task_of_class: Ints | None = None  # the step that brings each class, if every step brings one

    @cached_property
    def matrix(self) -> Floats:
        """Entry [i, j] is the accuracy after step i on the test rows of task j."""
        weights = np.equal.outer(np.asarray(self.task_of_class), np.arange(len(self.class_accuracy)))
        weights = weights * self.n_test[:, None]
        return self.class_accuracy @ weights / weights.sum(axis=0)


class Metric(NamedTuple):
    """A number for each trial. It is null for a trial with fewer than `least_tasks` tasks."""

    title: str
    formula: Callable[[TrialScores], float]
    least_tasks: int = 0


def average_incremental_accuracy(scores: TrialScores) -> float:
    """The mean over steps of the accuracy on the test rows of all classes taught so far."""
    task_rows = np.bincount(np.asarray(scores.task_of_class), weights=scores.n_test)[: len(scores.matrix)]
    return float(np.mean(np.tril(scores.matrix) @ task_rows / np.cumsum(task_rows)))


def forgetting(scores: TrialScores) -> float:
    """The mean over earlier tasks of their best accuracy before the last step, minus their last."""
    return float(np.mean(scores.matrix[:-1, :-1].max(axis=0) - scores.matrix[-1, :-1]))


def backward_transfer(scores: TrialScores) -> float:
    """The mean over earlier tasks of their last accuracy, minus that just after they were learned."""
    return float(np.mean(scores.matrix[-1, :-1] - np.diag(scores.matrix)[:-1]))


METRICS = {
    "final_error": Metric("Final error", lambda scores: scores.errors[-1]),
    "mean_error": Metric("Mean error", lambda scores: scores.errors.mean()),
    "avg_incremental_accuracy": Metric("Average incremental accuracy", average_incremental_accuracy, least_tasks=1),
    "balanced_accuracy": Metric("Balanced accuracy", lambda scores: scores.class_accuracy[-1].mean()),
    "forgetting": Metric("Forgetting", forgetting, least_tasks=2),
    "backward_transfer": Metric("Backward transfer", backward_transfer, least_tasks=2),
}


def measure(scores: TrialScores) -> dict[str, float]:
    """Every metric that applies, by its column."""
    n_tasks = 0 if scores.task_of_class is None else len(scores.class_accuracy)
    return {name: metric.formula(scores) for name, metric in METRICS.items() if n_tasks >= metric.least_tasks}
