"""Dense streams of LDA.

A row at δ from its class centre adds (1 − 1/n) δ δᵀ to the scatter and δ/n to that centre, if the class now has n rows.
By Sherman and Morrison, every class's weights then change by a multiple of one vector, u = (scatter + ridge)⁻¹ δ.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_solve
from scipy.linalg.blas import dsymm, dsyrk
from scipy.linalg.lapack import dpotri

from learners.arrays import Floats, Ints, add_rows, add_scaled, dot, kernel, project, routine
from learners.curves.streams import DenseStream, M, Updates
from learners.curves.workload import View, Workload
from learners.models.scatter import ScatterModel
from learners.running_statistics import Arrivals


class DiscriminantStream(DenseStream[M]):
    def __init__(self, model: M, workload: Workload, view: View) -> None:
        super().__init__(model, workload, view)
        self.offsets = np.zeros(workload.n_classes)

    def updates(self, arrivals: Arrivals, codes: Ints, products: Floats, centres: Floats, distances: Floats) -> Updates:
        """From each row's u: its products with the test rows, with the class centres before the row, and with δ."""
        gains, offsets = np.empty(centres.shape), np.empty(centres.shape)
        _score_changes(codes, arrivals.class_sizes, centres, distances, self.offsets, gains, offsets)
        return Updates(arrivals, products, np.arange(len(codes)), np.ones(gains.shape), gains, offsets)


class ScatterStream(DiscriminantStream[ScatterModel]):
    """Keeps the inverse of the ridged scatter, and updates it once a block. Untaught classes sit at the origin.

    The first block after a refresh uses the Cholesky factor, so a stream that ends there never pays for the inverse.
    """

    def __init__(self, model: ScatterModel, workload: Workload, view: View) -> None:
        super().__init__(model, workload, view)
        self._factor = np.eye(len(view.origin), order="F") * np.sqrt(model.ridge)
        self._inverse: Floats | None = None  # only the upper triangle is kept
        self._lost: Floats | None = None  # by the latest block: the inverse is yet to lose this times its transpose

    def learn(self, rows: Ints, X: Floats, codes: Ints) -> Iterator[Updates]:
        means = self.model.statistics.means_from(self.view.origin)
        arrivals = self.model.learn_block(X, codes)
        deviations, sizes = arrivals.deviations, arrivals.class_sizes
        deviations[sizes == 1] -= self.view.origin
        directions = self._solved(deviations)
        centres, (distances, shrinks, scratch) = np.empty(arrivals.rankings.shape), np.empty((3, len(X)))
        _sherman_morrison(deviations, codes, sizes, means, directions, centres, distances, shrinks, scratch)
        self._lost = directions.T * np.sqrt(shrinks)
        yield self.updates(arrivals, codes, self.multiply(directions), centres, distances)

    def exact_weights(self) -> Floats:
        self._factor = self.model.cholesky()
        self._inverse = None
        self._lost = None
        means = self.model.statistics.means_from(self.view.origin)
        weights = self._solved(means)
        self.offsets = -0.5 * np.vecdot(weights, means)
        return weights

    def _solved(self, vectors: Floats) -> Floats:
        """Each vector times the inverse."""
        if self._lost is None:
            return cho_solve((self._factor, False), vectors.T, check_finite=False).T
        if self._inverse is None:
            self._inverse = dpotri(self._factor, overwrite_c=True)[0]
        self._inverse = dsyrk(-1.0, self._lost, beta=1.0, c=self._inverse, overwrite_c=True)
        return dsymm(1.0, self._inverse, vectors.T).T


@kernel
def _sherman_morrison(
    deviations: Floats,
    codes: Ints,
    sizes: Ints,
    means: Floats,
    directions: Floats,
    centres: Floats,
    distances: Floats,
    shrinks: Floats,
    overlaps: Floats,
) -> None:
    """Correct each direction, which came from the inverse as it was before the block, for the rows before its own."""
    for t in range(len(codes)):
        project(directions, t, deviations[t], overlaps)
        for earlier in range(t):
            overlaps[earlier] *= -shrinks[earlier]
        add_rows(directions[t], overlaps, directions, t)
        distances[t] = dot(directions[t], deviations[t])
        shrinks[t] = _shrink(sizes[t], distances[t])
        project(means, len(means), directions[t], centres[t])
        add_scaled(means[codes[t]], 1 / sizes[t], deviations[t])


@routine
def _shrink(class_size: int, distance: float) -> float:
    """The multiple of u uᵀ that the inverse loses."""
    return (class_size - 1) / (class_size + (class_size - 1) * distance)


@kernel
def _score_changes(
    codes: Ints, sizes: Ints, centres: Floats, distances: Floats, latest: Floats, gains: Floats, offsets: Floats
) -> None:
    for t in range(len(codes)):
        shrink = _shrink(sizes[t], distances[t])
        for c in range(len(latest)):
            share = 1 / sizes[t] if c == codes[t] else 0.0
            moved = centres[t, c] + share * distances[t]
            gains[t, c] = share - shrink * moved
            latest[c] += 0.5 * (shrink * moved * moved - share * (centres[t, c] + moved))
            offsets[t, c] = latest[c]
