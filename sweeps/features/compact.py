"""Rows that stay in their own type, such as the bytes of images, and become float64 a batch at a time."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from learners.arrays import blocks_of
from sweeps.common.arrays import Floats, Ints
from sweeps.data import limits
from sweeps.features.fitting.transform import Transform


@dataclass(frozen=True, eq=False)
class CompactRows:
    """Stands in for a float64 matrix: indexing it by rows gives one. Training and test rows share their `numbers`."""

    numbers: np.ndarray
    rows: Ints  # of `numbers`
    divisor: float
    transform: Transform | None = None  # a scaling, without PCA

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.numbers.shape[1]

    def __getitem__(self, chosen: Any) -> Floats:
        rows = self.rows[chosen]
        limits.check_array("The data that is needed at once, in 64 bits,", len(rows), self.shape[1], 8)
        X = np.empty((len(rows), self.shape[1]))
        for block in blocks_of(*X.shape):
            np.divide(self.numbers[rows[block]], self.divisor, out=X[block], dtype=float)
        return self.transform.through(X, X) if self.transform else X

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self[:]

    def take(self, rows: Ints) -> Self:
        return replace(self, rows=self.rows[rows])


def scaled(X: Any, transform: Transform) -> Any:
    """The features of unfitted rows. Compact rows stay compact."""
    return replace(X, transform=transform) if isinstance(X, CompactRows) else transform(X)
