"""An order as data, and the sequence of training rows that it stands for."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import random_stream
from sweeps.training.runs import Run, TrainingData, TrainingSequence


@dataclass(frozen=True, slots=True, eq=False)
class Schedule:
    """The units (classes, domains or stages) that each step teaches, and how the rows within the steps are ordered.

    >>> Schedule.cut([2, 0, 1], sizes=[2, 1]).steps
    ((2, 0), (1,))
    """

    steps: tuple[tuple[int, ...], ...]
    shuffle: int | None = 0  # the number of the random stream that shuffles the rows; None keeps their order
    ranks: Floats | None = None  # of each training row. Lower ones come first, and the shuffle settles ties
    classes_take_turns: bool = False  # the ranks count within each class, and a larger class gets more turns
    by_class: bool = False  # a step teaches one class after the other
    is_stream: bool = False  # its rows are given one batch at a time, and not a whole step at once
    split: int = 0  # the number of the split that it is of, where the trials have different rows

    @classmethod
    def cut(cls, units: Sequence[int], sizes: Sequence[int]) -> Self:
        ends = itertools.accumulate(sizes, initial=0)
        return cls(tuple(tuple(units[start:end]) for start, end in itertools.pairwise(ends)))

    @property
    def units(self) -> list[int]:
        return [unit for step in self.steps for unit in step]

    @property
    def sizes(self) -> list[int]:
        return [len(step) for step in self.steps]

    def step_of_unit(self) -> Ints:
        """For each unit, its step, from 0."""
        return np.repeat(np.arange(len(self.steps)), self.sizes)[np.argsort(self.units)]

    def sequence(self, labels: Ints, seed: int, unit_of_row: Ints | None = None) -> TrainingSequence:
        """All rows in the order of teaching. The units are their classes, unless `unit_of_row` gives others."""
        if not len(labels):  # the learners bring their own rows
            return TrainingSequence(labels, np.zeros(len(self.steps), np.int64))
        rows = np.arange(len(labels)) if self.shuffle is None else shuffled_rows(len(labels), seed, self.shuffle)
        if self.ranks is not None:
            rows = rows[np.argsort(self.ranks[rows], kind="stable")]
        if self.classes_take_turns:
            rows = _in_turns(rows, labels)
        units = labels if unit_of_row is None else unit_of_row
        steps = self.step_of_unit()[units[rows]]
        grouping = np.argsort(self.units)[labels[rows]] if self.by_class else steps
        return TrainingSequence(rows[np.argsort(grouping, kind="stable")], np.bincount(steps).cumsum())

    def run(self, data: TrainingData, shuffle_seed: int, seed: int, **options: Any) -> Run:
        """A run through all rows. `seed` is the learner's, and the `options` are other fields of `Run`."""
        sequence = self.sequence(data.y_train, shuffle_seed, data.unit_of_row)
        return Run(sequence, seed, is_stream=self.is_stream, units=self.steps, **options)


def shuffled_rows(n_rows: int, seed: int, shuffle: int) -> Ints:
    return random_stream(seed, "row order", shuffle).permutation(n_rows)


def _in_turns(rows: Ints, labels: Ints) -> Ints:
    """The rows, interleaved so that all classes advance at the same pace. Each class keeps its own order.

    >>> _in_turns(np.array([0, 1, 3, 2]), np.array([0, 0, 1, 1]))
    array([0, 3, 1, 2])
    """
    progress = np.empty(len(rows))
    for label in np.unique(labels):
        members = np.flatnonzero(labels[rows] == label)
        progress[members] = np.arange(len(members)) / len(members)
    return rows[np.argsort(progress, kind="stable")]
