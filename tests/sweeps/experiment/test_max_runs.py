"""`orders.max_runs` is a hard limit, and scores may be any numbers."""

import itertools
import os
import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import sweeps
from sweeps import InputError
from tests.sweeps.experiment.test_named_domains import NAMES, fine_tune
from tests.sweeps.running import command, spec_of, store


def counting(names, seed, notes, sign=1):
    """It notes each call. A file of its name with `.kill` says at which call the whole process dies."""
    with Path(notes).open("a") as file:
        file.write(".")
    if Path(f"{notes}.kill").exists() and Path(f"{notes}.kill").read_text() == str(n_calls(Path(notes))):
        os.kill(os.getpid(), signal.SIGKILL)
    return [{name: sign * 30 * score for name, score in step.items()} for step in fine_tune(names, seed)]


def n_calls(notes):
    return len(notes.read_text())


def limited(notes, max_runs=20, better="higher", sign=1, **orders):
    learner = {"name": "tuned", "run": f"{__name__}.counting", "params": {"notes": str(notes), "sign": sign}}
    return {
        "kind": "domain-order",
        "data": {"domains": NAMES},
        "orders": {"max_runs": max_runs, **orders},
        "scoring": {"better": better},
        "learners": [learner],
    }


def with_function(run, **scoring):
    spec = {"kind": "domain-order", "data": {"domains": NAMES}, "orders": {"max_runs": 20}}
    return spec | {"scoring": scoring, "learners": [{"run": run}]}


def share_beaten(results, merit):
    pick = [NAMES[index] for [index] in results.easiest_order()]
    return np.mean([merit(order) <= merit(pick) for order in itertools.permutations(NAMES)])


def true_scores(order):
    return np.array([list(step.values()) for step in fine_tune(order, 0, 0)])


@pytest.mark.parametrize("max_runs", [1, 2, 3, 5, 8, 13, 20, 41])
@pytest.mark.parametrize("orders", [{}, {"count": 100}, {"curricula": ["searched", "searched-worst"]}])
def test_a_function_is_called_no_more_often_than_the_limit(tmp_path, max_runs, orders):
    results = store(limited(tmp_path / "calls", max_runs, **orders), tmp_path / "out")
    assert 0.7 * max_runs - 1 <= n_calls(tmp_path / "calls") <= max_runs
    assert set(results.trials["status"]) == {"ok"}
    assert results.findings


def test_a_kill_costs_only_the_run_in_flight(tmp_path):
    spec = limited(tmp_path / "calls")
    script = f"from tests.sweeps.running import store; store({spec!r}, {str(tmp_path / 'out')!r})"
    resume = partial(subprocess.run, [sys.executable, "-c", script], cwd=Path(sweeps.__file__).parents[1])
    for n_kills, call in enumerate([11, 19]):
        (tmp_path / "calls.kill").write_text(str(call))
        assert resume().returncode == -signal.SIGKILL
        assert len(sweeps.load(tmp_path / "out").trials) == call - 1 - n_kills
    assert resume().returncode == 0
    assert n_calls(tmp_path / "calls") == 20 + 2
    resumed, unbroken = (
        each.trials.sort_values(["repeat", "order_id"])[["order_id", "avg_score"]].to_numpy().tolist()
        for each in (sweeps.load(tmp_path / "out"), store(spec, tmp_path / "unbroken"))
    )
    assert resumed == unbroken


def test_raising_the_limit_keeps_the_finished_runs(tmp_path):
    ids = set()
    for max_runs in (6, 12, 20, 20, 30):
        trials = store(limited(tmp_path / "calls", max_runs), tmp_path / "out").trials
        assert n_calls(tmp_path / "calls") == len(trials) == max_runs
        assert ids <= (ids := set(trials["trial_id"]))


class Counted:
    """A nearest mean that notes each new model."""

    def __init__(self, notes):
        self.notes = notes
        self.means = {}

    def partial_fit(self, X, y):
        if not self.means:
            with Path(self.notes).open("a") as file:
                file.write(".")
        self.means |= {label: X[y == label].mean(axis=0) for label in np.unique(y)}

    def predict(self, X):
        distances = np.square(X[:, None] - np.array(list(self.means.values()))).sum(axis=2)
        return np.array(list(self.means))[distances.argmin(axis=1)]


@pytest.mark.parametrize("kind", ["class-order", "sample-order"])
@pytest.mark.parametrize("orders", [{}, {"count": 50}])
def test_the_limit_holds_for_learners_with_rows(tmp_path, kind, orders):
    learner = {"type": Counted, "params": {"notes": str(tmp_path / "calls")}, "batch_size": "step"}
    results = store(spec_of(kind, [learner], orders={"max_runs": 20, **orders}), tmp_path / "out")
    assert 14 <= n_calls(tmp_path / "calls") <= 20
    assert set(results.trials["status"]) == {"ok"}


