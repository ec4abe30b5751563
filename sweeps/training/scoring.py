"""Teaches a sequence, and turns the right answers along it into rows."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from learners.curves import ScoredStream, Workload
from sweeps.common.arrays import Floats, Ints
from sweeps.common.metrics import TaskMatrix, TrialScores
from sweeps.store.trial import Columns, Rows

TIMED_STRETCHES = 20
UNKNOWN = np.full(1, np.nan)


@dataclass(frozen=True)
class TrainingSequence:
    """Training rows in order. `step_ends` counts the rows up to the end of each step."""

    rows: Ints
    step_ends: Ints

    def without(self, rows: Ints) -> "TrainingSequence":
        kept = ~np.isin(self.rows, rows)
        return TrainingSequence(self.rows[kept], kept.cumsum()[self.step_ends - 1])


def scoring_points(step_ends: Ints, every: int | str, batch_size: int | None) -> Ints:
    """After how many rows to score: each multiple of `every`, put off to the end of its batch; and each step's end.

    >>> scoring_points(np.array([7, 12]), every=3, batch_size=2)
    array([ 4,  6,  7,  9, 12])
    """
    if isinstance(every, str) or batch_size is None:
        return step_ends
    points = np.arange(every, step_ends[-1], every)
    if batch_size > 1:
        steps = np.searchsorted(step_ends, points)
        starts = np.concatenate([[0], step_ends])[steps]
        points = np.minimum(starts + -((starts - points) // batch_size) * batch_size, step_ends[steps])
    return np.union1d(points, step_ends)


@dataclass(frozen=True)
class Hits:
    """The right answers along a sequence."""

    points: Ints  # rows taught at each score
    total: Ints  # right answers at each score
    by_class: Ints  # steps by classes, at each step's end
    timings: Columns


def teach(stream: ScoredStream, sequence: TrainingSequence, points: Ints) -> Hits:
    """`points` must include each step's end. The stream is fed in stretches, each timed, and none spans two steps."""
    marks = points[np.searchsorted(points, np.linspace(0, points[-1], TIMED_STRETCHES + 1)[1:])]
    ends = np.union1d(marks, sequence.step_ends)
    hits, last_hits, seconds = [], [], []
    taught = scored = 0
    for end, n_scores in zip(ends.tolist(), np.searchsorted(points, ends, side="right").tolist(), strict=True):
        start = time.perf_counter()
        by_class = stream.advance(sequence.rows[taught:end], points[scored:n_scores] - taught)
        seconds.append((time.perf_counter() - start) / (end - taught))
        hits.append(by_class.sum(axis=1))
        last_hits.append(by_class[-1].copy())
        taught, scored = end, n_scores
    class_hits = np.array(last_hits)[np.searchsorted(ends, sequence.step_ends)]
    return Hits(points, np.concatenate(hits), class_hits, {"n_samples": ends, "seconds_per_sample": seconds})


def curve_rows(
    hits: Hits, sequence: TrainingSequence, data: Workload, classes: Sequence[str], task_of_class: Ints | None
) -> tuple[Rows, TrialScores]:
    """A trial's tables, and what its metrics come from: with tasks the taught classes alone, and else all test rows."""
    n_test = np.bincount(data.y_test, minlength=len(classes))
    labels, first_rows = np.unique(data.y_train[sequence.rows], return_index=True)
    arrival = np.argsort(first_rows)
    n_classes = np.searchsorted(first_rows[arrival], hits.points)
    steps = np.searchsorted(sequence.step_ends, hits.points) + 1
    curves: dict[str, Any] = {"n_samples": hits.points, "n_classes": n_classes, "step": steps}
    rows = Rows({"n_samples": len(sequence.rows)}, {"curves": curves, "timings": hits.timings})
    if not len(data.y_test):
        return rows, TrialScores(UNKNOWN, UNKNOWN[None])
    n_seen = n_test[labels[arrival]].cumsum()[n_classes - 1]
    curves["error_all"] = (len(data.y_test) - hits.total) / len(data.y_test)
    with np.errstate(invalid="ignore"):  # the latest rows of a stream may lack a class
        curves["error_seen"] = (n_seen - hits.total) / n_seen
        accuracy = hits.by_class / n_test
    rows.tables["class_scores"] = score_columns(accuracy, n_test, classes)
    if task_of_class is None:
        return rows, TrialScores(curves["error_all"], accuracy[:, n_test > 0])
    return rows, TrialScores(curves["error_seen"], accuracy, TaskMatrix.of(accuracy, n_test, task_of_class))


def score_columns(accuracy: Floats, n_test: Ints, names: Sequence[str], column: str = "label") -> Columns:
    """The table `class_scores` or `domain_scores`, from an array with a row for each step."""
    n_steps = len(accuracy)
    return {
        "step": np.repeat(np.arange(1, n_steps + 1), len(names)),
        column: list(names) * n_steps,
        "n_test": np.tile(n_test, n_steps),
        "accuracy": accuracy.ravel(),
    }
