"""Chosen orders of rows: found without test rows, confirmed, and taken home."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import SGDClassifier

from learners import OnlineLogisticRegression
from sweeps import InputError
from sweeps.orders.herding import herd
from tests.sweeps.experiment.test_domain_order import sites
from tests.sweeps.running import NO_SCALING, assert_same_rows, blobs, command, of_trial, spec_of, store

CHOSEN = ["herding", "searched"]


def rows_spec(learners=("online-logistic",), data=None, budget=20, **orders):
    orders = {"count": 4, "sample_curricula": CHOSEN, **orders}
    return spec_of("sample-order", learners, data, orders=orders, search={"budget": budget}, features=NO_SCALING)


def stored_rows(results, order_id):
    return of_trial(results, "row_orders", order_id=order_id, repeat=0)["rows"].item().tolist()


def errors_outside(X, y, rows, test):
    learner, errors = OnlineLogisticRegression(), []
    for row in rows:
        learner.partial_fit(X[[row]], y[[row]])
        errors.append(np.mean(learner.predict(X[test]) != y[test]))
    return errors


def test_an_exported_order_gives_the_stored_errors_where_rows_were_dropped(tmp_path):
    X, y = blobs()
    frame = pd.DataFrame(X).add_prefix("x").assign(label=np.where(np.arange(len(y)) % 11 == 3, None, y))
    frame.to_csv(tmp_path / "rows.csv", index=False)
    data = {"source": str(tmp_path / "rows.csv"), "missing": "drop", "classes": ["ant", "cat", "dog", "eel"]}
    results = store(rows_spec(data=data), tmp_path / "out")
    for order_id in CHOSEN:
        rows = stored_rows(results, order_id)
        assert sorted(rows) == results.split.train.tolist()
        stored = of_trial(results, "curves", order_id=order_id, repeat=0)["error_all"]
        assert errors_outside(X, y, rows, results.split.test) == pytest.approx(stored.tolist())

    results = store(rows_spec(data=data, sample_curricula=[], fixed=["as-given"]), tmp_path / "out")
    errors = results.trials["mean_error"]
    for [rows], error in ((results.easiest_order(), errors.min()), (results.hardest_order(), errors.max())):
        assert np.mean(errors_outside(X, y, rows, results.split.test)) == pytest.approx(error)


def test_classes_take_turns_by_their_size_after_one_row_of_each(tmp_path):
    X, y = blobs(sizes=[60, 30, 1, 6, 3])
    data = {"source": (X, y), "test": blobs()}
    rows = np.array(stored_rows(store(rows_spec(data=data, sample_curricula=["herding"]), tmp_path), "herding"))
    assert len(set(y[rows[:5]])) == 5
    for label in set(y):
        own = np.flatnonzero(y == label)
        assert rows[y[rows] == label].tolist() == own[herd(X[own])].tolist()
        assert abs(np.sum(y[rows[:50]] == label) - len(own) / 2) <= 1


def test_other_test_rows_give_the_same_orders(tmp_path):
    orders = []
    for seed in (1, 2):
        data = {"test": blobs(seed=seed, sizes=[5 * seed, 9, 30, 4, 12])}
        results = store(rows_spec(data=data) | {"features": {}}, tmp_path / str(seed))
        orders.append([stored_rows(results, order_id) for order_id in CHOSEN])
    assert orders[0] == orders[1]


@pytest.mark.parametrize("budget", [1, 5, 30])
def test_any_learner_is_searched_within_the_budget_and_alike_on_a_rerun(tmp_path, budget):
    spec = rows_spec([{"type": SGDClassifier, "batch_size": 20}], budget=budget)
    results = store(spec, tmp_path / "a")
    assert set(results.trials["status"]) == {"ok"}
    assert 0 < len(results.search) <= budget
    assert results.search["mean_error"].between(0, 1).all()
    assert_same_rows(results, store(spec, tmp_path / "b"))


def test_a_search_on_digits_is_confirmed_and_says_what_it_saves(tmp_path):
    spec = rows_spec(data={"source": "digits"}, count=30, budget=40) | {"scoring": {"every": 5}}
    results = store(spec, tmp_path)
    assert results.verdicts["recommended"].item() == "searched"
    assert results.easiest_order() == [stored_rows(results, "searched")]
    own = of_trial(results, "curves", order_id="searched", repeat=0).set_index("n_samples")["error_all"]
    prefixes = of_trial(results, "prefix_scores", order_id="searched", repeat=0)
    assert len(prefixes) == 20
    assert prefixes["score"].tolist() == pytest.approx((1 - own[prefixes["n_samples"]]).tolist())
    answer = results.findings[0]
    n_rows, margin = re.search(r"Its first (\d+) rows .* within ([\d.]+) points", answer).groups()
    assert 1 - own[int(n_rows)] >= results.summary["final_accuracy"].item() - float(margin) / 100
    assert ("lowers the mean error" in answer, "need them all beforehand" in answer) == (True, True)
    assert "named_orders" in [plot.name for plot in results._analysis.opening_plots]


def test_no_order_of_rows_is_recommended_on_noise(tmp_path):
    recommended = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        data = {"source": (random.normal(size=(300, 5)), np.arange(300) % 3)}
        results = store(rows_spec(["nearest-mean"], data, count=20) | {"scoring": {"every": 10}}, tmp_path / str(seed))
        recommended.append(results.verdicts["recommended"].item())
    assert recommended.count(None) >= 7


@pytest.mark.parametrize(
    ("kind", "data"), [("class-order", None), ("domain-order", {"source": sites(), "domain": "site"})]
)
def test_herding_within_steps_herds_each_class_of_each_step(tmp_path, monkeypatch, kind, data):
    steps = []
    monkeypatch.setattr(
        "sweeps.training.adapters.single_run.SingleRunAdapter.begin_step",
        lambda self, rows: steps.append((self._data, rows[0])),
    )
    orders = {"count": 1, "within_step": "herding"}
    store(
        spec_of(kind, [{"type": SGDClassifier, "batch_size": "step"}], data, orders=orders, features=NO_SCALING),
        tmp_path,
    )
    assert len(steps) > 2
    for workload, rows in steps:
        for label in set(workload.y_train[rows]):
            own = rows[workload.y_train[rows] == label]
            assert own.tolist() == np.sort(own)[herd(workload.X_train[np.sort(own)])].tolist()


def test_the_command_lists_rows_as_the_file_has_them(tmp_path):
    X, y = blobs()
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(file := tmp_path / "rows.csv", index=False)
    options = "--rows", "--set", 'data.classes=["ant", "dog"]', "--set", "features.scale=none"
    order = np.array(json.loads(command("curriculum", file, *options, "--json").stdout)["order"])
    assert sorted(order) == np.flatnonzero(np.isin(y, ["ant", "dog"])).tolist()
    ants = np.flatnonzero(y == "ant")
    assert order[y[order] == "ant"].tolist() == ants[herd(X[ants])].tolist()
    assert command("curriculum", file, *options).stdout.splitlines()[-1] == json.dumps(order.tolist())


def test_the_command_searches_and_confirms_for_a_learner():
    options = "curriculum", "digits", "--rows", "--learner", "online-logistic", "--set", "search.budget=12"
    advice = json.loads(command(*options, "--json").stdout)
    assert (advice["confirmation"]["confirmed"], len(set(advice["order"]))) == (True, 1078)
    assert "Mean error: " in command(*options).stdout


def test_what_has_no_order_of_rows_is_refused(tmp_path):
    assert command("curriculum", "digits", "--rows", "--increment", 2).exit_code == 2
    with pytest.raises(InputError, match="prequential"):
        store(rows_spec() | {"scoring": {"prequential": True}}, tmp_path)
    X, y = blobs()
    pd.DataFrame(X).add_prefix("x").assign(day=np.arange(len(y)), label=y).to_csv(tmp_path / "a.csv", index=False)
    done = command("curriculum", tmp_path / "a.csv", "--rows", "--set", "data.time=day")
    assert (done.exit_code, "data.time" in done.stderr) == (2, True)
    results = store(rows_spec(data={"source": str(tmp_path / "a.csv"), "time": "day"}), tmp_path / "out")
    with pytest.raises(InputError, match=r"data\.time"):
        results.easiest_order()
