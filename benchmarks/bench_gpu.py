"""ER on a GPU: the time for each order in a sweep, against a plain torch loop there. The peer needs torchvision."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from benchmarks import replay_peers as peers
from benchmarks.bench_lockstep import in_a_plain_loop, in_a_sweep, mnist_case, speed_up
from benchmarks.harness import Measurement


def measure() -> Iterator[Measurement]:
    if not torch.cuda.is_available():
        return
    with tempfile.TemporaryDirectory() as name:
        cases = [
            ("Split MNIST", mnist_case(Path(name), "cuda"), 512, 100),
            ("Made-up images of CIFAR-100's size, `resnet18`", _like_cifar(Path(name)), 4, 3),
        ]
        for title, case, n_orders, least in cases:
            ours = in_a_sweep(case, "er", n_orders)
            yield speed_up(f"{title}, `er`, GPU", ours, "a plain loop", in_a_plain_loop(case, "er", 3), least)


def _like_cifar(folder: Path) -> peers.Case:
    """The time does not depend on what the images show."""
    random = np.random.default_rng(0)
    for name, n_rows in (("cifar", 50_000), ("cifar-test", 10_000)):
        X = random.integers(256, size=(n_rows, 32, 32, 3), dtype=np.uint8)
        np.savez(folder / f"{name}.npz", X=X, y=np.arange(n_rows) % 100)
    return peers.Case(
        str(folder / "cifar.npz"), str(folder / "cifar-test.npz"), 255, "resnet18", n_tasks=10, epochs=1, device="cuda"
    )
