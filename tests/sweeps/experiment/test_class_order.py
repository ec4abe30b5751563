import itertools

import numpy as np
import pytest

from learners import LearnPPMT, NearestClassMean, OnlineLogisticRegression, StreamingLDA
from sweeps.common.identity import learner_seed
from sweeps.orders.schedule import shuffled_rows
from tests.sweeps.running import blobs, of_trial, spec_of, store

ORDER = ["dog", "ant", "eel", "cat", "bee"]
COLUMNS = ["n_samples", "n_classes", "error_all", "error_seen"]


def rows_of_steps(problem, steps):
    shuffled = shuffled_rows(len(problem.y), 0, 0)
    return [[row for row in shuffled if problem.y[row] in step] for step in steps]


@pytest.mark.parametrize(
    ("keys", "steps"),
    [
        ({}, [ORDER[:2], ["eel"], ["cat"], ["bee"]]),
        ({"initial_classes": 1, "increment": 3}, [ORDER[:1], ORDER[1:4], ORDER[4:]]),
        ({"increment": 2, "within_step": "by-class"}, [ORDER[:2], ORDER[2:4], ORDER[4:]]),
    ],
)
def test_curves_and_metrics_equal_a_plain_loop(problem, tmp_path, keys, steps):
    spec = problem.spec("class-order", ["online-logistic"], orders={"count": 0, "fixed": [ORDER], **keys})
    results = store(spec, tmp_path / "out")
    groups = rows_of_steps(problem, [[label] for label in ORDER] if "within_step" in keys else steps)
    plain = problem.curve(OnlineLogisticRegression(), np.concatenate(groups))
    np.testing.assert_allclose(results.curves[COLUMNS], plain[COLUMNS], atol=1e-12)

    sizes = [len(rows) for rows in rows_of_steps(problem, steps)]
    assert results.curves["step"].tolist() == np.repeat(np.arange(1, len(steps) + 1), sizes).tolist()
    ends = plain.iloc[np.cumsum(sizes) - 1]
    by_class = results.class_scores.pivot(index="step", columns="label", values="accuracy")
    np.testing.assert_allclose(by_class, ends[problem.classes], atol=1e-12)

    n_test = {label: (problem.y_test == label).sum() for label in ORDER}
    earlier = [np.average(ends[step], axis=1, weights=[n_test[label] for label in step]) for step in steps[:-1]]
    [trial] = results.trials.itertuples()
    assert (list(trial.class_order), list(trial.task_sizes)) == (ORDER, [len(step) for step in steps])
    assert trial.mean_error == pytest.approx(plain["error_seen"].mean())
    assert trial.avg_incremental_accuracy == pytest.approx(1 - ends["error_seen"].mean())
    assert trial.forgetting == pytest.approx(np.mean([task[:-1].max() - task[-1] for task in earlier]))
    assert trial.backward_transfer == pytest.approx(np.mean([task[-1] - task[at] for at, task in enumerate(earlier)]))


def test_the_end_of_each_step_is_always_scored(problem, tmp_path):
    orders = {"count": 0, "fixed": [ORDER], "increment": 2}
    curves = store(problem.spec("class-order", ["nearest-mean"], orders=orders, scoring={"every": 25}), tmp_path).curves
    ends = np.cumsum([len(rows) for rows in rows_of_steps(problem, [ORDER[:2], ORDER[2:4], ORDER[4:]])])
    assert curves["n_samples"].tolist() == sorted({*ends, *range(25, ends[-1], 25)})


def test_the_customary_order(tmp_path):
    data = {"source": blobs(labels=list(range(10)), sizes=[6] * 10)}
    results = store(
        spec_of("class-order", ["nearest-mean"], data, orders={"count": 0, "fixed": ["seed-1993"]}), tmp_path
    )
    assert "".join(results.trials["class_order"][0]) == "4276035891"


def test_learners_meet_the_same_orders_from_each_start(problem, tmp_path):
    orders = {"count": 4, "initial": [["eel", "bee"], 3], "curricula": ["greedy"]}
    trials = store(problem.spec("class-order", ["nearest-mean", "streaming-lda"], orders=orders), tmp_path).trials
    trials["class_order"] = trials["class_order"].map(tuple)
    table = trials.pivot(index="order_id", columns="config", values="class_order")
    assert len(table) == 10
    assert table["nearest-mean"].equals(table["streaming-lda"])
    easiest = min(itertools.combinations(problem.classes, 3), key=problem.knn_error)
    assert {frozenset(order[:2]) for order in trials["class_order"][trials["start"] == 0]} == {
        frozenset(["eel", "bee"])
    }
    assert {frozenset(order[:3]) for order in trials["class_order"][trials["start"] == 1]} == {frozenset(easiest)}


