"""The feature steps that learn from training rows: imputing, one-hot encoding, scaling and PCA."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sweeps.errors import InputError

_COPY_VALUES = 1 << 18


@dataclass(frozen=True, eq=False)
class Extracted:
    """The features of all rows, before anything is fitted. Nothing here writes to its arrays."""

    steps: dict[str, Any]
    numbers: np.ndarray
    categories: np.ndarray
    divisor: float = 1.0
    image_shape: tuple[int, ...] | None = None  # of a row of the result, where that is an image's pixels

    def fit_transform(self, train_rows: np.ndarray, test_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Finite float64 features of both sets of rows, with all that is fitted taken from the training rows."""
        train_rows, test_rows = np.asarray(train_rows, np.int64), np.asarray(test_rows, np.int64)
        levels = [np.unique(codes[train_rows]) for codes in self.categories.T]
        train, test = self._gather(train_rows, levels), self._gather(test_rows, levels)
        check_components(self.steps, *train.shape)
        numbers = np.s_[:, : self.numbers.shape[1]]  # one-hot columns stay 0 and 1: scaling would inflate rare ones
        _impute(train[numbers], test[numbers])
        if self.steps["scale"] != "none":
            _scale(train[numbers], test[numbers], self.steps["scale"])
        if "pca" in self.steps:
            return _project(train, test, self.steps["pca"])
        return train, test

    def _gather(self, rows: np.ndarray, levels: list[np.ndarray]) -> np.ndarray:
        """The rows' numbers, then their one-hot columns: all zero for a category that training lacks."""
        width = self.numbers.shape[1]
        matrix = np.empty((len(rows), width + sum(map(len, levels))))
        step = max(1, _COPY_VALUES // max(1, width))
        for start in range(0, len(rows), step):
            block = self.numbers[rows[start : start + step]]
            np.divide(block, self.divisor, out=matrix[start : start + step, :width], dtype=float)
        for codes, known in zip(self.categories.T, levels, strict=True):
            matrix[:, width : width + len(known)] = codes[rows, None] == known
            width += len(known)
        return matrix


def check_components(steps: dict[str, Any], n_train: int, n_features: int) -> None:
    for most, what in ((n_features, "features"), (n_train, "training rows")):
        if steps.get("pca", 0) > most:
            raise InputError(f"features.pca is {steps['pca']}, but there are only {most:,} {what}.")


def _impute(train: np.ndarray, test: np.ndarray) -> None:
    for index in np.flatnonzero(np.isnan(train.sum(axis=0) + test.sum(axis=0))):
        known = train[~np.isnan(train[:, index]), index]
        # The clip keeps a constant column constant: its mean may be off by a rounding error.
        mean = np.clip(known.mean(), known.min(), known.max()) if len(known) else 0.0
        for matrix in (train, test):
            matrix[np.isnan(matrix[:, index]), index] = mean


def _scale(train: np.ndarray, test: np.ndarray, method: str) -> None:
    """Scale both in place. A column that is constant in training, but for rounding, is only shifted."""
    lowest, highest = train.min(axis=0), train.max(axis=0)
    shift = lowest if method == "minmax" else np.clip(train.mean(axis=0), lowest, highest)
    train -= shift
    test -= shift
    spread = highest - lowest if method == "minmax" else np.sqrt(np.einsum("ij,ij->j", train, train) / len(train))
    spread[spread <= np.maximum(4 * np.finfo(float).eps * np.abs(shift), 1e-150)] = 1
    train /= spread
    test /= spread


def _project(train: np.ndarray, test: np.ndarray, n_components: int) -> tuple[np.ndarray, np.ndarray]:
    """Exact PCA. Each axis points to the side of its largest entry, so that no solver's sign shows."""
    mean = train.mean(axis=0)
    train -= mean
    test -= mean
    if len(train) >= train.shape[1]:
        axes = np.linalg.eigh(train.T @ train)[1][:, ::-1][:, :n_components]
    else:
        axes = np.linalg.svd(train, full_matrices=False)[2][:n_components].T
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(n_components)])
    return train @ axes, test @ axes
