"""One run's confusion counts, grouped by class, task or domain: by the items that its order arranges."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sweeps.common.arrays import Floats, Ints

_ROWS_OF_A_SCORE = 10_000
_NONE = np.empty(0)


class Confusions(NamedTuple):
    """The wrong answers of one training run, on the held-out rows of the items that count at each step."""

    step_of: Ints  # each item's step
    n_rows: Ints  # held out of each item
    cells: Ints  # a row for each (step, true item, answer) that occurred; the answer is -1 if it is no taught item
    counts: Ints
    counts_untaught: bool = False  # an item counts from the first step on, as a domain does, and not from its own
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
    def of_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """From its fields, as the cache keeps them."""
        fields: dict[str, Any] = {**arrays, "counts_untaught": bool(arrays["counts_untaught"])}
        return cls(**fields)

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
        return cls._tallied(step_of, n_rows, steps, domains[rows], np.argsort(step_of)[steps], counts_untaught=True)

    @classmethod
    def of_scores(cls, step_of: Ints, scores: Floats) -> Self:
        """From scores by step and domain, each taken as the share of a fixed number of rows that were right."""
        n_wrong = np.rint((1 - scores) * _ROWS_OF_A_SCORE)
        steps, domains = np.nonzero(n_wrong)
        n_rows = np.full(len(step_of), _ROWS_OF_A_SCORE)
        latest = np.argsort(step_of)[steps]
        return cls._tallied(step_of, n_rows, steps, domains, latest, n_wrong[steps, domains], counts_untaught=True)

    @classmethod
    def _tallied(
        cls,
        step_of: Ints,
        n_rows: Ints,
        steps: Ints,
        true: Ints,
        wrong: Ints,
        counts: Ints | None = None,
        *,
        counts_untaught: bool = False,
    ) -> Self:
        wrong = np.where((wrong >= 0) & (step_of[wrong] <= steps), wrong, -1)
        counted = (step_of[true] <= steps) | counts_untaught
        shape = step_of.max() + 1, len(step_of), len(step_of) + 1  # flat, since sorting rows takes ten times as long
        flat, cell_of = np.unique(np.ravel_multi_index((steps, true, wrong + 1), shape)[counted], return_inverse=True)
        cells = np.column_stack(np.unravel_index(flat, shape))
        cells[:, 2] -= 1
        totals = np.bincount(cell_of, None if counts is None else counts[counted])
        return cls(step_of, n_rows, cells, totals.astype(np.int64), counts_untaught)

    def errors(self) -> Floats:
        """The error after each step, on the items that count."""
        if not self.counts_untaught:
            return self.errors_on_taught()
        return np.bincount(self.cells[:, 0], self.counts, self.step_of.max() + 1) / self.n_rows.sum()

    def errors_on_taught(self) -> Floats:
        """The error after each step on the items so far; NaN while none of them has a held-out row."""
        steps, items = self.cells[:, 0], self.cells[:, 1]
        n_taught = np.bincount(self.step_of, self.n_rows).cumsum()
        n_wrong = np.bincount(steps, np.where(self.step_of[items] <= steps, self.counts, 0), len(n_taught))
        return n_wrong / np.where(n_taught, n_taught, np.nan)
