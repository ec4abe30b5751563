"""Learners with `run`: the user's own function trains and scores."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

import sweeps
from learners import NearestClassMean
from sweeps.analysis.questions import analyse
from sweeps.analysis.study.study import Study
from sweeps.common.metrics import METRICS
from sweeps.errors import InputError
from tests.sweeps.running import command, of_trial, store


def nearest_mean(tasks, seed, folder, gives="counts"):
    (X, labels), (X_test, test_labels) = (np.load(f"{folder}/{part}.npz").values() for part in ("train", "test"))
    y, y_test = (np.unique(each, return_inverse=True)[1] for each in (labels, test_labels))
    model, answers = NearestClassMean(), []
    for task in tasks:
        answers.append(model.partial_fit(X[np.isin(y, task)], y[np.isin(y, task)]).predict(X_test))
    if gives == "counts":
        return [confusion_matrix(y_test, each) for each in answers]
    return [
        [np.mean((each == y_test)[np.isin(y_test, task)]) for task in tasks[: step + 1]]
        for step, each in enumerate(answers)
    ]


def own_spec(*learners, classes=3, **orders):
    return {"kind": "class-order", "data": {"classes": classes}, "orders": orders, "learners": list(learners)}


def constant(tasks, seed, answer):
    return answer


def test_counts_give_the_rows_of_the_same_learner_in_a_sweep(problem, tmp_path):
    orders, own = (
        {"count": 4, "increment": [2, 1, 2]},
        {"run": nearest_mean, "params": {"folder": str(tmp_path / "data")}},
    )
    ours = store(
        problem.spec("class-order", ["nearest-mean"], orders=orders, scoring={"every": "step"}), tmp_path / "a"
    )
    theirs = store(own_spec(own, classes=problem.classes, **orders), tmp_path / "b")
    columns = ["order_id", "class_order", "task_sizes", *METRICS]
    pd.testing.assert_frame_equal(theirs.trials[columns], ours.trials[columns])
    for name in ("curves", "class_scores"):
        rows = (of_trial(each, name, order_id="random-2") for each in (theirs, ours))
        pd.testing.assert_frame_equal(*(each.drop(columns=["trial_id", "n_samples"], errors="ignore") for each in rows))
    assert theirs.trials["n_samples"].isna().all()
    assert theirs.easiest_order() == ours.easiest_order()


def test_a_matrix_counts_each_class_alike_and_claims_nothing_of_single_ones(tmp_path):
    answers = {
        "ragged": [[0.9], [0.6, 0.8]],
        "padded": [[0.9, None], [0.6, 0.8]],
        "full": np.array([[0.9, 0.4], [0.6, 0.8]]),
    }
    learners = [{"run": constant, "name": name, "params": {"answer": answer}} for name, answer in answers.items()]
    results = store(own_spec(*learners, count=1), tmp_path)
    for trial in results.trials.itertuples():
        assert (trial.final_error, trial.forgetting) == pytest.approx((1 - 2.0 / 3, 0.3))
        assert trial.avg_incremental_accuracy == pytest.approx((0.9 + 2.0 / 3) / 2)
    assert (results.class_scores.empty, results.trials["balanced_accuracy"].isna().all()) == (True, True)
    stored = of_trial(results, "task_scores", config="full")
    assert stored[["step", "task", "accuracy"]].to_numpy().tolist() == [[1, 1, 0.9], [2, 1, 0.6], [2, 2, 0.8]]


def test_all_sorts_share_one_report_and_mlflow(problem, tmp_path, caplog):
    own = {
        "run": f"{__name__}.nearest_mean",
        "params": {"folder": str(tmp_path / "data")},
        "grid": {"gives": ["counts", "matrix"]},
    }
    orders = {"count": "all", "tasks": [["ant", "bee"], ["cat"], ["dog", "eel"]]}
    spec = problem.spec("class-order", [own, "nearest-mean"], orders=orders, tracking={"every_trial": True})
    results = sweeps.run(spec, tmp_path / "out", executor="serial", tracking_uri=f"sqlite:///{tmp_path}/mlflow.db")
    assert "gives=counts scores on its own test rows" in caplog.text
    assert [record.name for record in caplog.records if record.levelname == "WARNING"][1:] == ["sweeps.tracking.mirror"]
    study = Study(results._stored)
    counts, matrix, built_in = study.cohorts
    assert study.curves[counts].mean.y == pytest.approx(study.curves[built_in].mean.y)
    assert study.curves[matrix].mean.x == pytest.approx([5 / 3, 10 / 3, 5])
    assert study.task_scores[matrix].final_by_step == pytest.approx(study.task_scores[built_in].final_by_step)


GOOD = np.array([[[5, 0, 0], [1, 4, 0], [2, 2, 1]]] * 2)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "returned None. It must return an accuracy matrix of 2 rows"),
        (0.9, "returned 0.9"),
        ({"accuracy": 0.9}, "returned {'accuracy': 0.9}"),
        ([0.9, 0.8], "returned 2 steps, of shape ()"),
        ([[0.9]], "returned 1 steps"),
        ([[0.9, 0.8, 0.7]] * 2, "of shape (3,)"),
        ([[90], [60, 80]], "Row 0 of the accuracy matrix holds 90. Accuracies are fractions"),
        ([[0.9], [-0.1, 0.8]], "holds -0.1"),
        ([[0.9, 0], [None, 0.8]], "Row 1 of the accuracy matrix lacks task 0"),
        ([[0.9], [0.8]], "lacks task 1"),
        (GOOD[:, :2, :2], "of shape (2, 2)"),
        (GOOD / 5, "hold 0.2. They must be whole numbers"),
        (-GOOD, "hold -5"),
        (GOOD * 0, "0 test rows at step 0"),
        (np.array([GOOD[0].T, 5 * np.eye(3)]), "The true class comes first"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_answer_fails_its_trial_and_says_why(answer, message, tmp_path):
    [trial] = store(own_spec({"run": constant, "params": {"answer": answer}}, count=1), tmp_path).trials.itertuples()
    assert (trial.status, message in trial.message) == ("failed", True)


def drawing(tasks, seed):
    return [[np.random.random(), seed / 2**31][:size] for size in (1, 2)]  # noqa: NPY002


def test_orders_share_a_seed_and_repeats_do_not(tmp_path):
    trials = store(own_spec({"run": drawing}, count=3, repeats=2), tmp_path).trials
    assert trials.groupby("repeat")["final_error"].nunique().tolist() == [1, 1]
    assert trials["final_error"].nunique() == 2


def test_a_file_beside_the_spec_imports_stored_results_and_notices_changes(tmp_path):
    (tmp_path / "stored.py").write_text(
        "import json\n\ndef run(tasks, seed, file):\n    return json.load(open(file))[str(tasks)]\n"
    )
    (spec := tmp_path / "spec.toml").write_text(
        "kind = 'class-order'\ndata.classes = 4\norders = { count = 'all', tasks = [[0, 1], [2, 3]] }\n"
        f"learners = [{{ run = 'stored.run', params.file = '{tmp_path}/old.json', depends_on = 'old.json' }}]"
    )
    orders = json.loads(command("orders", spec).stdout)
    for kept in (0.25, 0.5):
        (tmp_path / "old.json").write_text(json.dumps({str(each["tasks"]): [[1], [kept, 1]] for each in orders}))
        assert store(spec, tmp_path / "out").trials["forgetting"].tolist() == [1 - kept] * 2
    (tmp_path / "stored.py").write_text("def run(tasks, seed, file):\n    return [[1], [1, 1]]\n")
    done = command("run", spec, "--out", tmp_path / "out", "--executor=serial", "--no-tracking")
    assert (done.exit_code, sweeps.load(tmp_path / "out").trials["forgetting"].tolist()) == (0, [0, 0])
    assert "Data: none, but 4 classes" in command("run", spec, "--dry-run", "--out", tmp_path / "out").stdout


def forgetful(tasks, seed):
    """A class loses rows to its successor by number if that is taught later."""
    random, step_of = np.random.default_rng([seed, *np.concatenate(tasks)]), {}
    counts = np.zeros((len(tasks), 8, 8), int)
    for step, task in enumerate(tasks):
        step_of |= dict.fromkeys(task, step)
        for label in step_of:
            lost = random.binomial(100, 0.4 if step_of.get(label + 1, -1) > step_of[label] else 0.02)
            counts[step, label, label], counts[step, label, (label + 1) % 8] = 100 - lost, lost
    return counts


def test_the_search_works_on_counts_and_says_what_it_had(tmp_path):
    spec = own_spec({"run": forgetful}, classes=8, count=0, curricula=["searched"], increment=[1] * 8)
    results = store(spec | {"search": {"budget": 60}}, tmp_path / "counts")
    assert results.easiest_order() == [[label] for label in range(7, -1, -1)]
    assert "had only the function's own scores" in " ".join(analyse(results._stored).findings)

    trials = store(own_spec({"run": drawing}, count=2, curricula=["searched"]), tmp_path / "matrix").trials
    assert set(trials["status"]) == {"ok"}
    assert "searched" in set(trials["order_id"])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (own_spec({"run": drawing, "type": "nearest-mean"}), "either type"),
        (own_spec({"name": "nothing"}), "either type"),
        (own_spec({"run": drawing, "replay": 5}), "replay does not apply with run"),
        (own_spec({"run": constant}), r"cannot be called as constant\(tasks, seed\): missing"),
        (own_spec({"run": drawing, "params": {"epochs": 1}}), "unexpected keyword argument 'epochs'"),
        (own_spec({"run": "no_such.run"}), "Cannot import no_such.run"),
        (own_spec({"run": drawing}, "nearest-mean"), "needs the key data.source"),
        (own_spec({"run": drawing}, classes=None), "needs the key data.classes"),
        (own_spec({"run": drawing}, classes=["a", "a"]), "repeats the class 'a'"),
        (own_spec({"run": drawing}, classes=10**9), "the limit is 10,000"),
        (own_spec({"run": drawing}, curricula=["optimal"]), "need rows to look at"),
        (own_spec({"run": drawing}, control=True), "orders.control does not apply to drawing"),
        (own_spec({"run": drawing}) | {"features": {"pca": 2}}, "features.pca has no effect without data.source"),
        (
            own_spec({"run": drawing}) | {"kind": "sample-order"},
            "applies to the kinds class-order and domain-order only",
        ),
    ],
)
def test_what_does_not_fit_is_refused(spec, message, tmp_path):
    with pytest.raises(InputError, match=message):
        store(spec, tmp_path / "out")


MATRIX = np.array([[0.9, 0, 0], [0.7, 0.8, 0], [0.6, 0.5, 0.95]])


def outcome(tmp_path, answer, order=(0, 1, 2)):
    spec = own_spec({"run": constant, "params": {"answer": answer}}, count=0, fixed=[list(order)], increment=[1, 1, 1])
    return store(spec, tmp_path).trials.iloc[0]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (MATRIX.T, "looks transposed"),
        (np.where(MATRIX > 0, MATRIX, np.nan).T, "looks transposed"),
        (np.where(MATRIX > 0, MATRIX, 0.1).T, "looks transposed"),
        ([[0.9, 0.7, 0.6], [0.8, 0.5], [0.95]], "looks transposed"),
        (np.column_stack([MATRIX, MATRIX.mean(axis=1)]), "any column of means"),
    ],
)
def test_a_matrix_in_another_layout_fails_by_name(tmp_path, answer, message):
    assert message in outcome(tmp_path, answer)["message"]


@pytest.mark.parametrize("answer", [np.eye(3), np.eye(3) + np.triu(np.full((3, 3), 0.004), 1), np.maximum(MATRIX, 0.5)])
def test_forgetting_and_chance_on_later_tasks_are_no_transposition(tmp_path, answer):
    assert outcome(tmp_path, answer)["status"] == "ok"


def test_counts_in_the_order_of_teaching_fail_by_name(tmp_path):
    as_taught = np.array([[[5, 0, 0]] * 3, [[5, 0, 0], [0, 5, 0], [2, 3, 0]], 5 * np.eye(3)])
    order = [2, 0, 1]
    assert "not in the order in which they are taught" in outcome(tmp_path / "a", as_taught, order)["message"]
    places = np.argsort(order)
    assert outcome(tmp_path / "b", as_taught[:, places][:, :, places], order)["final_error"] == 0
