"""Learners that go on from a fitted model."""

import copy
import json
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sweeps
from learners import NearestClassMean, OnlineLogisticRegression, StreamingLDA
from sweeps import InputError
from sweeps.features.ngrams import hashed_ngrams
from tests.sweeps.features.test_text import tickets
from tests.sweeps.running import LABELS, blobs, command, of_trial, store

OLD = ["bee", "dog", "eel"]
NAMES = ["a", "b", "c", "d"]


def table(rows):
    X, y = blobs(sizes=[80] * 5)
    return pd.DataFrame(X * [1, 50, 1, 0.1] + 7, columns=NAMES).assign(label=y)[rows]


TRAIN, TEST = table(slice(250)), table(slice(250, None))


def old_rows(frame):
    own = frame[frame["label"].isin(OLD)]
    return own[NAMES], own["label"]


def spec_of(start, learner=None, **orders):
    learners = [{"start": start, **(learner or {})}]
    data = {"source": TRAIN, "test": TEST}
    return {"kind": "class-order", "data": data, "orders": {"count": 2, **orders}, "learners": learners}


def scaled_logistic():
    return make_pipeline(StandardScaler(), OnlineLogisticRegression()).fit(*old_rows(TRAIN))


def with_other_column_order():
    X, y = old_rows(TRAIN)
    return StreamingLDA().fit(X[NAMES[::-1]], y)


def told_all_classes():
    X, y = old_rows(TRAIN)
    model = make_pipeline(StandardScaler().fit(X), SGDClassifier(random_state=0))
    model[-1].partial_fit(model[0].transform(X), y, classes=LABELS)
    return model


def of_a_sweep():
    data = {"source": TRAIN, "classes": OLD[::-1]}
    return sweeps.train({"kind": "sample-order", "data": data, "learners": ["online-logistic"]}, "random-0")


def of_river():
    river = pytest.importorskip("river.naive_bayes", reason="needs river")
    model = river.GaussianNB()
    for row, label in zip(old_rows(TRAIN)[0].to_dict("records"), old_rows(TRAIN)[1], strict=True):
        model.learn_one(row, label)
    return model


def own_accuracy(model):
    X, y = old_rows(TEST)
    X = X[list(getattr(model, "feature_names_in_", NAMES))]
    return np.mean(
        (model.predict(X) if hasattr(model, "predict") else list(map(model.predict_one, X.to_dict("records")))) == y
    )


@pytest.mark.parametrize("load", [scaled_logistic, with_other_column_order, told_all_classes, of_a_sweep, of_river])
def test_the_first_score_is_the_models_own_and_the_model_stays_as_it_is(tmp_path, load):
    model = load()
    accuracy, content = own_accuracy(model), joblib.hash(getattr(model, "estimator", model))
    results = store(spec_of(model, {"replay": 20}, initial=[OLD] * (load is told_all_classes)), tmp_path)
    assert results.trials["status"].tolist() == ["ok", "ok"]
    assert {frozenset(order[:3]) for order in results.trials["class_order"]} == {frozenset(OLD)}
    curves = results.curves.groupby("trial_id")
    assert (1 - curves["error_seen"].first()).tolist() == pytest.approx([accuracy] * 2)
    assert results.class_scores.query("step == 3 and label in ['ant', 'cat']")["accuracy"].mean() > 0.3
    assert joblib.hash(getattr(model, "estimator", model)) == content


def test_a_trial_equals_a_plain_loop(tmp_path):
    """Nearest means do not depend on the order within a step."""
    model = make_pipeline(StandardScaler(), NearestClassMean()).fit(*old_rows(TRAIN[:100]))
    spec = spec_of(model, count=0, fixed=[[*OLD, "cat", "ant"]])
    errors = of_trial(store(spec, tmp_path), "curves", repeat=0)["error_all"]
    plain, expected = copy.deepcopy(model), [1 - model.score(TEST[NAMES], TEST["label"])]
    for label in ("cat", "ant"):
        rows = TRAIN[TRAIN["label"] == label]
        plain[-1].partial_fit(plain[0].transform(rows[NAMES]), rows["label"])
        expected.append(1 - plain.score(TEST[NAMES], TEST["label"]))
    assert errors.tolist() == pytest.approx(expected)
    trained = pickle.loads(pickle.dumps(sweeps.train(spec, "start-0/fixed-0")))
    assert trained.predict(TEST).tolist() == plain.predict(TEST[NAMES]).tolist()
    assert model[-1].classes_.tolist() == OLD


def test_replay_keeps_the_old_classes(tmp_path):
    results = store(spec_of(scaled_logistic, {"grid": {"replay": [0, 60]}}, count=2), tmp_path)
    without, with_replay = (results.summary.loc[f"online-logistic replay={size}", "forgetting"] for size in (0, 60))
    assert with_replay < without


