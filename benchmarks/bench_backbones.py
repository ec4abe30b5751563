"""Fine-tuning DINOv2 on CIFAR-100, against a plain torch and peft loop; and FeCAM on its stored features.

facebook/dinov2-small must be in Hugging Face's cache or within reach. Each side is timed whole: it loads the model and
reads the images, and ours also checks the spec and stores its rows.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import sweeps
from benchmarks import backbone_peer as peer
from benchmarks.cifar import STORED_FEATURES, cifar_images
from benchmarks.harness import Measurement

_N_ORDERS = 20


def measure() -> Iterator[Measurement]:
    import peft  # noqa: F401 (neither side is charged for it)

    yield from _fecam()
    with tempfile.TemporaryDirectory() as name:
        os.environ["ORDERSWEEP_CACHE"] = f"{name}/cache"
        folder = cifar_images(Path(name))
        yield from _against_the_loop(folder, "last-block", _N_ORDERS, at_least=4, most_gap=None)
        yield from _against_the_loop(folder, "lora", 1, at_least=1, most_gap=2)


def _against_the_loop(
    folder: Path, train: str, n_orders: int, at_least: float, most_gap: float | None
) -> Iterator[Measurement]:
    params = {"backbone": peer.MODEL, "train": train, "epochs": 1, "minibatch": peer.MINIBATCH}
    params |= {"learning_rate": peer.HEAD_RATE, "backbone_learning_rate": peer.BACKBONE_RATES[train]}
    start = time.process_time()
    trials = _trials(
        data={"source": str(folder / "train"), "test": str(folder / "test")},
        features={"resize": peer.SIDE},
        orders={"count": n_orders, "increment": peer.CLASSES_PER_TASK, "reruns": 0},
        learners=[{"type": "er", "replay": peer.BUFFER, "params": params}],
    )
    seconds = (time.process_time() - start) / n_orders
    first = trials.iloc[0]
    start = time.process_time()
    plain_accuracy = peer.plain_loop(folder, list(first["class_order"]), train)
    plain_seconds = time.process_time() - start
    work = f"`er` with `{train}`, in a sweep of {n_orders}"
    method = f"{seconds:.0f} s an order against {plain_seconds:.0f} s"
    yield Measurement(f"{work}: speed against a plain loop", plain_seconds / seconds, "×", method, at_least=at_least)
    accuracy = 1 - first["final_error"]
    method = f"{accuracy:.1%} against {plain_accuracy:.1%}, in one order and under seeds of their own"
    yield Measurement(
        f"{work}: gap in final accuracy", 100 * abs(accuracy - plain_accuracy), " points", method, at_most=most_gap
    )


def _fecam() -> Iterator[Measurement]:
    train, test = STORED_FEATURES
    trials = _trials(
        data={"source": str(train), "test": str(test)},
        features={"scale": "none"},
        orders={"count": 1, "increment": 10, "reruns": 0},
        scoring={"every": "step"},
        learners=["fecam", "nearest-mean"],
    )
    accuracy = 100 * (1 - trials.set_index("config")["final_error"])
    method = f"{accuracy['fecam']:.2f} % against {accuracy['nearest-mean']:.2f} %"
    lead = accuracy["fecam"] - accuracy["nearest-mean"]
    yield Measurement("`fecam` on the stored features: lead over `nearest-mean`", lead, " points", method, at_least=0)
    twin = 100 * _fecam_in_numpy(np.load(train), np.load(test))
    gap = abs(accuracy["fecam"] - twin)
    yield Measurement("`fecam`: gap to a plain NumPy twin", gap, " points", f"The twin has {twin:.2f} %", at_most=1e-9)


def _fecam_in_numpy(train: Any, test: Any) -> float:
    X, y, X_test = train["X"].astype(float), train["y"], test["X"].astype(float)
    classes = np.unique(y)
    is_diagonal = np.eye(X.shape[1], dtype=bool)
    distances = []
    for label in classes:
        covariance = np.cov(X[y == label].T)
        covariance += np.where(is_diagonal, covariance[is_diagonal].mean(), covariance[~is_diagonal].mean())
        spreads = np.sqrt(covariance.diagonal())
        deviations = X_test - X[y == label].mean(axis=0)
        distances.append((deviations @ np.linalg.inv(covariance / np.outer(spreads, spreads)) * deviations).sum(axis=1))
    return float(np.mean(classes[np.argmin(distances, axis=0)] == test["y"]))


def _trials(**tables: Any) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as out:
        return sweeps.run({"kind": "class-order", **tables}, out, executor="serial", tracking=False).trials
