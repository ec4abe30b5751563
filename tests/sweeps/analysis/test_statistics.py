"""Coverage by simulation, and values worked by hand."""

import math

import numpy as np
import pytest
from scipy import stats

from sweeps.analysis import statistics

N_SIMULATIONS = 200
# 95 % less three standard errors of the simulation, and the most that is not plainly too wide.
COVERAGE = (0.90, 0.995)


def coverage(interval_of, truth):
    generator = np.random.default_rng(0)
    intervals = [interval_of(generator) for _ in range(N_SIMULATIONS)]
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize("n", [3, 10, 100, 1000])
def test_the_mean_interval_covers_a_skewed_mean(n):
    assert (
        COVERAGE[0]
        <= coverage(lambda generator: statistics.mean_interval(generator.gamma(9, size=n)), 9)
        <= COVERAGE[1]
    )


@pytest.mark.parametrize("n", [20, 100])
def test_the_spread_interval_covers_a_skewed_deviation(n):
    def interval_of(generator):
        values = generator.gamma(9, size=n)
        return statistics.spread_interval(values, statistics.spread(values), n)

    assert COVERAGE[0] <= coverage(interval_of, 3) <= COVERAGE[1]


@pytest.mark.parametrize(("n", "kept"), [(30, 30), (2000, 60)])
def test_the_spread_interval_covers_the_sensitivity_of_correlated_curves(n, kept):
    def interval_of(generator):
        walks = generator.normal(size=(n, 8)).cumsum(axis=1)
        return statistics.spread_interval(walks[:kept], walks.std(axis=0, ddof=1).mean(), n)

    assert COVERAGE[0] <= coverage(interval_of, np.sqrt(np.arange(1, 9)).mean()) <= COVERAGE[1]


@pytest.mark.parametrize("n", [5, 50, 5000])
def test_the_mean_interval_is_students_on_normal_values_in_any_sequence(n):
    values = np.random.default_rng(n).normal(size=n)
    student = stats.t.interval(0.95, n - 1, values.mean(), stats.sem(values))
    assert statistics.mean_interval(values) == pytest.approx(student, abs=0.05 * np.ptp(student))
    assert statistics.mean_interval(values) == statistics.mean_interval(values[::-1])


def test_too_few_values_give_no_interval():
    assert np.isnan(statistics.mean_interval([0.3])).all()
    assert np.isnan(statistics.spread_interval([0.1, 0.2, 0.4], 0.15, 3)).all()


def test_rounding_is_no_difference():
    assert statistics.spread([0.3, 0.1 + 0.2]) == 0
    assert statistics.share_beaten(0.3, [0.1 + 0.2, 0.2, 0.4, 0.5]) == 0.625


@pytest.mark.parametrize("values", [[0.1] * 19 + [0.2], [0.1, 0.2] * 10])
def test_errors_with_few_distinct_values_get_a_finite_interval(values):
    spread = statistics.spread(values)
    low, high = statistics.spread_interval(values, spread, 20)
    assert 0 <= low <= spread <= high < 0.5
    assert low < high


def test_only_what_moves_with_the_control_is_explained_by_it():
    control, own = np.random.default_rng(0).normal(size=(2, 5000))
    assert statistics.share_explained(control + 2 * own, control) == pytest.approx(1 / 5, abs=0.03)
    assert statistics.share_explained(0.7 + control, control) == pytest.approx(1)
    assert statistics.share_explained(-control, control) == 0
    assert statistics.share_explained(own, np.ones(5000)) == 0
    assert math.isnan(statistics.share_explained(own[:3], control[:3]))


def test_the_split_recovers_both_parts():
    generator = np.random.default_rng(0)
    variances = [
        np.square(statistics.split_spread(generator.normal(0, 2, (10, 1)) + generator.normal(0, 1, 3) + noise))
        for noise in generator.normal(0, 1.5, (2000, 10, 3))
    ]
    assert np.mean(variances, axis=0) == pytest.approx([4, 1 + 1.5**2], rel=0.04)


@pytest.mark.parametrize(("deviation", "precision"), [(0.01, 0.001), (0.001, 0.001), (0.02, 0.03)])
def test_orders_needed_is_the_least_that_suffices(deviation, precision):
    def half_width(n):
        return stats.t.ppf(0.975, n - 1) * deviation / math.sqrt(n)

    needed = statistics.orders_needed(deviation, precision)
    assert half_width(needed) <= precision < half_width(needed - 1)
