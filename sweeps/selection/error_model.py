"""A model of which classes a learner confuses at which step, that prices an order without training on it.

At step t, a row of class i is taken for class j with the odds

    strength[t, age of i, age of j] × affinity[i is old, j is old, i, j]

against being answered rightly. An age is 0 in a class's own step, 1 in the next, and 2 from then on. Fixed tasks take
the place of classes, and can also err within themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from bounds.compiling import CACHE
from sweeps.common.arrays import Floats, Ints
from sweeps.selection.confusions import Confusions

N_AGES = 3
_ROUNDS, _ROUNDS_FROM_START = 25, 8
_PRIOR_ROWS = 2.0  # of evidence that an affinity is like those of the same pair in other states
_TINY = 1e-9


@dataclass(frozen=True)
class ErrorModel:
    """The two factors of the odds."""

    strength: Floats  # step, age of i, age of j
    affinity: Floats  # i is old, j is old, i, j

    def losses(self, runs: Sequence[Confusions]) -> Floats:
        """Entry [i, j] is the share of an old class i's rows that go to j in j's own step, in these runs' orders.

        It is NaN where none of them taught j after i.
        """
        step_of, n_rows = _stacked(runs)
        rows = sum((steps[:, None] < steps) * held[:, None] for steps, held in zip(step_of, n_rows, strict=True))
        _, chances = _chances(self.strength, self.affinity, step_of, n_rows, True)
        return self.affinity[1, 0] * chances[1, 0] / np.where(rows, rows, np.nan)


def fit_error_model(runs: Sequence[Confusions], start: ErrorModel | None = None) -> ErrorModel:
    """Fit the two factors in turn, by minorise-maximise steps on the counts' likelihood. From a `start`, take fewer."""
    step_of, n_rows = _stacked(runs)
    n_classes, n_steps = step_of.shape[1], int(step_of.max()) + 1
    by_age = np.zeros((n_steps, N_AGES, N_AGES))
    by_pair = np.zeros((2, 2, n_classes, n_classes))
    for run in runs:
        _tally(run.step_of, run.cells, run.counts, by_age, by_pair)

    possible = 1 - np.eye(n_classes) * (not np.trace(by_pair.sum(axis=(0, 1))))
    model = start or ErrorModel(np.zeros(by_age.shape), np.ones(by_pair.shape) * possible)
    strength, affinity = model.strength, model.affinity
    for _ in range(_ROUNDS_FROM_START if start else _ROUNDS):
        for _ in range(2):
            strength = by_age / (_chances(strength, affinity, step_of, n_rows, False)[0] + _TINY)
        affinity = possible * _shrunk(by_pair, _chances(strength, affinity, step_of, n_rows, True)[1])
    return ErrorModel(strength, affinity)


def _stacked(runs: Sequence[Confusions]) -> tuple[Ints, Ints]:
    return np.array([run.step_of for run in runs]), np.array([run.n_rows for run in runs])


@njit(cache=CACHE)
def _tally(step_of: Ints, cells: Ints, counts: Ints, by_age: Floats, by_pair: Floats) -> None:
    for at in range(len(counts)):
        step, true, answer = cells[at, 0], cells[at, 1], cells[at, 2]
        if answer >= 0:
            own = min(step - step_of[true], 2)
            other = min(step - step_of[answer], 2)
            by_age[step, own, other] += counts[at]
            by_pair[min(own, 1), min(other, 1), true, answer] += counts[at]


@njit(cache=CACHE)
def _chances(strength: Floats, affinity: Floats, step_of: Ints, n_rows: Ints, both: bool) -> tuple[Floats, Floats]:
    """For each strength and, if `both`, each affinity: the wrong answers expected through it, divided by it."""
    n_steps, n_classes = len(strength), step_of.shape[1]
    of_strength, of_affinity = np.zeros(strength.shape), np.zeros(affinity.shape)
    # Both are for one class i, by step, by whether i is old, and by the age of the other classes.
    rivals, pulls = np.empty((n_steps + 2, 2, N_AGES)), np.empty((n_steps + 2, 2, N_AGES))
    for run, i in np.ndindex(step_of.shape):
        steps: Ints = step_of[run]
        rivals.fill(0.0)
        pulls.fill(0.0)
        for old in range(2):
            for j in range(n_classes):
                rivals[steps[j], old, 0] += affinity[old, 0, i, j]
                rivals[steps[j] + 1, old, 1] += affinity[old, 1, i, j]
            for step in range(2, n_steps):
                rivals[step, old, 2] = rivals[step - 1, old, 2] + rivals[step - 1, old, 1]
        for step in range(steps[i], n_steps):
            age = min(step - int(steps[i]), 2)
            odds = 0.0
            for other in range(N_AGES):
                odds += strength[step, age, other] * rivals[step, min(age, 1), other]
            right = n_rows[run, i] / (1 + odds)
            for other in range(N_AGES):
                of_strength[step, age, other] += right * rivals[step, min(age, 1), other]
                pulls[step, min(age, 1), other] = right * strength[step, age, other]
        for old in range(2 if both else 0):
            for step in range(n_steps - 1, 1, -1):  # a class stays of age 2 to the end
                pulls[step, old, 2] += pulls[step + 1, old, 2]
            for j in range(n_classes):
                of_affinity[old, 0, i, j] += pulls[steps[j], old, 0]
                of_affinity[old, 1, i, j] += pulls[steps[j] + 1, old, 1] + pulls[steps[j] + 2, old, 2]
    return of_strength, of_affinity


def _shrunk(counts: Floats, chances: Floats) -> Floats:
    """Counts over chances, drawn towards the pair's ratio over all states; and that towards both its directions'."""
    pair_counts, pair_chances = counts.sum(axis=(0, 1)), chances.sum(axis=(0, 1))
    either = (pair_counts + pair_counts.T + _PRIOR_ROWS) / (pair_chances + pair_chances.T + _PRIOR_ROWS)
    pair = (pair_counts + _PRIOR_ROWS) / (pair_chances + _PRIOR_ROWS / either)
    return (counts + _PRIOR_ROWS) / (chances + _PRIOR_ROWS / pair)
