"""Learners that users bring."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from sweeps.orders.schedule import shuffled_rows
from sweeps.training.replay import BalancedBuffer
from tests.sweeps.running import command, of_trial, spec_of, store, write_blobs

ONE_ORDER = {"count": 1}
CONSTANT = """
import numpy as np
from helper import ANSWER

class Constant:
    def partial_fit(self, X, y):
        return self

    def predict(self, X):
        return np.full(len(X), ANSWER)
"""


def write_spec(folder, learner, kind="class-order", more=""):
    write_blobs(folder / "animals.csv")
    text = f'kind = "{kind}"\ndata.source = "animals.csv"\norders.count = 2\n[[learners]]\ntype = "{learner}"\n{more}'
    (folder / "spec.toml").write_text(text)
    return folder / "spec.toml"


def test_partial_fit_gets_the_classes_and_its_batches(problem, tmp_path):
    learner = {"type": "sklearn.linear_model.SGDClassifier", "params": {"random_state": 1}, "batch_size": 30}
    curves = store(problem.spec("sample-order", [learner], orders=ONE_ORDER), tmp_path).curves
    plain, errors = SGDClassifier(random_state=1), []
    for rows in np.split(shuffled_rows(len(problem.y), 0, 0), [30, 60, 90]):
        plain.partial_fit(problem.X[rows], problem.y[rows], classes=problem.classes)
        errors.append(1 - plain.score(problem.X_test, problem.y_test))
    assert curves["n_samples"].tolist() == [30, 60, 90, len(problem.y)]
    np.testing.assert_allclose(curves["error_all"], errors)


def test_a_learner_with_only_fit_is_refitted_at_each_score(problem, tmp_path):
    spec = problem.spec("sample-order", [KNeighborsClassifier(3)], orders=ONE_ORDER, scoring={"every": 25})
    curves, order = store(spec, tmp_path).curves, shuffled_rows(len(problem.y), 0, 0)
    fits = (KNeighborsClassifier(3).fit(problem.X[order[:n]], problem.y[order[:n]]) for n in curves["n_samples"])
    np.testing.assert_allclose(curves["error_all"], [1 - fit.score(problem.X_test, problem.y_test) for fit in fits])


def test_too_few_rows_for_a_refit_fail_no_trial(problem, tmp_path):
    results = store(problem.spec("sample-order", [KNeighborsClassifier(9)], orders=ONE_ORDER), tmp_path)
    assert len(results.curves) == len(problem.y)


def test_the_dry_run_counts_the_fits(tmp_path):
    spec = write_spec(tmp_path, "sklearn.svm.SVC", more='[scoring]\nevery = "step"')
    assert "refitted at each score: 8 fits" in command("run", spec, "--dry-run", "--out", tmp_path / "out").stdout


def test_river(problem, tmp_path):
    naive_bayes = pytest.importorskip("river.naive_bayes")
    spec = problem.spec("sample-order", ["river.naive_bayes.GaussianNB"], orders=ONE_ORDER, scoring={"every": "step"})
    plain = naive_bayes.GaussianNB()
    for row, label in zip(problem.X, problem.y, strict=True):
        plain.learn_one(dict(enumerate(row)), label)
    wrong = [plain.predict_one(dict(enumerate(row))) for row in problem.X_test] != problem.y_test
    assert store(spec, tmp_path).trials["final_error"][0] == pytest.approx(wrong.mean())


def test_an_estimator_object_is_left_unfitted(problem, tmp_path):
    estimator = GaussianNB()
    trials = store(
        problem.spec("class-order", [{"type": estimator, "batch_size": "step"}], orders=ONE_ORDER), tmp_path
    ).trials
    assert (trials["config"][0], trials["status"][0]) == ("GaussianNB", "ok")
    assert not hasattr(estimator, "classes_")


def test_an_untaught_class_is_never_credited(tmp_path):
    (tmp_path / "mine.py").write_text(CONSTANT)
    (tmp_path / "helper.py").write_text("ANSWER = 4")
    order = "[orders]\ncount = 0\nfixed = [['ant', 'bee', 'cat', 'dog', 'eel']]"
    spec = write_spec(tmp_path, "mine.Constant", more=order)
    spec.write_text(spec.read_text().replace("orders.count = 2", ""))
    scores = of_trial(store(spec, tmp_path / "out"), "class_scores", order_id="fixed-0")
    assert scores.query("label == 'eel'")["accuracy"].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("file", ["mine.py", "helper.py"])
def test_a_change_to_the_learners_code_invalidates_its_trials_alone(tmp_path, file):
    (tmp_path / "mine.py").write_text(CONSTANT)
    (tmp_path / "helper.py").write_text("ANSWER = 0\n")
    spec = write_spec(tmp_path, "mine.Constant", more='[[learners]]\ntype = "nearest-mean"')
    before = store(spec, tmp_path / "out").trials
    assert store(spec, tmp_path / "out").trials.equals(before)
    with (tmp_path / file).open("a") as code:
        code.write("\nANSWER = 2\n")
    after = store(spec, tmp_path / "out").trials
    assert after["trial_id"].isin(before["trial_id"]).tolist() == [False, False, True, True]
    assert after["final_error"][0] < before["final_error"][0]


def test_a_users_learners_py_and_bounds_py_hide_nothing(tmp_path):
    (tmp_path / "learners.py").write_text(CONSTANT)
    (tmp_path / "helper.py").write_text("ANSWER = 0")
    (tmp_path / "bounds.py").write_text("raise SystemExit('the wrong bounds')")
    write_spec(tmp_path, "learners.Constant", more='[[learners]]\ntype = "nearest-mean"')
    arguments = [sys.executable, "-m", "sweeps", "run", "spec.toml", "--dry-run"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert "4 trials of 2 configurations" in done.stdout, done.stderr


def test_a_trial_that_raises_is_stored_as_failed_and_retried(tmp_path, monkeypatch):
    class Moody(GaussianNB):
        def partial_fit(self, X, y, classes=None):
            import os

            if os.environ.get("MOOD") == "bad":
                raise RuntimeError("not today")
            return super().partial_fit(X, y, classes)

    spec = spec_of(
        "class-order",
        [{"type": Moody(), "batch_size": "step"}, "nearest-mean"],
        orders={"count": 2},
        scoring={"every": "step"},
    )
    monkeypatch.setenv("MOOD", "bad")
    first = store(spec, tmp_path).trials
    assert first["message"].tolist() == ["RuntimeError: not today"] * 2 + [""] * 2
    assert first["status"].tolist() == ["failed"] * 2 + ["ok"] * 2
    monkeypatch.delenv("MOOD")
    second = store(spec, tmp_path).trials
    assert second["status"].tolist() == ["ok"] * 4
    assert second["seconds"][2:].equals(first["seconds"][2:])


def test_the_replay_buffer_is_small_balanced_and_holds_only_earlier_rows():
    labels = np.repeat([0, 1, 2], [200, 20, 50])
    buffer = BalancedBuffer(labels, size=12, seed=0)
    new, replayed = buffer.with_replayed(np.arange(len(labels))).reshape(-1, 2).T
    assert new.tolist() == list(range(len(labels)))
    assert (replayed[1:] < new[1:]).all()
    assert [labels[rows].tolist() for rows in buffer.buffer.values()] == [[0] * 4, [1] * 4, [2] * 4]
    assert np.ptp(buffer.buffer[0]) > 20


@pytest.mark.parametrize("is_fitted", [True, False])
@pytest.mark.parametrize("kind", ["estimator", "pipeline", "river"])
def test_a_learner_that_is_fitted_already_gets_a_warning(kind, is_fitted):
    from sklearn.naive_bayes import GaussianNB
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from sweeps.driver.sweep import Sweep
    from sweeps.spec.loading import load_spec

    if kind == "river":
        estimator = pytest.importorskip("river.tree", reason="needs the extra river").HoeffdingTreeClassifier()
    else:
        estimator = GaussianNB() if kind == "estimator" else make_pipeline(StandardScaler(), GaussianNB())
    if is_fitted:
        estimator.learn_one({0: 1.0}, 1) if kind == "river" else estimator.fit([[0], [1]], [0, 1])
    warnings = Sweep(load_spec(spec_of("class-order", [estimator]))).plan.warnings
    assert any("is fitted already" in each for each in warnings) == is_fitted
