"""Learners with `step`: the user's own function trains and scores one step at a time."""

import numpy as np
import pandas as pd
import pytest

import sweeps
from sweeps.common.metrics import METRICS
from tests.sweeps.running import command, spec_of, store

NAMES = ["news", "law", "code", "chat"]


def counts(state, task, seed, n_classes=5):
    taught = [*(state or []), *task]
    random = np.random.default_rng([seed, *taught])
    return taught, [np.bincount(random.choice(taught, 20), minlength=n_classes) for _ in range(n_classes)]


def accuracies(state, task, seed):
    taught = [*(state or []), task]
    return taught, np.random.default_rng([seed, *task]).random(len(taught))


def by_name(state, task, seed):
    """It changes the dict that it returned before."""
    scores = state or dict.fromkeys(NAMES, 0.1)
    scores |= {name: score * (1 - len(task) / 10) for name, score in scores.items()} | {task: 0.9}
    return scores, scores


def whole_order(tasks, seed, step):
    state, all_scores = None, []
    for task in tasks:
        state, scores = step(state, task, seed)
        all_scores.append(scores.copy())
    return all_scores


@pytest.mark.parametrize(
    ("step", "kind", "data", "curricula"),
    [
        (counts, "class-order", {"classes": 5}, ["searched"]),
        (accuracies, "class-order", {"classes": 5}, []),
        (by_name, "domain-order", {"domains": NAMES}, ["searched"]),
    ],
)
def test_it_gives_what_the_same_code_gives_in_run(step, kind, data, curricula, tmp_path):
    learners = [{"step": step, "name": "step"}, {"run": whole_order, "name": "run", "params": {"step": step}}]
    spec = {"kind": kind, "data": data, "orders": {"count": 3, "curricula": curricula}, "learners": learners}
    results = store(spec | ({"search": {"budget": 14}} if curricula else {}), tmp_path)
    assert set(results.trials["status"]) == {"ok"}
    columns = ["order_id", "repeat", "class_order", "domain_order", *METRICS]
    by_learner = [trials[columns] for _, trials in results.trials.groupby("config")]
    pd.testing.assert_frame_equal(*(each.sort_values(columns[:2], ignore_index=True) for each in by_learner))
    assert results._stored.manifest.own_training == ["step", "run"]


def answering(state, task, seed, answer, notes):
    with open(notes, "a") as file:  # noqa: PTH123
        file.write(".")
    return answer


@pytest.mark.parametrize(
    ("data", "answer", "message"),
    [
        ({"classes": 4}, [0.5, 0.5], "must return a tuple of its state and scores"),
        ({"classes": 4}, (1, "good"), "After step 1, the scores are 'good'. They must be a list"),
        ({"classes": 4}, (1, [93.0]), "not percent"),
        ({"classes": 4}, (1, [[1, 0], [0, 1]]), "confusion counts of shape (4, 4)"),
        ({"domains": NAMES}, (1, [0.5]), "must be a dict"),
        ({"domains": NAMES}, (1, {"news": 0.5}), "Score every domain after every step"),
    ],
)
def test_a_wrong_answer_fails_at_the_first_step(data, answer, message, tmp_path):
    learner = {"step": answering, "params": {"answer": answer, "notes": str(tmp_path / "calls")}}
    kind = "class-order" if "classes" in data else "domain-order"
    trials = store({"kind": kind, "data": data, "orders": {"count": 1}, "learners": [learner]}, tmp_path / "out").trials
    assert message in trials["message"].item()
    assert (tmp_path / "calls").read_text() == "."


@pytest.mark.parametrize(
    ("kind", "learner", "message"),
    [
        ("class-order", {"step": whole_order, "params": {"lr": 1}}, r"as whole_order\(state, task, seed, lr=...\)"),
        ("class-order", {"step": counts, "run": counts}, "needs either type"),
        ("class-order", {"step": counts, "replay": 5}, "replay does not apply with step"),
        ("class-order", {"step": counts, "tune": {"n_classes": [5]}}, "a function in step has its own rows"),
        ("sample-order", {"step": counts}, "learners.0.step applies to the kinds"),
    ],
)
def test_a_bad_spec_is_refused(kind, learner, message, tmp_path):
    with pytest.raises(sweeps.InputError, match=message):
        store(spec_of(kind, [learner]), tmp_path)


def test_it_runs_from_the_command_with_a_grid_and_a_report(tmp_path):
    (tmp_path / "ft.py").write_text(
        "def step(state, task, seed, kept):\n"
        "    scores = {name: kept * score for name, score in (state or dict.fromkeys('abc', 0)).items()}\n"
        "    return scores | {task: 1}, scores | {task: 1}\n"
    )
    (tmp_path / "spec.toml").write_text(
        'kind = "domain-order"\ndata.domains = ["a", "b", "c"]\norders.count = "all"\n'
        'learners = [{ step = "ft.step", grid = { kept = [0.5, 1] } }]'
    )
    done = command("run", tmp_path / "spec.toml", "--out", tmp_path / "out", "--executor=serial", "--no-tracking")
    assert done.exit_code == 0
    assert "ft.step kept=1" in done.stdout
    final = sweeps.load(tmp_path / "out").summary["final_accuracy"]
    assert final.to_dict() == pytest.approx({"ft.step kept=0.5": 1.75 / 3, "ft.step kept=1": 1})
