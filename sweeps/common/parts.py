"""The test rows in fixed parts. How a score varies over the parts tells how much of it is the luck of those rows."""

from collections.abc import Mapping

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import random_stream

N_PARTS = 20
PICKING = slice(0, None, 2)  # the parts on which one order of several is picked
MEASURING = slice(1, None, 2)  # and those on which its gain is then measured
# The metrics that verdicts rest on, and the columns that hold their scores by part.
BY_PART = {
    name: f"{name}_by_part"
    for name in (
        "final_error",
        "mean_error",
        "avg_incremental_accuracy",
        "avg_accuracy_all_domains",
        "balanced_accuracy",
        "forgetting",
        "prequential_error",
        "macro_f1",
        "avg_balanced_accuracy",
        "avg_macro_f1",
        "deployed_accuracy",
    )
}
_RESOLUTION = 2.0**-12  # of a stored score. Few distinct values keep the files small


def dealt_into_parts(strata: Ints, groups: Ints | None, seed: int) -> Ints:
    """A part for each row. Rows, or whole groups, are dealt out like cards, one stratum after the other.

    >>> np.bincount(dealt_into_parts(np.arange(50) % 2, None, seed=0)).tolist() == [3] * 10 + [2] * 10
    True
    """
    cards = np.arange(len(strata)) if groups is None else groups
    _, first_rows, card_of_row = np.unique(cards, return_index=True, return_inverse=True)
    shuffled = random_stream(seed, "test parts").permutation(len(first_rows))
    deck = shuffled[np.argsort(strata[first_rows][shuffled], kind="stable")]
    return (np.argsort(deck) % N_PARTS)[card_of_row]


def stretches_of_time(n_rows: int) -> Ints:
    """A part for each row of a stream. Neighbours in time are alike, so they stay together."""
    return np.arange(n_rows) * min(N_PARTS, n_rows) // max(1, n_rows)


class RowParts:
    """Rows that each have a part and a unit, which is a class or a domain."""

    def __init__(self, part_of_row: Ints, unit_of_row: Ints, n_units: int, n_parts: int | None = None) -> None:
        self.count = n_parts or int(part_of_row.max(initial=0)) + 1
        self._cell_of_row = part_of_row * n_units + unit_of_row
        self._sizes = np.bincount(self._cell_of_row, minlength=self.count * n_units).reshape(self.count, n_units)
        self.n_rows = self._sizes.sum(axis=0)  # of each unit
        concentration = np.square(self._sizes / np.maximum(self.n_rows, 1)).sum(axis=0)
        self._lies_in_one_part = concentration == 1
        # Rows lie nearer to their own mean than to the true one, and most so where few parts hold them all.
        self._stretch = np.sqrt((1 - 1 / self.count) / np.where(self._lies_in_one_part, 1, 1 - concentration))

    def without_each(self, values: np.ndarray) -> Floats:
        """From values by step and row: each unit's mean, less what one part adds to it. Parts by steps by units.

        A part counts by how its rows differ from their own unit's mean, so that its mix of units adds no noise.
        """
        sums = np.array([np.bincount(self._cell_of_row, step, self._sizes.size) for step in values])
        sums = sums.reshape(len(values), *self._sizes.shape)
        means = sums.sum(axis=1, keepdims=True) / np.maximum(self.n_rows, 1)
        usual = np.where(self._lies_in_one_part, self.over_units(means)[..., None], means)
        added = (sums - self._sizes * usual) * self._stretch / np.maximum(self.n_rows, 1)
        return (means - added).swapaxes(0, 1)

    def mean_without_each(self, values: np.ndarray) -> Floats:
        """The mean of a value for each row, without each part."""
        return self.over_units(self.without_each(values[None]))[:, 0]

    def over_units(self, means: Floats) -> Floats:
        """The mean over all rows, from that of each unit along the last axis."""
        return means @ self.n_rows / self.n_rows.sum()


def part_columns(metrics: Mapping[str, float], without_each: Mapping[str, Floats]) -> dict[str, Floats]:
    """A trial's scores by part, from its metrics without each part."""
    columns = {}
    for name, values in without_each.items():
        if name in metrics:
            columns[BY_PART[name]] = scores_by_part(metrics[name], values)
    return columns


def scores_by_part(score: float, without_each: Floats) -> Floats:
    """The jackknife's pseudo-values, whose mean is the score."""
    scores = score + len(without_each) * (without_each.mean() - without_each)
    return (np.round(scores / _RESOLUTION) * _RESOLUTION).astype(np.float32)


def usual_variance(scores: Floats) -> float:
    """How far a run's lead over the runs' mean varies over the parts, on average. `scores` has a row for each run."""
    if min(scores.shape) < 2:
        return 0.0
    leads = scores - scores.mean(axis=0)
    return float(leads.var(axis=1, ddof=1).sum() / (len(scores) - 1))
