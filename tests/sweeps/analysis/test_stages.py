"""Two stages, where the second brings class c. The ensemble `plain` out-votes it, and `dynamic` does not."""

import math
import random

import numpy as np
import pandas as pd
import pytest

import sweeps
from sweeps.analysis.questions import analyse
from sweeps.analysis.summary import WHICH_LEARNER
from sweeps.reports.saved import read_summary
from sweeps.store.folder import Folder
from tests.sweeps.analysis.test_orders import says
from tests.sweeps.reports.folders import AWKWARD, store, table_named, trial

SPEC = {"stages": {"counts": [[10, 10, 0], [5, 0, 15]]}}
# By draw: for each stage, the accuracy after each member that it adds.
PLAIN = [[[0.5, 0.6], [0.6, 0.6, 0.7]], [[0.6], [0.6, 0.8]], [[0.4, 0.6], [0.6, 0.6, 0.6, 0.75]]]
DYNAMIC = [[[0.6], [0.9]], [[0.6], [0.92]], [[0.6], [0.94]]]


def add(rows, config, draw, growth, *, on_new=0.9, variant=None, is_ensemble=True, classes="abc"):
    entry = trial(
        config,
        f"draw-{draw}",
        order_source="draw",
        final_error=1 - growth[-1][-1],
        mean_error=1 - np.mean([curve[-1] for curve in growth]),
        variant=variant,
        seconds=2.0,
        n_samples=40,
        forgetting=0.01 * draw,
    )
    rows["trials"].append({**entry, "class_order": list(classes), "task_sizes": [2, len(classes) - 2]})
    key, n_members = {"trial_id": entry["trial_id"]}, 0
    for stage, curve in enumerate(growth, 1):
        for accuracy in curve if is_ensemble else ():
            n_members += 1
            rows["members"].append({**key, "stage": stage, "n_estimators": n_members, "accuracy": accuracy})
        rows["stages"].append({**key, "stage": stage, "accuracy": curve[-1], "n_estimators": n_members or None})
        for position, label in enumerate(classes):
            accuracy = 0.9 if position < 2 else on_new if stage == 2 else 0
            rows["class_scores"].append({**key, "step": stage, "label": label, "n_test": 10, "accuracy": accuracy})


def no_rows():
    return {table: [] for table in ("trials", "stages", "members", "class_scores", "tuning")}


def example():
    rows = no_rows()
    for draw in range(3):
        add(rows, "plain", draw, PLAIN[draw], on_new=0.3 + 0.15 * draw)
        add(rows, "dynamic", draw, DYNAMIC[draw])
        add(rows, "ceiling", draw, [[0.6], [0.99]], on_new=1.0, variant="ceiling", is_ensemble=False)
        add(rows, "floor", draw, [[0.6], [0.6]], variant="floor", is_ensemble=False)
        for C in (1.0, 100.0):
            setting = {"C": C, "sigma": 0.5, "gamma": 2.0, "accuracy": 0.9 + C / 10_000}
            rows["tuning"].append({"trial_id": f"dynamic/draw-{draw}", **setting, "chosen": (C == 1) == (draw == 0)})
    return rows


def analysed(path, rows, classes="abc"):
    return analyse(store(path, rows, classes=classes, spec=SPEC))


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("stages"), example())


def test_each_learner_has_a_table_like_the_papers(analysis):
    first, second = table_named(analysis, "class_accuracy_1")
    assert first == pytest.approx(
        {"Stage": 1, "a": 0.9, "b": 0.9, "c": None, "Overall": 0.6, "Std.": 0, "Added": 1.7, "Members": 1.7}
    )
    assert second == pytest.approx(
        {"Stage": 2, "a": 0.9, "b": 0.9, "c": 0.45, "Overall": 0.75, "Std.": 0.05, "Added": 3, "Members": 4.7}
    )
    assert "Members" not in table_named(analysis, "class_accuracy_3")[0]
    shown = [table.name for table in analysis.tables if table.in_terminal]
    assert shown == ["summary"]


def test_learners_are_ranked_above_the_references(analysis):
    rows = table_named(analysis, "final_accuracy")
    assert [row["Learner"] for row in rows] == ["dynamic", "plain", "ceiling", "floor"]
    assert [row["Accuracy"] for row in rows] == pytest.approx([0.92, 0.75, 0.99, 0.6])
    assert [row["New classes"] for row in rows] == pytest.approx([0.9, 0.45, 1.0, 0.9])


