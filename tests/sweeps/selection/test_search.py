"""The curricula `searched` and `searched-worst` in whole sweeps."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from sweeps.analysis.questions import analyse
from sweeps.analysis.study.study import Study
from sweeps.common.identity import random_stream
from sweeps.errors import InputError
from sweeps.execution.checkpoints import Checkpoint
from sweeps.orders.source import StepPlan
from sweeps.selection.confusions import Confusions
from sweeps.selection.held_out import held_out_folds
from sweeps.selection.searched_orders import search_run
from sweeps.spec.loading import load_spec
from sweeps.training.evaluation import Evaluation
from sweeps.training.loop import train
from sweeps.training.resolving import resolve_learners
from sweeps.training.runs import Run, TrainingData
from tests.sweeps.running import NO_SCALING, assert_same_rows, blobs, command, spec_of, store, write_blobs

FORGETFUL = {"type": "online-logistic"}


class Guesser:
    """Order means nothing to it. Its seed sets its skill, and each run adds noise of its own."""

    def __init__(self, seed=None):
        self.skill, self.noise = np.random.default_rng(seed).uniform(0.4, 0.9), [seed]

    def partial_fit(self, X, y):
        self.noise += X[:, 1].astype(int).tolist()

    def predict(self, X):
        random = np.random.default_rng(self.noise)
        right = random.random(len(X)) < self.skill - random.exponential(0.05)
        return np.where(right, X[:, 0], (X[:, 0] + 1) % 6).astype(int)


class Choosy(Guesser):
    def __init__(self, refused, seed=None):
        super().__init__(seed)
        self.refused = refused

    def partial_fit(self, X, y):
        assert len(self.noise) > 1 or not set(y) <= set(self.refused), "a bad start"
        super().partial_fit(X, y)


def searched(
    learners=(FORGETFUL,), budget=24, curricula=("searched",), data=None, seed=0, objective="balanced", **orders
):
    tables = {"orders": {"count": 0, "curricula": list(curricula), **orders}, "scoring": {"every": "step"}}
    return spec_of(
        "class-order", learners, data, search={"budget": budget, "objective": objective}, seed=seed, **tables
    )


def guessing(learner=Guesser, params=None, **options):
    y = np.repeat(np.arange(6), 24)
    learner = {"type": f"{__name__}.{learner.__name__}", "params": params or {}, "batch_size": "step"}
    spec = searched(
        [learner],
        data={"source": (np.column_stack([y, np.arange(len(y))]), y), "columns": [0, 1]},
        increment=2,
        **options,
    )
    return spec | {"features": NO_SCALING}


def order_of(results, order_id="searched"):
    [order] = set(map(tuple, results.trials["class_order"][results.trials["order_id"] == order_id]))
    return list(order)


def searched_confusions(learner, data, plan, folds, order, draw):
    evaluation = Evaluation("", partial(search_run, learner, data, plan, None, folds, None, 0), learner, False, 1)
    return Confusions(**evaluation.run([("", (order, draw))], Checkpoint())[0])


def findings(results):
    return "\n".join(analyse(results._stored).findings)


@pytest.mark.parametrize(
    "learner", [FORGETFUL, FORGETFUL | {"replay": 10}, {"type": "ilda-apca"}, {"type": "nearest-mean"}]
)
def test_a_search_run_scores_as_a_trial_on_the_same_rows_would(learner, tmp_path):
    X, labels = blobs()
    y, plan, order = np.unique(labels, return_inverse=True)[1], StepPlan((2, 1, 2), "mixed"), (3, 0, 4, 1, 2)
    [built], folds = resolve_learners(load_spec(searched([learner])).spec, tmp_path, 5), held_out_folds(y, None, 0)
    data = TrainingData(X, y, X[:0], y[:0], 5)
    run = searched_confusions(built, data, plan, folds, order, 6)

    seed, held = int(random_stream(0, "search run", 6).integers(2**31)), folds[2]
    sequence = plan.schedule(order).sequence(y, seed).without(held)
    hits = train(built, data.tested_on(held), [Run(sequence, seed)])[0].hits
    assert not set(sequence.rows) & set(held)
    assert run.errors() == pytest.approx(1 - hits / [np.isin(y[held], order[:end]).sum() for end in (2, 3, 5)])


def test_the_best_and_the_worst_order_are_found_confirmed_and_handed_over(tmp_path):
    spec = searched(
        budget=40, curricula=["searched", "searched-worst"], data={"source": "digits"}, count=20, increment=2, repeats=2
    )
    results = store(spec, tmp_path)
    trials, runs = results.trials, results.search.merge(results.trials[["trial_id", "order_id"]])
    assert runs.groupby("order_id")["run"].agg(list).tolist() == [
        list(range(n)) for n in runs["order_id"].value_counts(sort=False).sort_index()
    ]
    assert 30 < runs["run"].max() < 40
    assert len(results.search_model) == 2 * 10 * 9
    assert not trials.duplicated(["order_id", "repeat"]).any()

    fresh = trials[trials["order_source"] == "confirmation"]
    assert fresh["repeat"].value_counts().to_dict() == dict.fromkeys(range(2, 12), 3)
    best, worst = Study(results._stored).confirmations
    means = fresh.groupby(fresh["order_id"].str.rstrip("0123456789"))["final_error"].mean()
    assert best.gain("final").mean == pytest.approx(means["fresh-"] - means["searched"])
    assert worst.gain("balanced").high < 0 < best.gain("balanced").low
    assert [str(index) for task in results.easiest_order() for index in task] == order_of(results)
    assert [str(index) for task in results.hardest_order() for index in task] == order_of(results, "searched-worst")

    analysis = analyse(results._stored)
    assert sum(", use (" in finding for finding in analysis.findings) == 1
    assert {"searched_orders", "search_model_1"} <= {plot.name for plot in analysis.plots}
    assert "the best order found for the mean of average incremental and final accuracy" in findings(results)
    [run] = [run for run in analysis.runs if run.name.endswith(": searched")]
    assert (run.metrics["confirmed"], run.metrics["gain_final_low"]) == (1, best.gain("final").low)


def test_the_released_rows_do_not_change_beside_a_search(tmp_path):
    alone, beside = (
        store(searched(curricula=["optimal"], count=3), tmp_path / "a"),
        store(searched(curricula=["optimal", "searched"], count=3), tmp_path / "b"),
    )
    shared = beside.trials[beside.trials["trial_id"].isin(alone.trials["trial_id"])].reset_index(drop=True)
    pd.testing.assert_frame_equal(alone.trials.drop(columns="seconds"), shared.drop(columns="seconds"))
    assert Study(beside._stored).cohorts[0].n_orders == 3


def test_noise_alone_is_seldom_recommended(tmp_path):
    sweeps = [store(guessing(budget=12, seed=seed), tmp_path / str(seed)) for seed in range(40)]
    confirmed = [bool(each.verdicts["recommended"].item()) for each in sweeps]
    assert sum(confirmed) <= 2
    said = findings(store(guessing(budget=12, seed=confirmed.index(False), count=30), tmp_path / "told"))
    assert "no order was found to be better than chance" in said
    assert "use the" not in said
    assert "best random order" not in said


def test_other_test_rows_give_the_same_order(tmp_path):
    train, orders = str(write_blobs(tmp_path / "train.csv")), []
    for seed in (1, 2):
        test = str(write_blobs(tmp_path / f"test-{seed}.csv", seed=seed, sizes=[5 * seed, 9, 30, 4, 12]))
        results = store(searched(data={"source": train, "test": test}), tmp_path / str(seed))
        orders.append((order_of(results), results.search["final_error"].tolist()))
    assert orders[0] == orders[1]


@pytest.mark.parametrize("within_step", ["by-class", "hard-first"])
def test_starts_variants_and_rules_within_steps_apply(within_step, tmp_path):
    results = store(searched(initial=[["dog", "ant"], 3], within_step=within_step, control=True), tmp_path)
    assert set(results.trials["status"]) == {"ok"}
    assert order_of(results, "start-0/searched")[:2] == ["dog", "ant"]
    assert [len(each.found) for each in Study(results._stored).confirmations] == [6, 6]


def test_an_order_free_learner_gets_the_exact_order(tmp_path):
    curricula = ["searched", "searched-worst", "optimal-cv", "worst-cv"]
    results = store(searched(["streaming-lda"], curricula=curricula), tmp_path)
    assert [order_of(results, name) for name in curricula[:2]] == [order_of(results, name) for name in curricula[2:]]
    assert results.search.empty
    assert Study(results._stored).confirmations[0].gain("final").mean == 0


def test_a_changed_search_runs_again_and_reuses_what_it_can(tmp_path):
    first, n_cached = store(searched(), tmp_path / "a"), len(list(tmp_path.glob("a/.ordersweep-cache/*")))
    ids = set(first.trials["trial_id"][first.trials["order_id"] == "searched"])
    changed = store(searched(objective="final"), tmp_path / "a")
    assert not ids & set(changed.trials["trial_id"])
    assert len(list(tmp_path.glob("a/.ordersweep-cache/*"))) <= 2 * n_cached - 8  # the balanced start
    assert_same_rows(changed, store(searched(objective="final"), tmp_path / "b"))


def test_failed_runs_are_stored_and_named(tmp_path, caplog):
    results = store(guessing(Choosy, {"refused": [0, 1, 2]}), tmp_path)
    failed = results.search[results.search["status"] == "failed"]
    assert len(failed)
    assert set(failed["message"].str.partition("\n")[0]) == {"AssertionError: a bad start"}
    assert f"{len(failed)} of the search's" in caplog.text
    assert not set(order_of(results)[:2]) <= set("012")


def test_a_search_that_fails_altogether_costs_other_learners_nothing(tmp_path):
    spec = guessing(Choosy, {"refused": list(range(6))})
    trials = store(spec | {"learners": [*spec["learners"], FORGETFUL]}, tmp_path).trials
    assert trials.groupby("config", sort=False)["status"].agg(set).tolist() == [{"failed"}, {"ok"}]
    assert "its runs failed: AssertionError: a bad start" in trials["message"][trials["order_id"] == "searched"].iloc[0]


def test_rows_that_leave_nothing_to_hold_out_are_refused(tmp_path):
    with pytest.raises(InputError, match="no class has any to spare"):
        store(searched(data={"source": blobs(sizes=[2] * 5), "test": 0.5}), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_dry_run_counts_the_runs(tmp_path):
    write_blobs(tmp_path / "animals.csv")
    (spec := tmp_path / "spec.toml").write_text(
        'kind = "class-order"\ndata.source = "animals.csv"\nlearners = ["online-logistic", "nearest-mean"]\n'
        'orders = { count = 5, curricula = ["searched", "searched-worst"] }\nsearch.budget = 40'
    )
    text = command("run", spec, "--dry-run", "--out", tmp_path / "out").stdout
    for part in ("at most 80 training runs", "exact for 2 orders", "Confirmation: 60 of the trials", "Plan: 74 trials"):
        assert part in text
    assert "has no effect" in command("run", spec, "--dry-run", "--set", "orders.curricula=[]").stderr
