"""The stream as it came, and the test-then-train error."""

import itertools
import pkgutil

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

from learners import IncrementalLDAaPCA, NearestClassMean, OnlineLogisticRegression, StreamingLDA
from sweeps.analysis.questions import analyse, as_given
from sweeps.analysis.study.study import Study
from sweeps.errors import InputError
from sweeps.orders.schedule import shuffled_rows
from tests.sweeps.running import NO_SCALING, assert_same_rows, blobs, command, of_trial, spec_of, store

AS_GIVEN = {"count": 1, "fixed": ["as-given"]}


def stream_spec(learners, every=1, data=None, **orders):
    scoring = {"every": every, "prequential": True}
    data = {"test": 0} | (data or {})
    return spec_of("sample-order", learners, data, features=NO_SCALING, orders=AS_GIVEN | orders, scoring=scoring)


def test_the_given_order_is_that_of_the_file(problem, tmp_path):
    results = store(problem.spec("sample-order", ["online-logistic"], orders=AS_GIVEN), tmp_path)
    plain = problem.curve(OnlineLogisticRegression(), np.arange(len(problem.y)))
    assert of_trial(results, "curves", order_id="as-given")["error_all"].tolist() == pytest.approx(
        plain["error_all"].tolist()
    )


def test_time_sorts_the_rows_and_ties_keep_the_files_order(tmp_path):
    X, y = blobs()
    frame = pd.DataFrame(X).assign(day=np.random.default_rng(0).integers(20, size=len(y)), label=y)
    in_order = frame.sort_values("day", kind="stable").drop(columns="day")
    timed, plain = (
        store(spec_of("sample-order", ["online-logistic"], data, orders=AS_GIVEN), tmp_path / str(len(data)))
        for data in ({"source": frame, "time": "day"}, {"source": in_order, "split": "latest", "label": -1})
    )
    assert_same_rows(timed, plain)


@pytest.mark.parametrize(
    "name", ["linear_model.SoftmaxRegression", "naive_bayes.GaussianNB", "tree.HoeffdingTreeClassifier"]
)
def test_the_prequential_error_is_rivers(name, tmp_path):
    pytest.importorskip("river")
    from river import evaluate, metrics

    model = pkgutil.resolve_name(f"river.{name}")()
    X, labels = blobs()
    y, results = np.unique(labels, return_inverse=True)[1], store(stream_spec([model]), tmp_path)
    for order_id, rows in (("as-given", range(len(y))), ("random-0", shuffled_rows(len(y), 0, 0))):
        stream = [(dict(enumerate(X[row].tolist())), int(y[row])) for row in rows]
        accuracy = evaluate.progressive_val_score(stream, model.clone(), metrics.Accuracy())
        assert accuracy.cm.n_samples == len(y) - 1
        assert of_trial(results, "trials", order_id=order_id)["prequential_error"][0] == pytest.approx(
            1 - accuracy.get()
        )
    assert results.trials[["final_error", "mean_error", "balanced_accuracy"]].isna().all(axis=None)
    assert results.class_scores.empty


@pytest.mark.parametrize("every", [1, 12])
@pytest.mark.parametrize(
    ("learner", "estimator"),
    [
        ("online-logistic", OnlineLogisticRegression()),
        ("streaming-lda", StreamingLDA()),
        ("nearest-mean", NearestClassMean()),
        ("ilda-apca", IncrementalLDAaPCA()),
    ],
)
def test_each_stretch_is_predicted_and_then_learnt(learner, estimator, every, problem, tmp_path):
    def run(prequential):
        scoring = {"every": every, "prequential": prequential}
        spec = problem.spec("sample-order", [learner], orders=AS_GIVEN | {"count": 0}, scoring=scoring)
        return store(spec, tmp_path / str(prequential))

    model, wrong, so_far = clone(estimator).fit(problem.X[:every], problem.y[:every]), [], [np.nan]
    for start in range(every, len(problem.y), every):
        X, y = problem.X[start : start + every], problem.y[start : start + every]
        wrong += (model.predict(X) != y).tolist()
        so_far.append(np.mean(wrong))
        model.partial_fit(X, y)
    results = run(True)
    assert results.curves["error_prequential"].tolist() == pytest.approx(so_far, nan_ok=True)
    assert results.trials["prequential_error"][0] == pytest.approx(so_far[-1])
    assert results.curves["error_all"].tolist() == run(False).curves["error_all"].tolist()