def test_differences_are_paired_by_draw(analysis):
    [row] = table_named(analysis, "comparisons")
    differences = [0.2, 0.12, 0.19]
    reach = 4.302653 * np.std(differences, ddof=1) / math.sqrt(3)  # Student's t with 2 degrees of freedom
    assert (row["First"], row["Second"], row["Flips"], row["Draws"]) == ("dynamic", "plain", 0, 3)
    interval = [row["Lead, low"], row["Lead"], row["Lead, high"]]
    assert interval == pytest.approx([0.17 - reach, 0.17, 0.17 + reach])


def test_a_failed_draw_drops_out_of_its_pairs_only(tmp_path):
    rows = {
        table: [row for row in content if row["trial_id"] != "plain/draw-0"] for table, content in example().items()
    }
    rows["trials"].append(trial("plain", "draw-0", status="failed", message="no"))
    analysis = analysed(tmp_path, rows)
    [row] = table_named(analysis, "comparisons")
    assert (row["Lead"], row["Draws"]) == (pytest.approx(0.155), 2)
    assert says(analysis, "32.0 points below dynamic")  # over all three draws
    assert {run.name: run.metrics["n_failed"] for run in analysis.runs}["plain"] == 1
    assert "Neither dynamic nor plain is shown to be better: over 2 shared draws" in analysis.answers[WHICH_LEARNER]


def test_under_a_feature_grid_the_best_learner_meets_its_own_ceiling(tmp_path):
    rows = no_rows()
    for setting, final in (("pca=2", 0.7), ("pca=9", 0.9)):
        add(rows, f"lda {setting}", 0, [[0.6], [final]], is_ensemble=False)
        add(rows, f"ceiling {setting}", 0, [[0.6], [final + 0.05]], variant="ceiling", is_ensemble=False)
    rows["trials"] = [{**row, "features": f'{{"pca": {row["config"][-1]}}}'} for row in rows["trials"]]
    analysis = analysed(tmp_path, rows)
    assert "refitting on all rows gives 95.0%" in analysis.findings[0]
    assert len({table.name for table in analysis.tables}) == len(analysis.tables)


def test_findings(analysis):
    how_good, new_classes, verdict, tuned = analysis.answers.values()
    assert "C = 100, sigma = 0.5, gamma = 2 in 2 of 3 draws" in tuned
    assert "from 75.0% to 92.0% on average over 3 draws, where refitting on all rows gives 99.0%" in how_good
    assert "90.0% for dynamic, 45.0% for plain, which points to out-voting in plain:" in new_classes
    assert verdict == ("dynamic is better than plain by 17.0 points (95% interval 6.17 to 27.8) in final accuracy.")
    for words in (
        "99.0%, 7.00 points above dynamic",
        "60.0%, 32.0 points below dynamic",
        "2 for dynamic, 4.7 for plain",
    ):
        assert says(analysis, words)
    assert ["could not be counted" in caution for caution in analysis.cautions] == [True]


def test_equal_learners_are_called_equal(tmp_path):
    rows = no_rows()
    for draw in range(3):
        add(rows, "one", draw, DYNAMIC[draw])
        add(rows, "other", draw, DYNAMIC[draw])
    assert "one and other tie in final accuracy on every draw" in analysed(tmp_path, rows).answers[WHICH_LEARNER]


def test_runs(analysis):
    runs = {run.name: run for run in analysis.runs}
    assert list(runs) == ["plain", "dynamic", "ceiling", "floor"]
    plain = runs["plain"]
    expected = {"final_error": 0.25, "final_error_std": 0.05, "mean_error": 0.325, "mean_error_std": 0.025}
    expected |= {
        "final_accuracy": 0.75,
        "n_estimators": 14 / 3,
        "forgetting": 0.01,
        "forgetting_std": 0.01,
        "seconds_per_sample": 0.05,
        "n_trials": 3,
        "n_failed": 0,
    }
    assert plain.metrics == pytest.approx(expected)
    assert plain.curves["error"].steps == [20, 40]
    assert plain.curves["error"].values == pytest.approx([0.4, 0.25])
    by_draw = [[0.5, 0.6, 0.6, 0.6, 0.7, 0.7], [0.6, 0.6, 0.8, 0.8, 0.8, 0.8], [0.4, 0.6, 0.6, 0.6, 0.6, 0.75]]
    assert plain.curves["accuracy_by_members"].values == pytest.approx(np.mean(by_draw, axis=0))
    chosen = {"chosen_C": "100", "chosen_sigma": "0.5", "chosen_gamma": "2"}
    assert runs["dynamic"].params == chosen | {"tuned": "C = 100, sigma = 0.5, gamma = 2"}
    assert "accuracy_by_members" not in runs["floor"].curves


