"""What `analyse` concludes from scores whose answers are known."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import sweeps
from sweeps.analysis.questions import analyse
from sweeps.analysis.style import figure_style
from sweeps.reports.saved import read_summary
from sweeps.store.folder import Folder
from tests.sweeps.analysis.made_up_orders import bare, class_trial, sample_trial, store
from tests.sweeps.reports.folders import table_named

SIZES = {"<b>": 3, "$x_1$": 4, "$\\oops{$": 5, "_d": 2}
ORDERS = [list(order) for order in itertools.permutations(SIZES)]


def of_samples(path, trials, **orders):
    return analyse(store(path, trials, kind="sample-order", **orders))


def randoms(config, curves, **columns):
    return [sample_trial(config, f"random-{n}", list(curve), **columns) for n, curve in enumerate(curves)]


def says(analysis, words):
    return any(words in finding for finding in analysis.findings)


def run_named(analysis, name):
    (run,) = [run for run in analysis.runs if run.name == name]
    return run


def draw_all(analysis):
    with figure_style():
        for plot in analysis.plots:
            FigureCanvasAgg(plot.draw()).draw()


def subset_error(taught):
    return sum(SIZES[label] for label in taught) * max(SIZES[label] for label in taught) / 100


def order_free(config, order_id, order, sizes=SIZES, **columns):
    generator = np.random.default_rng(0)
    return class_trial(
        config, order_id, order, sizes, [2, 1, 1], generator, accuracy=lambda c: 1 - subset_error(c), **columns
    )


def all_orders_trial(config):
    subsets = [[label for bit, label in enumerate(SIZES) if mask >> bit & 1] for mask in range(16)]
    rows = [{"bitmask": mask, "error": subset_error(s) if len(s) > 1 else 0.0} for mask, s in enumerate(subsets)]
    return bare(config, "all", task_sizes=[2, 1, 1], tables={"subset_scores": rows})


def test_the_terminal_table_and_the_runs_of_three_orders(tmp_path):
    analysis = of_samples(tmp_path, randoms("x", [[0.6, 0.2], [0.2, 0.1], [0.4, 0.3]]))
    (row,) = table_named(analysis, "summary")
    assert list(row.values()) == pytest.approx(["x", 0.3, np.std([0.4, 0.15, 0.35], ddof=1), 0.8, 0.1])
    (row,) = table_named(analysis, "sensitivity")
    assert (row["Along the curve"], row["At the end"]) == pytest.approx((0.15, 0.1))
    assert (
        "is not known: over 3 random orders, its mean error during training runs from 15.0% to 40.0%"
        in analysis.findings[0]
    )
    run = run_named(analysis, "x")
    assert (run.curves["error"].steps, run.curves["error"].values) == ([1, 2], pytest.approx([0.4, 0.2]))
    assert run.curves["error_std"].values == pytest.approx([0.2, 0.1])
    assert run.metrics["order_disparity_max"] == pytest.approx(0.2)
    assert run.metrics["order_disparity_mean"] == pytest.approx(0.1)
    assert run_named(analysis, "x: best order").curves["error"].values == [0.2, 0.1]
    assert run_named(analysis, "x: worst order").params == {"order_id": "random-0"}


def test_equal_errors_have_no_spread_at_all(tmp_path):
    analysis = of_samples(tmp_path, randoms("same", [[0.3, 0.1]] * 12) + randoms("ends", [[0.3, 0.1], [0.7, 0.1]] * 6))
    assert says(analysis, "Order makes no difference to same")
    assert run_named(analysis, "same").metrics["sensitivity"] == 0
    assert run_named(analysis, "ends").metrics["sensitivity_final"] == 0
    assert [run.name for run in analysis.runs if run.config == "same"] == ["same"]


@pytest.mark.parametrize(
    ("error", "percentile", "verdict"),
    [
        (0.05, 100, "use the order typical-first"),
        (0.155, 85, "No order is shown"),
        (0.4, 23.75, "typical-first raises"),
    ],
)
def test_a_curriculum_is_recommended_only_if_it_stands_out(tmp_path, error, percentile, verdict):
    trials = randoms("x", [[n / 100] for n in range(10, 50)])
    analysis = of_samples(tmp_path, [*trials, sample_trial("x", "typical-first", [error])])
    assert says(analysis, verdict)
    assert run_named(analysis, "x: typical-first").metrics["percentile"] == pytest.approx(percentile)
    assert run_named(analysis, "x").metrics["mean_error"] == pytest.approx(0.295)


def test_a_gain_that_is_clear_only_on_its_own_says_why_it_is_not_recommended(tmp_path):
    trials = []
    for config, error in (("x", 0.045), ("y", 0.2)):
        trials += randoms(config, [[n / 100] for n in range(10, 50)])
        trials.append(sample_trial(config, "typical-first", [error]))
    analysis = of_samples(tmp_path, trials)
    assert says(analysis, "(95% interval 1.10 to 48.9), which among so many comparisons could be chance.")
    assert says(analysis, "(95% interval -14.4 to 33.4).")


def test_learners_are_compared_order_by_order(tmp_path):
    base = np.linspace(0.1, 0.6, 20)[:, None]
    offsets = np.where(np.arange(20) < 2, -0.001, 0.01)[:, None]
    trials = randoms("b", (base + offsets).tolist()) + randoms("a", base.tolist())
    analysis = of_samples(tmp_path / "clear", trials)
    assert says(analysis, "a is better than b")
    assert says(analysis, "loses on 2 of 20 random orders")
    assert [row["Wins"] for row in table_named(analysis, "means")] == pytest.approx([0.9, 0.1])

    trials = randoms("a", base.tolist()) + randoms("b", (base[::-1] + 0.001).tolist())
    analysis = of_samples(tmp_path / "unclear", trials)
    assert says(analysis, "Neither a nor b is shown to be better")
    assert table_named(analysis, "comparisons")[0]["Better"] == "not shown"


def test_repeats_do_not_narrow_the_intervals(tmp_path):
    curves = np.random.default_rng(0).random((15, 3)).tolist()
    once = of_samples(tmp_path / "once", randoms("x", curves))
    often = of_samples(tmp_path / "often", [trial for seed in range(4) for trial in randoms("x", curves, repeat=seed)])
    for name in ("means", "sensitivity"):
        assert table_named(often, name)[0] == pytest.approx(table_named(once, name)[0])
    assert says(often, "The learner seed changes nothing for x")


def test_spread_is_split_into_order_and_seed(tmp_path):
    curves = [[[0.3 + order + seed] for order in (-0.1, 0, 0.1)] for seed in (-0.05, 0, 0.05)]
    analysis = of_samples(tmp_path, [t for seed in range(3) for t in randoms("x", curves[seed], repeat=seed)])
    metrics = run_named(analysis, "x").metrics
    assert (metrics["order_std"], metrics["seed_std"], metrics["sensitivity"]) == pytest.approx((0.1, 0.05, 0.1))
    assert says(analysis, "Order explains 80% of the variance")


def test_orders_needed_follow_the_spec(tmp_path):
    analysis = of_samples(tmp_path, randoms("x", [[0.2], [0.3], [0.4]]), precision=0.01)
    assert table_named(analysis, "means")[0]["Orders needed"] == 387


def test_the_control_tells_an_easier_test_set_from_a_learner_that_depends_on_order(tmp_path):
    trials = []
    for number, order in enumerate(ORDERS):
        name = f"random-{number}"
        for config in ("free", "bound"):
            shuffled = order_free(f"{config} shuffled", name, order, variant="shuffled", baseline=config, every="step")
            trials += [order_free(config, name, order), shuffled]
        trials[-2].row["avg_incremental_accuracy"] -= 0.4 * (number % 2)
    analysis = analyse(store(tmp_path, trials, classes=SIZES, control=True))
    assert says(analysis, "free does not itself depend on class order")
    assert says(analysis, "Taught step by step, bound does 20.0 points")
    free, bound = (row["Explained"] for row in table_named(analysis, "shuffled_control"))
    assert free == pytest.approx(1)
    assert bound < 0.3
    assert [row["Difference"] for row in table_named(analysis, "shuffled_control")] == pytest.approx([0, -0.2])
    assert [row["Configuration"] for row in table_named(analysis, "means")] == ["free", "bound"]


def test_early_stop_reports_samples_saved_and_error_paid(tmp_path):
    trials = []
    for number, order in enumerate(ORDERS[:4]):
        early = order_free("e", f"random-{number}", order, dict.fromkeys(SIZES, 2), variant="early-stop", baseline="x")
        early.row["final_error"] += 0.02
        trials += [order_free("x", f"random-{number}", order), early]
    analysis = analyse(store(tmp_path, trials, classes=SIZES))
    assert says(analysis, "43% fewer samples (8 of 14). Its average incremental accuracy stays the same")
    assert says(analysis, "final accuracy falls by 2.00 points")


def test_all_orders_equal_an_enumeration_from_each_start(tmp_path):
    starts = [["<b>", "_d"], ["$x_1$", "<b>"]]
    trials = [all_orders_trial("x"), order_free("x", "fixed-0", ORDERS[7])]
    candidates = {"x (fixed orders)": ORDERS}
    for start, initial in enumerate(starts):
        candidates[f"x (start {start})"] = orders = [order for order in ORDERS if order[:2] == initial]
        trials.append(order_free("x", f"start-{start}/optimal", orders[1], start=start))
        trials += [order_free("x", f"start-{start}/random-{n}", order, start=start) for n, order in enumerate(orders)]
    analysis = analyse(store(tmp_path, trials, classes=SIZES))

    def error(order):
        return round(sum(subset_error(order[:size]) for size in (2, 3, 4)) / 3, 12)

    places = {row["Configuration"]: row for row in table_named(analysis, "all_orders_places") if row["Percentile"]}
    rows = table_named(analysis, "all_orders")
    assert len(rows) == 3
    for row in rows:
        orders = candidates[row["Configuration"]]
        errors = np.array([error(order) for order in orders])
        expected = [len(orders), 1 - errors.min(), 1 - errors.mean(), 1 - errors.max(), errors.std()]
        assert [row[key] for key in ("Orders", "Best", "Mean", "Worst", "Standard deviation")] == pytest.approx(
            expected
        )
        own = error(ORDERS[7] if len(orders) > 2 else orders[1])
        place = places[row["Configuration"]]
        assert place["Percentile"] == pytest.approx(np.mean(errors > own) + np.mean(errors == own) / 2)
        assert place["Method"] == "exact"
    assert len({run.name for run in analysis.runs}) == len(analysis.runs)
    draw_all(analysis)


def test_a_percentile_among_all_orders_of_fifteen_classes_is_labelled_as_sampled(tmp_path):
    labels = list("abcdefghijklmno")
    steps = [2, *[1] * 13]
    rows = [{"bitmask": mask, "error": 0.1 * (mask & 1)} for mask in range(2**15)]  # teach "a" late
    order = [*labels[1:11], "a", *labels[11:]]
    trials = [
        bare("x", "all", task_sizes=steps, tables={"subset_scores": rows}),
        class_trial("x", "fixed-0", order, dict.fromkeys(labels, 1), steps, np.random.default_rng(0)),
    ]
    place = table_named(analyse(store(tmp_path, trials, classes=labels)), "all_orders_places")[0]
    assert place["Method"] == "sampled"
    assert place["Percentile, low"] < place["Percentile"] < place["Percentile, high"]
    assert place["Percentile"] == pytest.approx(10.5 / 15, abs=0.005)


def test_a_real_sweep_of_every_order_agrees_with_pandas_and_with_the_exact_distribution(tmp_path):
    spec = {
        "kind": "class-order",
        "data": {"source": "digits", "classes": [1, 3, 8, 9]},
        "orders": {"count": 0, "fixed": [list(o) for o in itertools.permutations([1, 3, 8, 9])], "exhaustive": True},
        "learners": ["nearest-mean"],
    }
    sweeps.run(spec, out=tmp_path, executor="serial", tracking=False)
    analysis = read_summary(Folder.at(tmp_path))

    errors = 1 - pd.read_parquet(tmp_path / "trials").query("order_source == 'fixed'")["avg_incremental_accuracy"]
    (row,) = table_named(analysis, "all_orders")
    expected = [len(errors), 1 - errors.min(), 1 - errors.mean(), 1 - errors.max(), errors.std(ddof=0)]
    assert [row[key] for key in ("Orders", "Best", "Mean", "Worst", "Standard deviation")] == pytest.approx(expected)
    curves = pd.read_parquet(tmp_path / "curves").groupby("n_samples")["error_seen"]
    run = run_named(analysis, "nearest-mean")
    assert run.metrics["sensitivity"] == pytest.approx(curves.std().mean())
    assert run.curves["error"].values == pytest.approx(curves.mean()[run.curves["error"].steps].tolist())


def test_the_order_of_files_does_not_matter(tmp_path):
    generator = np.random.default_rng(0)
    trials = [
        class_trial(config, f"random-{number}", order, SIZES, [2, 1, 1], generator, every=2)
        for config in "xy"
        for number, order in enumerate(ORDERS)
    ]
    one, other = (
        analyse(store(tmp_path / str(n), trials, classes=SIZES, every=2, batches=n, shuffle=n)) for n in (1, 9)
    )
    assert one.findings == other.findings
    for table in one.tables:
        assert table_named(other, table.name) == [pytest.approx(row) for row in table_named(one, table.name)]


FAILED = bare("y", "random-0", status="failed", message="no")
PARTIAL = {
    "nothing": [],
    "all failed": [FAILED],
    "only all orders": [all_orders_trial("x")],
    "one order": [order_free("x", "random-0", ORDERS[0]), FAILED],
    "only named orders": [order_free(c, name, ORDERS[n]) for c in "xy" for n, name in ((0, "greedy"), (9, "fixed-0"))],
    "no shared order": [order_free("x", "random-0", ORDERS[0]), order_free("y", "random-1", ORDERS[9])],
    "only a control": [order_free("s", "random-0", ORDERS[0], variant="shuffled", baseline="x")],
    "ragged repeats": [order_free("x", f"random-{n}", ORDERS[9 * n], repeat=r) for n, r in ((0, 0), (0, 1), (1, 2))],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", PARTIAL)
def test_partial_results_claim_nothing_that_they_lack(tmp_path, case):
    analysis = analyse(store(tmp_path, PARTIAL[case], classes=SIZES))
    assert analysis.findings
    assert not says(analysis, "nan")
    assert not says(analysis, "95% interval")
    assert all(math.isfinite(value) for run in analysis.runs for value in run.metrics.values())
    with figure_style():
        for plot in analysis.plots:
            plot.draw()


def test_many_learners_get_few_findings_and_figures_of_the_best_and_the_worst(tmp_path):
    generator = np.random.default_rng(0)
    trials = [trial for n in range(21) for trial in randoms(f"learner {n}", generator.random((3, 2)).tolist())]
    analysis = of_samples(tmp_path, trials)
    assert len(analysis.findings) <= 10
    assert len(table_named(analysis, "summary")) == 21
    assert len(table_named(analysis, "comparisons")) == 2 * 20
    ranked = [row["Configuration"] for row in table_named(analysis, "summary")]
    [plot] = [plot for plot in analysis.plots if plot.name == "error_curves"]
    assert {panel.get_title() for panel in plot.draw().axes} == {*ranked[:5], ranked[-1]}
    assert "Of 21, only the best 5 and the worst are drawn" in plot.caption
