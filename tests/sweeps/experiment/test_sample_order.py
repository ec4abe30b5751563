import numpy as np
import pytest

from learners import IncrementalLDAaPCA, NearestClassMean, OnlineLogisticRegression, StreamingLDA
from sweeps.orders.schedule import shuffled_rows
from tests.sweeps.experiment.plain import Problem
from tests.sweeps.running import of_trial, store

LEARNERS = {
    "online-logistic": OnlineLogisticRegression(),
    "streaming-lda": StreamingLDA(),
    "ilda-apca": IncrementalLDAaPCA(),
    "nearest-mean": NearestClassMean(),
}
COLUMNS = ["n_samples", "n_classes", "error_all", "error_seen"]


@pytest.mark.parametrize("every", [1, 7, "step"])
def test_curves_equal_a_plain_loop(problem, tmp_path, every):
    spec = problem.spec("sample-order", LEARNERS, seed=3, orders={"count": 2}, scoring={"every": every})
    results = store(spec, tmp_path / "out")
    n_rows = len(problem.y)
    points = [n_rows] if every == "step" else sorted({*range(every, n_rows, every), n_rows})
    for name, estimator in LEARNERS.items():
        plain = problem.curve(estimator, shuffled_rows(n_rows, 3, 1)).iloc[np.array(points) - 1]
        where = {"config": name, "order_id": "random-1"}
        np.testing.assert_allclose(of_trial(results, "curves", **where)[COLUMNS], plain[COLUMNS], atol=1e-12)
        [trial] = of_trial(results, "trials", **where).itertuples()
        assert trial.mean_error == pytest.approx(plain["error_all"].mean())
        assert trial.final_error == pytest.approx(plain["error_all"].iloc[-1])
        assert trial.balanced_accuracy == pytest.approx(plain[problem.classes].iloc[-1].mean())
        timings = of_trial(results, "timings", **where)
        assert timings["n_samples"].iloc[-1] == n_rows
        assert (timings["seconds_per_sample"] > 0).all()


def test_only_a_learner_that_depends_on_order_ends_at_several_errors(problem, tmp_path):
    trials = store(problem.spec("sample-order", LEARNERS, orders={"count": 8}), tmp_path / "out").trials
    errors = trials.pivot(index="order_id", columns="config", values="final_error").nunique()
    assert (errors["streaming-lda"], errors["nearest-mean"]) == (1, 1)
    assert errors["online-logistic"] > 1


@pytest.mark.parametrize("rule", ["typical-first", "hard-first"])
def test_sample_curricula_follow_the_knn_margin(problem, tmp_path, rule):
    distances = np.linalg.norm(problem.X[:, None] - problem.X, axis=2) + np.diag(np.full(len(problem.y), np.inf))
    same = problem.y[:, None] == problem.y
    own, other = np.where(same, distances, np.inf).min(axis=1), np.where(same, np.inf, distances).min(axis=1)
    rows = np.argsort(own / other if rule == "typical-first" else other / own)
    spec = problem.spec("sample-order", ["nearest-mean"], orders={"count": 0, "sample_curricula": [rule]})
    curve = store(spec, tmp_path / "out").curves
    np.testing.assert_allclose(curve[COLUMNS], problem.curve(NearestClassMean(), rows)[COLUMNS], atol=1e-12)


def test_per_class_curricula_meet_every_class_at_once(problem, tmp_path):
    orders = {"count": 0, "sample_curricula": ["typical-first-per-class", "hard-first-per-class"]}
    curves = store(problem.spec("sample-order", ["nearest-mean"], orders=orders), tmp_path / "out").curves
    assert curves["n_classes"][curves["n_samples"] == 5].tolist() == [5, 5]


def test_a_grid_crosses_parameters_with_features(problem, tmp_path):
    learner = {"type": "online-logistic", "grid": {"learning_rate": [0.01, 1.0]}}
    spec = problem.spec("sample-order", [learner], orders={"count": 1}) | {"features": {"grid": {"pca": [False, 2]}}}
    trials = store(spec, tmp_path / "out").trials
    assert len(trials) == trials["config"].nunique() == trials["mean_error"].nunique() == 4
    assert (trials["params"].nunique(), trials["features"].nunique()) == (2, 2)


def test_repeats_vary_the_seed_and_not_the_order(problem, tmp_path):
    learners = ["sklearn.neural_network.MLPClassifier", "nearest-mean"]
    spec = problem.spec("sample-order", learners, orders={"count": 1, "repeats": 2}, scoring={"every": 20})
    errors = store(spec, tmp_path / "out").trials.groupby("config", sort=False)["mean_error"].nunique()
    assert errors.tolist() == [2, 1]


@pytest.mark.parametrize("kind", ["sample-order", "class-order"])
def test_the_spelling_of_labels_changes_no_curve(tmp_path, kind):
    curves = []
    for number, labels in enumerate([[0, 1, 2], [-2, 7, 100], ["ant", "bee", "cat"]]):
        problem = Problem(tmp_path / f"data{number}", labels=labels)
        results = store(problem.spec(kind, LEARNERS, orders={"count": 2}), tmp_path / f"out{number}")
        assert results.classes == results.class_scores["label"].unique().tolist() == list(map(str, labels))
        rows = results.trials[["trial_id"]].merge(results.curves)
        curves.append(rows[COLUMNS].to_numpy())
    np.testing.assert_array_equal(curves[0], curves[1])
    np.testing.assert_array_equal(curves[0], curves[2])
