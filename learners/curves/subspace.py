"""The dense stream of iLDAaPCA.

Extending and truncating the subspace leave the differences between class scores as they are, so a row changes them by
one rank-one term, as in full LDA. A new class or a new ridge does more, and the scores are then computed afresh.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from learners.arrays import Floats, Ints
from learners.curves.discriminant import DiscriminantStream
from learners.curves.streams import Updates
from learners.curves.workload import StoredView, View, Workload
from learners.running_statistics import Arrivals
from learners.subspace.model import Origins, SubspaceModel

N_PROBES = 4
PROBE_TOLERANCE = 1e-12


class SubspaceStream(DiscriminantStream[SubspaceModel]):
    block_rows = 64

    def __init__(self, model: SubspaceModel, workload: Workload, view: View) -> None:
        super().__init__(model, workload, view)
        n_sources = int(model.n_components) + workload.n_classes + self.block_rows
        worthwhile = len(view.origin) * self.block_rows > 1.5 * n_sources**2
        self.projections = None
        if worthwhile and isinstance(view, StoredView) and view.gram is not None:
            self.projections = Projections(view, view.gram, n_sources + 1)

    def learn(self, rows: Ints, X: Floats, codes: Ints) -> Iterator[Updates]:
        arrivals = self.model.admit(X, codes)
        ridges = self.model.ridge_at(arrivals.spread)
        upheavals = (arrivals.class_sizes == 1) | (ridges != np.append(self.model.latest_ridge, ridges[:-1]))
        places = np.flatnonzero(upheavals)
        for start, end in pairwise(sorted({0, *places, *(places + 1), len(rows)})):
            run = slice(start, end)
            yield self._learn_run(rows[run], X[run], codes[run], arrivals.part(run), upheavals[start])

    def _learn_run(self, rows: Ints, X: Floats, codes: Ints, arrivals: Arrivals, upheaval: bool) -> Updates:
        found, origins = self.model.absorb(X, codes, arrivals, record=not upheaval, trace=self.projections is not None)
        if self.projections is None:
            products = self.multiply(found.directions)
        else:
            products = self.projections.advance(self.model, rows, found.directions, origins)
        if upheaval:
            self.refresh()
            nothing = np.zeros(arrivals.rankings.shape)
            return Updates(arrivals, self.scores[:1].copy(), np.arange(1), 1 + nothing, nothing, self.offsets[None])
        levels = found.means + found.directions @ (X[0] - self.view.origin)
        return self.updates(arrivals, codes, products, found.centres + levels[:, None], found.distances)

    def exact_weights(self) -> Floats:
        rule = self.model.solve(np.arange(self.workload.n_classes))
        self.offsets = rule.offsets_from(self.view.origin)
        return rule.weights

    def refresh(self) -> None:
        if self.projections is None:
            super().refresh()
        else:
            self.scores = self.exact_weights() @ self.model.basis.T @ self.projections.latest[: len(self.model.basis)]
            self.rows_since_refresh = 0


class Projections:
    """Products of the basis and the mean with the test rows, carried forward through the Gram matrix.

    No step then passes over the features of the test rows. A small residual magnifies rounding errors, so a few test
    rows are also multiplied out, and if they disagree, all are.
    """

    def __init__(self, view: StoredView, gram: Floats, n_sources: int) -> None:
        self.view, self.gram = view, gram
        # Each block reads one buffer and writes the other. The rows are the basis, the mean, and then the block's own.
        self.latest, self.spare = np.zeros((2, n_sources, len(view.X_test)))
        self.n_known = 1
        lengths = np.sqrt(np.vecdot(view.X_test, view.X_test))
        self.probes = np.argsort(lengths)[-N_PROBES:]
        self.tolerance = PROBE_TOLERANCE * lengths.max(initial=0.0)

    def advance(self, model: SubspaceModel, rows: Ints, directions: Floats, origins: Origins) -> Floats:
        """Catch up with the model after these rows, and return the products of their directions with the test rows."""
        sources = self.latest[: self.n_known + len(rows)]
        self.gram.take(rows, axis=0, out=sources[self.n_known :], mode="wrap")  # the default mode copies twice
        vectors = np.vstack([model.basis, model.mean - self.view.origin, directions])
        products = np.matmul(np.vstack(origins), sources, out=self.spare[: len(vectors)])
        self.latest, self.spare, self.n_known = self.spare, self.latest, len(model.basis) + 1

        errors = vectors @ self.view.X_test[self.probes].T - products[:, self.probes]
        sizes = np.sqrt(np.vecdot(vectors, vectors))
        sizes[self.n_known - 1] += np.sqrt(model.statistics.spread.variance)  # the mean itself may lie at the origin
        if not np.all(np.abs(errors) <= self.tolerance * sizes[:, None]):
            products[:] = self.view.products(vectors)
        return products[self.n_known :]
