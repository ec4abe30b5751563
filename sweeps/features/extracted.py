"""The features of all rows, before anything is fitted."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from learners.arrays import blocks_of
from learners.pretrained.backbone import Backbone
from sweeps.common.arrays import Floats, Ints
from sweeps.data import limits
from sweeps.errors import InputError
from sweeps.features.compact import CompactRows, scaled
from sweeps.features.fitting.transform import Fitting

SO_FAR = "so-far"
_MOST_PLAIN_VALUES = 2**24  # more rows than these stay compact


@dataclass(frozen=True, eq=False)
class Extracted:
    """Nothing here writes to its arrays."""

    steps: dict[str, Any]
    numbers: np.ndarray
    categories: np.ndarray
    divisor: float = 1.0
    image_shape: tuple[int, ...] | None = None  # of a row of the result, where that is an image's pixels
    n_unscaled: int = 0  # the last columns of `numbers`: a text's features, beside measurements
    backbone: Backbone | None = None  # that the rows are made for

    @property
    def is_fitted_so_far(self) -> bool:
        return self.steps.get("fit") == SO_FAR

    def unfitted(self, train_rows: Ints, test_rows: Ints, *, compact: bool = False) -> tuple[Floats, Floats, Fitting]:
        """Both sets of rows as float64, with a one-hot column for each training category; and what is left to fit.

        With `compact`, large sets are `CompactRows`, which stand in for such matrices.
        """
        train_rows = np.asarray(train_rows, np.int64)
        test_rows = np.asarray(test_rows, np.int64)
        n_rows = len(train_rows) + len(test_rows)
        n_numbers = self.numbers.shape[1]
        if compact and can_stay_compact(self.steps, n_rows * n_numbers, self.categories):
            train, test = (
                cast(Floats, CompactRows(self.numbers, rows, self.divisor)) for rows in (train_rows, test_rows)
            )
            gaps = columns_with_gaps(self.numbers, np.concatenate([train_rows, test_rows]))
        else:
            if n_rows * n_numbers > _MOST_PLAIN_VALUES:
                limits.check_array("The data, in the 64 bits that this sweep needs,", n_rows, n_numbers, 8)
            levels = self.levels(train_rows)
            train, test = (self.gather(rows, levels) for rows in (train_rows, test_rows))
            gaps = np.flatnonzero(np.isnan(train.sum(axis=0) + test.sum(axis=0)))
        check_components(self.steps, *train.shape)
        n_scaled = n_numbers - self.n_unscaled
        return train, test, Fitting(train.shape[1], n_scaled, gaps, self.steps["scale"], self.steps.get("pca"))

    def fit_transform(self, train_rows: Ints, test_rows: Ints, *, compact: bool = False) -> tuple[Floats, Floats]:
        """Finite float64 features of both sets of rows, fitted on all the training rows."""
        train, test, fitting = self.unfitted(train_rows, test_rows, compact=compact)
        if fitting.scale == "none" and not (len(fitting.gaps) or fitting.n_components):
            return train, test
        transform = fitting.on(train)
        if isinstance(train, CompactRows):
            return scaled(train, transform), scaled(test, transform)
        return transform.through(train, train), transform.through(test, test)

    def levels(self, train_rows: Ints) -> list[np.ndarray]:
        """The categories of each text column that get a one-hot column."""
        return [np.unique(codes[train_rows]) for codes in self.categories.T]

    def gather(self, rows: Ints, levels: list[np.ndarray]) -> Floats:
        """The rows' numbers, then their one-hot columns: all zero for a category that training lacks."""
        width = self.numbers.shape[1]
        matrix = np.empty((len(rows), width + sum(map(len, levels))))
        for block in blocks_of(len(rows), width):
            np.divide(self.numbers[rows[block]], self.divisor, out=matrix[block, :width], dtype=float)
        for codes, known in zip(self.categories.T, levels, strict=True):
            matrix[:, width : width + len(known)] = codes[rows, None] == known
            width += len(known)
        return matrix


def can_stay_compact(steps: dict[str, Any], n_values: int, categories: np.ndarray) -> bool:
    """Whether the data is large, and its features are its own columns."""
    return n_values > _MOST_PLAIN_VALUES and not categories.shape[1] and "pca" not in steps


def columns_with_gaps(numbers: np.ndarray, rows: Ints | None = None) -> Ints:
    """Among these rows, or among all."""
    has_gap = np.zeros(numbers.shape[1], bool)
    if numbers.dtype.kind == "f":
        for block in blocks_of(len(numbers if rows is None else rows), numbers.shape[1]):
            has_gap |= np.isnan(numbers[block if rows is None else rows[block]]).any(axis=0)
    return np.flatnonzero(has_gap)


def check_components(steps: dict[str, Any], n_train: int, n_features: int) -> None:
    for most, what in ((n_features, "features"), (n_train, "training rows")):
        if steps.get("pca", 0) > most:
            raise InputError(f"features.pca is {steps['pca']}, but there are only {most:,} {what}.")
