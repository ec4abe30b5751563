"""The features of all rows, before anything is fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.errors import InputError
from sweeps.features.fitting.transform import Fitting

SO_FAR = "so-far"
_COPY_VALUES = 1 << 18


@dataclass(frozen=True, eq=False)
class Extracted:
    """Nothing here writes to its arrays."""

    steps: dict[str, Any]
    numbers: np.ndarray
    categories: np.ndarray
    divisor: float = 1.0
    image_shape: tuple[int, ...] | None = None  # of a row of the result, where that is an image's pixels

    @property
    def is_fitted_so_far(self) -> bool:
        return self.steps.get("fit") == SO_FAR

    def unfitted(self, train_rows: Ints, test_rows: Ints) -> tuple[Floats, Floats, Fitting]:
        """Both sets of rows as float64, with a one-hot column for each training category; and what is left to fit."""
        train_rows = np.asarray(train_rows, np.int64)
        test_rows = np.asarray(test_rows, np.int64)
        levels = [np.unique(codes[train_rows]) for codes in self.categories.T]
        train = self._gather(train_rows, levels)
        test = self._gather(test_rows, levels)
        check_components(self.steps, *train.shape)
        gaps = np.flatnonzero(np.isnan(train.sum(axis=0) + test.sum(axis=0)))
        return (
            train,
            test,
            Fitting(train.shape[1], self.numbers.shape[1], gaps, self.steps["scale"], self.steps.get("pca")),
        )

    def fit_transform(self, train_rows: Ints, test_rows: Ints) -> tuple[Floats, Floats]:
        """Finite float64 features of both sets of rows, fitted on all the training rows."""
        train, test, fitting = self.unfitted(train_rows, test_rows)
        if fitting.scale == "none" and not (len(fitting.gaps) or fitting.n_components):
            return train, test
        transform = fitting.on(train)
        return transform.through(train, train), transform.through(test, test)

    def _gather(self, rows: Ints, levels: list[np.ndarray]) -> Floats:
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