def test_a_pipeline_keeps_its_own_way_with_text_and_categories(tmp_path):
    frame = tickets().assign(site=["x", "y"] * 45)
    old = frame[frame["intent"] != "pin"]
    of_text = make_pipeline(TfidfVectorizer(), NearestClassMean()).set_params(tfidfvectorizer__norm="l1")
    of_both = make_column_transformer((TfidfVectorizer(), "message"), (OneHotEncoder(), ["site"]))
    for number, (front, rows, columns) in enumerate(
        [(of_text[0], old["message"], ["message"]), (of_both, old[["message", "site"]], ["message", "site"])]
    ):
        X = front.fit_transform(rows)
        model = make_pipeline(front, NearestClassMean().fit(X.toarray(), old["intent"]))
        data = {"source": frame, "label": "intent", "text": "message", "columns": columns, "test": 0.4}
        results = store(spec_of(model, count=1) | {"data": data}, tmp_path / str(number))
        assert results.curves["error_seen"][0] == 0
        assert results.trials["status"].item() == "ok"


def test_the_content_counts_towards_the_ids_and_the_commands_keep_the_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_csv("train.csv", index=False)
    (tmp_path / "prod.py").write_text("import joblib\ndef load(): return joblib.load('model.joblib')")
    (tmp_path / "spec.toml").write_text(
        'kind = "class-order"\ndata = { source = "train.csv", test = 0.4 }\n'
        'orders.count = 2\nlearners = [{ start = "prod.load" }]'
    )
    ids = []
    for rate in (0.1, 0.1, 0.2):
        model = make_pipeline(StandardScaler(), OnlineLogisticRegression(learning_rate=rate)).fit(*old_rows(TRAIN))
        (tmp_path / "model.joblib").write_bytes(pickle.dumps(model))
        ids.append(set(store("spec.toml", "out").trials["trial_id"]))
    assert ids[0] == ids[1]
    assert not ids[1] & ids[2]
    assert [order["tasks"][0] for order in json.loads(command("orders", "spec.toml").stdout)] == [[1, 3, 4]] * 2
    found = json.loads(command("curriculum", "spec.toml", "--learner", "online-logistic", "--json").stdout)
    assert found["confirmation"]["order"][:3] == OLD


def fitted(estimator, change=lambda X: X):
    X, y = old_rows(TRAIN)
    return estimator.fit(change(X), y)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            spec_of(make_pipeline(StandardScaler(), SGDClassifier()).fit(*old_rows(TRAIN))),
            "cannot take new classes.*first partial_fit",
        ),
        (spec_of(make_pipeline(StandardScaler(), LogisticRegression()).fit(*old_rows(TRAIN))), "cannot go on learning"),
        (
            spec_of(fitted(NearestClassMean(), lambda X: X.to_numpy()[:, :3])),
            "expects other features.*takes 3, and they are 4",
        ),
        (spec_of(fitted(NearestClassMean(), lambda X: X.rename(columns={"a": "age"}))), "expects other features.*age"),
        (
            spec_of(fitted(NearestClassMean(), lambda X: X + 1000 * np.arange(4))),
            "expects other features.*right on only",
        ),
        (spec_of(NearestClassMean()), "is not fitted"),
        (
            spec_of(NearestClassMean().fit(TRAIN[NAMES], TRAIN["label"].replace("ant", "asp"))),
            "the data has no class 'asp'",
        ),
        (spec_of(told_all_classes), "none is left to order"),
        (spec_of(scaled_logistic) | {"data": {"source": TRAIN}}, "would score too high"),
        (spec_of("model.pkl"), "and not its file"),
        (spec_of(scaled_logistic, {"type": "nearest-mean"}), "the model of start is online-logistic"),
        (spec_of(scaled_logistic, fixed=[LABELS]), "must begin with the 3 classes"),
        (spec_of(scaled_logistic, before=[["ant", "bee"]]), "has 'ant' before 'bee'"),
        (spec_of(scaled_logistic, control=True), "does not apply with start"),
        (spec_of(scaled_logistic) | {"features": {"scale": "standard"}}, "keeps its own scaling"),
        (spec_of(scaled_logistic) | {"kind": "sample-order"}, "needs the kind class-order"),
    ],
)
def test_a_model_that_cannot_serve_is_refused_before_any_work(tmp_path, spec, message):
    with pytest.raises(InputError, match=message):
        store(spec, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_bare_estimator_gets_the_ngrams_and_is_refused_if_it_learnt_on_others(tmp_path):
    frame = tickets()
    old = frame[frame["intent"] != "pin"]
    data = {"data": {"source": frame, "test": 0.4}}
    model = NearestClassMean().fit(hashed_ngrams(old["message"], 2048), old["intent"])
    assert store(spec_of(model) | data, tmp_path / "own").trials["final_error"].max() == 0
    counts = HashingVectorizer(n_features=2048, norm=None).transform(old["message"]).toarray()
    model.fit(10 * counts, old["intent"])
    with pytest.raises(InputError, match="expects other features"):
        store(spec_of(model) | data, tmp_path / "other")


def test_a_model_that_would_ignore_new_labels_is_refused(tmp_path):
    frame = tickets()
    old = frame[frame["intent"] != "pin"]
    model = make_pipeline(TfidfVectorizer(), MultinomialNB()).fit(old["message"], old["intent"])
    with pytest.raises(InputError, match="MultinomialNB cannot take new classes"):
        store(spec_of(model) | {"data": {"source": frame, "test": 0.4}}, tmp_path / "out")
