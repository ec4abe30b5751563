"""`sweeps curriculum`, `sweeps presets`, and how `sweeps run` ends."""

import json

import numpy as np
import pandas as pd
import pytest

import sweeps
from sweeps.spec import presets
from sweeps.spec.loading import load_spec
from tests.servers import free_port
from tests.shared_data import ROOT, shared_path
from tests.sweeps.experiment.plain import Problem
from tests.sweeps.running import command, write_blobs


def advice(*arguments):
    result = command("curriculum", *arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_the_recommended_order_is_the_best_of_all_permutations(tmp_path):
    problem = Problem(tmp_path)
    found = advice(problem.data["source"], "--increment", 2, "--set", "features.scale=none")
    totals = problem.total_bounds([2, 4, 5])
    assert (found["method"], found["proven"]) == ("optimal", True)
    assert [found["total"], totals[tuple(found["order"])]] == pytest.approx([min(totals.values())] * 2)
    assert totals[tuple(found["hardest_order"])] == pytest.approx(max(totals.values()))
    assert [problem.classes[index] for index in found["class_order"]] == found["order"]
    pair = found["confused_pairs"][0]
    assert pair["knn_error"] == pytest.approx(problem.knn_error(pair["classes"]))


def test_the_words_name_the_scaling_and_end_in_a_list_for_other_frameworks(tmp_path):
    file = write_blobs(tmp_path / "numbers.csv", labels=[3, 10, 200])
    text = command("curriculum", file, "--label", "animal").stdout
    assert "scale = standard" in text
    assert "can lower the final accuracy" in text
    assert sorted(json.loads(text.splitlines()[-1])) == [0, 1, 2]


def test_classes_that_are_never_confused_get_a_warning(tmp_path):
    labels = np.repeat(np.arange(4), 10)
    pd.DataFrame({"x": labels * 100 + np.linspace(0, 1, 40), "class": labels}).to_csv(tmp_path / "far.csv", index=False)
    assert "means little" in command("curriculum", tmp_path / "far.csv").stderr


@pytest.mark.parametrize("name", presets.names())
def test_a_printed_preset_is_a_valid_spec(name, tmp_path):
    (tmp_path / "copy.toml").write_text(command("presets", name).stdout, encoding="utf-8")
    assert load_spec(tmp_path / "copy.toml").spec.name == name
    assert name in command("presets").stdout


def test_a_paper_plans_all_its_presets_from_local_files(tmp_path):
    shared_path("optdigits"), shared_path("gas-drift")
    text = command("run", "erdem", "--data", ROOT, "--out", tmp_path, "--set", "stages.trials=2", "--dry-run").stdout
    assert text.count("Plan: 10 trials of 5 configurations") == 2
    assert "Stages: 1,500, 1,100, 1,400 training rows; 1,119 test rows" in text


def test_an_address_at_which_no_ray_listens_is_refused(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    result = command("run", "quickstart", "--address", address, "--out", tmp_path, "--no-tracking")
    assert result.exit_code == 2
    assert f"Cannot connect to Ray at {address}" in result.stderr


def test_failed_trials_give_status_1_and_a_server_that_is_down_costs_nothing(tmp_path):
    broken = 'learners=["nearest-mean", {type="sklearn.naive_bayes.MultinomialNB"}]'  # refuses negative features
    changes = [f"data.source={write_blobs(tmp_path / 'animals.csv')}", "orders.count=2", broken]
    options = ["--executor=serial", "--out", tmp_path / "out", "--tracking-uri", "http://ann:hunter2@127.0.0.1:1"]
    result = command("run", "quickstart", *options, *(f"--set={change}" for change in changes))
    assert result.exit_code == 1
    assert "3 of 6 trials failed" in result.stderr
    assert f"catch up later with: sweeps track {tmp_path / 'out'}" in result.stderr
    assert "nearest-mean" in result.stdout
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "Negative values" in page
    assert "hunter2" not in result.output + page


def test_a_learners_own_order_is_searched_and_confirmed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = "--learner", "online-logistic", "--increment", 2, "--set", "search.budget=40"
    found, by_bounds = advice("digits", *options, "--objective", "FINAL", "--out", "kept"), advice("digits")
    assert (found.keys(), by_bounds["confirmation"]) == (by_bounds.keys(), None)
    results = sweeps.load("kept")
    assert results.spec["search"]["objective"] == "final"
    assert (tmp_path / "kept" / "report.html").exists()
    assert [[int(label) for label in task] for task in found["tasks"]] == results.easiest_order()
    assert found["class_order"] == [int(label) for label in found["order"]]
    final = found["confirmation"]["final_accuracy"]
    assert 0 < final["low"] < final["gain"] == pytest.approx(final["searched"] - final["random"])

    text = command("curriculum", "digits", *options, "--objective", "final").stdout
    assert "the best found for final accuracy:\n  ({}, {}) -> (".format(*found["order"]) in text
    assert json.loads(text.splitlines()[-1]) == found["class_order"]
    assert [each.name for each in tmp_path.iterdir()] == ["kept"]


def test_without_a_clear_gain_no_order_is_printed(tmp_path):
    arguments = write_blobs(tmp_path / "animals.csv"), "--learner", "nearest-mean", "--objective", "final"
    assert advice(*arguments, "--replay", 7, "--set", "search.budget=2", "--out", tmp_path / "out")["confirmation"]
    assert sweeps.load(tmp_path / "out").spec["learners"][0]["replay"] == 7
    text = command("curriculum", *arguments).stdout
    assert "No order was found to be better than chance" in text
    assert "->" not in text
    assert "Avalanche" not in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--replay 5", "--replay applies only with --learner"),
        ("--learner online-logistic --k 3", "--k applies only without --learner"),
        ("--learner online-logistc", "online-logistic"),
        ("--learner online-logistic --set search.budget=0", "search.budget"),
        ("--learner online-logistic --set learners.0.grid.l2=[1,2]", "one configuration"),
        ("--learner online-logistic --initial-classes 11", "has 10 classes"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    result = command("curriculum", "digits", *options.split())
    assert (result.exit_code, message in result.stderr) == (2, True)