class Counting(GaussianNB):
    """Answers with the class of the last row that it learnt, and prints how many it is asked for."""

    def partial_fit(self, X, y):
        self.last_ = y[-1]

    def predict(self, X):
        print(len(X))
        return np.full(len(X), self.last_)


def test_each_row_is_predicted_once_and_replayed_rows_never(tmp_path, capsys):
    X, y = np.zeros((200, 1)), np.arange(200) % 2
    learner = {"type": f"{__name__}.Counting", "batch_size": 10, "replay": 5}
    store(stream_spec([learner], data={"source": (X, y)}, count=0), tmp_path)
    assert capsys.readouterr().out.split() == ["10"] * 19


def drifting(seed, n_rows=200):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=n_rows)
    return y[:, None] + random.normal(size=(n_rows, 2)), y


def said(spec, out):
    study = Study(store(spec, out)._stored)
    return as_given.sentence(study, study.cohorts[0])


def test_a_real_order_is_said_to_hurt_or_help_only_if_it_does(tmp_path):
    def spec(source, count=39, **tables):
        orders = AS_GIVEN | {"count": count}
        return (
            spec_of("sample-order", ["online-logistic"], {"source": source}, orders=orders, scoring={"every": 10})
            | tables
        )

    shuffled = [said(spec(drifting(seed)), tmp_path / str(seed)) for seed in range(40)]
    assert sum("hurts" in each or "helps" in each for each in shuffled) <= 4
    X, y = drifting(0)
    by_class = X[np.argsort(y)], np.sort(y)
    verdict = said(spec(by_class), tmp_path / "a")
    assert "order hurts online-logistic. Its mean error is" in verdict
    assert "all of them do better. Its final accuracy is" in verdict
    assert "cannot yet be told from chance" in said(spec(by_class, 10), tmp_path / "a")
    assert "raise orders.count" in said(spec(by_class, 0), tmp_path / "a")
    answer = store(spec(by_class, scoring={"prequential": True}), tmp_path / "a").findings[0]
    assert "the given order helps online-logistic during training, but hurts it in the end" in answer
    assert "of the rows repeat the label before them" in answer
    assert "A random one" not in answer


def test_a_stream_without_test_rows_is_reported_by_its_prequential_error(tmp_path):
    results = store(stream_spec(["online-logistic", "nearest-mean"], count=12, repeats=2), tmp_path)
    printed = command("report", tmp_path).stdout
    findings = " ".join(analyse(results._stored).findings)
    assert "prequential error" in findings
    assert not [word for word in ("nan", "final error", "Final error", "test scores") if word in printed]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (stream_spec(["nearest-mean"], "step"), "nothing to predict"),
        (stream_spec([{"type": "sklearn.naive_bayes.GaussianNB", "batch_size": "step"}]), "nothing to predict"),
        (stream_spec(["nearest-mean"], count="all"), "rows have too many"),
        (stream_spec(["nearest-mean"], fixed=["seed-1993"]), "takes only"),
        (stream_spec(["nearest-mean"]) | {"scoring": {}}, "leaves no rows to score on"),
        (stream_spec(["nearest-mean"]) | {"kind": "class-order"}, "scoring.prequential does not apply"),
    ],
)
def test_what_does_not_fit_is_refused(spec, message, tmp_path):
    with pytest.raises(InputError, match=message):
        store(spec, tmp_path / "out")


def read_order(load_text, times, separator=",", **keys):
    lines = [
        separator.join(("x", "when", "label")),
        *map(separator.join, zip(map(str, itertools.count(0.5)), times, itertools.cycle("ab"))),
    ]
    return (load_text("\n".join(lines), time="When", **keys).numbers[:, 0] - 0.5).tolist()


