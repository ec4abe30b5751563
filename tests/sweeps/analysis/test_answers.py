"""The first screen of real sweeps: what it tells apart, what it says first, and the orders that it hands over."""

import html
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweeps
from benchmarks.simulated_sweeps import RandomSubspace, World, noise_spec, skewed_rows
from sweeps.analysis.order_files import file_name
from sweeps.analysis.summary import GIVEN_ORDER, HOW_MUCH, WHICH_LEARNER, WHICH_ORDER
from tests.sweeps.experiment.test_domain_order import sites
from tests.sweeps.reports.folders import table_named
from tests.sweeps.running import blobs, command, spec_of, store, write_blobs

BY_STEP = {"every": "step"}
REPLAY = {"type": "online-logistic", "replay": 20}


def digits(learners, **orders):
    return spec_of("class-order", learners, {"source": "digits"}, orders={"increment": 2, **orders}, scoring=BY_STEP)


def run(spec, out, **options):
    return sweeps.run(spec, out, executor="serial", tracking=False, **options)


def page_text(results):
    page = Path(results.location, "report.html").read_text("utf-8")
    return re.sub(r"<[^>]*>", "", page.partition("<body>")[2].partition('<section id="data">')[0])


@pytest.mark.parametrize("learner", ["streaming-lda", "sklearn.neighbors.NearestCentroid"])
def test_a_learner_with_one_model_in_all_orders_is_said_to_have_it_and_never_to_forget(tmp_path, learner):
    data = {"source": blobs(sizes=[300] * 5)}
    results = store(spec_of("class-order", [learner], data, orders={"count": 30}, scoring=BY_STEP), tmp_path)
    how_much, which_order, *_ = results.findings
    assert re.match(r"Every order gives \S+ the same model.*Only the classes scored early differ", how_much)
    assert "any order gives the same model. This one only puts easier classes first" in which_order
    assert results.summary["forgetting"].item() > 0.02
    assert not any("forgets" in finding for finding in results.findings)
    assert results.verdicts["effect"].item() == "same-model"


def test_a_learner_whose_model_changes_is_not_said_to_have_one_model(tmp_path):
    results = store(digits(["online-logistic"]), tmp_path)
    assert results.verdicts["effect"].item() == "final-model"
    assert not any("same model" in finding or "guessing" in finding for finding in results.findings)
    assert any("forgets" in finding for finding in results.findings)


@pytest.mark.parametrize("seed", range(3))
def test_on_noise_it_does_no_better_than_guessing_and_nothing_else_is_said(tmp_path, seed):
    spec = noise_spec(seed) | {"search": {"budget": 12}}
    results = run(spec | {"orders": spec["orders"] | {"curricula": ["searched"]}}, tmp_path, report=False)
    [answer] = results.findings
    assert answer.count("does no better than guessing") == 2
    assert set(results.verdicts["effect"]) == {"nothing-learnt"}
    assert not results.verdicts[["order_matters", "order_matters_final", "recommended"]].any(axis=None)
    assert results.comparisons["better"].isna().all()
    assert not (tmp_path / "orders").exists()


@pytest.mark.parametrize("distance", [0, 0.25])
@pytest.mark.parametrize("kind", ["sample-order", "stream", "stages"])
def test_guessing_is_told_from_weak_learning_in_every_kind(tmp_path, kind, distance):
    spec = spec_of("sample-order", ["nearest-mean"], {"source": skewed_rows(0, 3000, distance)}, orders={"count": 3})
    spec["scoring"] = {"every": 100, "prequential": kind == "stream"}
    if kind == "stream":
        spec["data"]["test"] = 0
    if kind == "stages":
        spec = spec_of(kind, ["nearest-mean"], spec["data"], stages={"counts": [[60] * 8] * 2, "trials": 3})
    assert ("no better than guessing" in store(spec, tmp_path).findings[0]) == (distance == 0)


