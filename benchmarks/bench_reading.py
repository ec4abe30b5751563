"""Reading MNIST's training images, against plain gzip and NumPy."""

import gzip
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import DATA, Measurement, cpu_seconds
from sweeps.data import load_dataset
from sweeps.spec.data import DataSpec


def measure() -> Iterator[Measurement]:
    images, labels = (DATA / "mnist" / f"train-{name}-ubyte.gz" for name in ("images-idx3", "labels-idx1"))

    def plain() -> object:
        with gzip.open(images) as pixels, gzip.open(labels) as digits:
            X = np.frombuffer(pixels.read(), np.uint8, offset=16).reshape(-1, 28, 28)
            return X, np.frombuffer(digits.read(), np.uint8, offset=8)

    ours, peer = (
        min(cpu_seconds(work) for _ in range(5)) for work in (lambda: load_dataset(DataSpec(source=str(images))), plain)
    )
    method = f"{ours:.2f} s against {peer:.2f} s, the least of five"
    yield Measurement("Reading 60,000 MNIST images, against gzip and NumPy", ours / peer, "×", method, at_most=2)
