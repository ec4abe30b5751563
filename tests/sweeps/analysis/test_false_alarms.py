"""How often each verdict is given on scores that hold no effect, and that it is given on scores that do.

A rate may pass its level by three standard errors of the simulation.
"""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from sweeps.analysis.questions import as_given
from sweeps.analysis.questions.bounds.estimates import Bounds
from sweeps.analysis.questions.bounds.findings import best_setting
from sweeps.analysis.study.study import Study
from tests.sweeps.analysis.made_up_orders import bare, store

N_SWEEPS = 100
NOISE = 0.02


class Simulated:
    """Class-order sweeps whose scores are drawn anew in memory, since storing each would take most of the time."""

    def __init__(self, path, names, configs=("x",), n_reruns=0):
        def trial(config, number, name, **columns):
            steps = {"class_order": ["a", f"{number}"], "task_sizes": [1, 1]}
            return bare(config, name, **steps, **columns)

        trials = [trial(config, *each) for config in configs for each in enumerate(names)]
        reruns = [trial(config, *each, repeat=-1) for config in configs for each in enumerate(names[:n_reruns])]
        self.stored, self.random = store(path, trials, reruns=reruns), np.random.default_rng(0)

    def study(self, effect):
        for frame in (self.stored.trials, self.stored.reruns):
            accuracy = 0.7 + NOISE * self.random.normal(size=len(frame)) + effect(frame)
            frame["avg_incremental_accuracy"], frame["final_error"] = accuracy, 1 - accuracy
        return Study(self.stored)

    def rate(self, claims, effect=lambda frame: 0, n_sweeps=N_SWEEPS):
        return np.mean([claims(self.study(effect)) for _ in range(n_sweeps)])

    def check(self, claims, level, effect):
        assert self.rate(claims) <= allowed(level, N_SWEEPS)
        assert self.rate(claims, effect, n_sweeps=10) >= 0.8


def allowed(level, n):
    return level + 3 * math.sqrt(level * (1 - level) / n)


def randoms(count):
    return [f"random-{number}" for number in range(count)]


def lead_of(column, value, size=6 * NOISE):
    return lambda frame: size * (frame[column] == value)


def recommends(study):
    return study.verdicts[study.leader.label].recommended is not None


def test_order_matters(tmp_path):
    def claims(study):
        return any(verdict.order_matters for verdict in study.verdicts.values())

    def by_order(frame):
        return 6 * NOISE * np.cos(frame["order_id"].str.removeprefix("random-").astype(int))

    Simulated(tmp_path, randoms(30), "wxyz", n_reruns=10).check(claims, 0.025, by_order)


def test_the_best_of_twenty_fixed_orders(tmp_path):
    """Among 100 random orders, the best of 20 arbitrary ones beats them all in one sweep of six."""
    fixed = [f"fixed-{number}" for number in range(20)]
    assert Simulated(tmp_path, [*randoms(100), *fixed]).rate(recommends) <= allowed(0.025, N_SWEEPS)


def test_the_best_of_three_curricula(tmp_path):
    names = [*randoms(100), "greedy", "optimal", "fixed-0"]
    Simulated(tmp_path, names).check(recommends, 0.05, lead_of("order_id", "greedy"))


def test_the_best_random_order(tmp_path):
    Simulated(tmp_path, randoms(50), n_reruns=10).check(recommends, 0.025, lead_of("order_id", "random-20", 0.2))


def test_the_given_order_hurts_or_helps(tmp_path):
    def claims(study):
        verdict = as_given.sentence(study, study.leader)
        return "order hurts" in verdict or "order helps" in verdict

    Simulated(tmp_path, [*randoms(80), "as-given"]).check(claims, 0.05, lead_of("order_id", "as-given", -0.1))


@pytest.mark.parametrize(("n_orders", "configs"), [(4, "xy"), (20, "xy"), (20, "vwxyz")])
def test_a_learner_is_better(tmp_path, n_orders, configs):
    def claims(study):
        return study.leads.contest(study.plain, study.score_column).has_winner

    Simulated(tmp_path, randoms(n_orders), configs).check(claims, 0.05, lead_of("config", "y"))


def test_a_feature_setting_is_best():
    def claims(*errors):
        found = np.sort(random.binomial(500, errors) / 500)
        ranking = [(SimpleNamespace(k=1, n_rows=500, setting="s"), Bounds(error / 2, error)) for error in found]
        return "separates the classes best" in best_setting(SimpleNamespace(ranking=ranking, lead=ranking[0][0]))

    random = np.random.default_rng(0)
    assert np.mean([claims(0.2, 0.2) for _ in range(1000)]) <= allowed(0.05, 1000)
    assert np.mean([claims(0.1, 0.2, 0.2) for _ in range(100)]) >= 0.8