def test_a_learner_that_forgets_everything_has_still_learnt(tmp_path):
    class LastClass(RandomSubspace):
        def partial_fit(self, X, y):
            self._means = {}
            super().partial_fit(X, y)

    learner = {"type": LastClass, "params": {"n_features": 64}, "batch_size": "step"}
    results = store(digits([learner], count=5, increment=1), tmp_path)
    assert results.trials["balanced_accuracy"].tolist() == pytest.approx([0.1] * 5)
    assert "guessing" not in results.findings[0]


def test_the_readmes_replay_learner_is_found_to_depend_on_order(tmp_path):
    found = [
        store(digits([REPLAY]) | {"seed": seed}, tmp_path / str(seed)).verdicts["order_matters"].item()
        for seed in range(4)
    ]
    assert sum(found) >= 3


@pytest.mark.parametrize(("sizes", "n_found"), [((25, 20), range(5, 7)), ((24, 24), range(2))])
def test_a_lead_is_found_where_the_seed_counts_most_and_only_if_there_is_one(tmp_path, sizes, n_found):
    class Other(RandomSubspace):
        def partial_fit(self, X, y):
            self.random_state += 1
            super().partial_fit(X, y)

    learners = [
        {"name": name, "type": kind, "params": {"n_features": size}, "batch_size": "step"}
        for name, kind, size in zip("ab", (RandomSubspace, Other), sizes, strict=True)
    ]
    better = [
        store(digits(learners) | {"seed": seed}, tmp_path / str(seed)).comparisons["better"][0] for seed in range(6)
    ]
    assert len(list(filter(None, better))) in n_found
    assert sizes[0] == sizes[1] or "b" not in better


def test_settings_that_are_far_worse_do_not_hide_a_lead(tmp_path):
    def first_lead(rates):
        learners = [{"type": "online-logistic", "grid": {"learning_rate": rates}}]
        return store(digits(learners, count=10) | {"features": {"scale": "standard"}}, tmp_path).comparisons.iloc[0]

    alone, among_many = first_lead([0.001, 0.01]), first_lead([0.001, 0.01, *range(5, 15)])
    assert among_many.better == alone.better == "online-logistic learning_rate=0.001"
    assert (among_many.second, among_many.p) == (alone.second, alone.p)


def test_a_lone_learner_gets_its_mean_and_no_comparison(tmp_path):
    analysis = store(spec_of("class-order", ["nearest-mean"], orders={"count": 3}), tmp_path)._analysis
    assert WHICH_LEARNER not in analysis.answers
    assert [table.name for table in analysis.sections["How well does the learner do?"].tables] == ["means"]


def test_five_methods_are_ranked_first_and_like_lines_are_merged(tmp_path):
    twin = {"name": "twin", "type": "streaming-lda", "params": {"ridge": 2e-3}}
    methods = ["streaming-lda", twin, "nearest-mean", REPLAY | {"name": "replay"}, "online-logistic"]
    answers = store(digits(methods, count=20), tmp_path)._analysis.answers
    assert next(iter(answers)) == WHICH_LEARNER
    best_two, ranking = answers[WHICH_LEARNER].split("\n")
    assert best_two.startswith("Neither") or "tie in" in best_two
    assert re.match(
        r"The ranking is (streaming-lda, twin|twin, streaming-lda), nearest-mean, replay, online-logistic", ranking
    )
    assert "over nearest-mean and all after it; " in ranking
    assert ranking.endswith("replay over online-logistic.")
    assert max(len(answers[question].split("\n")) for question in (HOW_MUCH, WHICH_ORDER)) <= 3


def test_a_lead_is_said_to_hold_for_these_training_rows(tmp_path):
    spec = digits(["nearest-mean", "online-logistic"], count=10)
    spec["data"]["train_per_class"] = 10
    assert "for these training rows" in store(spec, tmp_path).findings[2]


def test_drift_widens_a_leads_interval_and_a_mean_gets_none(tmp_path):
    world = World("drifting", True, seed=0)
    rows = pd.concat([world.training, world.rows(800, np.random.default_rng(0), "test")], ignore_index=True)
    widths = []
    for name, test in (("in time", rows[400:]), ("shuffled", rows[400:].sample(frac=1, random_state=0))):
        data = {"source": pd.concat([rows[:400], test]), "label": "label", "test": 2 / 3, "split": "latest"}
        spec = spec_of("sample-order", ["nearest-mean", "streaming-lda"], data, orders={"count": 2}, scoring=BY_STEP)
        results = store(spec, tmp_path / name)
        widths.append(results.comparisons["high"][0] - results.comparisons["low"][0])
        assert "Final accuracy, low" not in table_named(results._analysis, "means")[0]
        assert any("A stream may drift" in finding for finding in results.findings)
    assert widths[0] > 1.3 * widths[1]


