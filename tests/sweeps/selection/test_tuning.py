"""`tune` in every kind: what it chooses, on which rows, and how that is stored and told."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sweeps
from sweeps import InputError
from sweeps.selection.halving import successive_halving
from sweeps.selection.held_out import HeldOutRows
from sweeps.selection.tuning_rounds import PartSums, TuningRule
from tests.sweeps.running import NO_SCALING, assert_same_rows, blobs, spec_of, store

FEW = {"count": 3, "reruns": 0}
SGD = {
    "type": "sklearn.linear_model.SGDClassifier",
    "name": "sgd",
    "params": {"loss": "log_loss", "learning_rate": "constant", "eta0": 30.0},
    "batch_size": 20,
}
NEIGHBOURS = {"type": "sklearn.neighbors.KNeighborsClassifier", "name": "knn"}
ONE_NEIGHBOUR = NEIGHBOURS | {"params": {"n_neighbors": 1, "p": 2}}
SIZES = [80] * 5


def table_of(X, y, **columns):
    return pd.DataFrame(X).add_prefix("x").assign(**columns, label=y)


def noisy(seed=0):
    """A third of the labels are drawn anew, so that one neighbour is far too few."""
    X, y = blobs(sizes=SIZES, seed=seed)
    random = np.random.default_rng(seed)
    return 2 * X, np.where(random.random(len(y)) < 1 / 3, random.permutation(y), y)


def kind_spec(kind, learners, rows=None, test=None):
    X, y = rows or noisy()
    data = {"source": table_of(X, y, site=np.arange(len(y)) % 3), "drop": ["site"]}
    tables = {"orders": FEW, "scoring": {"every": "step" if kind != "sample-order" else 60}}
    if kind == "domain-order":
        data = {"source": data["source"], "domain": "site"}
    if kind == "stages":
        tables = {"stages": {"counts": [[30, 30, 30, 0, 0], [15, 15, 15, 45, 45]], "trials": 2, "references": False}}
    if test:
        data["test"] = table_of(*test, site=np.arange(len(test[1])) % 3)
    return spec_of(kind, learners, data, **tables)


def chosen(results):
    return [json.loads(each) for each in results.tuning.query("chosen")["setting"]]


@pytest.mark.parametrize("kind", ["sample-order", "class-order", "domain-order", "stages"])
def test_a_tuned_learner_gives_the_rows_of_the_setting_that_it_chose(tmp_path, kind):
    learners = [
        ONE_NEIGHBOUR | {"tune": {"n_neighbors": [2, 15]}},
        NEIGHBOURS | {"name": "15", "params": {"n_neighbors": 15}},
    ]
    results = store(kind_spec(kind, learners), tmp_path)
    errors = results.trials.pivot(index="order_id", columns="config", values="mean_error")
    assert {each["n_neighbors"] for each in chosen(results)} == {15}
    assert errors["knn"].tolist() == errors["15"].tolist()
    assert any(finding.startswith("For knn, tuning chose n_neighbors = 15") for finding in results.findings)
    assert any("n_neighbors = 15 lies at the edge of its list" in finding for finding in results.findings)


@pytest.mark.parametrize("kind", ["sample-order", "class-order", "domain-order"])
def test_other_test_rows_change_nothing_in_the_table(tmp_path, kind):
    learners = [SGD | {"replay": 20, "batch_size": 80, "tune": {"eta0": [0.01, 0.1, 1], "alpha": [1e-4, 1e-2]}}]
    X, y = noisy(1)
    tests = {"one": (X[:90], y[:90]), "other": (X[100:] * 1000, y[100:][::-1])}
    first, second = (store(kind_spec(kind, learners, test=test), tmp_path / name) for name, test in tests.items())
    assert len(first.tuning) == 7
    assert first.trials["final_error"].tolist() != second.trials["final_error"].tolist()
    pd.testing.assert_frame_equal(*(each.tuning.drop(columns="trial_id") for each in (first, second)), check_exact=True)


def test_a_score_equals_that_of_a_plain_loop_over_the_folds(tmp_path):
    X, y = noisy()
    spec = spec_of(
        "sample-order", [ONE_NEIGHBOUR | {"tune": {"n_neighbors": [15]}}], {"source": (X, y)}, features=NO_SCALING
    )
    results = store(spec | {"orders": FEW, "scoring": {"every": "step"}}, tmp_path)
    X, y = X[results.split.train], y[results.split.train]
    folds = HeldOutRows.at_random(np.unique(y, return_inverse=True)[1], None, 0).folds
    for k, accuracy, n_runs in zip((15, 1), results.tuning["accuracy"], results.tuning["n_runs"], strict=True):
        right = [
            KNeighborsClassifier(k).fit(np.delete(X, held, 0), np.delete(y, held)).predict(X[held]) == y[held]
            for _, held in folds
        ]
        assert accuracy == pytest.approx(np.concatenate([right[run % 4] for run in range(n_runs)]).mean())


def test_the_own_values_stay_where_nothing_is_better_and_no_edge_is_claimed(tmp_path):
    results = store(kind_spec("class-order", [ONE_NEIGHBOUR | {"tune": {"leaf_size": [10, 20, 40]}}]), tmp_path)
    assert chosen(results) == [{"leaf_size": 30}]
    assert any("tuning kept its own leaf_size = 30" in finding for finding in results.findings)
    assert not any("edge" in finding for finding in results.findings)


def test_a_choice_within_its_list_is_at_no_edge_and_a_failing_setting_is_out(tmp_path):
    results = store(kind_spec("class-order", [ONE_NEIGHBOUR | {"tune": {"n_neighbors": [2, 15, 5000]}}]), tmp_path)
    table = results.tuning.set_index("setting")
    assert chosen(results) == [{"n_neighbors": 15}]
    assert not any("edge" in finding for finding in results.findings)
    assert table["n_runs"].iloc[2] == 0
    assert "n_neighbors" in table["message"].iloc[2]
    assert {json.loads(each)["n_neighbors"] for each in results.trials["params"]} == {15}


def test_replay_and_nested_parameters_are_tuned_and_the_search_uses_the_choice(tmp_path):
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier(1))
    learners = [
        {"type": "online-logistic", "tune": {"replay": [0, 50]}},
        {"type": pipeline, "tune": {"kneighborsclassifier__n_neighbors": [15]}},
    ]
    spec = kind_spec("class-order", learners) | {"search": {"budget": 4}}
    results = store(spec | {"orders": FEW | {"curricula": ["searched"], "increment": 2}}, tmp_path)
    table = results.tuning.merge(results.trials[["trial_id", "config"]]).sort_values("config", kind="stable")
    assert table["setting"].tolist() == [
        '{"kneighborsclassifier__n_neighbors": 15}',
        '{"kneighborsclassifier__n_neighbors": 1}',
        '{"replay": 50}',
        '{"replay": 0}',
    ]
    assert table["chosen"].tolist() == [True, False, True, False]
    assert set(results.trials["status"]) == {"ok"}


def test_tuning_resumes_from_its_cache_and_a_wider_sweep_keeps_the_choice(tmp_path):
    calls = tmp_path / "calls"

    class Counting(SGDClassifier):
        def partial_fit(self, X, y, classes=None):
            with calls.open("a") as file:
                file.write(".")
            return super().partial_fit(X, y, classes)

    learner = {"type": Counting, "batch_size": "step", "tune": {"alpha": [0.1, 1]}}
    spec = kind_spec("sample-order", [learner])
    first = store(spec, tmp_path / "out").tuning
    calls.write_text("")
    wider = store(spec | {"orders": FEW | {"count": 5}}, tmp_path / "out")
    assert calls.read_text() == ".."
    pd.testing.assert_frame_equal(wider.tuning, first)


def test_a_network_is_tuned_in_groups_to_the_same_rows_as_one_by_one(tmp_path, monkeypatch):
    pytest.importorskip("torch", reason="networks need the extra torch")
    learner = {"type": "er", "replay": 40, "params": {"hidden": [8], "epochs": 2, "optimizer": "sgd"}}
    spec = kind_spec("class-order", [learner | {"tune": {"learning_rate": [0.2, 1e30]}}], blobs(sizes=SIZES))
    together = store(spec, tmp_path / "together")
    monkeypatch.setattr("sweeps.training.adapters.network._MOST_RUNS", 1)
    assert_same_rows(store(spec, tmp_path / "alone"), together)
    assert chosen(together) == [{"learning_rate": 0.2}]
    assert "NaN" in together.tuning["message"][1]


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole_and_score_only_later_rows(seed):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=200)
    groups = np.sort(random.integers(30, size=200))
    streams = random.integers(2, size=200)
    for left_out, scored in HeldOutRows.at_random(y, groups, seed).folds:
        assert not set(groups[scored]) & set(np.delete(groups, left_out))
    for left_out, scored in HeldOutRows.in_time(streams, groups, seed).folds:
        learnt = np.delete(np.arange(200), left_out)
        assert not set(groups[scored]) & set(groups[learnt])
        assert all(row > learnt[streams[learnt] == streams[row]].max() for row in scored)


def test_a_stream_is_tuned_on_its_future(tmp_path):
    """Neighbours in time share a label that says nothing of later rows. Random folds would reward one neighbour."""
    random = np.random.default_rng(0)
    y = np.repeat(random.integers(2, size=60), 10)
    X = np.repeat(random.normal(size=(60, 3)), 10, axis=0) + random.normal(size=(600, 3)) / 100
    learner = NEIGHBOURS | {"params": {"n_neighbors": 101}, "tune": {"n_neighbors": [1]}}
    rows = table_of(X, y, when=np.arange(600))
    tables = {"orders": FEW, "scoring": {"every": "step"}}
    timed = store(spec_of("sample-order", [learner], {"source": rows, "time": "when"}, **tables), tmp_path / "timed")
    plain = store(spec_of("sample-order", [learner], {"source": rows, "drop": "when"}, **tables), tmp_path / "plain")
    assert timed.tuning["accuracy"][0] < 0.7 < 0.95 < plain.tuning["accuracy"][0]


def tuned_among(means, random):
    """The runs' noise is shared by all their rows, as that of a seed is."""

    def evaluate(wanted):
        runs = [means[setting] + 0.02 * random.normal() + 0.01 * random.normal(size=20) for _, setting, _ in wanted]
        return [PartSums(10 * scores, np.full(20, 10.0)) for scores in runs]

    rule = TuningRule(np.arange(len(means) - 1.0)[:, None])
    successive_halving([rule], evaluate)
    return rule


