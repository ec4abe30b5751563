"""How many random class orders the searched one beats, on test rows under fresh seeds and shuffles."""

import itertools
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Measurement, cpu_seconds, n_seeds
from benchmarks.search_cases import cases
from sweeps.driver.sweep import Sweep
from sweeps.execution.cached_map import CachedMap
from sweeps.execution.checkpoints import Checkpoint
from sweeps.execution.serial import SerialBackend
from sweeps.orders.space import Order, OrderSpace
from sweeps.selection.confusions import Confusions
from sweeps.selection.order_search import Search
from sweeps.selection.proposals import Goal
from sweeps.spec.loading import load_spec
from sweeps.spec.model import ResourceSpec

_SEEDS = range(n_seeds(1))  # each takes half an hour
_RANDOM_ORDERS = 160
_RUNS_OF_RANDOM, _RUNS_OF_NAMED = 4, 12
_NAMES = ("searched", "kNN order", "best of 160")


def measure() -> Iterator[Measurement]:
    for increment in (10, 1):
        work = f"The search's arithmetic for 100 classes in steps of {increment}"
        yield Measurement(work, _arithmetic(increment), " s", "Default budget, made-up runs, compiled", at_most=20)
    shares: dict[bool, list[np.ndarray]] = {True: [], False: []}
    with tempfile.TemporaryDirectory() as folder:
        for name, held_out, spec in cases(Path(folder)):
            shares[held_out].append(np.mean([_shares_beaten(spec | {"seed": seed}) for seed in _SEEDS], axis=0))
            yield from _measurements(name, shares[held_out][-1])
    yield from _measurements("Mean of the held-out cases", np.mean(shares[True], axis=0))
    yield from _measurements("Mean of all cases", np.mean([*shares[True], *shares[False]], axis=0), (97, 92))


def _measurements(
    name: str, shares: np.ndarray, targets: Sequence[float | None] = (None, None)
) -> Iterator[Measurement]:
    for title, column, target in zip(("average", "final"), shares.T, targets, strict=True):
        peers = ", ".join(f"{peer}: {share:.1f} %" for peer, share in zip(_NAMES[1:], column[1:], strict=True))
        yield Measurement(f"{name}: orders beaten in {title} accuracy", column[0], " %", peers, at_least=target)


def _shares_beaten(spec: dict[str, Any]) -> np.ndarray:
    """For each of `_NAMES`, in percent, by average and by final accuracy."""
    runner, trials = _resolved(spec, count=_RANDOM_ORDERS, curricula=["searched", "optimal"])
    *random, searched, knn = trials
    fresh = itertools.count(1000)

    def accuracies(trial: Any, n_runs: int) -> np.ndarray:
        """Of each run. An order's runs follow one another, so that they share their PCA and train in lockstep."""
        seeds = itertools.islice(fresh, n_runs)
        runs = [replace(trial, repeat=at, schedule=replace(trial.schedule, shuffle=at)) for at in seeds]
        width = runner.width(trial)
        groups = [runs[start : start + width] for start in range(0, n_runs, width)]
        rows = [each.trial for group in groups for each in runner.run(group, Checkpoint())]
        return np.array([[row["avg_incremental_accuracy"], 1 - row["final_error"]] for row in rows])

    of_random = np.array([accuracies(trial, 1 + _RUNS_OF_RANDOM) for trial in random])
    # This peer has the search's budget, and may even pick by the test rows. Its picking runs score no order.
    luckiest = random[of_random[:, 0].sum(axis=1).argmax()]
    others = of_random[:, 1:].mean(axis=1)
    named = [accuracies(trial, _RUNS_OF_NAMED).mean(axis=0) for trial in (searched, knn, luckiest)]
    return 100 * np.array([(others < each).mean(axis=0) for each in named])


def _resolved(spec: dict[str, Any], **orders: object) -> tuple[Any, Sequence[Any]]:
    """A sweep's runner, and its trials with their orders found."""
    sweep = Sweep(load_spec(spec | {"orders": spec["orders"] | orders}))
    trials = [trial for trial in sweep.trials if trial.order_source != "confirmation"]
    [[group]] = sweep.plan.prepare(trials, CachedMap(lambda _resources: SerialBackend(), ResourceSpec()))
    return group


def _arithmetic(increment: int) -> float:
    def search(n_classes: int) -> None:
        random, space = np.random.default_rng(0), OrderSpace([increment] * (n_classes // increment))
        labels = np.repeat(np.arange(n_classes), 50)
        answers = np.where(random.random((len(space.sizes), len(labels))) < 0.3, random.permutation(labels), labels)

        def train(items: Sequence[tuple[Order, int]]) -> list[Confusions]:
            return [Confusions.of(space.step_of(order), labels, answers) for order, _ in items]

        Search(train, Goal(space, 0.5), np.ones(n_classes), 160, 4, random).find()

    search(20)
    return cpu_seconds(partial(search, 100))
