"""One run's confusion counts, grouped by class or task: by the items that its order arranges."""

from typing import NamedTuple, Self

import numpy as np

from sweeps.common.arrays import Floats, Ints

_NONE = np.empty(0)


class Confusions(NamedTuple):
    """The wrong answers of one training run, on the held-out rows of the items that count at each step."""

    step_of: Ints  # each item's step
    n_rows: Ints  # held out of each item
    cells: Ints  # a row for each (step, true item, answer) that occurred; the answer is -1 if it is no taught item
    counts: Ints
    # Where the search chooses by another measure than accuracy: 1 minus that after each step, and what items count for.
    measured_errors: Floats = _NONE
    item_weights: Floats = _NONE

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
    def _tallied(
        cls, step_of: Ints, n_rows: Ints, steps: Ints, true: Ints, wrong: Ints, counts: Ints | None = None
    ) -> Self:
        wrong = np.where((wrong >= 0) & (step_of[wrong] <= steps), wrong, -1)
        counted = step_of[true] <= steps
        shape = step_of.max() + 1, len(step_of), len(step_of) + 1  # flat, since sorting rows takes ten times as long
        flat, cell_of = np.unique(np.ravel_multi_index((steps, true, wrong + 1), shape)[counted], return_inverse=True)
        cells = np.column_stack(np.unravel_index(flat, shape))
        cells[:, 2] -= 1
        totals = np.bincount(cell_of, None if counts is None else counts[counted])
        return cls(step_of, n_rows, cells, totals.astype(np.int64))

    def errors(self) -> Floats:
        """The error after each step on the items so far; NaN while none of them has a held-out row."""
        n_taught = np.bincount(self.step_of, self.n_rows).cumsum()
        return np.bincount(self.cells[:, 0], self.counts, len(n_taught)) / np.where(n_taught, n_taught, np.nan)

    def of_first_step(self) -> Self:
        """The same, where only the items of the first step count."""
        weights = (self.item_weights if len(self.item_weights) else self.n_rows * 1.0) * (self.step_of == 0)
        steps, true, _ = self.cells.T
        lost = np.bincount(steps, self.counts * weights[true] / self.n_rows[true], self.step_of.max() + 1)
        return self._replace(measured_errors=lost / weights.sum(), item_weights=weights)

    def merit(self, of_final: float) -> float:
        """The mean score over the steps, and with this weight the final one."""
        errors = self.measured_errors if len(self.measured_errors) else self.errors()
        known = np.where(np.isnan(errors), np.nanmean(errors), errors)
        return 1 - float(step_weights(of_final, len(errors)) @ known)


def step_weights(of_final: float, n_steps: int) -> Floats:
    """What the error after each step counts for, if the final accuracy has this weight beside the average.

    >>> step_weights(0.5, 2).tolist()
    [0.25, 0.75]
    """
    return (1 - of_final) / n_steps + of_final * (np.arange(n_steps) == n_steps - 1)
