import itertools
import json

import numpy as np
import pandas as pd
import pytest

import sweeps
from sweeps.analysis.questions import analyse
from sweeps.reports.saved import read_summary
from sweeps.store.folder import Folder
from tests.sweeps.reports.folders import AWKWARD, store, table_named, trial

PAIR_ERRORS = {"ab": 0.02, "ac": 0.0, "ad": 0.3, "bc": 0.1, "bd": 0.0, "cd": 0.04}
ORDERS = [
    ("greedy", "ac", "bd", [0.0, 0.04, 0.1], 2),
    ("greedy", "bd", "ca", [0.0, 0.03, 0.1], 2),
    ("greedy", "bcd", "a", [0.03, 0.1], 1),
    ("optimal", "ab", "cd", [0.01, 0.01, 0.1], None),
    ("worst", "ad", "bc", [0.15, 0.11, 0.1], None),
]


def bounds(error):
    return {"knn_error": error, "lower": error / 2, "upper": error}


def config_rows(setting="", k=1, *, error=0.2, pairs=PAIR_ERRORS, orders=ORDERS, classes="abcd"):
    name = f"k={k} {setting}".strip()
    params = json.dumps({"k": k, "metric": "euclidean"})
    subsets = {**pairs, tuple(classes[:3]): 0.9, tuple(classes): error}
    return {
        "trials": [trial(name, part, params=params) for part in ("subsets", "curricula", "sample-counts")],
        "subsets": [
            {"trial_id": f"{name}/subsets", "classes": list(subset), "n_classes": len(subset), **bounds(value)}
            for subset, value in subsets.items()
        ],
        "curricula": [
            {
                "trial_id": f"{name}/curricula",
                "method": method,
                "proven": method in ("optimal", "worst"),
                "n_initial": len(initial),
                "increment": 1,
                "initial": list(initial),
                "added": list(added),
                "n_ties": n_ties,
                "step_bounds": steps,
                "total": sum(steps),
            }
            for method, initial, added, steps, n_ties in orders
        ],
        "sample_bounds": [
            {"trial_id": f"{name}/sample-counts", "n_rows": n_rows, **bounds(error * factor)}
            for n_rows, factor in ((20, 2), (40, 1.5), (80, 1))
        ],
    }


def analysed(path, *configs, classes="abcd"):
    rows = {table: [row for config in configs for row in config[table]] for table in configs[0]}
    return analyse(store(path, rows, kind="bounds", classes=classes))


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("bounds"), config_rows())


def test_the_greedy_table_is_the_papers_with_tied_starts(analysis):
    assert [list(row.values()) for row in table_named(analysis, "greedy_orders")] == [
        [2, "b, d", 0.0, "c, a", 0.13, 2],
        [2, "a, c", 0.0, "b, d", 0.14, 2],
        [3, "b, c, d", 0.03, "a", 0.13, 1],
    ]
    shown = [table.name for table in analysis.tables if table.in_terminal]
    assert shown == ["bounds"]


def test_best_and_worst_say_whether_they_are_proven(analysis):
    rows = [(row["Order"], row["Steps"][:6], row["Proven"]) for row in table_named(analysis, "best_and_worst")]
    assert rows == [("optimal", "(a, b)", "yes"), ("greedy", "(b, d)", "no"), ("worst", "(a, d)", "yes")]


def test_confused_pairs_are_ranked_and_error_free_ones_left_out(analysis):
    rows = [(row["Class"] + row["Other class"], row["Upper bound"]) for row in table_named(analysis, "confused_pairs")]
    assert rows == [("ad", 0.3), ("bc", 0.1), ("cd", 0.04), ("ab", 0.02)]


def test_findings(analysis):
    how_much, best, overall, worst, greedy, confusion, more_rows = analysis.findings
    assert "runs from 4.00% for the best class order to 12.0% for the worst" in how_much
    assert best.startswith("This order is proven to have the lowest mean bound: (a, b) -> c -> d.")
    assert "(proven) is (a, d) -> b -> c. Its mean bound is 12.0%, 3.00 times as much." in worst
    assert "reaches 4.33%, against 4.00% at best, from the best of 2 tied starts" in greedy
    assert "by 1-NN to lie between 10.0% and 20.0%" in overall
    assert "a and d (30.0%); b and c (10.0%); c and d (4.00%)" in confusion
    assert "from 30.0% on 40 to 20.0% on 80" in more_rows


def test_no_error_gives_no_range_and_no_room_to_fall(tmp_path):
    rows = config_rows(error=0.0)
    rows["sample_bounds"][1] |= bounds(0.1)
    findings = " ".join(analysed(tmp_path, rows).findings)
    assert "estimated at 0." in findings
    assert "still falls" not in findings


def test_runs(analysis):
    configuration, *curricula = analysis.runs
    expected = {"knn_error": 0.2, "bayes_lower": 0.1, "bayes_upper": 0.2, "curriculum_total": 0.12}
    assert configuration.metrics == pytest.approx({**expected, "n_trials": 3, "n_failed": 0})
    assert [run.name for run in curricula] == ["k=1: optimal", "k=1: greedy", "k=1: worst"]
    assert curricula[2].params == {"order_id": "worst", "class_order": "a, d, b, c", "proven": "true"}
    assert curricula[2].curves["bound"].model_dump() == {"steps": [2, 3, 4], "values": [0.15, 0.11, 0.1]}


def test_the_heat_map_is_symmetric(analysis):
    (plot,) = [plot for plot in analysis.plots if plot.name == "pair_bounds"]
    shown = plot.draw().axes[0].images[0].get_array().filled(-1)
    expected = [[-1, 0.01, 0, 0.15], [0.01, -1, 0.05, 0], [0, 0.05, -1, 0.02], [0.15, 0, 0.02, -1]]
    assert np.array_equal(shown, expected)


