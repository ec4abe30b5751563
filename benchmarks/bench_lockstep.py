"""ER and DER++: the time for each order in a sweep, against a plain torch loop and against Avalanche.

Avalanche is no dependency. ORDERSWEEP_AVALANCHE names the Python of an environment that has it; else it is left out.
"""

import itertools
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
from PIL import Image
from sklearn.datasets import load_digits

import sweeps
from benchmarks import replay_peers as peers
from benchmarks.cifar import STORED_FEATURES, cifar_images
from benchmarks.harness import Measurement
from benchmarks.mnist import mnist_data

N_ORDERS = 64


class Timing(NamedTuple):
    seconds: float  # for each order
    accuracy: float


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        digits = digits_case(folder)
        in_a_sweep(digits, "er", 1)  # untimed, as the peers' first runs are: it loads parts of torch
        for method, least in (("er", 10), ("der++", None)):
            ours, plain = in_a_sweep(digits, method), in_a_plain_loop(digits, method, 5)
            yield speed_up(f"Digits, `{method}`", ours, "a plain loop", plain, least)
        for work, case, n_orders, target in (
            ("40 classes of DINOv2 features", features_case(folder), N_ORDERS, 3.5),
            ("10 classes of CIFAR-100's images, `convnet`", images_case(folder), 2, 1.5),
        ):
            ours, plain = in_a_sweep(case, "er", n_orders), in_a_plain_loop(case, "er", min(3, n_orders))
            yield speed_up(f"{work}, `er`", ours, "a plain loop", plain, target)
        mnist = mnist_case(folder, "cpu")
        for optimizer, (method, least) in itertools.product(("sgd", "adam"), (("er", 20), ("der++", 12))):
            case = mnist._replace(optimizer=optimizer)
            work = f"Split MNIST, `{method}`, {optimizer}"
            ours = in_a_sweep(case, method, N_ORDERS // 2)
            yield speed_up(work, ours, "a plain loop", in_a_plain_loop(case, method, 1), None)
            if python := os.environ.get("ORDERSWEEP_AVALANCHE"):
                yield speed_up(work, ours, "Avalanche", _in_avalanche(python, case, method), least)


def mnist_case(folder: Path, device: str) -> peers.Case:
    """With the network, the minibatches and the one epoch of Buzzega and colleagues (2020)."""
    data = mnist_data(folder)
    return peers.Case(data["source"], data["test"], 255, hidden=(100, 100), epochs=1, minibatch=10, device=device)


def digits_case(folder: Path) -> peers.Case:
    digits = load_digits()
    return peers.Case(*_saved(folder / "digits", digits.images, digits.target), 16)


def features_case(folder: Path) -> peers.Case:
    stored = np.load(STORED_FEATURES[0])
    labels = np.unique(stored["y"], return_inverse=True)[1]
    return peers.Case(*_saved(folder / "features", stored["X"][labels < 40], labels[labels < 40]), None)


def images_case(folder: Path) -> peers.Case:
    classes = sorted(path.name for path in (cifar_images(folder) / "train").iterdir())[:10]
    files = [file for file in sorted(folder.glob("cifar-100/*/*/*")) if file.parent.name in classes]
    images = np.array([Image.open(file).convert("RGB") for file in files])
    labels = np.array([classes.index(file.parent.name) for file in files])
    return peers.Case(*_saved(folder / "images", images, labels), 255, "convnet", n_tasks=2)


def in_a_sweep(case: peers.Case, method: str, n_orders: int = N_ORDERS) -> Timing:
    """The trials' own seconds. On a CPU they are cut by the share of the run in which it had no processor."""
    n_classes = len(np.unique(np.load(case.test)["y"]))
    params: dict[str, Any] = {"hidden": list(case.hidden)} if case.backbone == "mlp" else {"backbone": case.backbone}
    params |= {"epochs": case.epochs, "minibatch": case.minibatch}
    params |= {"optimizer": case.optimizer, "learning_rate": peers.rate_of(case, method)}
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


def speed_up(work: str, ours: Timing, peer: str, theirs: Timing, least: float | None) -> Measurement:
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


def _saved(stem: Path, X: np.ndarray, y: np.ndarray) -> tuple[str, str]:
    """A file of three quarters of the rows, and one of the rest."""
    is_test = np.arange(len(y)) % 4 == 0
    files = f"{stem}.npz", f"{stem}-test.npz"
    for file, rows in zip(files, (~is_test, is_test), strict=True):
        np.savez(file, X=X[rows], y=y[rows])
    return files