@pytest.mark.parametrize(
    "times",
    [
        ["10", "9", "1e2", "-4"],
        ["2024-03-01", "2024-01-15 08:00", "2025-01-01T00:00:00", " 2023-12-31 "],
        ["2024-01-01T10:00+01:00", "2024-01-01T10:00+05:00", "2024-01-01T10:00Z", "2024-01-01T10:00+09:00"],
        ["2024/03/01", "2024/01/12", "2024/12/01", "2024/01/02"],
        ["01.03.2024", "15.01.2024", "02.12.2024", "03.01.2024"],
        ["3/1/2024 9:00 AM", "1/15/2024 1:00 PM", "12/2/2024 9:00 AM", "1/15/2024 2:00 AM"],
        ["1 Mar 2024", "15 Jan 2024", "2 Dec 2024", "3 Jan 2024"],
        ["03/01/2024", "02/01/2024", "04/01/2024", "01/01/2024"],
    ],
)
def test_times_are_read_as_people_write_them(times, load_text):
    assert read_order(load_text, times) == [3, 1, 0, 2]


def test_typed_times_and_gaps(load, load_text, tmp_path):
    when = pd.to_datetime(["2024-03-01", "2024-01-15", "2025-01-01", "2023-12-31"])
    for column in (when, when.tz_localize("Asia/Tokyo"), when.date, when.astype("int64")):
        pd.DataFrame({"x": range(4), "when": column, "label": [*"abab"]}).to_parquet(tmp_path / "rows.parquet")
        assert load("rows.parquet", time="when").numbers[:, 0].tolist() == [3, 1, 0, 2]
    assert read_order(load_text, ["2024-03-01", "", "NA", "2023-01-01"], missing="drop") == [3, 0]
    assert read_order(load_text, ["2,5", "1,25", "10", "0,5"], ";") == [3, 1, 0, 2]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (
            ["01/03/2024", "02/01/2024", "05/05/2024"],
            "line 2, column 'when': '01/03/2024' may have its day or its month",
        ),
        (["2024-01-01", "2024-01-02", "soon"], "line 4, column 'when': 'soon' cannot be read as a time"),
        (["13/01/2024", "01/13/2024", "14/01/2024"], "line 3, column 'when': '01/13/2024' cannot be read"),
        (["May", "June", "July"], "cannot be read as a time"),
        (["1", "2", "three"], "line 4, column 'when': 'three' is not a number"),
        (["1", "", "3"], "line 3, column 'when': the time is missing"),
    ],
)
def test_times_that_are_unclear_are_refused(times, message, load_text):
    with pytest.raises(InputError, match=message):
        read_order(load_text, times)


@pytest.mark.parametrize("test", [0, 0.3])
@pytest.mark.parametrize("features", [{}, {"scale": "none"}, {"scale": "minmax"}, {"fit": "all"}], ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_logistic_regression_tests_its_stream_as_the_loop_would(seed, features, test, tmp_path, monkeypatch):
    from sweeps.training.adapters import linear

    random = np.random.default_rng(seed)
    n_rows = 700  # several blocks
    frame = pd.DataFrame(random.integers(3, size=(n_rows, 3)) * 1.0 if seed else random.normal(size=(n_rows, 3)))
    frame.columns = ["a", "b", "c"]
    frame["colour"] = random.choice(["red", "green", "rare"], n_rows, p=[0.6, 0.39, 0.01])
    frame["label"] = np.array(["x", "y", "z", "w"])[
        (frame["a"] + frame["b"] + random.normal(size=n_rows)).astype(int) % 4
    ]
    frame.loc[random.random(n_rows) < 0.1, "c"] = np.nan
    learner = {"type": "online-logistic", "params": {"l2": 0.01 * seed}}
    tables = {"orders": {"count": 2}, "scoring": {"prequential": True}, "features": features}
    spec = spec_of("sample-order", [learner], {"source": frame, "label": "label", "test": test}, **tables)
    with monkeypatch.context() as patch:
        patch.setattr(linear.LinearAdapter, "is_wrong", None)
        quick = store(spec, tmp_path / "quick")
    monkeypatch.setattr(linear, "SoftmaxModel", type(None))
    assert_same_rows(quick, store(spec, tmp_path / "row by row"))
