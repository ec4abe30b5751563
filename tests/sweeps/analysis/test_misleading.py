"""Results that invite a wrong sentence."""

import itertools

import numpy as np
import pandas as pd
import pytest

from sweeps.analysis.questions import analyse
from sweeps.analysis.summary import HOW_MUCH, WHICH_LEARNER, WHICH_ORDER
from sweeps.reports.terminal import print_summary
from tests.sweeps import running
from tests.sweeps.analysis.made_up_orders import class_trial, store
from tests.sweeps.analysis.test_orders import of_samples, randoms, run_named, says
from tests.sweeps.reports.folders import table_named

SIZES = dict.fromkeys("abcde", 2)
ORDERS = [list(order) for order in itertools.permutations(SIZES)]


def scored(config, name, order, average, final, **columns):
    columns |= {"avg_incremental_accuracy": average, "final_error": 1 - final}
    return class_trial(config, name, order, SIZES, [3, 2], np.random.default_rng(0), every="step", **columns)


def test_learners_are_compared_at_the_points_that_they_share(tmp_path):
    """The learner that is scored less often skips the high errors of the start, and is worse at every point."""
    rare = randoms("rare", [[0.9, 0.25 + n / 1000, 0.5, 0.15] for n in range(12)])
    for trial in rare:
        trial.tables["curves"] = trial.tables["curves"][1::2]
        trial.row["mean_error"] = np.mean(list(trial.curve("error_all").values()))
    analysis = of_samples(tmp_path, rare + randoms("often", [[0.9, 0.2, 0.5, 0.1]] * 12))
    assert analysis.answers[WHICH_LEARNER].startswith("often is better than rare by 5.2")
    assert run_named(analysis, "often").metrics["mean_error"] == pytest.approx(0.15)


def test_the_summary_takes_the_shared_points_and_the_stored_column_its_own(tmp_path):
    sgd = {"type": "sklearn.linear_model.SGDClassifier", "name": "sgd", "batch_size": 50}
    results = running.store(running.spec_of("sample-order", ["streaming-lda", sgd], orders={"count": 3}), tmp_path)
    curves = results.curves.merge(results.trials[["trial_id", "config"]])
    shared = curves[curves["n_samples"].isin(curves.query("config == 'sgd'")["n_samples"])]
    assert results.summary["mean_error"].to_dict() == pytest.approx(dict(shared.groupby("config")["error_all"].mean()))
    stored = results.trials.groupby("config")["mean_error"].mean()
    assert dict(stored) == pytest.approx(dict(curves.groupby("config")["error_all"].mean()))


@pytest.mark.parametrize(("final", "warns"), [(0.5, True), (0.9, False)])
def test_an_order_that_ends_with_a_worse_model_is_not_simply_recommended(tmp_path, final, warns):
    trials = [scored("x", f"random-{n}", ORDERS[n], 0.7 + n / 1000, 0.6) for n in range(30)]
    trials += [scored("x", "optimal", ORDERS[40], 0.9, final), scored("x", "worst", ORDERS[50], 0.6, 0.8)]
    answer = analyse(store(tmp_path, trials, classes=SIZES, every="step")).answers[WHICH_ORDER]
    assert answer.startswith("For x, use the order optimal")
    assert ("but loses 10.0 points in final accuracy" in answer) == warns


def test_a_learner_that_leads_in_each_of_120_fixed_orders_is_named_in_few_lines(tmp_path, capsys):
    trials = [
        scored(config, f"fixed-{n}", order, accuracy + n / 1000, 0.5)
        for config, accuracy in (("weak", 0.4), ("strong", 0.72))
        for n, order in enumerate(ORDERS)
    ]
    analysis = analyse(store(tmp_path, trials, classes=SIZES, every="step"))
    assert analysis.answers[WHICH_LEARNER].startswith("strong is better than weak by 32.0 points")
    assert len(analysis.opening_plots[0].draw().legends[0].texts) == 2
    print_summary(analysis.summary("", []))
    assert len(capsys.readouterr().out.splitlines()) <= 50


def test_fifty_configurations_take_few_lines_in_a_narrow_window(tmp_path, capsys, monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "80"}.items():
        monkeypatch.setenv(name, value)
    names = [f"online-logistic learning_rate=0.{number} l2=0.001" for number in range(50)]
    trials = [
        scored(name, f"random-{n}", ORDERS[n], 0.5 + n / 100, 0.5, learner="online-logistic")
        for name in names
        for n in range(3)
    ]
    print_summary(analyse(store(tmp_path, trials, classes=SIZES, every="step")).summary("", []))
    assert len(capsys.readouterr().out.splitlines()) <= 50


@pytest.mark.parametrize(("slope", "claimed"), [(0, False), (1e-7, True)])
def test_rows_left_over_at_the_end_make_no_learner_slow(tmp_path, slope, claimed):
    ends = np.array([200, 400, 600, 800, 804])
    seconds = 1e-3 / np.diff(ends, prepend=0) + slope * ends
    assert says(of_samples(tmp_path, timed_trials(ends, [seconds] * 8)), "slows down") == claimed


def timed_trials(ends, seconds_of_each):
    trials = randoms("x", [[0.1] * ends[-1]] * len(seconds_of_each))
    for trial, seconds in zip(trials, seconds_of_each, strict=True):
        trial.tables["timings"] = pd.DataFrame({"n_samples": ends, "seconds_per_sample": seconds}).to_dict("records")
    return trials


@pytest.mark.parametrize(("n_trials", "n_disturbed"), [(2, 2), (12, 8)])
def test_a_busy_machine_makes_no_learner_slow(tmp_path, n_trials, n_disturbed):
    seconds = np.full((n_trials, 4), 1e-4)
    seconds[:n_disturbed, -1] *= 10
    analysis = of_samples(tmp_path, timed_trials(np.array([20, 40, 60, 80]), seconds))
    assert table_named(analysis, "time")[0]["Growth"] > 2.6
    assert not says(analysis, "slows down")


def test_a_spread_that_reruns_show_too_is_not_credited_to_order(tmp_path):
    noise = np.random.default_rng(0).normal(0.7, 0.02, (2, 30))
    trials, reruns = ([scored("x", f"random-{n}", ORDERS[n], row[n], row[n]) for n in range(30)] for row in noise)
    answers = analyse(store(tmp_path, trials, classes=SIZES, every="step", reruns=reruns[:10])).answers
    assert answers[HOW_MUCH].startswith("Order is not shown to matter to x")
    assert answers[WHICH_ORDER].startswith("None is recommended")
