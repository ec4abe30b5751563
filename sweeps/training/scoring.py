"""Teaches a lesson, and turns the right answers along it into rows."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from learners.curves import ScoredStream, Workload
from sweeps.store.trial import Columns, Rows
from sweeps.training.sequence import Ints, Lesson

TIMED_STRETCHES = 20


@dataclass(frozen=True)
class Scores:
    points: Ints  # rows taught at each score
    hits: Ints  # right answers at each score
    class_hits: Ints  # steps by classes, at each step's end
    timings: Columns


def teach(stream: ScoredStream, lesson: Lesson, points: Ints) -> Scores:
    """`points` must include each step's end. The stream is fed in stretches, each timed, and none spans two steps."""
    marks = points[np.searchsorted(points, np.linspace(0, points[-1], TIMED_STRETCHES + 1)[1:])]
    ends = np.union1d(marks, lesson.step_ends)
    hits, last_hits, seconds = [], [], []
    taught = scored = 0
    for end, n_scores in zip(ends.tolist(), np.searchsorted(points, ends, side="right").tolist(), strict=True):
        start = time.perf_counter()
        by_class = stream.advance(lesson.rows[taught:end], points[scored:n_scores] - taught)
        seconds.append((time.perf_counter() - start) / (end - taught))
        hits.append(by_class.sum(axis=1))
        last_hits.append(by_class[-1].copy())
        taught, scored = end, n_scores
    class_hits = np.array(last_hits)[np.searchsorted(ends, lesson.step_ends)]
    return Scores(points, np.concatenate(hits), class_hits, {"n_samples": ends, "seconds_per_sample": seconds})


def curve_rows(scores: Scores, lesson: Lesson, data: Workload, classes: Sequence[str], *, ranks_by: str) -> Rows:
    """`ranks_by` names the column of `curves` whose mean is the trial's `mean_error`."""
    n_test = np.bincount(data.y_test, minlength=len(classes))
    labels, first_rows = np.unique(data.y_train[lesson.rows], return_index=True)
    arrival = np.argsort(first_rows)
    n_classes = np.searchsorted(first_rows[arrival], scores.points)
    n_seen = n_test[labels[arrival]].cumsum()[n_classes - 1]
    curves = {
        "n_samples": scores.points,
        "n_classes": n_classes,
        "step": np.searchsorted(lesson.step_ends, scores.points) + 1,
        "error_all": (len(data.y_test) - scores.hits) / len(data.y_test),
        "error_seen": (n_seen - scores.hits) / n_seen,
    }
    accuracy = scores.class_hits / n_test
    trial = {
        "n_samples": len(lesson.rows),
        "final_error": curves["error_all"][-1],
        "mean_error": curves[ranks_by].mean(),
        "balanced_accuracy": accuracy[-1].mean(),
    }
    return Rows(
        trial, {"curves": curves, "class_scores": class_columns(accuracy, n_test, classes), "timings": scores.timings}
    )


def class_columns(accuracy: NDArray[np.float64], n_test: Ints, classes: Sequence[str]) -> Columns:
    """The table `class_scores`, from a steps-by-classes array."""
    n_steps = len(accuracy)
    return {
        "step": np.repeat(np.arange(1, n_steps + 1), len(classes)),
        "label": list(classes) * n_steps,
        "n_test": np.tile(n_test, n_steps),
        "accuracy": accuracy.ravel(),
    }
