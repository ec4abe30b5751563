"""A training run's wrong answers, each laid at the door of an item of its order: a class, a task or a domain."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sweeps.common.arrays import Floats, Ints


class Confusions(NamedTuple):
    """The wrong answers of one training run, on the held-out rows of the items taught by each step."""

    step_of: Ints  # each item's step
    n_rows: Ints  # held out of each item
    cells: Ints  # a row for each (step, true item, answer) that occurred; the answer is -1 if it is no taught item
    counts: Ints

    @classmethod
    def of(cls, step_of: Ints, labels: Ints, answers: Ints, item_of: Ints | None = None) -> Self:
        """From the held-out rows' labels, a row of answers for each step, and each class's task if tasks are fixed."""
        item_of = np.arange(len(step_of)) if item_of is None else item_of
        steps, rows = np.nonzero(answers != labels)
        wrong = np.where(answers[steps, rows] >= 0, item_of[answers[steps, rows]], -1)
        n_rows = np.bincount(item_of[labels], minlength=len(step_of))
        return cls._tallied(step_of, n_rows, steps, item_of[labels[rows]], wrong)

    @classmethod
    def of_counts(cls, step_of: Ints, counts: Ints, item_of: Ints) -> Self:
        """From confusion counts by step, true class and answer."""
        steps, true, wrong = np.nonzero(counts * ~np.eye(len(item_of), dtype=bool))
        n_rows = np.bincount(item_of, counts[-1].sum(axis=1)).astype(np.int64)
        return cls._tallied(step_of, n_rows, steps, item_of[true], item_of[wrong], counts[steps, true, wrong])

    @classmethod
    def of_domains(cls, step_of: Ints, domains: Ints, is_wrong: NDArray[np.bool_]) -> Self:
        """An answer names no domain, so each error goes to the one that was taught last."""
        steps, rows = np.nonzero(is_wrong)
        n_rows = np.bincount(domains, minlength=len(step_of))
        return cls._tallied(step_of, n_rows, steps, domains[rows], np.argsort(step_of)[steps])

    @classmethod
    def _tallied(
        cls, step_of: Ints, n_rows: Ints, steps: Ints, true: Ints, wrong: Ints, counts: Ints | None = None
    ) -> Self:
        wrong, taught = np.where((wrong >= 0) & (step_of[wrong] <= steps), wrong, -1), step_of[true] <= steps
        shape = step_of.max() + 1, len(step_of), len(step_of) + 1  # flat, since sorting rows takes ten times as long
        flat, cell_of = np.unique(np.ravel_multi_index((steps, true, wrong + 1), shape)[taught], return_inverse=True)
        cells = np.column_stack(np.unravel_index(flat, shape))
        cells[:, 2] -= 1
        totals = np.bincount(cell_of, None if counts is None else counts[taught])
        return cls(step_of, n_rows, cells, totals.astype(np.int64))

    def errors(self) -> Floats:
        """The error after each step; NaN while none of the taught items has a held-out row."""
        taught = np.bincount(self.step_of, self.n_rows).cumsum()
        return np.bincount(self.cells[:, 0], self.counts, len(taught)) / np.where(taught, taught, np.nan)
