"""Intervals and tests, against SciPy and by simulation."""

import numpy as np
import pytest
from scipy import stats

from sweeps.analysis.significance import Doubt, difference, discoveries, doubt_of_mean, p_of_spread


def test_two_doubts_give_welchs_interval():
    first, second = np.random.default_rng(0).normal(size=7), np.random.default_rng(1).normal(1, 3, size=12)
    ours = difference(first.mean() - second.mean(), [doubt_of_mean(first), doubt_of_mean(second)])
    welch = stats.ttest_ind(first, second, equal_var=False)
    assert (ours.low, ours.high, ours.p) == pytest.approx((*welch.confidence_interval(), welch.pvalue))


def test_one_value_rounding_and_less_than_the_least_are_never_clear():
    assert not difference(0.8, [doubt_of_mean([0.8])]).is_clear
    assert not difference(0.1 + 0.2 - 0.3, [Doubt(0, 9)]).is_clear
    assert not difference(0.00085, [Doubt(1e-12, 99)], least=1 / 719).is_clear
    assert difference(0.002, [Doubt(1e-12, 99)], least=1 / 719).is_ahead


def test_the_interval_of_the_best_covers_its_truth():
    random = np.random.default_rng(0)
    best = random.normal(size=(2000, 50)).max(axis=1)
    noises = random.chisquare(10, 2000) / 10
    alarms = [
        difference(gain, [Doubt(noise, 10).of_the_best(50)]).is_ahead for gain, noise in zip(best, noises, strict=True)
    ]
    assert np.mean(alarms) <= 0.025


def test_discoveries_are_scipys():
    for p_values in np.random.default_rng(0).random((50, 8)) ** 4:
        assert discoveries(p_values, 0.05) == (stats.false_discovery_control(p_values) <= 0.05).tolist()


def spread_rate(effect, luck, noise, luck_of_runs, n_reruns, n_sweeps=300):
    """Orders share their luck in three directions, as they do when they share their classes."""
    random, claims = np.random.default_rng(0), []
    for _ in range(n_sweeps):
        fixed = effect * random.normal(size=(40, 1)) + luck * random.normal(size=(40, 3)) @ random.normal(size=(3, 20))
        first, again = fixed + noise * random.normal(size=(2, 40, 1)) + luck_of_runs * random.normal(size=(2, 40, 20))
        claims.append(p_of_spread(first, (again - first)[:n_reruns], np.arange(n_reruns)) <= 0.05)
    return np.mean(claims)


@pytest.mark.parametrize("sources", [(3, 0, 0), (0, 1, 0), (0, 0, 4), (3, 1, 0), (3, 1, 4), (1, 0.3, 4)])
@pytest.mark.parametrize("n_reruns", [10, 40])
def test_a_spread_is_found_only_if_orders_have_an_effect(sources, n_reruns):
    assert spread_rate(0, *sources, n_reruns) <= 0.05 + 2.5 * np.sqrt(0.05 * 0.95 / 300)
    assert spread_rate(5, *sources, n_reruns, n_sweeps=30) >= 0.9
