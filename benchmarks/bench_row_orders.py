"""How many random orders of the rows a chosen one beats on test rows, and how many rows it saves."""

import io
import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.command import run_command
from benchmarks.harness import DATA, Measurement
from sweeps.common.identity import random_stream
from sweeps.driver.sweep import Sweep
from sweeps.execution.cached_map import CachedMap
from sweeps.execution.checkpoints import Checkpoint
from sweeps.execution.serial import SerialBackend
from sweeps.orders.schedule import Schedule
from sweeps.spec.loading import load_spec
from sweeps.spec.model import ResourceSpec

_SEEDS = (0, 1, 2)
_LINEAR = ("online-logistic", "streaming-lda", "nearest-mean", "ilda-apca")
_NETWORK = {
    "type": "network",
    "batch_size": 10,
    "params": {"hidden": [100], "epochs": 1, "minibatch": 10, "learning_rate": 0.001},
}
_MARGINS = ("typical-first", "hard-first", "typical-first-per-class", "hard-first-per-class")
_NEAR = 0.02  # of the final error
_TUNED_ON = ("digits", "USPS", "letter")
_WITH_NETWORK = ("digits", "MNIST")
_FILES = DATA / "user-files"
SETS: dict[str, dict[str, Any]] = {
    "digits": {"data": {"source": "digits"}},
    "USPS": {
        "data": {"source": str(DATA / "usps" / "zip.train.gz"), "label": 0, "image_shape": [16, 16]}
        | {"train_per_class": 130, "test_per_class": 200}
    },
    "letter": {
        "data": {"source": str(DATA / "letter" / "letter-recognition.data"), "label": 0}
        | {"train_per_class": 60, "test_per_class": 80}
    },
    "optdigits": {"data": {"source": str(DATA / "optdigits" / "optdigits.tra"), "train_per_class": 130}},
    "gas-drift": {
        "data": {"source": str(DATA / "gas-drift" / "batch*.dat.gz"), "train_per_class": 220, "test_per_class": 300}
    },
    "dry beans": {
        "data": {"source": str(_FILES / "Dry_Bean_Dataset.csv"), "train_per_class": 200, "test_per_class": 300}
    },
    "DNA": {"data": {"source": str(_FILES / "dna.scale")}},
    "MNIST": {
        "data": {"source": str(DATA / "mnist"), "train_per_class": 150, "test_per_class": 200},
        "features": {"resize": [14, 14]},
    },
}


class Standing(NamedTuple):
    """Of one order among the random ones."""

    beaten: float  # the share with a higher mean error
    gain: float  # in mean error
    final_gain: float
    rows: float  # as a share of a random order's, to come near the final error


def measure() -> Iterator[Measurement]:
    logging.disable(logging.WARNING)
    yield from _on_all_of_mnist()
    with redirect_stderr(io.StringIO()):
        cases = {(name, _name(learner), seed): standings(name, learner, seed) for name, learner, seed in _cases()}
        yield from _summary("All cases", list(cases.values()), has_targets=True)
        yield from _summary("Held-out sets", [each for key, each in cases.items() if key[0] not in _TUNED_ON])
        for learner in (*_LINEAR, "network"):
            yield from _summary(learner, [each for key, each in cases.items() if key[1] == learner])
        noisy = [standings(name, learner, 0, wrong_labels=0.1) for name in SETS for learner in _LINEAR]
        yield from _summary("10 % of wrong labels", noisy)
        yield from _within_steps()


def _cases() -> Iterator[tuple[str, object, int]]:
    for name in SETS:
        for learner in (*_LINEAR, _NETWORK) if name in _WITH_NETWORK else _LINEAR:
            yield from ((name, learner, seed) for seed in _SEEDS)


def _name(learner: object) -> str:
    return learner if isinstance(learner, str) else "network"


def _prepared(spec: dict[str, Any], wrong_labels: float = 0.0) -> tuple[Any, Sequence[Any]]:
    """A sweep's runner, and its trials with their orders found."""
    sweep = Sweep(load_spec(spec))
    y, train = sweep.dataset.y, sweep.plan.training_rows
    random = random_stream(spec["seed"], "wrong labels")
    wrong = train[random.random(len(train)) < wrong_labels]
    y[wrong] = (y[wrong] + random.integers(1, y.max() + 1, len(wrong))) % (y.max() + 1)
    trials = [trial for trial in sweep.trials if trial.order_source != "confirmation"]
    [[group]] = sweep.plan.prepare(trials, CachedMap(lambda _resources: SerialBackend(), ResourceSpec()))
    return group