def test_the_members_figure_aligns_draws_at_each_stages_start(analysis):
    _, second_stage = next(plot for plot in analysis.plots if plot.name == "accuracy_by_members").draw().axes
    solid, faded, end = second_stage.lines[:3]
    assert solid.get_ydata() == pytest.approx([0.6, 0.6, 2.0 / 3, 0.7])
    assert faded.get_xydata() == pytest.approx(np.array([[3, 0.7], [4, 0.75]]))
    assert end.get_xydata() == pytest.approx(np.array([[3, 0.75]]))


def test_the_sequence_of_stored_trials_does_not_matter(analysis, tmp_path):
    rows = example()
    ids = [row["trial_id"] for row in rows["trials"]]
    random.Random(0).shuffle(ids)
    for table in set(rows) - {"trials"}:
        rows[table].sort(key=lambda row: ids.index(row["trial_id"]))
    again = analysed(tmp_path, rows)
    assert (again.findings, again.tables, again.runs) == (analysis.findings, analysis.tables, analysis.runs)


@pytest.mark.parametrize("kept", [["plain/draw-0"], ["plain/draw-0", "dynamic/draw-1"], ["floor/draw-0"], []])
def test_partial_results_state_no_unknown_number(tmp_path, kept):
    rows = {table: [row for row in content if row["trial_id"] in kept] for table, content in example().items()}
    rows["trials"].append(trial("broken", "draw-0", status="failed", message="no"))
    analysis = analysed(tmp_path, rows)
    assert [run.outcome.status for run in analysis.runs] == [*["FINISHED"] * len(kept), "FAILED"]
    assert ("Too few trials" in analysis.findings[0]) == (kept in ([], ["floor/draw-0"]))
    assert "nan" not in " ".join(analysis.findings)
    assert all(math.isfinite(value) for run in analysis.runs for value in run.metrics.values())
    assert all(plot.draw().axes for plot in analysis.plots)


def test_a_real_sweep_agrees_with_its_tables(tmp_path):
    spec = {
        "kind": "stages",
        "data": {"source": "digits", "classes": [3, 8, 9]},
        "stages": {"counts": [[15, 15, 0], [5, 5, 20]], "test_counts": [30, 30, 30], "trials": 3},
        "learners": [{"type": "learnpp", "params": {"n_estimators": "auto"}, "tune": {"C": [1, 10], "sigma": [3]}}],
    }
    sweeps.run(spec, out=tmp_path, executor="serial", tracking=False)
    summary = read_summary(Folder.at(tmp_path))
    trials = pd.read_parquet(tmp_path / "trials").query("config == 'learnpp'")[["trial_id"]]
    last = trials.merge(pd.read_parquet(tmp_path / "stages")).query("stage == 2")

    first, second = table_named(summary, "class_accuracy_1")
    assert first["9"] is None
    assert second["Overall"] == pytest.approx(last["accuracy"].mean())
    assert second["Overall"] == pytest.approx((second["3"] + second["8"] + second["9"]) / 3)
    assert second["Members"] == round(last["n_estimators"].mean(), 1)
    assert sum(row["Draws that chose it"] for row in table_named(summary, "tuning") if row["Learner"] == "learnpp") == 3
    assert summary.runs[0].curves["accuracy_by_members"].values[-1] == pytest.approx(second["Overall"])


def test_twenty_learners_and_a_hundred_classes_stay_readable(tmp_path):
    classes, rows = [*AWKWARD, *map(str, range(90))], no_rows()
    for number in range(20):
        for draw in range(2):
            add(rows, f"{AWKWARD[number % 8]} {number}", draw, [[0.1], [0.5 + number / 50]], classes=classes)
    analysis = analysed(tmp_path, rows, classes)
    assert len(analysis.findings) <= 9
    assert [table.name for table in analysis.tables if table.in_terminal] == ["summary"]
    assert len(table_named(analysis, "comparisons")) == 19
    assert table_named(analysis, "class_accuracy_20")[2] == {"Class": "a/b", "Stage 1": None, "Stage 2": 0.9}
    assert [len(plot.draw().legends[0].texts) for plot in analysis.plots if "accuracy_by" in plot.name] == [6, 6]
