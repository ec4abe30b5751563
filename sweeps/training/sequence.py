"""The order in which training rows are taught."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweeps.common.identity import random_stream

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Lesson:
    """Training rows in order. `step_ends` counts the rows up to the end of each step."""

    rows: Ints
    step_ends: Ints


def shuffled_rows(n_rows: int, seed: int, order_number: int) -> Ints:
    return random_stream(seed, "row order", order_number).permutation(n_rows)


def by_margin(rows: Ints, labels: Ints, margins: NDArray[np.float64], rule: str) -> Ints:
    """Typical or hard rows first; `per-class` ranks within each class and lets the classes take turns by their size.

    >>> by_margin(np.arange(4), np.array([0, 0, 1, 1]), np.array([0.9, 0.8, 0.1, 0.2]), "typical-first-per-class")
    array([0, 3, 1, 2])
    """
    ranked = rows[np.argsort(-margins[rows] if rule.startswith("typical") else margins[rows], kind="stable")]
    if not rule.endswith("per-class"):
        return ranked
    progress = np.empty(len(ranked))
    for label in np.unique(labels):
        members = np.flatnonzero(labels[ranked] == label)
        progress[members] = np.arange(len(members)) / len(members)
    return ranked[np.argsort(progress, kind="stable")]


def step_of_class(class_order: Ints, task_sizes: list[int]) -> Ints:
    """For each class index, its step, from 0."""
    return np.repeat(np.arange(len(task_sizes)), task_sizes)[np.argsort(class_order)]


def class_lesson(rows: Ints, labels: Ints, class_order: Ints, task_sizes: list[int], *, by_class: bool) -> Lesson:
    """Group the rows by step, or by class, and keep their order within each group."""
    steps = step_of_class(class_order, task_sizes)[labels[rows]]
    grouping = np.argsort(class_order)[labels[rows]] if by_class else steps
    return Lesson(rows[np.argsort(grouping, kind="stable")], np.bincount(steps).cumsum())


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