def test_a_streams_own_question_comes_first_and_no_test_rows_are_spoken_of(tmp_path):
    X, y = blobs(sizes=[150] * 5)
    frame = pd.DataFrame(X).add_prefix("x").assign(label=y).sort_values("label").assign(day=np.arange(len(y)))
    data = {"source": frame, "label": "label", "time": "day", "test": 0}
    orders = {"count": 50, "fixed": ["as-given"]}
    results = run(
        spec_of("sample-order", ["online-logistic"], data, orders=orders, scoring={"prequential": True}), tmp_path
    )
    assert next(iter(results._analysis.answers)) == GIVEN_ORDER
    errors = 100 * results.trials.groupby("order_source")["prequential_error"].mean()
    numbers = re.search(
        r"helps.* error is (\S+)% against (\S+)%, so lower by \S+ points \(95% interval", results.findings[0]
    )
    assert list(map(float, numbers.groups())) == pytest.approx([errors["fixed"], errors["random"]], abs=0.051)
    assert "test rows" not in page_text(results)
    assert "On new data" not in page_text(results)
    assert "Prequential error, low" not in table_named(results._analysis, "means")[0]
    assert not results.verdicts["counts_test_rows"].item()


def test_the_given_order_is_not_ranked_behind_its_own_twin_and_is_listed_once(tmp_path):
    def swept(frame, name, **orders):
        data = {"source": frame, "label": "label", "domain": "site"}
        return run(
            spec_of("domain-order", ["online-logistic"], data, orders={"count": "all"} | orders, scoring=BY_STEP),
            tmp_path / name,
            report=name == "given",
        )

    frame = sites()
    best = list(swept(frame, "all").trials.nlargest(1, "avg_accuracy_all_domains")["domain_order"].item())
    results = swept(
        frame.sort_values("site", key=lambda names: names.map(best.index), kind="stable"), "given", fixed=["as-given"]
    )
    trials = results.trials.set_index("order_id")
    others = trials["avg_accuracy_all_domains"][
        trials["domain_order"].map(list) != pd.Series([best] * 25, trials.index)
    ]
    place = 1 + (others > trials["avg_accuracy_all_domains"]["as-given"]).sum()
    assert (len(others), f"ranks {place}" in results.findings[0]) == (23, True)
    steps = [row["Steps"] for row in table_named(results._analysis, "named_orders")]
    assert steps.count(" -> ".join(best)) == 1
    assert not re.search(r"[Mm]ore orders|orders\.count", page_text(results))


def test_a_grid_has_a_figure_of_the_score_against_each_key(tmp_path):
    rates = [0.001, 0.01, 0.1]
    spec = digits([{"type": "online-logistic", "grid": {"learning_rate": rates, "replay": [0, 20]}}], count=4)
    results = store(spec | {"features": {"grid": {"pca": [10, 20]}}}, tmp_path)
    plots = {plot.title.rpartition(" ")[2]: plot for plot in results._analysis.plots if plot.name.startswith("grid")}
    assert list(plots) == ["learning_rate", "replay", "features.pca"]
    for panel, measure in zip(
        plots["learning_rate"].draw().axes, ["avg_incremental_accuracy", "final_accuracy"], strict=True
    ):
        x, y = panel.containers[0].lines[0].get_data()
        configs = [f"online-logistic learning_rate={rate} replay=0 pca=10" for rate in rates]
        assert (list(x), list(y)) == (rates, pytest.approx(results.summary[measure][configs].tolist()))


