"""The registry of metrics. Each is a column of `trials`, is averaged in the report, and is logged to MLflow.

Tools disagree under one name, so docs/reference/results.md gives each formula. The arrays of scores may have leading
axes, which the formulas keep.

>>> accuracy = np.array([[0.6, 0.1, 0.0], [0.8, 0.7, 0.2], [0.5, 0.9, 0.9]])
>>> scores = TrialScores(np.array([0.4]), tasks=TaskMatrix(accuracy, n_test=np.ones(3)))
>>> print(f"{average_incremental_accuracy(scores):.4f} {forgetting(scores):.4f}")
0.7056 0.0500
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.measures import BALANCED, MACRO_F1, Measure


class TaskMatrix(NamedTuple):
    """Entry [i, j] of `accuracy` is that after step i, on the test rows of what step j teaches; 0 if there are none."""

    accuracy: Floats
    n_test: Floats

    @classmethod
    def of(cls, accuracy: Floats, n_test: Ints, step_of: Ints) -> Self:
        """From the accuracy by step and unit, and each unit's test rows and step."""
        weights = np.equal.outer(step_of, np.arange(accuracy.shape[-2])) * n_test[:, None]
        n_of_task = weights.sum(axis=0)
        return cls(accuracy @ weights / np.maximum(n_of_task, 1), n_of_task.astype(float))

    @property
    def taught(self) -> Floats:
        """After each step, the accuracy on the test rows of all tasks so far. Steps before the first are left out."""
        n_so_far = np.cumsum(self.n_test)
        return (np.tril(self.accuracy) @ self.n_test)[..., n_so_far > 0] / n_so_far[n_so_far > 0]

    def mean_over_earlier(self, values: Floats) -> Floats:
        """The mean of a value for each task but the last, over those that have test rows."""
        is_tested = self.n_test[:-1] > 0
        return values[..., is_tested].mean(axis=-1) if is_tested.any() else np.full(values.shape[:-1], np.nan)


class Predictions(NamedTuple):
    """What the final model predicts for the test rows."""

    labels: Ints
    predicted: Ints  # a class, or -1 for none
    counts: Ints | None = None  # the rows that each entry stands for, if that is not one

    @classmethod
    def of_confusions(cls, counts: Ints) -> Self:
        """From counts by true class and prediction."""
        labels, predicted = np.nonzero(counts)
        return cls(labels, predicted, counts[labels, predicted])


@dataclass(frozen=True)
class TrialScores:
    """All that a metric is computed from. What a trial does not measure is NaN."""

    errors: Floats  # at each score along the sequence
    final: Predictions | None = None
    tasks: TaskMatrix | None = None  # if every step brings a task
    chance: float = math.nan  # the accuracy of guessing, if a task can be known before it is taught
    task_aware_accuracy: float = math.nan
    prequential_error: float = math.nan
    tasks_are_domains: bool = False
    starts_deployed: bool = False  # the first step is given, and holds the classes that are live already
    on_taught_classes: Floats | None = None  # after each step, if the tasks share their test rows
    averages: Mapping[Measure, float] = field(default_factory=dict)  # during training, of measures besides accuracy
    named_means: Floats | None = None  # after each scored step, the mean over the target of a function's scores

    @property
    def matrix(self) -> Floats:
        assert self.tasks is not None
        return self.tasks.accuracy


class Metric(NamedTuple):
    """A number for each trial. It is null where it is NaN, and for a trial with fewer than `least_tasks` tasks."""

    title: str
    formula: Callable[[TrialScores], Floats | float]
    higher_is_better: bool
    least_tasks: int = 0


def _at_the_end(measure: Measure, scores: TrialScores) -> float:
    return math.nan if scores.final is None else measure.of(*scores.final)


def _during_training(measure: Measure, scores: TrialScores) -> float:
    return scores.averages.get(measure, math.nan)


def _of_named_means(summary: Callable[[Floats], float], scores: TrialScores) -> float:
    return math.nan if scores.named_means is None else summary(scores.named_means)


def average_incremental_accuracy(scores: TrialScores) -> Floats:
    """The mean over steps of the accuracy on the test rows of all tasks so far."""
    assert scores.tasks is not None
    taught = scores.tasks.taught if scores.on_taught_classes is None else scores.on_taught_classes
    return taught.mean(axis=-1)


