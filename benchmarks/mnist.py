"""MNIST (LeCun, Cortes and Burges) from its four IDX files."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import DATA


def read_mnist(part: str, n_rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The first images, as bytes, and labels of the part `train` or `t10k`."""
    images, labels = (
        gzip.decompress((DATA / "mnist" / f"{part}-{name}-ubyte.gz").read_bytes())
        for name in ("images-idx3", "labels-idx1")
    )
    X, y = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28), np.frombuffer(labels, np.uint8, offset=8)
    return X[:n_rows], y[:n_rows].astype(np.int64)


def mnist_data(folder: Path, n_train: int | None = None, n_test: int | None = None) -> dict[str, Any]:
    """A spec's `[data]`, whose files are written to the folder."""
    for part, n_rows in (("train", n_train), ("t10k", n_test)):
        X, y = read_mnist(part, n_rows)
        np.savez(folder / f"{part}.npz", X=X, y=y)
    return {"source": str(folder / "train.npz"), "test": str(folder / "t10k.npz")}


def mnist_domains(folder: Path) -> dict[str, Any]:
    """The `[data]` of five domains of two digits each, whose classes are the first and the second of the pair."""
    for part in ("train", "t10k"):
        X, y = read_mnist(part)
        np.savez(folder / f"{part}-domains.npz", X=X, y=y % 2, pair=y // 2)
    return {"source": str(folder / "train-domains.npz"), "test": str(folder / "t10k-domains.npz"), "domain": "pair"}
