"""Split MNIST with the settings of van de Ven and Tolias (2018), beside their class-incremental figures."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import sweeps
from benchmarks.harness import Measurement, n_seeds
from benchmarks.mnist import mnist_data
from learners import NeuralNetwork

_SEEDS = n_seeds(5)
_PARAMS = {"hidden": [400, 400], "updates": 2000, "minibatch": 128, "learning_rate": 0.001}
_NETWORK = {"type": "network", "params": _PARAMS}
CASES: dict[str, tuple[dict[str, Any], float]] = {
    "Fine-tuning": (_NETWORK, 19.90),
    "All data so far": ({"type": f"{__name__}.AllSoFar", "params": _NETWORK["params"], "batch_size": "step"}, 97.93),
}


class AllSoFar:
    """One network that goes on training, at each step on all rows so far."""

    def __init__(self, seed: int | None = None, **params: Any) -> None:
        self.network = NeuralNetwork(random_state=seed, device="cpu", **params)
        self.steps: list[tuple[np.ndarray, np.ndarray]] = []

    def partial_fit(self, X: np.ndarray, y: np.ndarray, classes: np.ndarray) -> None:
        self.steps.append((X, y))
        all_X, all_y = map(np.concatenate, zip(*self.steps, strict=True))
        self.network.partial_fit(all_X, all_y, classes)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.network.predict(X)


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        orders = {"fixed": [list(range(10))], "increment": 2}
        yield from final_accuracies("Split MNIST", "class-order", mnist_data(Path(name)), orders, CASES)


def final_accuracies(
    work: str, kind: str, data: dict[str, Any], orders: dict[str, Any], cases: dict[str, tuple[dict[str, Any], float]]
) -> Iterator[Measurement]:
    learners = [learner | {"name": title} for title, (learner, _) in cases.items()]
    spec = {"kind": kind, "data": data, "orders": orders | {"count": 0, "repeats": _SEEDS}, "learners": learners}
    with tempfile.TemporaryDirectory() as out:
        trials = sweeps.run(spec, out, tracking=False).trials
    for title, (_, published) in cases.items():
        accuracy = 100 * (1 - trials["final_error"][trials["config"] == title])
        method = f"Standard error {accuracy.sem():.2f} over {accuracy.count()} seeds; published: {published:.2f} %"
        yield Measurement(f"{work}, final accuracy: {title.lower()}", accuracy.mean(), " %", method)
