"""Features that are fitted on the rows so far: against plain loops, and against any sight of later rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from learners import IncrementalLDAaPCA, NearestClassMean, OnlineLogisticRegression, StreamingLDA
from sweeps.features.fitting.transform import Components, Fitting
from sweeps.orders.source import StepPlan
from sweeps.selection.held_out import held_out_folds
from sweeps.spec.loading import load_spec
from sweeps.training.loop import train
from sweeps.training.resolving import resolve_learners
from sweeps.training.runs import Run, TrainingData, TrainingSequence
from tests.sweeps.running import spec_of, store
from tests.sweeps.selection.test_search import searched_confusions

SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler}
LINEAR = ["online-logistic", "streaming-lda", "nearest-mean", "ilda-apca"]
OTHERS = [
    {"type": "online-logistic", "replay": 10},
    {"type": "sklearn.linear_model.SGDClassifier", "batch_size": 5},
    {"type": "sklearn.neighbors.KNeighborsClassifier"},
]


def table(seed, n_rows, gaps=True):
    """Four classes, in columns of very different sizes."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(n_rows) % 4)
    X = np.random.default_rng(9).normal(size=(4, 5))[y] + random.normal(size=(n_rows, 5))
    X = X * [1, 300, 0.01, 5, 1] + [0, 1e6, 0, -40, 0]
    if gaps:
        X[4:, 1][random.random(n_rows - 4) < 0.15] = np.nan
    return X, y


def learner_of(entry, tmp_path):
    return resolve_learners(load_spec(spec_of("class-order", [entry])).spec, tmp_path, 4)[0]


def data_of(X, y, X_test, y_test, scale="standard", pca=None):
    return TrainingData(X, y, X_test, y_test, 4, Fitting(5, 5, np.array([1]), scale, pca))


def fitted(X, scale, pca=None):
    return make_pipeline(SimpleImputer(), SCALERS[scale](), *([PCA(pca)] if pca else [])).fit(X).transform


def plain_hits(estimator, refits, data, rows, given_at, scored_with):
    """`given_at[t]` counts the rows that scale row t. `scored_with` maps each score to the rows that scale the test."""
    X, y, scale = data.X_train[rows], data.y_train[rows], data.fitting.scale
    model, hits = clone(estimator), []
    for t in range(len(rows)):
        if not refits:
            declared = {"classes": range(4)} if isinstance(model, SGDClassifier) else {}
            model.partial_fit(fitted(X[: given_at[t]], scale)(X[[t]]), y[[t]], **declared)
        if t + 1 in scored_with:
            prepare = fitted(X[: scored_with[t + 1]], scale, data.fitting.n_components)
            if refits:
                model = clone(estimator).fit(prepare(X[: t + 1]), y[: t + 1])
            hits.append((model.predict(prepare(data.X_test)) == data.y_test).sum())
    return hits


ESTIMATORS = {
    "online-logistic": (OnlineLogisticRegression(), False),
    "ilda-apca": (IncrementalLDAaPCA(), False),
    "streaming-lda": (StreamingLDA(), True),
    "nearest-mean": (NearestClassMean(), True),
}


@pytest.mark.parametrize(("seed", "scale"), [(0, "standard"), (1, "minmax")])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_stream_equals_a_plain_loop_with_running_statistics(name, seed, scale, tmp_path):
    data, rows = data_of(*table(seed, 40), *table(99, 60), scale), np.arange(40)
    [answers] = train(learner_of(name, tmp_path), data, [Run(TrainingSequence.of_steps([rows]), 0, 1, is_stream=True)])
    scored_with = {n: 40 if n == 40 else 2 ** (n.bit_length() - 1) for n in range(4, 41)}
    assert answers.hits[3:].tolist() == plain_hits(*ESTIMATORS[name], data, rows, rows + 1, scored_with)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_long_stream_of_sparse_rows_equals_a_plain_loop(name, tmp_path):
    random = np.random.default_rng(5)
    y = random.permutation(np.arange(540) % 4)
    X = random.random((540, 70)) * (random.random((540, 70)) < 0.05 + 0.15 * (np.arange(70) % 4 == y[:, None]))
    fitting = Fitting(70, 70, np.empty(0, np.int64), "standard", None)
    data, rows = TrainingData(X[:240], y[:240], X[240:], y[240:], 4, fitting), np.arange(240)
    [answers] = train(learner_of(name, tmp_path), data, [Run(TrainingSequence.of_steps([rows]), 0, 1, is_stream=True)])
    scored_with = {20: 16, 64: 64, 127: 64, 128: 128, 170: 128, 227: 128, 228: 228, 239: 228, 240: 240}
    expected = plain_hits(*ESTIMATORS[name], data, rows, rows + 1, scored_with)
    assert [answers.hits[point - 1] for point in scored_with] == expected


