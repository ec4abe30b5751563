"""`scoring.measure`: what trials store, and that nothing is chosen by giving up the rare classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix
from sklearn.neighbors import NearestCentroid

from benchmarks.simulated_sweeps import skewed_rows
from sweeps import InputError
from sweeps.common.measures import MEASURES
from sweeps.orders.schedule import shuffled_rows
from tests.sweeps.common.test_measures import plainly
from tests.sweeps.running import NO_SCALING, assert_same_rows, blobs, command, spec_of, store

OTHERS = ["balanced-accuracy", "macro-f1"]
REPLAY = {"type": "online-logistic", "replay": 20}
X, Y = blobs(labels=range(4), sizes=[120, 50, 40, 60])


def small(kind, name, learners=("nearest-mean",), data=None, every="step", **orders):
    tables = {"features": NO_SCALING, "orders": {"count": 2} | orders, "scoring": {"measure": name, "every": every}}
    return spec_of(kind, learners, {"source": (X, Y)} | (data or {}), **tables)


def nearest_mean_score(name, taught, scored):
    if len(set(Y[taught])) == 1:
        return plainly(name, Y[scored], np.full(len(scored), Y[taught[0]]))
    means = pd.DataFrame(X[taught]).groupby(Y[taught]).mean()
    distances = np.square(X[scored][:, None] - means.to_numpy()).sum(axis=2)
    return plainly(name, Y[scored], means.index[distances.argmin(axis=1)])


@pytest.mark.parametrize("name", OTHERS)
def test_a_class_order_is_scored_on_the_taught_classes_after_each_step(tmp_path, name):
    results, measure = store(small("class-order", name), tmp_path), MEASURES[name]
    train, test = results.split
    for _, trial in results.trials.iterrows():
        taught = [list(map(int, trial.class_order[:count])) for count in (2, 3, 4)]
        scores = [
            nearest_mean_score(name, train[np.isin(Y[train], each)], test[np.isin(Y[test], each)]) for each in taught
        ]
        assert (trial[measure.average], trial[measure.final]) == pytest.approx((np.mean(scores), scores[-1]))
        assert trial[f"{measure.average}_by_part"].mean() == pytest.approx(np.mean(scores), abs=2e-4)
    assert set(results.summary) >= {measure.average, measure.final}
    assert f"average {measure.noun}" in results.findings[0]


@pytest.mark.parametrize(("name", "n_points"), [("balanced-accuracy", 81), ("macro-f1", 20)])
def test_a_stream_is_scored_along_its_rows(tmp_path, name, n_points):
    results = store(small("sample-order", name, every=2, count=1), tmp_path)
    train, test = results.split
    rows = train[shuffled_rows(len(train), 0, 0)]
    points = 2 * np.ceil(np.linspace(0, len(rows), n_points + 1)[1:].round(9) / 2).astype(int)
    expected = np.mean([nearest_mean_score(name, rows[:count], test) for count in points])
    assert results.trials[MEASURES[name].average].item() == pytest.approx(expected)
    plain = store(small("sample-order", None, every=2, count=1), tmp_path / "plain")
    assert results.curves["error_all"].tolist() == plain.curves["error_all"].tolist()


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize("kind", ["class-order", "sample-order", "domain-order", "stages"])
def test_tuning_the_search_the_verdicts_and_the_comparisons_use_it(tmp_path, kind, name):
    measure = MEASURES[name]
    learners = ["nearest-mean", {"type": "online-logistic", "tune": {"learning_rate": [0.01, 0.3]}}]
    searched = {"sample_curricula" if kind == "sample-order" else "curricula": ["searched"]}
    spec = small(kind, name, learners, every=20, count=5, **searched) | {"search": {"budget": 12}}
    if kind == "domain-order":
        frame = pd.DataFrame(X).add_prefix("x").assign(site=np.arange(len(Y)) % 3, label=Y)
        spec["data"] = {"source": frame, "domain": "site"}
    if kind == "stages":
        spec = {key: spec[key] for key in ("kind", "data", "learners")} | {"scoring": {"measure": name}}
        spec["stages"] = {"counts": [[30, 20, 0, 0], [10, 10, 20, 20]], "trials": 3}
    results = store(spec, tmp_path)
    assert set(results.trials["status"]) == {"ok"}
    compared = list(results.comparisons["measure"])
    assert (compared[0], measure.final in compared) == (measure.final if kind == "stages" else measure.average, True)
    assert "final_accuracy" not in compared
    assert any(f"by {measure.noun}" in finding for finding in results.findings)
    assert all(each.aim.final == measure.final for each in results._study.confirmations)
    if name == OTHERS[-1]:  # drawing takes seconds, so each kind is drawn for one measure
        assert command("report", tmp_path).exit_code == 0


def test_tuning_on_skewed_classes_keeps_the_rare_one_unless_accuracy_is_asked_for(tmp_path):
    random = np.random.default_rng(1)
    y = random.random(3000) < 0.04
    lda = {"type": LinearDiscriminantAnalysis, "params": {"priors": [0.5, 0.5]}, "tune": {"priors": [[0.97, 0.03]]}}
    data = {"source": (random.normal(size=(3000, 3)) + 0.8 * y[:, None], y)}
    balanced = {}
    for name in (None, "accuracy"):
        spec = spec_of("sample-order", [lda], data, orders={"count": 1}, scoring={"every": "step", "measure": name})
        balanced[name] = store(spec, tmp_path / str(name)).trials["balanced_accuracy"].item()
    assert balanced[None] > 0.7 > 0.6 > balanced["accuracy"]


def skewed_search(seed, measure=None):
    orders = {"count": 0, "increment": 2, "curricula": ["searched"]}
    data = {"source": skewed_rows(seed, 3000, distance=0.7)}
    return spec_of("class-order", [REPLAY], data, orders=orders, scoring={"every": "step", "measure": measure})


def test_a_search_on_skewed_classes_gains_in_balanced_accuracy_and_gives_both_measures(tmp_path):
    results, plain = (store(skewed_search(0, name), tmp_path / str(name)) for name in (None, "accuracy"))
    gains = []
    for [search] in (each._study.confirmations for each in (results, plain)):
        gains.append(search.found["balanced_accuracy"].mean() - search.fresh["balanced_accuracy"].mean())
    assert gains[0] > 0 > gains[1]
    assert "in the mean of average and final balanced accuracy. Counting all rows alike, it" in results.findings[0]


def test_unset_means_balanced_accuracy_for_choices_on_skewed_classes(tmp_path):
    unset, named = (store(skewed_search(1, name) | {"search": {"budget": 12}}, tmp_path) for name in (None, OTHERS[0]))
    assert_same_rows(unset, named)


def reporting_counts(tasks, seed):
    counts, taught = [], []
    for task in tasks:
        taught += task
        rows = np.isin(Y, taught)
        counts.append(confusion_matrix(Y, NearestCentroid().fit(X[rows], Y[rows]).predict(X)))
    return counts


def test_a_function_needs_confusion_counts_for_it(tmp_path):
    spec = {"kind": "class-order", "data": {"classes": 4}, "orders": {"count": 1}, "scoring": {"measure": "macro-f1"}}
    learners = [{"run": reporting_counts}, {"name": "matrix", "run": lambda tasks, seed: np.ones((3, 3))}]
    by_counts, by_matrix = store(spec | {"learners": learners}, tmp_path).trials.itertuples()
    assert by_counts.macro_f1 == pytest.approx(nearest_mean_score("macro-f1", np.arange(len(Y)), np.arange(len(Y))))
    assert 0.5 < by_counts.avg_macro_f1 < 1
    assert "needs confusion counts" in by_matrix.message


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (small("class-order", "f1"), "macro-f1"),
        (small("class-order", "macro-f1", exhaustive=True), "ranks orders by their accuracy"),
        (small("sample-order", None) | {"scoring": {"measure": "macro-f1", "prequential": True}}, "no macro F1"),
    ],
)
def test_what_cannot_be_measured_is_refused(tmp_path, spec, message):
    with pytest.raises(InputError, match=message):
        store(spec, tmp_path)
