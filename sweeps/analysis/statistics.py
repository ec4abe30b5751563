"""Spreads and intervals over independent orders. docs/methods/statistics.md gives the formulas.

Every function takes one value (or curve) per order: average an order's repeats first. Intervals are 95 % bootstrap
intervals from a fixed seed, so equal input gives equal output.
"""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Errors are ratios of row counts, so a smaller difference between two of them is rounding.
TIE = 1e-12

_MIN_ORDERS = 10
_TAILS = (0.025, 0.975)
_Z = NormalDist().inv_cdf(_TAILS[1])
_RESAMPLES = 2000
_BLOCK = 250
# A larger sample is resampled at this size and the result rescaled, so that the cost stops growing.
_MAX_DRAW = 500


class Estimate(NamedTuple):
    """A value and its 95 % interval. Whatever the trials do not support is NaN."""

    value: float
    low: float = math.nan
    high: float = math.nan


def spread(values: ArrayLike, ddof: int = 1) -> float:
    """The standard deviation: exactly 0 for tied values, and NaN for fewer than two."""
    sample = np.asarray(values, dtype=float)
    if len(sample) < 2:
        return math.nan
    return float(sample.std(ddof=ddof)) if np.ptp(sample) > TIE else 0.0


def mean_interval(values: ArrayLike) -> tuple[float, float]:
    """The percentile bootstrap interval, widened as Student's t widens a normal one. NaN for fewer than two values."""
    sample = np.sort(np.asarray(values, dtype=float))
    n = len(sample)
    if n < 2:
        return math.nan, math.nan
    mean = sample.mean()
    if n < _MIN_ORDERS:  # too few distinct resamples: Student's own interval
        reach = np.array([-1, 1]) * _student(n) * spread(sample) / math.sqrt(n)
    else:
        size = min(n, _MAX_DRAW)
        shifts = np.concatenate([(sample.take(draws) - mean).mean(axis=1) for draws in _resamples(n, size)])
        reach = np.quantile(shifts, _TAILS) * math.sqrt(size / (n - 1)) * _student(n) / _Z
    return float(mean + reach[0]), float(mean + reach[1])


def spread_interval(curves: ArrayLike, estimate: float, n_orders: int) -> tuple[float, float]:
    """The studentised bootstrap interval of a standard deviation over orders, averaged along the curve.

    `curves` has a row, or a single value, for each of some of the `n_orders` orders behind `estimate`.
    It sets the interval's relative width.
    """
    sample = np.asarray(curves, dtype=float)[:_MAX_DRAW]
    n = len(sample)
    if n < _MIN_ORDERS:
        return math.nan, math.nan
    if estimate == 0:
        return 0.0, 0.0
    sample = sample.reshape(n, -1)
    sample = sample[:, np.ptp(sample, axis=0) > TIE]
    if not sample.size:
        return math.nan, math.nan
    sample = sample - sample.mean(axis=0)
    (centre,), (error,) = _spread_and_error(sample, np.full((1, n), 1 / n))
    # A resample of one value, or of two equally common ones, has no first-order error to divide by.
    floor = max(error / 2, centre / math.sqrt(n))
    error = max(error, floor)
    pivots = []
    for draws in _resamples(n, n):
        cells = draws + n * np.arange(len(draws))[:, None]
        weights = np.bincount(cells.ravel(), minlength=draws.size).reshape(draws.shape) / n
        spreads, errors = _spread_and_error(sample, weights)
        pivots.append((spreads - centre) / np.maximum(errors, floor))
    high, low = 1 - np.quantile(np.concatenate(pivots), _TAILS) * error / centre * math.sqrt(n / n_orders)
    # The pivots aim at the deviation that divides by n, and `estimate` divides by n - 1.
    plug_in = estimate * math.sqrt(1 - 1 / n_orders)
    return min(estimate, max(0.0, float(plug_in * low))), max(estimate, float(plug_in * high))


def split_spread(scores: ArrayLike) -> tuple[float, float]:
    """The standard deviations due to the order and to the seed, from a full table of orders by seeds.

    Their squares add up to the variance of one trial. What order and seed do only together counts as the seed's.
    """
    table = np.asarray(scores, dtype=float)
    n_orders, n_seeds = table.shape
    if n_orders < 2 or n_seeds < 2:
        return math.nan, math.nan
    within = table - table.mean(axis=1, keepdims=True)
    residual = np.square(within - within.mean(axis=0)).sum() / ((n_orders - 1) * (n_seeds - 1))
    order = math.sqrt(max(0.0, table.mean(axis=1).var(ddof=1) - residual / n_seeds))
    seed = math.sqrt(np.square(within).sum() / (n_orders * (n_seeds - 1)))
    return (order if order > TIE else 0.0), (seed if seed > TIE else 0.0)


def share_explained(values: ArrayLike, by: ArrayLike) -> float:
    """The share of the values' variance that rises and falls with `by`: the adjusted R², and at least 0."""
    n = np.size(values)
    if n < _MIN_ORDERS or not spread(values):
        return math.nan
    correlation = max(0.0, np.corrcoef(np.asarray(values), np.asarray(by))[0, 1]) if spread(by) else 0.0
    return float(max(0.0, 1 - (1 - correlation**2) * (n - 1) / (n - 2)))


def share_beaten(error: float, others: ArrayLike) -> float:
    """The share of `others` with a higher error. A tie counts half."""
    margins = np.asarray(others, dtype=float) - error
    return float(np.mean(margins > TIE) + np.mean(np.abs(margins) <= TIE) / 2)


def orders_needed(deviation: float, precision: float) -> int:
    """How many orders with this standard deviation give their mean to within plus or minus `precision`."""
    n = max(2, math.ceil((_Z * deviation / precision) ** 2))
    while n < 1e9 and _student(n) * deviation / math.sqrt(n) > precision:
        n += 1
    return n


def _student(n: int, level: float = _TAILS[1]) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(n - 1, level))


@lru_cache(maxsize=3)
def _resamples(n: int, size: int) -> NDArray[np.int32]:
    """Bootstrap draws, in blocks that fit the processor's cache. Most intervals of a sweep ask for the same ones."""
    return np.random.default_rng(0).integers(n, size=(_RESAMPLES // _BLOCK, _BLOCK, size), dtype=np.int32)


def _spread_and_error(sample: NDArray, weights: NDArray) -> tuple[NDArray, NDArray]:
    """Per row of weights: the columns' mean standard deviation, and the deviation of the orders' influence on it."""
    squares = np.square(sample)
    means = weights @ sample
    deviations = np.sqrt(np.maximum(weights @ squares - np.square(means), 0))
    # A column that a resample leaves constant keeps a trace of rounding, which must not be divided by.
    varies = deviations > 1e-6 * np.abs(sample).max(axis=0)
    slopes = np.divide(0.5 / sample.shape[1], deviations, out=np.zeros_like(deviations), where=varies)
    influence = slopes @ squares.T - 2 * (slopes * means) @ sample.T
    influence -= (weights * influence).sum(axis=1, keepdims=True)
    return deviations.mean(axis=1), np.sqrt((weights * np.square(influence)).sum(axis=1))
