"""Verdicts of real sweeps must hold on new rows. benchmarks/bench_verdicts.py runs the same at length."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier

import sweeps
from benchmarks.simulated_sweeps import CASES, World, claims_an_effect, gains_cover, leads_cover
from sweeps.analysis.summary import HOW_MUCH, WHICH_LEARNER, WHICH_ORDER
from sweeps.analysis.wording import step_list
from tests.sweeps.running import blobs, spec_of, store

BY_STEP = {"every": "step"}


def digits(learners, **orders):
    return spec_of("class-order", learners, {"source": "digits"}, orders={"increment": 2, **orders}, scoring=BY_STEP)


@pytest.mark.parametrize("case", CASES)
def test_no_effect_is_claimed_where_there_is_none(case):
    n_test = 800 if case == "drifting" else 100
    studies = [World(case, False, seed).study(n_test, draw=0) for seed in range(6)]
    assert all(study.plain[0].spread("shown").value > 0.003 for study in studies)  # which the test rows' luck gives
    assert sum(map(claims_an_effect, studies)) <= 1


@pytest.mark.parametrize("case", ["class", "sample", "grouped"])
def test_intervals_hold_what_fresh_rows_show(case):
    world = World(case, True, seed=0)
    truth = world.truth(n_test=6000)
    studies = [world.study(200, draw) for draw in range(5)]
    for covers in (gains_cover, leads_cover):
        assert np.mean([hit for study in studies for hit in covers(study, truth)]) >= 0.8


def test_every_place_shows_the_same_verdicts(tmp_path):
    spec = digits(["nearest-mean", "online-logistic"], count=60)
    results = sweeps.run(spec, tmp_path, executor="serial", tracking=False)
    verdicts, summary = results.verdicts, json.loads((tmp_path / "summary.json").read_text())
    assert verdicts["order_matters"].all()
    assert not verdicts["order_matters_final"]["nearest-mean"]
    logistic, nearest_mean = summary["answers"][HOW_MUCH].split("\n")
    assert ("changes the final model" in logistic) == verdicts["order_matters_final"]["online-logistic"]
    assert nearest_mean.startswith("Every order gives nearest-mean the same model")
    verdict = verdicts.loc["nearest-mean"]
    assert 0 < verdict.gain_low < verdict.gain < verdict.gain_high
    [order] = results.trials.query("config == 'nearest-mean' and order_id == @verdict.recommended")["class_order"]
    assert [results.classes[index] for step in results.easiest_order("nearest-mean") for index in step] == list(order)
    assert pd.read_csv(tmp_path / "orders" / "nearest-mean.csv", dtype=str)["label"].tolist() == list(order)
    [run] = [run for run in summary["runs"] if run["name"] == "nearest-mean"]
    assert (run["params"]["recommended"], run["metrics"]["gain_low"]) == (verdict.recommended, verdict.gain_low)
    lead = results.comparisons.set_index("measure").loc["final_accuracy"]
    finals = results.summary["final_accuracy"]
    assert (lead.better, lead.lead) == ("nearest-mean", pytest.approx(finals[lead["first"]] - finals[lead.second]))


@pytest.mark.parametrize("count", [0, 5])
def test_the_best_of_all_orders_is_picked_on_other_rows_than_its_gain_is_measured_on(tmp_path, count):
    spec = digits(["nearest-mean"], count=count, exhaustive=True, fixed=[] if count else ["seed-1993"])
    results = store(spec | {"data": {"source": "digits", "test": 0.7}}, tmp_path)
    [verdict], [pick] = results.verdicts.itertuples(), results.picks.itertuples()
    assert verdict.recommended == "all"
    assert verdict.gain == pytest.approx(pick.gain_by_part[1::2].mean())
    assert [results.classes[index] for step in results.easiest_order() for index in step] == list(pick.class_order)
    assert step_list(list(pick.class_order), [2] * 5) in results.findings[1]


def test_a_refitted_forest_differs_by_chance_alone(tmp_path):
    forest = {"type": ExtraTreesClassifier, "params": {"n_estimators": 2, "bootstrap": True}}
    results = store(spec_of("sample-order", [forest], orders={"count": 20}, scoring=BY_STEP), tmp_path)
    assert results.summary["final_accuracy_std"].item() > 0.01
    assert results.findings[0].startswith("Order is not shown to matter")


def test_skewed_classes_bring_in_the_balanced_accuracy(tmp_path):
    random = np.random.default_rng(0)
    y = np.arange(6000) < 180
    X = random.normal(size=(6000, 2)) + 1.6 * y[:, None]
    spec = spec_of("sample-order", ["nearest-mean", "online-logistic"], {"source": (X, y)}, orders={"count": 12})
    results = store(spec | {"scoring": {"every": 600}}, tmp_path)
    better = results.comparisons.set_index("measure")["better"]
    assert (better["final_accuracy"], better["balanced_accuracy"]) == ("online-logistic", "nearest-mean")
    assert "balanced accuracy counts too: nearest-mean is better" in results.findings[2]
    assert "balanced_accuracy" in results.summary


def test_methods_meet_methods_and_settings_meet_settings(tmp_path):
    grid = {"type": "streaming-lda", "grid": {"ridge": [0.01, 0.011, 0.012]}}
    both = store(digits([grid, "online-logistic"], count=12), tmp_path)._analysis
    assert "is better than online-logistic" in both.answers[WHICH_LEARNER]
    assert [len(both.answers[question].split("\n")) for question in (HOW_MUCH, WHICH_ORDER)] == [3, 2]
    assert "describe the best of the 3 settings of streaming-lda alone" in both.findings[0]
    alone = store(digits([grid], count=12), tmp_path)
    assert "Among the 3 settings of streaming-lda" in alone.findings[2]
    assert alone.comparisons["better"].isna().all()


def test_of_all_orders_the_one_that_ends_best_is_named_too(tmp_path):
    tasks = [[0, 1, 2], [3, 5], [4, 6, 7], [8, 9]]
    spec = spec_of("class-order", ["online-logistic"], {"source": "digits"}, orders={"count": "all", "tasks": tasks})
    results = store(spec | {"scoring": BY_STEP}, tmp_path)
    finisher = results.trials.loc[results.trials["final_error"].idxmin()]
    assert step_list(list(finisher.class_order), finisher.task_sizes) in results.findings[1]


def test_a_few_test_groups_allow_no_claim_and_the_answer_says_so(tmp_path):
    X, y = blobs(sizes=[200] * 5)
    frame = pd.DataFrame(X).add_prefix("x").assign(person=np.arange(len(y)) % 10, label=y)
    data = {"source": frame, "label": "label", "group": "person"}
    results = store(spec_of("class-order", ["nearest-mean"], data, orders={"count": 30}, scoring=BY_STEP), tmp_path)
    assert len(results.trials["final_error_by_part"][0]) == 4
    assert not results.verdicts["order_matters"].item()
    assert any("there are only 4 groups" in finding for finding in results.findings)


def test_a_stream_in_the_order_of_its_time_gets_no_recommendation(tmp_path):
    X, y = blobs(sizes=[200] * 5)
    frame = pd.DataFrame(X).add_prefix("x").assign(day=np.arange(len(y)), label=y)
    orders = {"count": 5, "sample_curricula": ["typical-first-per-class"]}
    spec = spec_of("sample-order", ["nearest-mean"], {"source": frame, "label": "label", "time": "day"}, orders=orders)
    results = store(spec, tmp_path)
    assert results.verdicts["recommended"].isna().all()
    assert "the rows come in the order of their time" in results.findings[1]


def test_a_learner_that_never_learns_new_classes_is_not_praised_for_forgetting_nothing(tmp_path):
    stages = {"counts": [[60] * 6 + [0] * 4, [10] * 6 + [60] * 2 + [0] * 2, [5] * 8 + [60] * 2], "trials": 4}
    results = store(spec_of("stages", ["learnpp", "online-logistic"], {"source": "digits"}, stages=stages), tmp_path)
    assert results.summary["forgetting"].idxmin() == "learnpp"
    [finding] = [finding for finding in results.findings if "forgets" in finding]
    assert "learnpp" not in finding
