"""Classes that are taught and have no test rows, and classes that some domains lack."""

import numpy as np
import pandas as pd
import pytest

import sweeps
from learners import NearestClassMean
from sweeps import InputError
from tests.sweeps.running import NO_SCALING, blobs, spec_of, store

X, Y = blobs(sizes=[40] * 5)
TRAIN = np.arange(len(Y)) % 2 == 0


def split_without(missing):
    test = ~TRAIN & ~np.isin(Y, missing)
    return {"source": (X[TRAIN], Y[TRAIN]), "test": (X[test], Y[test])}, test


def accuracy(train, test):
    """On the test rows of the taught classes; NaN if there are none."""
    scored = test & np.isin(Y, Y[train])
    return NearestClassMean().fit(X[train], Y[train]).score(X[scored], Y[scored]) if scored.any() else np.nan


def test_a_class_without_test_rows_is_taught_and_not_scored(tmp_path, caplog):
    data, test = split_without(["ant", "bee"])
    orders = {"count": "all", "curricula": ["searched"], "reruns": 2}
    spec = spec_of("class-order", ["nearest-mean"], data, orders=orders, features=NO_SCALING, search={"budget": 4})
    results = sweeps.run(spec | {"scoring": {"every": 7}}, tmp_path, executor="serial", tracking=False)
    assert "There are no test rows of 'ant', 'bee'" in caplog.text
    for trial in results.trials.itertuples():
        expected = [accuracy(TRAIN & np.isin(Y, trial.class_order[:end]), test) for end in range(2, 6)]
        assert trial.avg_incremental_accuracy == pytest.approx(np.nanmean(expected))
        assert trial.final_error == pytest.approx(1 - expected[-1])
    assert results.trials[["mean_error", "forgetting", "balanced_accuracy"]].notna().all(axis=None)
    assert not any("nan" in finding.lower().split() or "nan%" in finding for finding in results.findings)


def test_exhaustive_orders_need_test_rows_in_every_first_step(tmp_path):
    orders = {"count": "all", "exhaustive": True, "reruns": 0}
    trials = store(spec_of("class-order", ["nearest-mean"], split_without(["ant"])[0], orders=orders), tmp_path).trials
    means = trials.groupby("order_source")["avg_incremental_accuracy"].mean()
    assert means["all"] == pytest.approx(means["enumerated"])
    with pytest.raises(InputError, match="there are none of 'ant', 'bee'"):
        store(spec_of("class-order", ["nearest-mean"], split_without(["ant", "bee"])[0], orders=orders), tmp_path / "2")


def test_all_classes_that_only_the_test_rows_have_are_named_with_the_cure(tmp_path):
    odd = np.where(np.arange(len(Y)) < 40, [f"new {row // 2}" for row in range(len(Y))], Y)
    data = {"source": (X[TRAIN], Y[TRAIN]), "test": (X[~TRAIN], odd[~TRAIN])}
    with pytest.raises(InputError, match="20 classes that the training rows lack") as refusal:
        store(spec_of("class-order", ["nearest-mean"], data), tmp_path)
    assert all(f"'new {number}'" in str(refusal.value) for number in range(20))
    assert 'data.classes = ["ant", "bee", "cat", "dog", "eel"]' in str(refusal.value)


def test_domains_that_share_their_test_rows_are_averaged_on_the_taught_classes(tmp_path):
    site = np.where(TRAIN, pd.Series(Y).map({"ant": "a", "bee": "a", "cat": "b", "dog": "c", "eel": "c"}), "all")
    table = pd.DataFrame(X).add_prefix("x").assign(site=site, label=Y)
    data = {"source": table[TRAIN], "test": table[~TRAIN], "domain": "site"}
    spec = spec_of("domain-order", ["nearest-mean"], data, orders={"count": "all"}, features=NO_SCALING)
    for trial in store(spec, tmp_path).trials.itertuples():
        expected = np.mean([accuracy(np.isin(site, trial.domain_order[:end]), ~TRAIN) for end in (1, 2, 3)])
        assert trial.avg_incremental_accuracy == pytest.approx(expected)
        assert trial.avg_incremental_accuracy_by_part.mean() == pytest.approx(expected, abs=1e-3)
        assert trial.avg_accuracy_all_domains < expected - 0.1
