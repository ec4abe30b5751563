"""A learner that is wrong, or cannot do the job, gives no number that looks right."""

import re

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import MiniBatchKMeans
from sklearn.linear_model import Ridge
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sweeps
from tests.sweeps.running import blobs, spec_of, store


def spec(*learners, count=1, **more):
    return spec_of("sample-order", learners, orders={"count": count}, scoring={"every": 30}, **more)


class Answers:
    def __init__(self, answer):
        self.answer = answer

    def predict(self, X):
        return [0] * (len(X) - 1) + [self.answer]


class Incremental(Answers):
    def partial_fit(self, X, y):
        pass


class Refitted(Answers):
    def fit(self, X, y):
        pass


class OneByOne(Answers):
    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return self.answer


@pytest.mark.parametrize("protocol", [Incremental, Refitted, OneByOne])
@pytest.mark.parametrize("answer", [float("nan"), None, "cat", "1", 0.5, -1, 5])
def test_an_answer_that_is_no_class_fails_and_is_named(protocol, answer, tmp_path):
    [trial] = store(spec({"type": protocol, "params": {"answer": answer}}), tmp_path).trials.itertuples()
    assert trial.status == "failed"
    assert re.search(rf"(gave|gives) {re.escape(repr(answer))}", trial.message)


@pytest.mark.parametrize("answer", [1.0, np.int8(1), True])
def test_a_whole_number_of_any_type_is_a_class(answer, tmp_path):
    assert store(spec({"type": Incremental, "params": {"answer": answer}}), tmp_path).trials["status"][0] == "ok"


@pytest.mark.parametrize(("batch_size", "fails"), [(1, True), (30, False)])
def test_scores_that_are_all_nan_get_the_cure_and_the_cure_works(batch_size, fails, tmp_path, caplog):
    X, y = blobs()
    data = {"source": (np.column_stack([X, np.ones(len(X))]), y)}
    learners = {"type": GaussianNB, "batch_size": batch_size}, {"type": Incremental, "params": {"answer": 0}}
    results = sweeps.run(spec(*learners, data=data), tmp_path, executor="serial", tracking=False)
    assert (results.trials["message"] != "").tolist() == [fails, False]
    assert (results.trials["status"] == "failed").tolist() == [fails, False]
    for shown in (caplog.text, (tmp_path / "report.html").read_text("utf-8")):
        assert ("larger batch_size" in shown) == fails


class Shifted(ClassifierMixin, BaseEstimator):
    def __init__(self, in_place=False):
        self.in_place = in_place

    def _shifted(self, X):
        return np.subtract(X, 0.5, out=X if self.in_place else None)

    def fit(self, X, y):
        self.model_, self.classes_ = NearestCentroid().fit(self._shifted(X), y), np.unique(y)
        return self

    def predict(self, X):
        return self.model_.predict(self._shifted(X))


class ShiftedIncremental(Shifted):
    def partial_fit(self, X, y, classes):
        self.model_ = getattr(self, "model_", GaussianNB()).partial_fit(self._shifted(X), y, classes.copy())
        if self.in_place:
            y[:] = classes[:] = 0


class ShiftedOneByOne(Shifted):
    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        x = x if self.in_place else dict(x)
        x[0] -= 0.5
        return int(x[0] > 0)


@pytest.mark.parametrize(
    "learner",
    [
        {"type": Shifted, "grid": {"in_place": [True, False]}},
        {"type": ShiftedIncremental, "grid": {"in_place": [True, False]}, "batch_size": 30},
        {"type": ShiftedOneByOne, "grid": {"in_place": [True, False]}},
        {"type": "learnpp", "params": {"n_estimators": 2}, "grid": {"estimator": [Shifted(True), Shifted(False)]}},
    ],
    ids=["refitted", "incremental", "river", "ensemble"],
)
def test_a_learner_that_changes_its_rows_scores_as_its_copying_twin(learner, tmp_path):
    results = store(spec_of("class-order", [learner], orders={"count": 2}, scoring={"every": 30}), tmp_path)
    errors = results.trials.pivot(index="order_id", columns="config", values="mean_error").to_numpy()
    assert errors[:, 0].tolist() == errors[:, 1].tolist()