def standings(name: str, learner: object, seed: int, wrong_labels: float = 0.0) -> dict[str, Standing]:
    """Of each kind of order. The best margin curriculum is even picked by the test rows."""
    orders = {"count": 100, "sample_curricula": ["herding", "searched", *_MARGINS]}
    spec = {"kind": "sample-order", "seed": seed, **SETS[name], "orders": orders, "learners": [learner]}
    runner, trials = _prepared(spec, wrong_labels)
    first = trials[0]
    in_turns = Schedule(first.schedule.steps, 1000, classes_take_turns=True, is_stream=True)
    balanced = replace(first, order_id="balanced", schedule=in_turns)
    curves = {
        trial.order_id: runner.run([trial], Checkpoint())[0].tables["curves"]["error_all"]
        for trial in (*trials, balanced)
    }
    random = np.array([curve for order_id, curve in curves.items() if order_id.startswith("random")])
    curves["best margin"] = min((curves[rule] for rule in _MARGINS), key=np.mean)
    return {key: _standing(curves[key], random) for key in ("herding", "searched", "balanced", "best margin")}


def _standing(curve: np.ndarray, random: np.ndarray) -> Standing:
    final = random[:, -1].mean()

    def scores_until_near(errors: np.ndarray) -> int:
        is_near = errors <= final + _NEAR
        return int(is_near.argmax()) + 1 if is_near.any() else len(errors)

    rows = scores_until_near(curve) / float(np.median([scores_until_near(each) for each in random]))
    means = random.mean(axis=1)
    return Standing(float(np.mean(means > curve.mean())), means.mean() - curve.mean(), final - curve[-1], rows)


def _summary(title: str, cases: Sequence[dict[str, Standing]], has_targets: bool = False) -> Iterator[Measurement]:
    targets = {"herding": 85, "searched": 95} if has_targets else {}
    for order in cases[0]:
        beaten, gains, final_gains, rows = np.array([case[order] for case in cases]).T
        method = (
            f"{len(cases)} cases; gains of {100 * gains.mean():.2f} points in mean error and "
            f"{100 * final_gains.mean():.2f} in final error; {np.median(rows):.2f} of a random order's rows"
        )
        work = f"{title}: cases in which {order} beats 99 % of orders"
        yield Measurement(work, 100 * np.mean(beaten >= 0.99), " %", method, at_least=targets.get(order))
        if order in targets:
            work = f"{title}: rows that {order} needs to come within 2 points"
            yield Measurement(work, float(np.median(rows)), "×", "The median, against a random order's", at_most=0.4)


def _within_steps() -> Iterator[Measurement]:
    for learner in ("online-logistic", {"type": "online-logistic", "replay": 100}, "streaming-lda"):
        gains = []
        for tables in SETS.values():
            errors = []
            for within_step in ("mixed", "herding"):
                orders = {"count": 10, "increment": 2, "within_step": within_step}
                spec = {"kind": "class-order", "seed": 0, **tables, "orders": orders, "learners": [learner]}
                runner, trials = _prepared(spec)
                rows = [runner.run([trial], Checkpoint())[0].trial for trial in trials]
                errors.append(
                    [[row["mean_error"], 1 - row["avg_incremental_accuracy"], row["final_error"]] for row in rows]
                )
            gains.append(100 * np.subtract(errors[0], errors[1]).mean(axis=0))
        mean, average, final = np.mean(gains, axis=0)
        method = (
            f"{average:.2f} in average incremental and {final:.2f} in final accuracy; {len(SETS)} sets, 10 orders each"
        )
        yield Measurement(
            f"Herding within the steps of a class order, {learner}: gain in mean error", mean, " points", method
        )


def _on_all_of_mnist() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as folder:
        used = run_command(["curriculum", str(DATA / "mnist"), "--rows", "--json"], Path(folder))
    method = "`sweeps curriculum --rows`, as a whole command"
    yield Measurement("Herding all 60,000 MNIST rows: time", used.seconds, " s", method, at_most=60)
    yield Measurement("Herding all 60,000 MNIST rows: memory", used.peak_gb, " GB", method, at_most=2)
