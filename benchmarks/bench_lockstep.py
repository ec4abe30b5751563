"""ER and DER++: the time for each order in a sweep of 64, against a plain torch loop and against Avalanche.

Avalanche is no dependency. ORDERSWEEP_AVALANCHE names the Python of an environment that has it; else it is left out.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_digits

import sweeps
from benchmarks import replay_peers as peers
from benchmarks.harness import Measurement
from benchmarks.mnist import mnist_data

N_ORDERS = 64


class Timing(NamedTuple):
    seconds: float  # for each order
    accuracy: float


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        digits = _digits(Path(name))
        mnist = mnist_case(Path(name), "cpu")
        for case in (digits, mnist):  # untimed, as the peers' first runs are: it compiles, and loads parts of torch
            in_a_sweep(case, "er", 1)
        for method in peers.RATES:
            work = f"Digits, 64-64-10, `{method}`"
            yield speed_up(work, in_a_sweep(digits, method), "a plain loop", in_a_plain_loop(digits, method, 9), 6)
        for method in peers.RATES:
            work = f"Split MNIST, 784-100-100-10, `{method}`"
            ours = in_a_sweep(mnist, method)
            yield speed_up(work, ours, "a plain loop", in_a_plain_loop(mnist, method, 3), 2.5)
            if python := os.environ.get("ORDERSWEEP_AVALANCHE"):
                theirs = _in_avalanche(python, mnist, method)
                yield speed_up(work, ours, "Avalanche", theirs, 8)
                yield speed_up(f"{work}, one order alone", in_a_sweep(mnist, method, 1), "Avalanche", theirs, 3)


def mnist_case(folder: Path, device: str) -> peers.Case:
    data = mnist_data(folder)
    return peers.Case(data["source"], data["test"], 255, [100, 100], device=device)


def in_a_sweep(case: peers.Case, method: str, n_orders: int = N_ORDERS) -> Timing:
    """The trials' own seconds. On a CPU they are cut by the share of the run in which it had no processor."""
    n_classes = len(np.unique(np.load(case.test)["y"]))
    params: dict[str, Any] = {"hidden": case.hidden} if case.hidden else {"backbone": "convnet"}
    params |= {"epochs": case.epochs, "minibatch": peers.MINIBATCH, "replay_minibatch": peers.MINIBATCH}
    params |= {"optimizer": "sgd", "learning_rate": peers.RATES[method], "outputs": "all"}
    if method == "der++":
        params |= {"alpha": peers.ALPHA, "beta": peers.BETA}
    spec = {
        "kind": "class-order",
        "data": {"source": case.train, "test": case.test},
        "orders": {"count": n_orders, "increment": n_classes // case.n_tasks, "reruns": 0},
        "learners": [{"type": method, "replay": peers.BUFFER, "params": params}],
        "resources": {"gpus": int(case.device != "cpu")},
    }
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        began_on_cpu = time.process_time()
        trials = sweeps.run(spec, out, executor="serial", tracking=False).trials
        share = (time.process_time() - began_on_cpu) / (time.perf_counter() - began)
    seconds = trials["seconds"].mean() * (min(1, share) if case.device == "cpu" else 1)
    return Timing(seconds, 1 - trials["final_error"].mean())


def in_a_plain_loop(case: peers.Case, method: str, rounds: int) -> Timing:
    return _typical(peers.timed(peers.plain_loop, case, method, rounds))


def speed_up(work: str, ours: Timing, peer: str, theirs: Timing, least: float) -> Measurement:
    method = (
        f"{ours.seconds:.3g} s against {theirs.seconds:.3g} s; final accuracy {ours.accuracy:.1%} in random orders "
        f"against {theirs.accuracy:.1%} in the natural one"
    )
    return Measurement(f"{work}: speed against {peer}", theirs.seconds / ours.seconds, "×", method, at_least=least)


def _in_avalanche(python: str, case: peers.Case, method: str) -> Timing:
    command = [python, peers.__file__, json.dumps(case), method]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return _typical(json.loads(printed.splitlines()[-1]))


def _typical(runs: list[list[float]]) -> Timing:
    seconds, accuracies = zip(*runs, strict=True)
    return Timing(statistics.median(seconds), statistics.mean(accuracies))


def _digits(folder: Path) -> peers.Case:
    digits = load_digits()
    is_test = np.arange(len(digits.target)) % 4 == 0
    for name, rows in (("digits", ~is_test), ("digits-test", is_test)):
        np.savez(folder / f"{name}.npz", X=digits.images[rows], y=digits.target[rows])
    return peers.Case(str(folder / "digits.npz"), str(folder / "digits-test.npz"), 16, [64], epochs=5)