class Binary(Shifted):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@pytest.mark.parametrize(
    ("learner", "cause"),
    [
        (make_pipeline(StandardScaler(), Ridge()), "is a regressor"),
        (MiniBatchKMeans(), "is a clusterer"),
        (GaussianMixture(), "is a density estimator"),
        (Binary(), "only two classes apart, and the data has 5"),
        ("river.linear_model.LinearRegression", "is a regressor"),
        ("river.cluster.KMeans", "is a clusterer"),
        ("river.linear_model.LogisticRegression", "Wrap it in river.multiclass.OneVsRestClassifier"),
        (
            {
                "type": "river.ensemble.BaggingClassifier",
                "params": {"model": {"type": "river.linear_model.Perceptron"}},
            },
            "two",
        ),
    ],
    ids=str,
)
def test_what_cannot_classify_this_data_is_refused(learner, cause, tmp_path):
    if "river" in str(learner):
        pytest.importorskip("river")
    with pytest.raises(sweeps.InputError, match=cause):
        store(spec(learner), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_river_pipelines_are_judged_by_their_last_step_and_the_advice_works(tmp_path):
    pytest.importorskip("river")
    from river import base, linear_model, multiclass, preprocessing

    class Own(OneByOne, base.Classifier):
        pass

    binary = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    with pytest.raises(sweeps.InputError, match="only two classes"):
        store(spec(binary), tmp_path)
    wrapped = store(spec(multiclass.OneVsRestClassifier(binary), Own(1)), tmp_path / "wrapped")
    two = store(spec(binary, data={"classes": ["ant", "bee"]}), tmp_path / "two")
    assert {*wrapped.trials["status"], *two.trials["status"]} == {"ok"}


def test_a_refitted_learner_is_called_that_and_not_the_least_forgetful(tmp_path):
    learners = [make_pipeline(StandardScaler(), NearestCentroid()), "online-logistic"]
    spec = spec_of("class-order", learners, orders={"count": 8}, scoring={"every": "step"})
    findings = " ".join(sweeps.run(spec, tmp_path, executor="serial", tracking=False).findings)
    assert "Pipeline is refitted on all rows so far" in findings
    assert "online-logistic forgets" in findings
    assert "least forgetful" not in findings


class Growing:
    """Its columns of scores come in the order in which their classes did."""

    def __init__(self, names_them):
        self.names_them, self.means = names_them, {}

    def partial_fit(self, X, y):
        self.means |= {label: X[y == label].mean(axis=0) for label in set(y.tolist())}
        if self.names_them:
            self.classes_ = list(self.means)

    def decision_function(self, X):
        return -np.column_stack([np.square(X - mean).sum(axis=1) for mean in self.means.values()])

    def predict(self, X):
        return np.array(list(self.means))[self.decision_function(X).argmax(axis=1)]


def test_scores_in_another_order_of_classes_fail_until_they_are_named(tmp_path):
    orders = {"count": 0, "fixed": [["eel", "cat", "ant", "dog", "bee"]], "increment": [2, 3]}
    learners = [{"type": Growing, "grid": {"names_them": [False, True]}, "batch_size": "step"}, "nearest-mean"]
    sweep = spec_of("class-order", learners, orders=orders, scoring={"every": "step", "task_aware": True})
    sweep["features"] = {"scale": "none"}  # so that both keep their means in the same units
    unnamed, named, reference = store(sweep, tmp_path).trials.itertuples()
    assert (unnamed.status, "in the attribute classes_" in unnamed.message) == ("failed", True)
    assert named.task_aware_accuracy == reference.task_aware_accuracy > 1 - reference.final_error


class Diverged(Refitted):
    def predict_proba(self, X):
        return np.full((len(X), 5), np.nan)


def test_a_refitted_learner_whose_scores_are_nan_fails_too(tmp_path):
    trials = store(spec({"type": Diverged, "params": {"answer": 0}}), tmp_path).trials
    assert "Its scores are NaN" in trials["message"][0]