def test_raising_the_limit_for_a_learner_with_rows_adds_at_most_the_runs_of_the_old_pick(tmp_path):
    learner = {"type": Counted, "params": {"notes": str(tmp_path / "calls")}, "batch_size": "step"}
    for max_runs in (20, 35):
        store(spec_of("class-order", [learner], orders={"max_runs": max_runs}), tmp_path / "out")
    assert n_calls(tmp_path / "calls") <= 35 + 4


def test_negated_scores_give_the_same_order_where_lower_is_better(tmp_path):
    higher = store(limited(tmp_path / "calls"), tmp_path / "higher")
    lower = store(limited(tmp_path / "calls", better="lower", sign=-1), tmp_path / "lower")
    assert higher.easiest_order() == lower.easiest_order()
    assert share_beaten(higher, lambda order: true_scores(order).mean() + true_scores(order)[-1].mean()) >= 0.98
    assert higher.verdicts["recommended"].item() == lower.verdicts["recommended"].item() == "searched"
    assert higher.verdicts["gain"].item() == pytest.approx(lower.verdicts["gain"].item())
    np.testing.assert_allclose(higher.effects["effect"], lower.effects["effect"])


def test_only_the_target_counts_though_it_is_never_taught(tmp_path):
    def exam(order):
        return sum(0.5**age * NAMES.index(name) for age, name in enumerate(reversed(order)))

    def run(names, seed):
        return [step | {"exam": exam(names[: at + 1])} for at, step in enumerate(fine_tune(names, seed))]

    results = store(with_function(run, target=["exam"]) | {"search": {"objective": "final"}}, tmp_path)
    assert share_beaten(results, exam) == 1
    assert results.trials["final_score"].tolist() == [exam(order) for order in results.trials["domain_order"]]


def test_a_function_may_score_at_the_end_alone(tmp_path):
    results = store(with_function(lambda names, seed: fine_tune(names, seed)[-1], better="higher"), tmp_path)
    assert share_beaten(results, lambda order: true_scores(order)[-1].mean()) >= 0.9


def test_an_accuracy_matrix_is_searched(tmp_path):
    def run(tasks, seed):
        names = [NAMES[label] for [label] in tasks]
        return [[step[name] for name in names[: at + 1]] for at, step in enumerate(fine_tune(names, seed))]

    def merit(order):
        means = [np.mean(row) for row in run([[NAMES.index(name)] for name in order], 0)]
        return np.mean(means) + means[-1]

    spec = {"kind": "class-order", "data": {"classes": 5}, "orders": {"max_runs": 20, "increment": [1] * 5}}
    assert share_beaten(store(spec | {"learners": [{"run": run}]}, tmp_path), merit) >= 0.97


def test_the_order_found_can_be_trained_alone(tmp_path):
    spec = limited(tmp_path / "calls")
    stored = store(spec, tmp_path / "out").trials.set_index("trial_id")
    trial = sweeps.train(spec, "searched", out=tmp_path / "out").trial
    assert trial["final_score"] == stored["final_score"][trial["trial_id"]]
    assert n_calls(tmp_path / "calls") == 21


def test_too_few_runs_give_a_best_guess_and_say_so(tmp_path):
    results = store(limited(tmp_path / "calls", 4), tmp_path / "out")
    assert results.verdicts["recommended"].item() is None
    assert "best guess" in results.findings[0]
    assert len(results.easiest_order()) == len(NAMES)


def test_the_report_of_losses_speaks_of_scores_alone(tmp_path):
    spec = limited(tmp_path / "calls", better="lower", sign=-1)
    results = sweeps.run(spec, tmp_path / "out", executor="serial", tracking=False)
    page = re.sub(r"<style.*?</style>|<[^>]+>", " ", (tmp_path / "out/report.html").read_text(), flags=re.DOTALL)
    assert not re.findall(r"(?i)accura|percent\b|\d points|%(?! interval)", page + " ".join(results.findings))
    assert (tmp_path / "out/figures/effects.png").exists()


def test_the_dry_run_gives_the_total(tmp_path):
    (tmp_path / "spec.toml").write_text(
        f'kind = "domain-order"\ndata.domains = {NAMES}\norders.max_runs = 17\n'
        f'learners = [{{run = "{fine_tune.__module__}.fine_tune"}}]\n'
    )
    assert "Runs: at most 17 in all" in command("run", tmp_path / "spec.toml", "--dry-run").output


@pytest.mark.parametrize(
    ("orders", "message"),
    [
        ({"max_runs": 100, "count": "all"}, "too few: the spec's orders need 120 runs"),
        ({"max_runs": 1, "fixed": ["as-given"]}, "too few"),
        ({"repeats": 2}, "Remove orders.repeats"),
    ],
)
def test_what_cannot_keep_to_the_limit_is_refused(tmp_path, orders, message):
    with pytest.raises(InputError, match=message):
        store(limited(tmp_path / "calls", **orders), tmp_path / "out")
    assert not (tmp_path / "calls").exists()
