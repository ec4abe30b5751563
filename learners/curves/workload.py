"""The data of a sweep, and what all its orders can share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from learners.arrays import Floats, Ints, blocks_of
from learners.model import check_magnitude

# For each of a workload's two Gram matrices. Only sizes decide what is kept, so results never depend on earlier use.
GRAM_BYTES = 256 * 2**20


class Workload:
    """Training and test rows, with labels coded 0 to `n_classes - 1`. Reuse it for every order and learner."""

    def __init__(self, X_train: Floats, y_train: Ints, X_test: Floats, y_test: Ints, n_classes: int) -> None:
        self.X_train, self.y_train = X_train, y_train
        self.X_test, self.y_test = X_test, y_test
        self.n_classes = n_classes
        self.gram_fits = self.keeps_gram(len(X_train), len(X_test))

    @staticmethod
    def keeps_gram(n_train: int, n_test: int) -> bool:
        return 8 * n_train * n_test <= GRAM_BYTES

    @cached_property
    def test_rows_by_class(self) -> Ints:
        return np.argsort(self.y_test, kind="stable")

    @cached_property
    def raw(self) -> "StoredView":
        return StoredView(self, np.zeros(self.X_train.shape[1]))

    @cached_property
    def centred(self) -> "StoredView":
        """For learners that a shift of the data does not affect: far from zero, their scores would lose digits."""
        sums = [block.sum(axis=0) for block in _blocks(self.X_train)]
        return StoredView(self, np.sum(sums, axis=0) / len(self.X_train))

    @cached_property
    def variance(self) -> float:
        """Mean squared distance of the training rows from their mean."""
        squares = (float(np.square(block - self.centred.origin).sum()) for block in _blocks(self.X_train))
        return sum(squares) / len(self.X_train)


class View(ABC):
    """A workload's test rows, measured from an origin, with those of class c at `edges[c]:edges[c + 1]`."""

    def __init__(self, workload: Workload, origin: Floats) -> None:
        self.origin = origin
        self.y_test = workload.y_test[workload.test_rows_by_class]
        self.edges = np.searchsorted(self.y_test, np.arange(workload.n_classes + 1))

    @property
    def gram(self) -> Floats | None:
        """Products of each training row with each test row, if they are kept."""
        return None

    @abstractmethod
    def products(self, vectors: Floats) -> Floats:
        """Products of each vector with each test row."""


class StoredView(View):
    """For features that stay the same. It holds a copy of the test rows."""

    def __init__(self, workload: Workload, origin: Floats) -> None:
        for X, y in ((workload.X_train, workload.y_train), (workload.X_test, workload.y_test)):
            for block in _blocks(X):
                check_magnitude(block)
            if len(y) != len(X) or not np.all((y >= 0) & (y < workload.n_classes)):
                raise ValueError(f"Each row needs a label from 0 to {workload.n_classes - 1}.")
        super().__init__(workload, origin)
        self.X_train = workload.X_train
        self.gram_fits = workload.gram_fits
        self.X_test = workload.X_test[workload.test_rows_by_class]
        self.X_test -= origin

    @cached_property
    def gram(self) -> Floats | None:
        if not self.gram_fits:
            return None
        gram = np.empty((len(self.X_train), len(self.X_test)))
        for block in blocks_of(*self.X_train.shape):
            np.matmul(self.X_train[block] - self.origin, self.X_test.T, out=gram[block])
        return gram

    def products(self, vectors: Floats) -> Floats:
        return vectors @ self.X_test.T


def _blocks(X: Floats) -> Iterator[Floats]:
    """Rows are only ever taken a few at a time, so they may be kept in a smaller type behind an index."""
    return (X[block] for block in blocks_of(*X.shape))