def test_hopeless_settings_drop_out_after_two_runs():
    rule = tuned_among([0.8, 0.3, 0.78, 0.7], np.random.default_rng(0))
    assert list(map(len, rule.runs)) == [14, 2, 6, 14]


def test_tuning_seldom_leaves_the_own_setting_for_an_equal_one_and_finds_a_better_one():
    random = np.random.default_rng(0)
    assert np.mean([tuned_among(np.full(13, 0.8), random).winner() != 12 for _ in range(400)]) <= 0.05
    assert (
        np.mean([tuned_among(np.where(np.arange(13) == 4, 0.86, 0.8), random).winner() == 4 for _ in range(100)]) >= 0.9
    )


def test_replay_and_batch_size_are_swept_in_a_grid(tmp_path):
    swept = {key: value for key, value in SGD.items() if key != "batch_size"}
    grid = swept | {"grid": {"replay": [0, 10], "batch_size": [7, "step"]}}
    results = store(kind_spec("class-order", [grid]), tmp_path / "grid").trials.set_index("config")
    single = store(kind_spec("class-order", [SGD | {"replay": 10, "batch_size": 7}]), tmp_path / "single").trials
    assert results.index.nunique() == results.groupby("config")["mean_error"].mean().nunique() == 4
    assert results.loc["sgd replay=10 batch_size=7", "trial_id"].tolist() == single["trial_id"].tolist()