def test_curricula_are_the_extremes_of_all_permutations(problem, tmp_path):
    orders = {"count": 0, "curricula": ["greedy", "optimal", "worst"]}
    results = store(problem.spec("class-order", ["nearest-mean"], orders=orders), tmp_path)
    totals = problem.total_bounds([2, 3, 4, 5])
    found = {trial.order_id: totals[tuple(trial.class_order)] for trial in results.trials.itertuples()}
    assert (found["optimal"], found["worst"]) == pytest.approx((min(totals.values()), max(totals.values())))
    assert dict(zip(results.curricula["method"], results.curricula["total"], strict=True)) == pytest.approx(found)


def test_all_orders_come_from_a_fit_of_every_subset(problem, tmp_path):
    orders = {"count": 1, "exhaustive": True, "curricula": ["optimal-cv", "worst-cv"]}
    results = store(problem.spec("class-order", ["streaming-lda", "online-logistic"], orders=orders), tmp_path)
    errors = {}
    for row in results.subset_scores.query("n_classes > 1").itertuples():
        classes = [label for bit, label in enumerate(problem.classes) if row.bitmask >> bit & 1]
        errors[frozenset(classes)] = problem.error_on(StreamingLDA(), classes)
        assert row.error == pytest.approx(errors[frozenset(classes)])
    accuracy = {
        order: 1 - np.mean([errors[frozenset(order[:size])] for size in range(2, 6)])
        for order in itertools.permutations(ORDER)
    }
    lda = results.trials.query("config == 'streaming-lda'").set_index("order_id")
    assert lda["avg_incremental_accuracy"]["all"] == pytest.approx(np.mean(list(accuracy.values())))
    for trial in lda.drop("all").itertuples():
        assert trial.avg_incremental_accuracy == pytest.approx(accuracy[tuple(trial.class_order)])
    assert lda["avg_incremental_accuracy"]["optimal-cv"] > lda["avg_incremental_accuracy"]["worst-cv"]
    assert results.trials.query("config == 'online-logistic'")["order_id"].tolist() == ["random-0"]


def test_the_control_differs_only_for_a_learner_that_depends_on_order(problem, tmp_path):
    spec = problem.spec("class-order", ["streaming-lda", "online-logistic"], orders={"count": 3, "control": True})
    table = store(spec, tmp_path).trials.pivot(index="order_id", columns="config", values="avg_incremental_accuracy")
    np.testing.assert_allclose(table["streaming-lda"], table["streaming-lda (shuffled)"])
    assert (table["online-logistic"] < table["online-logistic (shuffled)"]).all()


def test_early_stop_teaches_fewer_rows_the_less_patient_it_is(problem, tmp_path):
    def taught(patience):
        orders = {"count": 0, "fixed": [ORDER], "early_stop": {"holdout": 0.25, "patience": patience}}
        results = store(problem.spec("class-order", ["nearest-mean"], orders=orders), tmp_path / str(patience))
        curve = of_trial(results, "curves", variant="early-stop")
        assert curve["n_classes"].iloc[-1] == 5
        return len(curve)

    assert taught(1) < taught(5) < taught(1000)
    assert taught(1000) == pytest.approx(0.75 * len(problem.y), abs=3)


def test_an_ensemble_learns_each_step_as_a_stage_even_of_one_class(problem, tmp_path):
    learner = {"type": "learnpp-mt", "params": {"n_estimators": 3}}
    results = store(problem.spec("class-order", [learner], orders={"count": 0, "fixed": [ORDER]}), tmp_path)
    ensemble, errors = LearnPPMT(n_estimators=3, random_state=learner_seed(0, 0)), []
    for rows in rows_of_steps(problem, [ORDER[:2], ["eel"], ["cat"], ["bee"]]):
        ensemble.partial_fit(problem.X[rows], problem.y[rows])
        errors.append(problem.scores(ensemble, ensemble.classes_)["error_seen"])
    np.testing.assert_allclose(results.curves["error_seen"], errors)


def test_replay_eases_forgetting(problem, tmp_path):
    learners = ["online-logistic", {"type": "online-logistic", "replay": 25}]
    trials = store(problem.spec("class-order", learners, orders={"count": 5}), tmp_path).trials
    plain, replayed = trials.groupby("config", sort=False)["forgetting"].mean()
    assert replayed < plain / 2


def test_the_easiest_and_hardest_orders_come_as_indices_by_task(problem, tmp_path):
    results = store(problem.spec("class-order", ["nearest-mean"], orders={"count": 12, "increment": 2}), tmp_path)

    def error(tasks):
        taught = itertools.accumulate([results.classes[index] for index in task] for task in tasks)
        return np.mean([problem.error_on(NearestClassMean(), classes) for classes in taught])

    assert [len(task) for task in results.easiest_order()] == [2, 2, 1]
    assert error(results.easiest_order()) == pytest.approx(1 - results.trials["avg_incremental_accuracy"].max())
    assert error(results.hardest_order()) == pytest.approx(1 - results.trials["avg_incremental_accuracy"].min())
