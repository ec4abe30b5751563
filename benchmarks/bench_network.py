"""One order of a small Split MNIST: a sweep's trial of `network` against a plain torch loop, and against Avalanche.

Avalanche is no dependency. ORDERSWEEP_AVALANCHE names the Python of an environment that has it; else it is left out.
"""

import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import sweeps
from benchmarks import network_peers as peers
from benchmarks.harness import Measurement
from benchmarks.mnist import mnist_data

_ROUNDS = 7


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = mnist_data(folder, 10_000, 2_000)
        for replay in (0, 500):
            params = {"hidden": [peers.HIDDEN], "epochs": peers.EPOCHS, "minibatch": peers.MINIBATCH}
            orders = {"count": 0, "fixed": [list(range(10))], "increment": 2, "repeats": _ROUNDS}
            learner = {"type": "network", "params": params, "replay": replay}
            spec = {"kind": "class-order", "data": data, "orders": orders, "learners": [learner]}
            trials = sweeps.run(spec, folder / f"replay-{replay}", executor="serial", tracking=False).trials
            ours, accuracy = trials["seconds"].median(), 1 - trials["final_error"].mean()

            runs = {"a plain torch loop": (partial(peers.timed, peers.plain_loop), 1.1)}
            if python := os.environ.get("ORDERSWEEP_AVALANCHE"):
                runs["Avalanche"] = partial(_elsewhere, python), 0.5
            for peer, (run, limit) in runs.items():
                seconds, accuracies = zip(*run(folder, replay, _ROUNDS), strict=True)
                theirs = statistics.median(seconds)
                method = (
                    f"{ours:.2f} s against {theirs:.2f} s, the medians of {_ROUNDS}; "
                    f"final accuracy {accuracy:.1%} against {statistics.mean(accuracies):.1%}"
                )
                work = f"`network` {'with' if replay else 'without'} replay, time against {peer}"
                yield Measurement(work, ours / theirs, "×", method, at_most=limit)


def _elsewhere(python: str, folder: Path, replay: int, rounds: int) -> list[tuple[float, float]]:
    command = [python, peers.__file__, str(folder), str(replay), str(rounds)]
    return json.loads(subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()[-1])