@pytest.mark.parametrize("kind", ["class-order", "sample-order", "bounds"])
def test_a_recommended_order_has_a_file_and_a_line_of_python_that_work(tmp_path, kind):
    name = '../=it\'s "odd" \\'
    labels = [f"class {number}" for number in range(16)]
    write_blobs(tmp_path / "data.csv", labels=labels, sizes=[100] * 16, n_features=6)
    tables = {
        "class-order": 'orders = { count = 30, increment = 4, curricula = ["optimal", "worst"] }',
        "sample-order": 'scoring.every = 20\norders = { count = 20, sample_curricula = ["herding"] }',
        "bounds": "",
    }
    learner = "" if kind == "bounds" else f"learners = [{{ type = 'nearest-mean', name = '''{name}''' }}]"
    (tmp_path / "spec.toml").write_text(f'kind = "{kind}"\ndata.source = "data.csv"\n{tables[kind]}\n{learner}')
    out = tmp_path / "my results"
    printed = command("run", tmp_path / "spec.toml", "--out", out, "--executor", "serial", "--no-tracking").stdout
    [file], [line] = (
        re.findall(r"^Orders:  (.*)", printed, re.MULTILINE),
        re.findall(r"^Python:  (.*)", printed, re.MULTILINE),
    )
    order = eval(subprocess.run([sys.executable, "-c", line], capture_output=True, check=True).stdout)
    results, table = sweeps.load(out), pd.read_csv(file)
    assert Path(file).parent == out / "orders"
    if kind == "sample-order":
        assert [table["row"].tolist()] == order
    else:
        assert table.groupby("step")["label"].agg(list).tolist() == [
            [results.classes[at] for at in step] for step in order
        ]
        assert f"orders/{Path(file).name}" in results.findings[1]  # since the answer cuts the order short
    assert line in html.unescape(page_text(results))
    assert f'data-file="orders/{Path(file).name}"' in (out / "report.html").read_text("utf-8")
    assert ("The order worst is" in page_text(results)) or kind != "class-order"
    assert "on the way" not in page_text(results)


def test_an_order_that_is_no_longer_recommended_loses_its_file(tmp_path):
    spec = digits(["nearest-mean"], count=30, curricula=["optimal"])
    run(spec, tmp_path, report=False)
    (tmp_path / "orders" / "mine.csv").write_text("mine")
    assert (tmp_path / "orders" / "nearest-mean.csv").exists()
    run(digits(["nearest-mean"], count=1), tmp_path, report=False)
    assert [file.name for file in (tmp_path / "orders").iterdir()] == ["mine.csv"]


def test_file_names_are_safe_and_distinct():
    labels = ["er", "ER", "a/b", "a:b", ".", "..", "nul", "con.x", "x" * 300, "x" * 301, "猫" * 100, "a\nb"]
    names = [file_name(label, labels) for label in labels]
    assert len({name.casefold() for name in names}) == len(labels)
    assert all(re.fullmatch(r"\w[\w.-]*", name) and len(name.encode()) < 200 for name in names)
    assert not {name.partition(".")[0] for name in names} & {"nul", "con"}


@pytest.mark.parametrize(
    ("kind", "orders", "offer"),
    [
        ("class-order", "{ count = 5 }", 'orders.curricula = ["searched"]'),
        ("class-order", "{ count = 5 }", "orders.control = true"),
        ("class-order", "{ count = 5, reruns = 0 }", "orders.reruns = 10"),
        ("sample-order", "{ count = 5 }", 'orders.sample_curricula = ["herding"]'),
    ],
)
def test_each_setting_that_an_answer_offers_runs_as_it_is_printed(tmp_path, kind, orders, offer):
    spec = tmp_path / "spec.toml"
    write_blobs(tmp_path / "data.csv")
    spec.write_text(f'kind = "{kind}"\ndata.source = "data.csv"\norders = {orders}\nlearners = ["online-logistic"]')
    arguments = ["run", spec, "--out", tmp_path / "out", "--executor", "serial", "--no-tracking", "--no-report"]
    assert command(*arguments).exit_code == 0
    assert any(offer in finding for finding in sweeps.load(tmp_path / "out").findings)
    assert command(*arguments, "--set", offer, "--set", "search.budget=12").exit_code == 0
    assert not any(offer in finding for finding in sweeps.load(tmp_path / "out").findings)
