"""Scoring a model that has learnt already, on test rows whose features have changed since."""

import copy
from collections.abc import Callable

import numpy as np

from learners.arrays import Floats, Ints
from learners.curves.choice import DENSE_STREAMS, break_even_gap, updates_are_accurate
from learners.curves.gram import SoftmaxStream
from learners.curves.streams import DenseStream, SparseStream
from learners.curves.workload import View, Workload
from learners.model import Model, check_magnitude

# Takes vectors and an origin. Gives their products with the test rows' features, sorted by class, from that origin.
TestProducts = Callable[[Floats, Floats], Floats]


class _ComputedView(View):
    def __init__(self, workload: Workload, origin: Floats, products: TestProducts) -> None:
        super().__init__(workload, origin)
        self._products = products

    def products(self, vectors: Floats) -> Floats:
        return self._products(vectors, self.origin)


class ResumedStream:
    """Goes on teaching a model. Its training rows are not known beforehand, so it has no Gram matrix to share."""

    def __init__(
        self, model: Model, unfitted: Workload, products: TestProducts, samples_per_score: float, times_right: Ints
    ) -> None:
        """It adds to `times_right`, which has an entry for each test row, sorted by class."""
        self.model = model
        self._products = products
        self._times_right = times_right
        self._workload = copy.copy(unfitted)  # it gets the training rows of each call
        self._workload.gram_fits = False
        self._dense_type = DENSE_STREAMS[type(model)]
        self._pays_to_update = samples_per_score <= break_even_gap(self._dense_type, self._workload)
        self._view: View | None = None
        self._dense: DenseStream | None = None

    def advance(self, X: Floats, codes: Ints, stops: Ints) -> Ints:
        """Learn these rows one by one. The stops and the result are those of `ScoredStream.advance`."""
        check_magnitude(X)
        self._workload.X_train, self._workload.y_train = X, codes
        self._view = self._view or _ComputedView(self._workload, self._origin(X), self._products)
        rows = np.arange(len(X))
        if not (self._pays_to_update and self._is_accurate(X, self._view.origin)):
            self._dense = None
            sparse = SparseStream(self.model, self._workload, self._view)
            sparse.times_right = self._times_right
            return sparse.advance(rows, stops)
        if self._dense is None:
            self._dense = self._dense_type(self.model, self._workload, self._view)
            self._dense.times_right = self._times_right
            if self.model.statistics.counts.any():
                self._dense.refresh()
        return self._dense.advance(rows, stops)

    def _origin(self, X: Floats) -> Floats:
        if self._dense_type is SoftmaxStream:
            return np.zeros(X.shape[1])
        statistics = self.model.statistics
        return np.array(statistics.centre if statistics.counts.any() else X[0])

    def _is_accurate(self, X: Floats, origin: Floats) -> bool:
        def variance() -> float:
            return float(np.square(X - origin).sum()) / len(X)

        n_rows = int(self.model.statistics.counts.sum()) + len(X)
        return updates_are_accurate(self.model, n_rows, variance)
