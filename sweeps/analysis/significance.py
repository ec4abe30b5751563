"""Whether a difference or a spread would hold on new data. docs/methods/statistics.md gives the methods.

>>> lead = difference(0.03, [doubt_of_mean([0.02, 0.03, 0.04, 0.03]), Doubt(0.005**2, 19)])
>>> round(lead.low, 3), round(lead.high, 3), lead.is_clear
(0.016, 0.044, True)
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from sweeps.analysis.statistics import TIE, Estimate, spread
from sweeps.common.arrays import Floats, Ints

LEVEL = 0.05
_DRAWS = 4096
_DEGREES_OF_DRIFT = 5
_UNSEEN_DRIFT = 2  # the slowest drift moves all stretches alike, and so does not show among them


class Doubt(NamedTuple):
    """The variance that one source adds to an estimate, and the degrees of freedom with which that is known."""

    variance: float
    degrees: float

    def of_the_best(self, n_competing: int) -> "Doubt":
        """Widened, so that it holds for whichever of so many estimates came out highest."""
        usual = stdtrit(self.degrees, 1 - LEVEL / 2)
        widened = stdtrit(self.degrees, 1 - LEVEL / 2 / n_competing)
        return Doubt(self.variance * (widened / usual) ** 2, self.degrees)


@dataclass(frozen=True)
class Difference:
    """With its 95 % interval. `p` is two-sided, and adjusted for the claims that were tested beside it."""

    mean: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan

    @property
    def is_clear(self) -> bool:
        return self.p <= LEVEL

    @property
    def is_ahead(self) -> bool:
        return self.is_clear and self.mean > 0

    @property
    def is_behind(self) -> bool:
        return self.is_clear and self.mean < 0

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.mean, self.low, self.high)

    @property
    def size(self) -> Estimate:
        """The estimate, turned so that it is not negative."""
        return self.estimate if self.mean >= 0 else Estimate(-self.mean, -self.high, -self.low)


def doubt_of_mean(values: ArrayLike) -> Doubt:
    """Of independent values. Its variance is NaN for fewer than two."""
    return Doubt(spread(values) ** 2 / max(1, np.size(values)), np.size(values) - 1)


def doubt_of_drift(by_stretch: Floats) -> Doubt:
    """Of a mean over successive stretches of time, which lie along the last axis.

    What neighbouring stretches share is drift. It may last as long as all of them, so their number does not lessen it.
    """
    n_stretches = by_stretch.shape[-1]
    deviations = by_stretch - by_stretch.mean(axis=-1, keepdims=True)
    shared = (deviations[..., 1:] * deviations[..., :-1]).mean()
    without_drift = -np.square(deviations).mean() / (n_stretches - 1)  # since they add up to 0
    return Doubt(_UNSEEN_DRIFT * max(0.0, float(shared - without_drift)), _DEGREES_OF_DRIFT)


def difference(mean: float, doubts: Sequence[Doubt], least: float = 0.0, n_claims: int = 1) -> Difference:
    """Student's interval from the summed variances, with Satterthwaite's degrees of freedom.

    A difference below `least` is never clear.
    """
    mean = 0.0 if abs(mean) <= TIE else float(mean)
    variance = sum(doubt.variance for doubt in doubts)
    if math.isnan(variance + mean):
        return Difference(mean)
    reach = 0.0
    p = 0.0
    if variance > 0:
        degrees = 1 / sum((doubt.variance / variance) ** 2 / doubt.degrees for doubt in doubts)
        reach = float(stdtrit(degrees, 1 - LEVEL / 2)) * math.sqrt(variance)
        p = 2 * float(stdtr(degrees, -abs(mean) / math.sqrt(variance)))
    if abs(mean) < max(least - TIE, TIE):
        p = 1.0
    return Difference(mean, mean - reach, mean + reach, min(1.0, p * n_claims))


def p_of_spread(scores: Floats, changes: Floats, rerun: Ints, *, may_drift: bool = False) -> float:
    """How often runs would spread this far if their orders had no effect.

    `scores` has a row for each order, and a column for each part of the test rows. `changes` says the same of how the
    scores in the rows `rerun` moved when those orders ran again. One column leaves the test rows' luck uncounted.
    """
    n_orders, n_parts = scores.shape
    if not spread(scores.mean(axis=1)) > 0:
        return 1.0
    degrees = len(changes)
    if degrees > 1:  # what the first runs owe to the seed that they share spreads no orders
        changes = changes - changes.mean()
        degrees -= 1
    means = scores.copy()
    if len(rerun):  # or else the changes are those of another order
        means[rerun] += changes / 2
    share_of_noise = 1 - len(rerun) / n_orders / 2  # the mean of two runs has half of it
    covariance = np.atleast_2d(np.cov(means, rowvar=False))
    noise = share_of_noise * np.square(changes.mean(axis=1)).sum() / degrees / 2
    by_chance = noise * _variance_ratios(n_orders - 1, degrees)
    if n_parts > 1:
        # An order's luck in one part says nothing of its luck in another, so each part's sign could as well be turned.
        signs = _signs(n_parts)
        luck = np.vecdot(signs @ covariance, signs) / n_parts**2
        counted_in_both = share_of_noise * changes.var(axis=1, ddof=1).mean() / n_parts / 2
        by_chance = by_chance + np.maximum(luck - counted_in_both, 0)
        if may_drift:
            drift = doubt_of_drift(means - means.mean(axis=0))
            by_chance = by_chance + drift.variance * _variance_ratios(n_orders - 1, _DEGREES_OF_DRIFT)
    n_as_wide = np.count_nonzero(by_chance >= covariance.mean() * (1 - 1e-9))
    return (1 + n_as_wide) / (1 + _DRAWS)


def discoveries(p_values: Sequence[float], level: float) -> list[bool]:
    """Which claims hold, by Benjamini and Hochberg's rule. If none is true, any is made with a chance of `level`.

    >>> discoveries([0.03, 0.01, 0.4], level=0.05)
    [True, True, False]
    """
    ranked = np.sort(p_values)
    passing = ranked[ranked <= level * np.arange(1, len(ranked) + 1) / max(1, len(ranked))]
    return [bool(p <= passing.max(initial=-1)) for p in p_values]


@lru_cache(maxsize=8)
def _signs(n_parts: int) -> Floats:
    return np.random.default_rng(0).choice([-1.0, 1.0], (_DRAWS, n_parts))


@lru_cache(maxsize=8)
def _variance_ratios(degrees: int, degrees_of_noise: int) -> Floats:
    return np.random.default_rng(1).f(degrees, degrees_of_noise, _DRAWS)
