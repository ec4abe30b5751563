"""The kind `domain-order`, against a plain loop."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Perceptron

from learners import OnlineLogisticRegression, StreamingLDA
from sweeps.analysis.study.study import Study
from sweeps.data import split_rows
from sweeps.errors import InputError
from sweeps.orders.schedule import shuffled_rows
from sweeps.spec.data import DataSpec
from tests.sweeps.experiment.test_task_orders import table
from tests.sweeps.running import NO_SCALING, assert_same_rows, command, of_trial, store

SITES = ["north", "east", "south", "west"]
FEATURES = ["a", "b"]


def sites(names=SITES, seed=0, turn=0.6):
    """Three classes around a circle that each site turns further. The second site lacks a class."""
    random, parts = np.random.default_rng(seed), []
    for number, name in enumerate(names):
        y = random.integers(2 if number == 1 else 3, size=40 + 10 * number)
        angles = 2.1 * y + turn * number
        X = 2 * np.column_stack([np.cos(angles), np.sin(angles)]) + random.normal(scale=0.7, size=(len(y), 2))
        parts.append(pd.DataFrame(X, columns=FEATURES).assign(site=name, label=y))
    return pd.concat(parts, ignore_index=True)


def domain_spec(learners=("online-logistic",), data=None, every="step", **orders):
    tables = {"data": {"source": sites(), "domain": "site"} | (data or {}), "features": NO_SCALING}
    return {"kind": "domain-order", **tables, "orders": orders, "scoring": {"every": every}, "learners": [*learners]}


@pytest.mark.parametrize("every", [7, "step"])
@pytest.mark.parametrize(
    ("learner", "estimator"),
    [
        ("online-logistic", OnlineLogisticRegression()),
        ("streaming-lda", StreamingLDA()),
        ({"type": "sklearn.linear_model.Perceptron", "params": {"random_state": 1}}, Perceptron(random_state=1)),
    ],
)
def test_it_equals_a_plain_loop(learner, estimator, every, tmp_path):
    train, test = sites(), sites(seed=1)
    test.to_csv(tmp_path / "test.csv", index=False)
    results = store(domain_spec([learner], {"test": str(tmp_path / "test.csv")}, every, count=3), tmp_path / "out")
    X, X_test, afters, befores = train[FEATURES].to_numpy(), test[FEATURES].to_numpy(), [], []
    for number, trial in enumerate(results.trials.itertuples()):
        model, order, matrix, seen = clone(estimator), list(trial.domain_order), [], []
        assert sorted(order) == sorted(SITES)
        for step, site in enumerate(order):
            for row in shuffled_rows(len(train), 0, number):
                if train["site"][row] == site:
                    model.partial_fit(X[[row]], [train["label"][row]], classes=[0, 1, 2])
            taught = np.unique(train["label"][train["site"].isin(order[: step + 1])])
            if isinstance(model, Perceptron):
                answers = taught[model.decision_function(X_test)[:, taught].argmax(axis=1)]
            else:
                answers = model.predict(X_test)
            right = test["label"] == answers
            matrix.append(right.groupby(test["site"]).mean()[order].to_numpy())
            seen.append(right[test["site"].isin(order[: step + 1])].mean())
        matrix = np.array(matrix)
        stored = of_trial(results, "domain_scores", order_id=trial.order_id)
        assert stored.pivot(index="step", columns="domain", values="accuracy")[order].to_numpy() == pytest.approx(
            matrix
        )
        assert stored.groupby("domain")["n_test"].first().to_dict() == test["site"].value_counts().to_dict()
        assert (trial.final_error, trial.avg_incremental_accuracy) == pytest.approx((1 - right.mean(), np.mean(seen)))
        assert trial.forgetting == pytest.approx(np.mean([matrix[j:3, j].max() - matrix[3, j] for j in range(3)]))
        assert trial.backward_transfer == pytest.approx(np.mean([matrix[3, j] - matrix[j, j] for j in range(3)]))
        assert trial.forward_transfer == pytest.approx(np.mean([matrix[j - 1, j] for j in range(1, 4)]) - 1 / 3)
        assert trial.class_order is None
        afters.append(pd.DataFrame(matrix, order, order))
        befores += [(order[j], matrix[j - 1, j]) for j in range(1, 4)]

    shown = table(results, "domain_matrix").set_index("Just taught")
    for site in SITES:
        assert shown[f"On {site}"].to_dict() == pytest.approx((sum(afters) / 3)[site].to_dict())
    before = table(results, "domains").set_index("Domain")["Just before it is taught"].dropna()
    assert before.to_dict() == pytest.approx(pd.DataFrame(befores).groupby(0)[1].mean().to_dict())


def test_files_and_arrays_are_domains_as_a_column_is(tmp_path):
    frame = sites(sorted(SITES))
    for name, rows in frame.groupby("site"):
        rows.drop(columns="site").to_csv(tmp_path / f"{name}.csv.gz", index=False)
    np.savez(tmp_path / "all.npz", X=frame[FEATURES], y=frame["label"], site=frame["site"].to_numpy(str))
    by_file = {"source": str(tmp_path / "*.csv.gz"), "domain": None, "domain_by_file": True}
    column, arrays, files = (
        store(domain_spec(data=data, count=2), tmp_path / str(number))
        for number, data in enumerate(({"source": frame}, {"source": str(tmp_path / "all.npz")}, by_file))
    )
    assert_same_rows(column, arrays)
    assert files.domains == column.domains == sorted(SITES)
    pd.testing.assert_frame_equal(*(each.domain_scores.drop(columns="trial_id") for each in (files, column)))


def test_files_of_one_name_go_by_their_folders_and_pair_with_test_files(tmp_path, load):
    for name, rows in sites().groupby("site"):
        (tmp_path / name).mkdir()
        rows.drop(columns="site")[:30].to_csv(tmp_path / name / "train.csv", index=False)
        rows.drop(columns="site")[30:].to_csv(tmp_path / name / "test.csv", index=False)
    dataset = load("*/train.csv", test="*/test.csv", domain_by_file=True)
    assert list(dataset.domains.names) == sorted(SITES)
    assert np.bincount(dataset.domains.of_row[dataset.file_index < 0]).tolist() == [20, 10, 30, 40]
    with pytest.raises(InputError, match="one file for each of the 4"):
        load("*/train.csv", test=["east/test.csv", "west/test.csv"], domain_by_file=True)


@pytest.mark.parametrize("keys", [{}, {"train_per_class": 5, "test_per_class": 3}, {"group": "person"}])
def test_each_domain_is_split_by_itself(keys, load):
    frame = sites().assign(person=lambda frame: frame.index // 2 % 55)
    spec = DataSpec(source=frame, domain="site", label="label", **keys)
    split = split_rows(load(frame, domain="site", label="label", **keys), spec, 0)
    train, test = (frame.iloc[rows].groupby(["site", "label"]).size() for rows in (split.train, split.test))
    assert len(train) == len(test) == 11
    if "train_per_class" in keys:
        assert (set(train), set(test)) == ({5}, {3})
    else:
        assert (abs(test - 0.4 * (train + test)) <= (3 if keys else 0.5)).all()
    assert "group" not in keys or not set(frame["person"][split.train]) & set(frame["person"][split.test])


def test_the_given_order_is_that_of_the_file_or_of_time(tmp_path):
    frame = sites().assign(day=lambda frame: frame["site"].map({"north": 3, "east": 9, "south": 1, "west": 2}))
    fixed = ["as-given", sorted(SITES)]
    for data, expected in (({"drop": "day"}, SITES), ({"time": "day"}, ["south", "west", "north", "east"])):
        spec = domain_spec(data={"source": frame, "label": "label", **data}, count="all", fixed=fixed, control=True)
        results = store(spec, tmp_path / next(iter(data)))
        trials = results.trials[results.trials["variant"].isna()].set_index("order_id")
        assert [list(trials["domain_order"][name]) for name in ("as-given", "fixed-1")] == [expected, sorted(SITES)]
        assert trials["domain_order"].map(tuple).nunique() == 24
    assert re.search(
        r"Among all 24 orders, the given order ranks \d+\w\w in average accuracy on all", results.findings[0]
    )
    assert command("report", results.location).exit_code == 0


def test_the_search_finds_and_confirms_an_order_of_domains(tmp_path):
    data = {"source": sites("abcdefg", turn=0.3)}
    spec = domain_spec(data=data, count=20, curricula=["searched", "searched-worst"]) | {"search": {"budget": 60}}
    results = store(spec, tmp_path)
    study = Study(results._stored)
    best, worst = study.confirmations
    [verdict] = study.verdicts.values()
    assert (verdict.confirms(best), verdict.confirms(worst)) == (True, True)
    on_all = results.curves.groupby(["trial_id", "step"])["error_all"].last().groupby("trial_id").mean()
    found, fresh = (on_all[runs["trial_id"]].mean() for runs in (best.found, best.fresh))
    assert best.gain("average").mean == pytest.approx(fresh - found)
    assert found < fresh
    assert [results.domains[index] for [index] in results.easiest_order()] == best.order.units
    assert results.search["class_order"].isna().all()
    assert sorted(results.search["domain_order"][0]) == [*"abcdefg"]
    assert command("report", tmp_path).exit_code == 0
    assert (tmp_path / "figures" / "search_model_1.png").exists()


def test_the_orders_are_printed_by_name(tmp_path):
    sites().to_csv(tmp_path / "sites.csv", index=False)
    (spec := tmp_path / "spec.toml").write_text(
        "kind = 'domain-order'\ndata = { source = 'sites.csv', domain = 'site' }\n"
        "orders = { count = 0, fixed = ['as-given'] }"
    )
    assert json.loads(command("orders", spec).stdout) == [{"order_id": "as-given", "tasks": [[each] for each in SITES]}]


def with_cell(row, site):
    return {"source": sites().assign(site=lambda frame: frame["site"].mask(frame.index == row, site))}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (domain_spec(data={"domain": None, "drop": "site"}), "needs data.domain"),
        (domain_spec(data={"domain": "label"}), "data.domain names column 'label', which is the label"),
        (domain_spec(data={"domain_by_file": True}), "only one of domain and domain_by_file"),
        (domain_spec(data={"domain": None, "domain_by_file": True}), "several files"),
        (domain_spec(data={"source": sites(["here"])}), "only one domain, 'here'"),
        (domain_spec(data=with_cell(3, None)), "row 4, column 'site': the domain is missing"),
        (domain_spec(data=with_cell(3, "nroth")), "The domain 'nroth' gets no test rows"),
        (domain_spec(data={"train_per_class": 16}), "rows in the domain 'north', and needs 17"),
        (domain_spec(fixed=[SITES[:3]]), "leaves out the domain 'west'"),
        (domain_spec(fixed=[["nort"]]), "no domain 'nort'. Did you mean 'north'"),
        (domain_spec(curricula=["optimal"]), 'use "searched"'),
        (domain_spec(within_step="by-class"), "which domains do not have"),
        (domain_spec(increment=2), "does not apply to the kind domain-order"),
        (domain_spec() | {"kind": "class-order"}, "data.domain does not apply to the kind class-order"),
    ],
)
def test_what_does_not_fit_is_refused(spec, message, tmp_path):
    with pytest.raises(InputError, match=message):
        store(spec, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_other_domains_are_other_data(tmp_path):
    store(domain_spec(count=1), tmp_path)
    with pytest.raises(InputError, match="other data"):
        store(domain_spec(data=with_cell(3, "east"), count=1), tmp_path)