def test_settings_are_ranked_within_each_k_and_the_best_is_shown(tmp_path):
    errors = {("pca=2", 1): 0.3, ("pca=2", 5): 0.05, ("pca=9", 1): 0.1, ("pca=9", 5): 0.2, ("pca=5", 1): 0.1}
    analysis = analysed(tmp_path, *(config_rows(*key, error=error) for key, error in errors.items()))
    assert [(row["Features"], row["k"], row["Rank"]) for row in table_named(analysis, "bounds")] == [
        ("pca=9", 1, 1),
        ("pca=5", 1, 1),
        ("pca=2", 1, 3),
        ("pca=2", 5, 1),
        ("pca=9", 5, 2),
    ]
    assert (
        "No one of 3 feature settings is shown to be best: for pca=9, the 1-NN error is 10.0%" in analysis.findings[2]
    )
    assert "(k=1 pca=9)" in analysis.findings[0]
    assert len({run.name for run in analysis.runs}) == len(analysis.runs) == 20
    names = [plot.name for plot in analysis.plots if plot.draw().axes]
    assert names == ["bounds_by_step", "bounds_by_features", "pair_bounds", "bounds_by_rows"]


def test_a_real_sweep_agrees_with_its_tables(tmp_path):
    data = {"source": "digits", "classes": [1, 3, 8, 9]}
    spec = {"kind": "bounds", "data": data, "features": {"grid": {"pca": [2, 10]}}}
    sweeps.run(spec, out=tmp_path, executor="serial", tracking=False)
    summary = read_summary(Folder.at(tmp_path))
    subsets = pd.read_parquet(tmp_path / "trials")[["trial_id", "config"]].merge(pd.read_parquet(tmp_path / "subsets"))
    lead = subsets[subsets["config"].str.contains("pca=10")]
    lower = dict(zip(map(frozenset, lead["classes"]), lead["lower"], strict=True))
    totals = [sum(lower[frozenset(order[:size])] for size in (2, 3, 4)) for order in itertools.permutations("1389")]

    assert [row["Features"] for row in table_named(summary, "bounds")] == ["pca=10", "pca=2"]
    best, _, worst = (row["Sum of bounds"] for row in table_named(summary, "best_and_worst"))
    assert (best, worst) == pytest.approx((min(totals), max(totals)))
    assert table_named(summary, "confused_pairs")[0]["Upper bound"] == lead.query("n_classes == 2")["knn_error"].max()
    assert {"figures/bounds_by_features.png", "figures/class_images.png"} <= set(summary.files)


def test_steps_of_several_classes_are_set_apart_and_the_last_may_be_short(tmp_path):
    rows = config_rows(orders=[("optimal", "ab", "cde", [0.01, 0.02, 0.03], None)], classes="abcde")
    rows["curricula"][0]["increment"] = 2
    analysis = analysed(tmp_path, rows, classes="abcde")
    assert table_named(analysis, "best_and_worst")[0]["Steps"] == "(a, b) -> (c, d) -> e"
    assert analysis.runs[1].curves["bound"].steps == [2, 4, 5]


def with_worst(steps):
    return [*ORDERS[:4], ("worst", "ad", "bc", steps, None)]


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"orders": with_worst([0.01, 0.01, 0.1])}, "The easiest and the hardest order tie"),
        ({"orders": with_worst([0.015, 0.01, 0.1])}, "only 4.0% below the worst's"),
        ({"pairs": {**PAIR_ERRORS, "ab": 0.0, "cd": 0.0}}, "4 of 6 class pairs tie"),
        ({"error": 0.7}, "near that of guessing"),
    ],
)
def test_a_warning_follows_an_order_that_means_little(tmp_path, changes, warning):
    [finding] = analysed(tmp_path, config_rows(**changes)).cautions
    assert warning in finding
    assert "means little" in finding


def test_a_hundred_classes_do_not_flood_the_terminal_or_claim_a_proof(tmp_path):
    classes = [*AWKWARD[:-1], *map(str, range(91))]
    pairs = dict.fromkeys(itertools.combinations(classes, 2), 0.0)
    starts = [classes[at:] + classes[:at] for at in range(20)]
    orders = [("greedy", order[:2], order[2:], [0.02] * 99, 4950) for order in starts]
    orders += [
        (name, classes[:2], classes[2:], [step] * 99, None) for name, step in (("easiest", 0.01), ("hardest", 1))
    ]
    analysis = analysed(tmp_path, config_rows(pairs=pairs, orders=orders, classes=classes), classes=classes)

    assert "that a search found" in analysis.findings[1]
    assert max(map(len, analysis.findings)) < 400
    assert [row["Tied starts"] for row in table_named(analysis, "greedy_orders")] == [4950] * 20
    assert table_named(analysis, "best_and_worst")[0]["Steps"].endswith(" -> ".join(classes[2:]))


@pytest.mark.parametrize(
    ("finished", "figures"),
    [("subsets", ["pair_bounds"]), ("curricula", ["bounds_by_step"]), ("sample-counts", ["bounds_by_rows"]), ("", [])],
)
def test_any_one_trial_is_enough_and_none_is_no_fault(tmp_path, finished, figures):
    rows = config_rows()
    failed = [{**row, "status": "failed"} for row in rows["trials"] if row["order_id"] != finished]
    rows = {table: [row for row in content if row["trial_id"] == f"k=1/{finished}"] for table, content in rows.items()}
    rows["trials"] += failed
    analysis = analysed(tmp_path, rows)
    assert [plot.name for plot in analysis.plots if plot.draw().axes] == figures
    assert ("Too few trials" not in analysis.findings[0]) == bool(analysis.answers)
    assert bool(analysis.tables) == bool(finished)