def average_accuracy_on_all_domains(scores: TrialScores) -> Floats | float:
    """The mean over steps of the accuracy on all test rows, whether their domain has been taught or not."""
    assert scores.tasks is not None
    if not scores.tasks_are_domains:
        return math.nan
    return (scores.matrix @ scores.tasks.n_test).mean(axis=-1) / scores.tasks.n_test.sum()


def deployed_accuracy(scores: TrialScores) -> Floats | float:
    """The mean over the later steps of the accuracy on the classes of the first."""
    assert scores.tasks is not None
    if not (scores.starts_deployed and scores.tasks.n_test[0]):
        return math.nan
    return scores.matrix[..., 1:, 0].mean(axis=-1)


def forgetting(scores: TrialScores) -> Floats:
    """The mean over earlier tasks of their best accuracy from their own step to the last but one, minus their last."""
    assert scores.tasks is not None
    best = np.tril(scores.matrix)[..., :-1, :-1].max(axis=-2)
    return scores.tasks.mean_over_earlier(best - scores.matrix[..., -1, :-1])


def backward_transfer(scores: TrialScores) -> Floats:
    """The mean over earlier tasks of their last accuracy, minus that just after they were learned."""
    assert scores.tasks is not None
    just_after = np.diagonal(scores.matrix, 0, -2, -1)
    return scores.tasks.mean_over_earlier(scores.matrix[..., -1, :-1] - just_after[..., :-1])


def forward_transfer(scores: TrialScores) -> Floats:
    """The mean over later tasks of their accuracy just before they are learned, minus that of guessing."""
    return np.diagonal(scores.matrix, 1, -2, -1).mean(axis=-1) - scores.chance


METRICS = {
    "final_error": Metric("Final error", lambda scores: scores.errors[..., -1], higher_is_better=False),
    "mean_error": Metric("Mean error", lambda scores: scores.errors.mean(axis=-1), higher_is_better=False),
    "avg_incremental_accuracy": Metric(
        "Average incremental accuracy", average_incremental_accuracy, higher_is_better=True, least_tasks=1
    ),
    "avg_accuracy_all_domains": Metric(
        "Average accuracy on all domains", average_accuracy_on_all_domains, higher_is_better=True, least_tasks=1
    ),
    "balanced_accuracy": Metric("Balanced accuracy", partial(_at_the_end, BALANCED), higher_is_better=True),
    "forgetting": Metric("Forgetting", forgetting, higher_is_better=False, least_tasks=2),
    "backward_transfer": Metric("Backward transfer", backward_transfer, higher_is_better=True, least_tasks=2),
    "forward_transfer": Metric("Forward transfer", forward_transfer, higher_is_better=True, least_tasks=2),
    "task_aware_accuracy": Metric(
        "Task-aware accuracy", lambda scores: scores.task_aware_accuracy, higher_is_better=True
    ),
    "prequential_error": Metric("Prequential error", lambda scores: scores.prequential_error, higher_is_better=False),
    "macro_f1": Metric("Macro F1", partial(_at_the_end, MACRO_F1), higher_is_better=True),
    "avg_balanced_accuracy": Metric(
        "Average balanced accuracy", partial(_during_training, BALANCED), higher_is_better=True
    ),
    "avg_macro_f1": Metric("Average macro F1", partial(_during_training, MACRO_F1), higher_is_better=True),
    "deployed_accuracy": Metric("Deployed accuracy", deployed_accuracy, higher_is_better=True, least_tasks=2),
    "avg_score": Metric("Average score", partial(_of_named_means, np.mean), higher_is_better=True),
    "final_score": Metric("Final score", partial(_of_named_means, lambda means: means[-1]), higher_is_better=True),
}
# With `scoring.better = "lower"`, the analysis knows those two columns by these names.
LOSSES = {"avg_loss": "avg_score", "final_loss": "final_score"}


def is_higher_better(name: str) -> bool:
    """For a metric, or for `final_accuracy` or one of `LOSSES`, which the analysis derives from one."""
    return name == "final_accuracy" or (name not in LOSSES and METRICS[name].higher_is_better)


def all_metrics(scores: TrialScores) -> dict[str, float]:
    """Every metric that applies, by its column."""
    n_tasks = 0 if scores.tasks is None else len(scores.matrix)
    if scores.on_taught_classes is not None:  # then no task can be compared with another
        n_tasks = 1
    values = {name: float(metric.formula(scores)) for name, metric in METRICS.items() if n_tasks >= metric.least_tasks}
    return {name: value for name, value in values.items() if not math.isnan(value)}
