"""Dense streams of the learners whose weights change by a multiple of the training row itself.

Their test scores change by that row of the train-by-test Gram matrix, which all orders share.
"""

from collections.abc import Iterator

import numpy as np

from learners.arrays import Floats, Ints, kernel
from learners.curves.streams import DenseStream, M, Updates
from learners.curves.workload import View, Workload
from learners.models.mean import MeanModel
from learners.models.softmax import SoftmaxModel


class GramStream(DenseStream[M]):
    def __init__(self, model: M, workload: Workload, view: View) -> None:
        super().__init__(model, workload, view)
        self.gram = view.gram  # now, so that it does not count as the time of the first rows

    def products(self, rows: Ints, X: Floats) -> tuple[Floats, Ints]:
        """A matrix of products with the test rows, and where each row of the block lies in it."""
        if self.gram is None:
            return self.multiply(X - self.view.origin), np.arange(len(rows))
        return self.gram, rows


class SoftmaxStream(GramStream[SoftmaxModel]):
    def learn(self, rows: Ints, X: Floats, codes: Ints) -> Iterator[Updates]:
        intercepts = self.model.intercepts.copy()
        arrivals, decays, gains = self.model.learn_block(X, codes)
        keeps = decays[:, None].repeat(gains.shape[1], axis=1)
        yield Updates(arrivals, *self.products(rows, X), keeps, gains, intercepts + gains.cumsum(axis=0))

    def exact_weights(self) -> Floats:
        return self.model.weights.copy()


class MeanStream(GramStream[MeanModel]):
    def learn(self, rows: Ints, X: Floats, codes: Ints) -> Iterator[Updates]:
        means = self.model.statistics.means_from(self.view.origin)
        arrivals = self.model.admit(X, codes)
        gains, offsets = np.zeros(arrivals.rankings.shape), np.empty(arrivals.rankings.shape)
        latest = -0.5 * np.vecdot(means, means)
        _follow_means(X - self.view.origin, codes, arrivals.class_sizes, means, latest, gains, offsets)
        yield Updates(arrivals, *self.products(rows, X), 1 - gains, gains, offsets)

    def exact_weights(self) -> Floats:
        return self.model.statistics.means_from(self.view.origin)


@kernel
def _follow_means(
    X: Floats, codes: Ints, sizes: Ints, means: Floats, latest: Floats, gains: Floats, offsets: Floats
) -> None:
    for t in range(len(X)):
        code, share, squared_length = codes[t], 1 / sizes[t], 0.0
        for j in range(X.shape[1]):
            means[code, j] += share * (X[t, j] - means[code, j])
            squared_length += means[code, j] * means[code, j]
        gains[t, code], latest[code] = share, -0.5 * squared_length
        for c in range(len(latest)):
            offsets[t, c] = latest[c]
