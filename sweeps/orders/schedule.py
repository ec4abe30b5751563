"""An order as data, and the sequence of training rows that it stands for."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import random_stream
from sweeps.data import Domains
from sweeps.training.scoring import TrainingSequence


class RowRule(NamedTuple):
    """How the shuffled rows within a step are sorted."""

    by_class: bool = False  # one class after the other
    margin_sign: int = 0  # by rising (1) or falling (-1) kNN margin
    in_turns: bool = False  # ranked within each class, with the classes taking turns by their size


ROW_RULES = {
    "mixed": RowRule(),
    "by-class": RowRule(by_class=True),
    "typical-first": RowRule(margin_sign=-1),
    "hard-first": RowRule(margin_sign=1),
    "typical-first-per-class": RowRule(margin_sign=-1, in_turns=True),
    "hard-first-per-class": RowRule(margin_sign=1, in_turns=True),
}


@dataclass(frozen=True, slots=True)
class Schedule:
    """The units (class or domain indices) that each step teaches, and how the rows within the steps are ordered.

    >>> Schedule.cut([2, 0, 1], sizes=[2, 1]).steps
    ((2, 0), (1,))
    """

    steps: tuple[tuple[int, ...], ...]
    shuffle: int | None = 0  # the number of the random stream that shuffles the rows; None keeps their order
    within_step: RowRule = ROW_RULES["mixed"]

    @classmethod
    def cut(cls, units: Sequence[int], sizes: Sequence[int], shuffle: int = 0, within_step: str = "mixed") -> Self:
        ends = itertools.accumulate(sizes, initial=0)
        return cls(tuple(tuple(units[a:b]) for a, b in itertools.pairwise(ends)), shuffle, ROW_RULES[within_step])

    @property
    def units(self) -> list[int]:
        return [unit for step in self.steps for unit in step]

    @property
    def sizes(self) -> list[int]:
        return [len(step) for step in self.steps]

    def step_of_unit(self) -> Ints:
        """For each unit, its step, from 0."""
        return np.repeat(np.arange(len(self.steps)), self.sizes)[np.argsort(self.units)]

    def sequence(
        self, labels: Ints, seed: int, margins: Floats | None = None, domains: Domains | None = None
    ) -> TrainingSequence:
        """All rows in the order of teaching. The units are their `domains`, if given. Some rules need `margins`."""
        rows = np.arange(len(labels)) if self.shuffle is None else shuffled_rows(len(labels), seed, self.shuffle)
        if self.within_step.margin_sign:
            assert margins is not None
            rows = _by_margin(rows, labels, margins, self.within_step)
        steps = self.step_of_unit()[(domains.of_row if domains else labels)[rows]]
        grouping = np.argsort(self.units)[labels[rows]] if self.within_step.by_class else steps
        return TrainingSequence(rows[np.argsort(grouping, kind="stable")], np.bincount(steps).cumsum())


def shuffled_rows(n_rows: int, seed: int, shuffle: int) -> Ints:
    return random_stream(seed, "row order", shuffle).permutation(n_rows)


def _by_margin(rows: Ints, labels: Ints, margins: Floats, rule: RowRule) -> Ints:
    """The rows, sorted by a rule with a `margin_sign`.

    >>> margins = np.array([0.9, 0.8, 0.1, 0.2])
    >>> _by_margin(np.arange(4), np.array([0, 0, 1, 1]), margins, ROW_RULES["typical-first-per-class"])
    array([0, 3, 1, 2])
    """
    ranked = rows[np.argsort(rule.margin_sign * margins[rows], kind="stable")]
    if not rule.in_turns:
        return ranked
    progress = np.empty(len(ranked))
    for label in np.unique(labels):
        members = np.flatnonzero(labels[ranked] == label)
        progress[members] = np.arange(len(members)) / len(members)
    return ranked[np.argsort(progress, kind="stable")]
