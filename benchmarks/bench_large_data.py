"""Memory and time of sweeps on made-up images and embeddings, beyond those of a tiny sweep."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.command import Usage, run_sweep
from benchmarks.harness import Measurement

_CIFAR = (32, 32, 3)
_TINY_IMAGENET = (64, 64, 3)
_N_CLASSES = 20
_SPEC = """
kind = "class-order"
data = { source = "data.npz", test = 0.1 }
orders = { count = 2, increment = 5, reruns = 0 }
scoring.every = "step"

[[learners]]
type = "er"
params = { hidden = [16], epochs = 1, minibatch = 128, replay_minibatch = 32 }

[[learners]]
type = "nearest-mean"
"""


def measure() -> Iterator[Measurement]:
    _sweep(400, _CIFAR, "serial")  # compiles, which would swell the tiny sweep's memory
    tiny = {executor: _sweep(400, _CIFAR, executor)[0] for executor in ("serial", "ray")}
    cases = [
        ("Images of CIFAR's size", 60_000, _CIFAR, "serial"),
        ("Images of CIFAR's size", 60_000, _CIFAR, "ray"),
        ("A quarter of Tiny ImageNet's size", 25_000, _TINY_IMAGENET, "serial"),
        ("Tiny ImageNet's size", 100_000, _TINY_IMAGENET, "serial"),
        ("Tiny ImageNet's size", 100_000, _TINY_IMAGENET, "ray"),
        ("Embeddings of ImageNet's size", 1_280_000, (768,), "serial"),
    ]
    for title, n_rows, shape, executor in cases:
        usage, gigabytes = _sweep(n_rows, shape, executor)
        more = usage.total_gb - tiny[executor].total_gb
        method = f"{more:.2f} GB more, for {gigabytes:.2f} GB"
        if executor == "serial":
            method += f"; {usage.cpu_seconds - tiny[executor].cpu_seconds:.0f} s more of processor time"
        yield Measurement(
            f"{title}, {executor}: memory against the data's bytes", more / gigabytes, "×", method, at_most=3
        )


def _sweep(n_rows: int, shape: tuple[int, ...], executor: str) -> tuple[Usage, float]:
    """What it took, and the gigabytes of its data."""
    random = np.random.default_rng(0)
    size = (n_rows, *shape)
    X = random.integers(256, size=size, dtype=np.uint8) if len(shape) > 1 else random.random(size, np.float32)
    gigabytes = X.nbytes / 1e9
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "data.npz", X=X, y=np.arange(n_rows) % _N_CLASSES)
        del X
        (folder / "spec.toml").write_text(_SPEC)
        usage = run_sweep(folder / "spec.toml", folder / "out", "--no-tracking", "--executor", executor, watched=True)
    return usage, gigabytes