def test_a_grid_over_the_estimators_own_batch_size_sets_that(tmp_path):
    learner = {"type": "sklearn.neural_network.MLPClassifier", "batch_size": "step", "grid": {"batch_size": [8, 16]}}
    errors = store(kind_spec("sample-order", [learner]), tmp_path).trials.groupby("config")["final_error"].mean()
    assert errors.nunique() == 2


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (ONE_NEIGHBOUR | {"tune": {"n_neighbours": [3]}}, "Did you mean 'n_neighbors'"),
        (ONE_NEIGHBOUR | {"tune": {"n_neighbors": [3, -1]}}, "Got -1"),
        (ONE_NEIGHBOUR | {"tune": {"n_neighbors": [3, 3]}}, "tune.n_neighbors: entry 1 is the same"),
        (ONE_NEIGHBOUR | {"tune": {"n_neighbors": []}}, "tune.n_neighbors"),
        (NEIGHBOURS | {"tune": {"p": [1]}, "grid": {"p": [2]}}, "p is in both grid and tune"),
        (
            ONE_NEIGHBOUR | {"tune": {"p": list(range(40)), "leaf_size": list(range(40))}},
            "1,600 settings; the limit is 1,000",
        ),
        (SGD | {"tune": {"replay": [-1]}}, "replay cannot be -1"),
        (SGD | {"grid": {"batch_size": [5]}}, "batch_size is set, and is in the grid too"),
        ({"type": "learnpp", "tune": {"sigma": [1], "gamma": [1]}}, "either sigma or gamma"),
        ({"run": print, "tune": {"end": [""]}}, "has its own rows"),
    ],
)
def test_bad_lists_are_refused_before_any_work(tmp_path, learner, message):
    with pytest.raises(InputError, match=message):
        sweeps.run(kind_spec("class-order", [learner]), tmp_path / "out", executor="serial", tracking=False)
    assert not (tmp_path / "out").exists()


def test_a_prequential_sweep_is_not_tuned_on_the_rows_that_it_reports(tmp_path):
    spec = kind_spec("sample-order", [ONE_NEIGHBOUR | {"tune": {"p": [1]}}]) | {"scoring": {"prequential": True}}
    with pytest.raises(InputError, match="those same rows"):
        store(spec, tmp_path)
