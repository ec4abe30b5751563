"""Fixed tasks, uneven steps, all orders, and the accuracy when the task is known."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

from learners import NearestClassMean, OnlineLogisticRegression
from sweeps.analysis.questions import analyse
from sweeps.analysis.study.study import Study
from sweeps.errors import InputError
from sweeps.orders.schedule import shuffled_rows
from tests.sweeps.running import LABELS, assert_same_rows, command, of_trial, spec_of, store, write_blobs

TASKS = [["dog", "ant"], ["cat"], ["bee", "eel"]]
BY_STEP = {"every": "step"}


def steps_of(trial):
    return [step.tolist() for step in np.split(trial.class_order, trial.task_sizes.cumsum()[:-1])]


def rows_in_order(problem, steps, shuffle):
    shuffled = shuffled_rows(len(problem.y), 0, shuffle)
    return [row for step in steps for row in shuffled if problem.y[row] in step]


def table(results, name):
    [found] = [each for each in analyse(results._stored).tables if each.name == name]
    return pd.DataFrame(found.rows, columns=[column.title for column in found.columns])


def test_every_order_of_the_tasks_runs_once_and_equals_a_plain_loop(problem, tmp_path):
    orders = {"tasks": TASKS, "count": "all"}
    results = store(problem.spec("class-order", ["online-logistic"], orders=orders), tmp_path)
    trials = list(results.trials.itertuples())
    assert [steps_of(trial) for trial in trials] == [list(order) for order in itertools.permutations(TASKS)]

    course = []
    for number, trial in enumerate(trials):
        steps = steps_of(trial)
        plain = problem.curve(OnlineLogisticRegression(), rows_in_order(problem, steps, number))
        assert of_trial(results, "curves", order_id=f"order-{number}")["error_seen"].tolist() == pytest.approx(
            plain["error_seen"].tolist()
        )
        ends = plain.iloc[np.cumsum([np.isin(problem.y, step).sum() for step in steps]) - 1]
        assert trial.avg_incremental_accuracy == pytest.approx(1 - ends["error_seen"].mean())
        for at, step in enumerate(steps):
            on_task = np.average(ends[step], axis=1, weights=[(problem.y_test == label).sum() for label in step])
            loss = on_task[at:-1].max() - on_task[-1] if at < 2 else np.nan
            course.append({"task": " + ".join(step), "at": at, "after": on_task[at], "end": on_task[-1], "loss": loss})

    shown, course = table(results, "tasks").set_index("Task"), pd.DataFrame(course)
    for title, column, rows in (
        ("Just after", "after", course),
        ("At the end", "end", course),
        ("Forgetting", "loss", course),
        ("At the end, if first", "end", course[course["at"] == 0]),
        ("At the end, if last", "end", course[course["at"] == 2]),
    ):
        assert shown[title].to_dict() == pytest.approx(rows.groupby("task")[column].mean().to_dict())
    assert np.diag(Study(results._stored).task_scores.popitem()[1].matrix) == pytest.approx(
        course.groupby("at")["after"].mean().to_numpy()
    )
    best = max(trials, key=lambda trial: trial.avg_incremental_accuracy)
    assert [[results.classes[index] for index in task] for task in results.easiest_order()] == steps_of(best)


def test_all_orders_are_a_population_once_all_have_finished(tmp_path):
    spec = spec_of("class-order", ["online-logistic", "nearest-mean"], orders={"count": "all", "increment": [3, 1, 1]})
    results = store(spec, tmp_path)
    study, said = Study(results._stored), " ".join(analyse(results._stored).findings)
    errors = results.trials.groupby("config")["final_error"].get_group("online-logistic")
    assert len(set(map(tuple, results.trials["class_order"]))) == len(errors) == 20
    assert study.cohorts[0].spread("final_error").value == pytest.approx(errors.std(ddof=0))
    assert study.curves[study.cohorts[0]].spread.y[-1] == pytest.approx(errors.std(ddof=0))
    assert "over all 20 orders" in said
    assert "random" not in said

    results._stored.manifest.n_planned += 1
    said = " ".join(analyse(results._stored).findings)
    assert ("random" in said, "all 20" in said) == (True, False)


@pytest.mark.parametrize(
    ("orders", "count"),
    [({"increment": 2}, 30), ({"increment": 2, "within_step": "by-class"}, 120), ({"initial": [2, ["eel"]]}, 6 + 24)],
)
def test_orders_that_teach_the_same_count_once(orders, count, tmp_path):
    trials = store(spec_of("class-order", ["nearest-mean"], orders={"count": "all", **orders}), tmp_path).trials
    assert len(trials) == len({str(steps_of(trial)) for trial in trials.itertuples()}) == count


def test_a_list_of_even_steps_is_the_plain_increment(tmp_path):
    listed, plain = (
        store(spec_of("class-order", ["nearest-mean"], orders={"count": 2, "curricula": ["optimal"], **keys}), out)
        for keys, out in (({"increment": [2, 2, 1]}, tmp_path / "a"), ({"increment": 2}, tmp_path / "b"))
    )
    assert_same_rows(listed, plain)


def test_other_steps_give_other_trials(tmp_path):
    layouts = [{"increment": [1, 1, 3]}, {"increment": [1, 3, 1]}, {"tasks": TASKS}, {"tasks": TASKS[::-1]}, {}]
    specs = [spec_of("class-order", ["nearest-mean"], orders={"count": 1, **keys}) for keys in layouts]
    found = {store(spec, tmp_path).trials["trial_id"][0] for spec in specs}
    assert len(found) == len(layouts)


def test_fixed_orders_and_the_search_keep_tasks_whole(tmp_path):
    orders = {
        "tasks": TASKS,
        "count": 3,
        "curricula": ["searched"],
        "fixed": ["as-given", ["bee", "eel", "cat", "ant", "dog"]],
    }
    spec = spec_of("class-order", ["online-logistic", "nearest-mean"], orders=orders, scoring=BY_STEP)
    results = store(spec | {"search": {"budget": 24}}, tmp_path)
    by_id = {trial.order_id: steps_of(trial) for trial in results.trials.itertuples()}
    assert all(sorted(steps) == sorted(TASKS) for steps in by_id.values())
    assert (by_id["as-given"], by_id["fixed-1"]) == (TASKS, TASKS[::-1])
    assert results.search[results.search["phase"] == "pilot"]["class_order"].map(tuple).nunique() == 6
    assert set(results.search_model["old_label"]) == {"dog + ant", "cat", "bee + eel"}
    assert command("report", tmp_path).exit_code == 0


class Backwards(GaussianNB):
    """Lists its classes from the last."""

    def partial_fit(self, X, y):
        self.inner_ = getattr(self, "inner_", GaussianNB()).partial_fit(X, y, classes=range(5))
        self.classes_ = np.arange(5)[::-1]

    def predict(self, X):
        return self.inner_.predict(X)

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)[:, ::-1]


@pytest.mark.parametrize(
    ("learner", "estimator"),
    [
        ("nearest-mean", NearestClassMean()),
        ("sklearn.discriminant_analysis.LinearDiscriminantAnalysis", LinearDiscriminantAnalysis()),
        ({"type": "sklearn.naive_bayes.GaussianNB", "batch_size": "step"}, GaussianNB()),
        ({"type": f"{__name__}.Backwards", "batch_size": "step"}, GaussianNB()),
    ],
)
def test_task_aware_accuracy_is_that_of_answers_within_the_task(learner, estimator, problem, tmp_path):
    scoring = {"every": 20, "task_aware": True}
    results = store(
        problem.spec("class-order", [learner], orders={"tasks": TASKS, "count": 2}, scoring=scoring), tmp_path
    )
    if isinstance(estimator, NearestClassMean):
        means = np.array([problem.X[problem.y == label].mean(axis=0) for label in problem.classes])
        scores = -np.linalg.norm(problem.X_test[:, None] - means, axis=2)
    else:
        scores = estimator.fit(problem.X, problem.y).predict_proba(problem.X_test)
    right = [
        max(next(task for task in TASKS if label in task), key=lambda each: row[problem.classes.index(each)]) == label
        for row, label in zip(scores, problem.y_test, strict=True)
    ]
    assert results.trials["task_aware_accuracy"].tolist() == pytest.approx([np.mean(right)] * 2)
    assert (results.trials["task_aware_accuracy"] > 1 - results.trials["final_error"]).all()


@pytest.mark.parametrize("every", [1, "step"])
@pytest.mark.parametrize("learner", [{"type": "online-logistic", "replay": 9}, "streaming-lda", "ilda-apca"])
def test_task_aware_scoring_changes_no_other_number(learner, every, tmp_path):
    orders = {"count": 2, "increment": [5], "control": True}
    aware, plain = (
        store(
            spec_of("class-order", [learner], orders=orders, scoring={"every": every, "task_aware": on}),
            tmp_path / name,
        )
        for name, on in (("aware", True), ("plain", False))
    )
    for trial in plain.trials.itertuples():
        where = {"config": trial.config, "order_id": trial.order_id}
        curves = (of_trial(each, "curves", **where).drop(columns="trial_id") for each in (aware, plain))
        pd.testing.assert_frame_equal(*curves)
    assert aware.trials["task_aware_accuracy"].tolist() == pytest.approx((1 - plain.trials["final_error"]).tolist())
    assert plain.trials["task_aware_accuracy"].isna().all()


def test_river_gives_task_aware_scores_and_an_ensemble_says_that_it_has_none(tmp_path):
    pytest.importorskip("river")
    learners = ["river.naive_bayes.GaussianNB", "sklearn.naive_bayes.GaussianNB", "learnpp"]
    learners[1] = {"type": learners[1], "batch_size": "step"}
    scoring = BY_STEP | {"task_aware": True}
    results = store(
        spec_of("class-order", learners, orders={"count": 1, "increment": [2, 3]}, scoring=scoring), tmp_path
    )
    river, sklearn, ensemble = results.trials["task_aware_accuracy"]
    assert (river, np.isnan(ensemble)) == (pytest.approx(sklearn, abs=0.03), True)
    assert results._stored.warnings == [f"learnpp, in 1 trial: {results.trials['message'][2]}"]


@pytest.mark.parametrize(
    ("orders", "message"),
    [
        ({"tasks": TASKS[:2]}, "orders.tasks leaves out the class 'bee'"),
        ({"tasks": [*TASKS, ["cat"]]}, "orders.tasks repeats the class 'cat'"),
        ({"tasks": [LABELS]}, "two tasks or more"),
        ({"tasks": TASKS, "increment": 2}, "Keep one of them"),
        ({"tasks": TASKS, "initial_classes": 2}, "remove initial_classes"),
        ({"tasks": TASKS, "curricula": ["optimal"]}, 'use "searched"'),
        ({"tasks": TASKS, "exhaustive": True}, 'Use count = "all"'),
        ({"tasks": TASKS, "fixed": [LABELS]}, "splits a task"),
        ({"fixed": ["as-given"]}, "no given order without orders.tasks"),
        ({"increment": [2, 2]}, "steps of 4 classes in all, and the data has 5"),
        ({"increment": [1, 1, 3], "curricula": ["greedy-cv"]}, "later steps of one size"),
    ],
)
def test_steps_that_do_not_fit_are_refused(orders, message, tmp_path):
    with pytest.raises(InputError, match=message):
        store(spec_of("class-order", ["nearest-mean"], orders=orders), tmp_path / "out")


@pytest.mark.parametrize("count", [5, 6])
def test_more_random_orders_than_there_are_get_a_hint(count, tmp_path, caplog):
    store(spec_of("class-order", ["nearest-mean"], orders={"tasks": TASKS, "count": count}), tmp_path)
    assert ("There are only 6 orders" in caplog.text) == (count == 6)


def test_too_many_orders_are_refused(tmp_path):
    with pytest.raises(InputError, match="1,814,400 orders; the limit is 40,320"):
        store(spec_of("class-order", ["nearest-mean"], {"source": "digits"}, orders={"count": "all"}), tmp_path)


@pytest.mark.parametrize(
    "keys", ["tasks = [['dog', 'ant'], ['cat'], ['bee', 'eel']]", "curricula = ['optimal', 'searched']\ninitial = [2]"]
)
def test_the_printed_orders_are_those_that_a_sweep_runs(keys, tmp_path):
    write_blobs(tmp_path / "animals.csv")
    (spec := tmp_path / "spec.toml").write_text(
        f"kind = 'class-order'\nseed = 3\ndata.source = 'animals.csv'\nlearners = ['nearest-mean']\n"
        f"[orders]\ncount = 4\n{keys}"
    )
    printed = command("orders", spec, "--set", "learners=[]")
    results = store(spec, tmp_path / "out")
    run = results.trials[~results.trials["order_id"].str.contains("searched|fresh")]
    assert {each["order_id"]: each["tasks"] for each in json.loads(printed.stdout)} == {
        trial.order_id: [[results.classes.index(label) for label in step] for step in steps_of(trial)]
        for trial in run.itertuples()
    }
    assert "0 = ant" in printed.stderr
    assert ("only training a learner finds it: searched" in printed.stderr) == ("searched" in keys)