@pytest.mark.parametrize("every", [3, "step"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_steps_equal_a_plain_loop_that_refits_at_each_step(name, every, tmp_path):
    data = data_of(*table(2, 36), *table(99, 60))
    steps = [np.flatnonzero(np.isin(data.y_train, classes)) for classes in ([2, 0], [3], [1])]
    sequence = TrainingSequence.of_steps(steps)
    [answers] = train(learner_of(name, tmp_path), data, [Run(sequence, 0, every)])
    given_at = np.repeat(sequence.step_ends, [len(step) for step in steps])
    scored_with = {point: given_at[point - 1] for point in answers.points.tolist()}
    assert answers.hits.tolist() == plain_hits(*ESTIMATORS[name], data, sequence.rows, given_at, scored_with)


@pytest.mark.parametrize("pca", [None, 3])
def test_a_refitted_learner_equals_a_pipeline(pca, tmp_path):
    data, rows = data_of(*table(3, 60), *table(99, 60), pca=pca), np.arange(60)
    run = Run(TrainingSequence.of_steps([rows]), 0, 20, is_stream=True)
    [answers] = train(learner_of(OTHERS[2], tmp_path), data, [run])
    assert answers.hits.tolist() == plain_hits(KNeighborsClassifier(), True, data, rows, None, {20: 20, 40: 40, 60: 60})


@pytest.mark.parametrize("name", ["online-logistic", "nearest-mean"])
def test_a_row_is_predicted_before_it_enters_the_statistics(name, tmp_path):
    (X, y), (estimator, refits) = table(4, 30), ESTIMATORS[name]
    run = Run(TrainingSequence.of_steps([np.arange(30)]), 0, 1, is_stream=True, tests_before_learning=True)
    [answers] = train(learner_of(name, tmp_path), data_of(X, y, X[:0], y[:0]), [run])
    model, wrong = clone(estimator), []
    for t in range(1, 30):
        prepare = fitted(X[:t], "standard")
        model = model.fit(prepare(X[:t]), y[:t]) if refits else model.partial_fit(prepare(X[[t - 1]]), y[[t - 1]])
        wrong.append(int(model.predict(prepare(X[[t]]))[0] != y[t]))
    assert np.concatenate(answers.wrong_before_learning).tolist() == wrong


def test_new_components_are_turned_towards_the_old():
    X = np.random.default_rng(0).normal(size=(50, 4)) * [3, 2, 1, 0.1]
    old = Components.of(X, 2)
    swapped = Components(old.centre, old.axes[:, ::-1] * [1, -1])
    np.testing.assert_allclose(swapped.turned_towards(old).axes, old.axes, atol=1e-5)
    assert np.linalg.matrix_rank(Components.of(X[:2], 3).axes) == 1


@pytest.mark.parametrize(("n_rows", "width"), [(60, 12), (8, 12), (5, 12), (30, 3)])
def test_components_are_those_of_scikit_learn(n_rows, width):
    X = np.random.default_rng(n_rows).normal(size=(n_rows, width)) * np.arange(1, width + 1)
    np.testing.assert_allclose(Components.of(X, 3).project(X), PCA(3, svd_solver="full").fit_transform(X), atol=1e-9)


def test_orders_share_the_components_of_equal_rows_and_do_not_depend_on_each_other(tmp_path, monkeypatch):
    (X, y), learner = table(0, 80), learner_of("online-logistic", tmp_path)
    shuffled = np.random.default_rng(0).permutation
    orders = [(0, 1, 2, 3), (1, 0, 3, 2)]
    runs = [Run(TrainingSequence.of_steps([shuffled(np.flatnonzero(y == c)) for c in each]), 0) for each in orders]
    runs = [replace(run, keeps_class_scores=True) for run in runs]
    [alone] = train(learner, data_of(X, y, X, y, pca=3), runs[1:])

    sizes, fit = [], Components.of
    monkeypatch.setattr(Components, "of", lambda rows, count: sizes.append(len(rows)) or fit(rows, count))
    shared = data_of(X, y, X, y, pca=3)
    _, [second] = (train(learner, shared, [run]) for run in runs)
    assert sizes == [20, 40, 60, 80, 20, 60]
    np.testing.assert_array_equal(second.class_scores, alone.class_scores)


def frames(seed, is_later):
    """Training rows as they are, and with the later ones a thousand times as large and of a new category."""
    X, y = table(seed, 120)
    frame = pd.DataFrame(X).assign(colour=np.array(["red", "tan"])[y % 2], site=np.arange(120) % 3, label=y)
    frame = frame.rename(columns=str)
    changed = frame.copy()
    later = is_later(frame).to_numpy()
    changed.loc[later, list("01234")] *= 1000
    changed.loc[later, "colour"] = "blue"
    test = frame.assign(colour=np.array(["red", "tan", "blue"])[np.arange(120) % 3])
    test[list("01234")] += np.random.default_rng(seed).normal(size=(120, 5)) * [1, 300, 0.01, 5, 1] / 2
    return [{"source": each, "test": test, "label": "label"} for each in (frame, changed)]


CASES = {
    "stream": (
        lambda frame: frame.index.to_series() >= 70,
        {
            "kind": "sample-order",
            "orders": {"count": 0, "fixed": ["as-given"]},
            "scoring": {"every": 5, "prequential": True},
        },
        "n_samples <= 70",
    ),
    "dense stream": (
        lambda frame: frame.index.to_series() >= 70,
        {"kind": "sample-order", "orders": {"count": 0, "fixed": ["as-given"]}, "learners": [*LINEAR, OTHERS[0]]},
        "n_samples <= 70",
    ),
    "classes": (
        lambda frame: frame["label"] == 1,
        {
            "kind": "class-order",
            "orders": {"count": 0, "fixed": [[2, 0, 3, 1]], "control": True},
            "scoring": {"every": 10},
            "learners": [*LINEAR, *OTHERS, {"type": "learnpp-mt", "params": {"gamma": 0.2, "n_estimators": "auto"}}],
        },
        "step < 3",
    ),
    "one class after the other": (
        lambda frame: frame["label"] == 1,
        {
            "kind": "class-order",
            "orders": {"count": 0, "fixed": [[2, 0, 3, 1]], "increment": 2, "within_step": "by-class"},
            "scoring": {"every": 10},
        },
        "n_samples <= 90",
    ),
    "domains": (
        lambda frame: frame["site"] == 0,
        {"kind": "domain-order", "orders": {"count": 0, "fixed": [[2, 1, 0]]}, "scoring": {"every": 10}},
        "step < 3",
    ),
}


@pytest.mark.parametrize(("seed", "features"), [(0, {}), (1, {"scale": "minmax", "pca": 3})])
@pytest.mark.parametrize("case", CASES)
def test_later_rows_change_no_earlier_score(case, seed, features, tmp_path):
    is_later, keys, earlier = CASES[case]

    def curves(data, fit, name):
        roles = {"domain": "site"} if case == "domains" else {"drop": ["site"]}
        spec = {"learners": [*LINEAR, *OTHERS], "data": data | roles, "features": features | {"fit": fit}} | keys
        if fit == "all":
            spec["learners"] = ["nearest-mean"]
        results = store(spec, tmp_path / f"{fit}-{name}")
        assert set(results.trials["status"]) == {"ok"}
        rows = results.trials[["trial_id", "config"]].merge(results.curves)
        return rows.query(earlier).drop(columns="trial_id").reset_index(drop=True)

    plain, changed = frames(seed, is_later)
    pd.testing.assert_frame_equal(curves(plain, "so-far", "a"), curves(changed, "so-far", "b"), check_exact=True)
    assert not curves(plain, "all", "a").equals(curves(changed, "all", "b"))


def test_later_stages_change_no_earlier_score_and_no_tuning(tmp_path):
    def scores(factor, fit):
        X, y = table(5, 240)
        X[y == 3] *= factor
        stages = {"counts": [[15, 15, 0, 0], [5, 5, 15, 0], [5, 5, 5, 60]], "test_counts": [20, 20, 20, 0], "trials": 2}
        learners = [{"type": "learnpp-mt", "tune": {"C": [1, 9], "gamma": [0.1]}}, *LINEAR, OTHERS[2]]
        spec = spec_of("stages", learners, {"source": (X, y)}, stages=stages, features={"fit": fit})
        results = store(spec, tmp_path / f"{factor}-{fit}")
        named = results.trials[["trial_id", "config", "order_id"]]
        earlier = named.merge(results.stages).query("stage < 3")["accuracy"].tolist()
        return earlier, named.merge(results.tuning)["accuracy"].tolist()

    assert scores(1, "so-far") == scores(1000, "so-far")
    assert all(one != other for one, other in zip(scores(1, "all"), scores(1000, "all"), strict=True))


def test_a_run_of_the_search_sees_neither_later_classes_nor_its_held_out_rows(tmp_path):
    X, y = table(6, 120)
    learner, folds = learner_of("online-logistic", tmp_path), held_out_folds(y, None, 0)

    def errors(X):
        plan = StepPlan((2, 1, 1), "mixed")
        return (
            searched_confusions(learner, data_of(X, y, X[:0], y[:0]), plan, folds, (2, 0, 3, 1), 0)
            .errors()[:2]
            .tolist()
        )

    assert errors(X) == errors(np.where((y == 1)[:, None], 1000 * X, X))


@pytest.mark.parametrize("features", [{}, {"scale": "minmax"}, {"pca": 3}])
def test_order_free_learners_end_alike_and_exhaustive_equals_real_runs(features, tmp_path):
    [data, _] = frames(7, lambda frame: frame["label"] < 0)
    spec = {"data": data, "learners": ["nearest-mean", "streaming-lda"], "features": features}
    orders = {"count": "all", "exhaustive": True, "reruns": 0}
    trials = store(spec | {"kind": "class-order", "orders": orders}, tmp_path / "classes").trials
    rows = store(spec | {"kind": "sample-order", "orders": {"count": 3}}, tmp_path / "rows").trials
    on_all = spec | {"kind": "sample-order", "orders": {"count": 1}, "features": features | {"fit": "all"}}
    finals = pd.concat([trials, rows, store(on_all, tmp_path / "all").trials]).groupby("config")["final_error"]
    assert (finals.max() - finals.min()).tolist() == pytest.approx([0, 0], abs=1e-12)
    means = trials.pivot_table("avg_incremental_accuracy", "config", "order_source")
    np.testing.assert_allclose(means["all"], means["enumerated"])


def test_the_report_says_when_features_were_fitted_on_all_rows(tmp_path):
    for fit, scale, is_said in (("all", "standard", True), ("so-far", "standard", False), ("so-far", "none", False)):
        spec = spec_of("sample-order", ["nearest-mean"], orders={"count": 2}, features={"fit": fit, "scale": scale})
        findings = store(spec, tmp_path / (fit + scale)).findings
        assert any("fitted on all training rows" in finding for finding in findings) == is_said
