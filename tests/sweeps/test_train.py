"""`sweeps.train`: a trial's model takes raw rows, pickles, and scores what the stored trial scored."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import sweeps
from sweeps import InputError
from sweeps.driver.sweep import Sweep
from sweeps.spec.loading import load_spec
from tests.sweeps.running import blobs, spec_of, store

ORDERS = {"count": 2, "reruns": 0}
SGD = {"type": "sklearn.linear_model.SGDClassifier", "batch_size": 8, "replay": 10}
LEARNERS = {
    "online-logistic": {"type": "online-logistic", "replay": 10},
    "ilda-apca": "ilda-apca",
    "streaming-lda": "streaming-lda",
    "nearest-mean": "nearest-mean",
    "partial_fit": SGD,
    "fit": "sklearn.tree.DecisionTreeClassifier",
    "river": "river.naive_bayes.GaussianNB",
    "ensemble": {"type": "learnpp-mt", "params": {"n_estimators": 2}},
    **{
        name: {"type": name, "params": {"hidden": [8], "epochs": 2, "learning_rate": 0.02}}
        for name in ("network", "der++", "icarl", "ewc")
    },
    "ranpac": {"type": "ranpac", "params": {"n_random_features": 100}},
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORDERSWEEP_CACHE", str(tmp_path / "cache"))


def messy_table():
    """With an id, gaps, a column of words, and columns of very different sizes."""
    X, y = blobs(sizes=[60] * 5)
    random = np.random.default_rng(0)
    table = pd.DataFrame(X * [1, 1000, 0.01, 1] + [0, 5000, 0, 0], columns=list("abcd"))
    table["a"] = table["a"].mask(random.random(len(y)) < 0.1)
    table["colour"] = np.where(random.random(len(y)) < 0.6, np.char.add(y, "ish"), random.choice(["red", None], len(y)))
    table.insert(0, "id", np.arange(len(y)))
    return table.assign(animal=y)


def assert_scores_as_stored(spec, rows, labels, order_id="random-1", config=None):
    """Returns the model, once it has been through pickle."""
    results = store(spec, "out")
    model = pickle.loads(pickle.dumps(sweeps.train(spec, order_id, config, out="out")))
    test = results.split.test
    trial = results.trials.set_index("trial_id").loc[model.trial["trial_id"]]
    is_right = (
        model.predict(rows.iloc[test] if hasattr(rows, "iloc") else np.array(rows)[test]) == np.array(labels)[test]
    )
    assert 1 - is_right.mean() == pytest.approx(trial["final_error"], abs=1e-12) == model.trial["final_error"]
    assert is_right.mean() > 1.1 / len(results.classes)
    return model


@pytest.mark.parametrize("name", LEARNERS)
def test_every_way_of_teaching_scores_what_its_trial_scored(name):
    if name in ("network", "der++", "icarl", "ewc", "ranpac"):
        pytest.importorskip("torch", reason="networks need the extra torch")
    if name == "river":
        pytest.importorskip("river", reason="it needs the extra river")
    table = messy_table()
    table.to_csv("animals.csv", index=False)
    orders = ORDERS | {"increment": [2, 3]}
    spec = spec_of("class-order", [LEARNERS[name]], {"source": "animals.csv"}, orders=orders, scoring={"every": 50})
    model = assert_scores_as_stored(spec, pd.read_csv("animals.csv"), table["animal"])
    if name != "river":
        assert model.classes[model.estimator.predict(model.features(table))].tolist() == model.predict(table).tolist()


@pytest.mark.parametrize("features", [{"fit": "all"}, {"pca": 3}, {"pca": 3, "fit": "all"}, {"scale": "none"}])
@pytest.mark.parametrize("learner", ["online-logistic", "streaming-lda"])
def test_all_fitted_features_go_along(features, learner):
    table = messy_table().assign(b=lambda rows: rows["b"] / 1000)
    spec = spec_of("sample-order", [learner], {"source": table}, orders=ORDERS, features=features)
    assert_scores_as_stored(spec, table, table["animal"])


def test_a_tuned_learner_on_a_searched_order_reuses_the_folder_and_writes_nothing(tmp_path):
    X, y = blobs(sizes=[60] * 5)
    learner = {"type": "online-logistic", "tune": {"replay": [30]}}
    orders = ORDERS | {"curricula": ["searched"]}
    spec = spec_of("class-order", [learner], {"source": (X, y)}, orders=orders, search={"budget": 4})
    store(spec, "out")
    files = sorted(tmp_path.rglob("*"))
    with_cache = sweeps.train(spec, "searched", out="out")
    without = sweeps.train(spec, "searched")
    assert sorted(tmp_path.rglob("*")) == files
    assert with_cache.predict(X).tolist() == without.predict(X).tolist()
    assert '"replay": 30' in assert_scores_as_stored(spec, X, y, "searched").trial["params"]


@pytest.mark.parametrize(
    "tables",
    [
        {"kind": "sample-order", "orders": {"count": 2}},
        {"kind": "class-order", "orders": ORDERS, "features": {"pca": 5}},
        {"kind": "class-order", "orders": ORDERS, "data": {"source": "split.npz"}},
        {"kind": "domain-order", "orders": {"count": 2}, "data": {"source": "sites.npz", "domain": "site"}},
        {"kind": "stages", "stages": {"counts": [[5] * 10, [5] * 10], "trials": 2}},
    ],
)
def test_the_spec_of_stored_results_trains_their_trials(tables):
    X, y = load_digits(return_X_y=True)
    np.savez("split.npz", x_train=X[:900], y_train=y[:900], x_test=X[900:], y_test=y[900:])
    np.savez("sites.npz", X=X, y=y, site=np.arange(len(y)) % 3)
    results = store({"data": {"source": "digits"}, "learners": ["online-logistic"]} | tables, "out")
    stored = results.trials.iloc[1]
    model = sweeps.train(results.spec, stored["order_id"])
    assert (model.trial["trial_id"], model.trial["final_error"]) == (stored["trial_id"], stored["final_error"])


def test_domains_and_variants():
    table = messy_table().assign(site=lambda rows: rows["id"] % 3)
    data = {"source": table, "domain": "site", "label": "animal"}
    spec = spec_of("domain-order", [SGD | {"name": "sgd"}], data, orders=ORDERS | {"control": True})
    for config in (None, "sgd (shuffled)"):
        assert_scores_as_stored(spec, table, table["animal"], config=config)


def test_a_draw_of_stages():
    table = messy_table()
    stages = {"counts": [[20, 20, 20, 0, 0], [5, 5, 5, 20, 20]], "trials": 2}
    spec = spec_of("stages", [LEARNERS["ensemble"]], {"source": table}, stages=stages)
    errors = store(spec, "out").trials.query("order_id == 'draw-1'").set_index("config")["final_error"]
    test = table.iloc[Sweep(load_spec(spec)).plan.scenario._draws.rows(1)[1]]
    for config in ("learnpp-mt", "ceiling"):
        answers = sweeps.train(spec, "draw-1", config).predict(test)
        assert np.mean(answers != test["animal"]) == pytest.approx(errors[config])


def test_columns_are_found_by_name_or_by_the_width_and_anything_else_is_refused():
    table = messy_table()
    model = sweeps.train(spec_of("sample-order", ["streaming-lda"], {"source": table}, orders=ORDERS), "random-0")
    expected = model.predict(table).tolist()
    features = table.drop(columns=["id", "animal"])
    for rows in (
        features,
        table[table.columns[::-1]].rename(columns=str.upper),
        table.assign(colour=table["colour"].str.title()),
        table.to_numpy(),
        table.drop(columns="animal").to_numpy(),
        features.to_numpy(),
    ):
        assert model.predict(rows).tolist() == expected
    assert model.predict(pd.concat([table] * 20)).tolist() == expected * 20
    assert model.predict(table[:1]).tolist() == expected[:1]
    assert len(model.predict(table[:0])) == 0
    assert not model.features(table[:1].assign(colour="unheard of"))[0, 4:].max() > 0
    for rows, message in (
        (table.drop(columns="b"), "lacks the columns 'b'"),
        (features.to_numpy()[:, :3], "has 3 columns"),
        (table.assign(c="tall"), "'tall' is not a number"),
        (table.assign(c=np.inf), "infinite"),
    ):
        with pytest.raises(InputError, match=message):
            model.predict(rows)


@pytest.mark.parametrize("labels", [[3, 10], ["3", "10"], [0.5, 1.5], [False, True], ["a", "b"]], ids=str)
def test_labels_come_back_in_their_own_type(labels):
    X, codes = blobs(labels=[0, 1])
    y = np.array(labels)[codes]
    sources = [(X, y)]
    if labels != ["3", "10"]:
        pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv("rows.csv", index=False)
        pd.DataFrame(X).add_prefix("x").assign(label=y).to_excel("rows.xlsx", index=False)
        sources += ["rows.csv", "rows.xlsx"]
    for source in sources:
        answers = sweeps.train(spec_of("sample-order", ["nearest-mean"], {"source": source}), "random-0").predict(X)
        assert np.mean(answers == y) > 0.7
        assert type(answers.tolist()[0]) is type(labels[0])


def coloured_digits():
    digits = load_digits()
    grey = (digits.images[:300] * 15).astype(np.uint8)
    return np.stack([grey, grey // 2, 255 - grey], axis=-1), digits.target[:300]


@pytest.mark.parametrize(
    ("data", "features"),
    [({}, {}), ({"color": False}, {}), ({}, {"resize": 12}), ({}, {"hog": {"cell": 2}}), ({"image_shape": 8}, {})],
)
def test_arrays_of_images(data, features):
    X, y = coloured_digits()
    if "image_shape" in data:
        X = X.transpose(0, 3, 1, 2).reshape(len(X), -1)
    spec = spec_of("sample-order", ["nearest-mean"], {"source": (X, y), **data}, orders=ORDERS, features=features)
    assert_scores_as_stored(spec, X, y)


@pytest.mark.parametrize("features", [{}, {"hog": {"cell": 2}}, {"network": "model"}])
def test_a_folder_of_images_is_asked_by_paths_or_by_pictures(tmp_path, features):
    if "network" in features:
        pytest.importorskip("transformers", reason="it needs the extra pretrained")
        from tests.sweeps.features.test_pretrained import save_model

        save_model(tmp_path / "model")
    X, y = coloured_digits()
    for number, (image, label) in enumerate(zip(X, y, strict=True)):
        (tmp_path / "photos" / f"digit {label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "photos" / f"digit {label}" / f"{number:03}.png")
    paths = sorted(tmp_path.glob("photos/*/*.png"))
    spec = spec_of("sample-order", ["streaming-lda"], {"source": "photos"}, orders=ORDERS, features=features)
    model = assert_scores_as_stored(spec, paths, [path.parent.name for path in paths])
    pictures = [Image.open(path).convert("RGB") for path in paths[::20]]
    assert model.predict(pictures).tolist() == model.predict(paths[::20]).tolist()
    assert model.predict(list(map(np.array, pictures))).tolist() == model.predict(paths[::20]).tolist()


def test_a_model_of_the_users_own_class_loads_in_a_process_without_its_file(tmp_path):
    (tmp_path / "helper.py").write_text("def first(labels): return labels[0]")
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "class Latest:\n"
        "    def partial_fit(self, X, y): self.labels = y\n"
        "    def predict(self, X):\n"
        "        import helper\n"
        "        return np.full(len(X), helper.first(self.labels))\n"
    )
    model = sweeps.train(spec_of("class-order", ["mine.Latest"], orders=ORDERS, scoring={"every": "step"}), "random-0")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    for name in ("mine.py", "helper.py"):
        (tmp_path / name).unlink()
    code = "import pickle; print(pickle.load(open('model.pickle', 'rb')).predict([[0, 0, 0, 0]])[0])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == model.trial["class_order"][-1]


def test_a_network_goes_on_learning_and_its_pickle_holds_no_other_rows():
    pytest.importorskip("torch", reason="networks need the extra torch")
    X, y = blobs(sizes=[2000] * 5, n_features=50)
    learner = {"type": "er", "replay": 20, "params": {"hidden": [4], "epochs": 1}}
    model = sweeps.train(spec_of("class-order", [learner], {"source": (X, y)}, orders=ORDERS), "random-0")
    assert len(pickle.dumps(model)) < X.nbytes / 50
    before = model.estimator.decision_function(model.features(X[:5]))
    model.estimator.partial_fit(model.features(X[:64]), np.searchsorted(model.classes, y[:64]))
    assert not np.allclose(before, model.estimator.decision_function(model.features(X[:5])))


def test_a_learners_error_reaches_the_caller_with_its_frames():
    def broken(tasks, seed):
        raise ZeroDivisionError(tasks)

    with pytest.raises(ZeroDivisionError) as caught:
        sweeps.train({"kind": "class-order", "data": {"classes": 2}, "learners": [{"run": broken}]}, "random-0")
    assert (caught.traceback[-1].name, str(caught.traceback[-1].path)) == ("broken", __file__)


def test_a_function_gives_its_scores_and_no_model():
    spec = {"kind": "class-order", "data": {"classes": 2}, "learners": [{"run": lambda tasks, seed: [[0.75]]}]}
    model = sweeps.train(spec, "random-0")
    assert (model.trial["final_error"], model.estimator) == (0.25, None)
    with pytest.raises(InputError, match="has no model of it"):
        model.predict([[0]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("random-0",), "several configurations"),
        (("random-0", "nearest-maen"), "Did you mean 'nearest-mean'"),
        (("random-7", "nearest-mean"), "has no order 'random-7'"),
        ((None, "nearest-mean"), "as in the column order_id"),
    ],
)
def test_a_trial_that_is_not_planned_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        sweeps.train(spec_of("class-order", ["nearest-mean", "streaming-lda"], orders=ORDERS), *arguments)
