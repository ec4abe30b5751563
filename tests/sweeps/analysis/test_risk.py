"""What later classes do to the deployed ones, and the order that protects those."""

import re

import numpy as np
import pytest

import sweeps
from sweeps import InputError
from sweeps.store.reader import Stored
from tests.sweeps.running import of_trial, store

CENTRES = {"live-a": [0, 0], "live-b": [9, 0], "twin": [0.5, 0], "far": [0, 9], "farther": [9, 9], "last": [-9, 9]}


def spec_of(centres=CENTRES, **orders):
    y = np.repeat(list(centres), 150)
    X = np.repeat(list(centres.values()), 150, axis=0) + np.random.default_rng(0).normal(size=(len(y), 2))
    orders = {"count": 9, "initial": [["live-a", "live-b"]], **orders}
    learners = ["nearest-mean"]
    return {"kind": "class-order", "data": {"source": (X, y)}, "orders": orders, "learners": learners}


def risk_in(results):
    [finding] = [each for each in results.findings if "typical order" in each]
    return finding


def test_the_deployed_accuracy_equals_its_formula(tmp_path):
    results = store(spec_of(), tmp_path)
    scores = of_trial(results, "class_scores", order_id="start-0/random-0")
    expected = scores.query("step > 1 and label.str.startswith('live')")["accuracy"].mean()
    trial = results.trials.set_index("order_id").loc["start-0/random-0"]
    assert trial["deployed_accuracy"] == pytest.approx(expected)
    assert np.mean(trial["deployed_accuracy_by_part"]) == pytest.approx(expected, abs=0.001)
    assert store(spec_of(initial=[]), tmp_path / "none").trials["deployed_accuracy"].isna().all()


def test_the_search_protects_the_deployed_classes_and_the_answer_names_the_loss(tmp_path):
    """The classes far and farther are the hardest pair, so the average accuracy would put one of them last."""
    centres = CENTRES | {"twin": [1.5, 0], "farther": [0, 9]}
    spec = spec_of(centres, curricula=["searched"]) | {"search": {"objective": "deployed"}}
    results = sweeps.run(spec, tmp_path, executor="serial", tracking=False)
    assert [results.classes[index] for index in results.easiest_order()[-1]] == ["twin"]
    assert results.verdicts[["recommended", "gain_measure"]].to_numpy().tolist() == [
        ["start-0/searched", "deployed_accuracy"]
    ]
    scores = of_trial(results, "class_scores", order_id="start-0/searched", repeat=0).set_index(["label", "step"])
    fall = f"live-a falls from 100.0% to {scores['accuracy']['live-a', 5]:.1%} at step 5, mostly to twin"
    assert f"in the recommended order, {fall}; in a typical order, live-a falls" in risk_in(results)


def test_many_deployed_classes_leave_room_for_the_order(tmp_path):
    live = {f"live-{number}": [-9, -9 * number] for number in range(5)}
    centres = CENTRES | live | {"twin": [1.5, 0]}
    spec = spec_of(centres, curricula=["searched"], initial=[["live-a", "live-b", *live]])
    finding = store(spec | {"search": {"objective": "deployed"}}, tmp_path).findings[0]
    assert re.search(r"the 7 deployed classes, and then \w+ -> \w+ -> \w+ -> twin", finding)


def test_no_loss_is_named_where_there_is_none(tmp_path):
    centres = {name: np.multiply(centre, 9) for name, centre in CENTRES.items() if name != "twin"}
    assert risk_in(store(spec_of(centres), tmp_path)).endswith("in a typical order, none loses anything.")


def test_the_objective_needs_deployed_classes(tmp_path):
    with pytest.raises(InputError, match="needs classes that are live already"):
        store(spec_of(initial=[], curricula=["searched"]) | {"search": {"objective": "deployed"}}, tmp_path)


def test_the_typical_loss_does_not_depend_on_the_sequence_in_which_trials_were_stored(tmp_path, monkeypatch):
    """A twin takes the same rows in whichever step it comes, so the losses tie."""
    store(spec_of(reruns=0) | {"features": {"scale": "none"}}, tmp_path)
    rows_of, random = Stored.rows_of, np.random.default_rng(0)

    def shuffled(*arguments):
        rows = rows_of(*arguments)
        ids = random.permutation(rows["trial_id"].cat.categories)
        return rows.assign(trial_id=rows["trial_id"].cat.reorder_categories(ids))

    monkeypatch.setattr(Stored, "rows_of", shuffled)
    assert len({risk_in(sweeps.load(tmp_path)) for _ in range(4)}) == 1
