"""The subspace of iLDAaPCA, with the class centres and scatter in it."""

from typing import Any, NamedTuple

import numpy as np

from learners.arrays import Floats, Ints, widened
from learners.model import Rule
from learners.models.scatter import RIDGE_FLOOR, DiscriminantModel
from learners.running_statistics import Arrivals, Spread
from learners.subspace.eigen import SCRATCH_ROWS
from learners.subspace.kernels import Discriminants, Subspace, learn_rows


class Origins(NamedTuple):
    """Vectors as combinations of the basis before a block, the mean before it, and the block's rows."""

    basis: Floats
    mean: Floats
    directions: Floats


class SubspaceModel(DiscriminantModel):
    n_components: int
    ridge: float | str

    def __init__(self, n_classes: int, n_features: int, **settings: Any) -> None:
        super().__init__(n_classes, n_features, **settings)
        self.mean = np.zeros(n_features)
        self.basis = np.zeros((0, n_features))
        self.scatters = np.zeros(0)  # total scatter along each principal axis
        self.rotation = np.zeros((0, 0))  # the principal axes are the rows of rotation @ basis
        self.centres = np.zeros((n_classes, 0))  # on the principal axes, from the mean
        # As of the last row absorbed, which the statistics may be ahead of.
        self.counts = np.zeros(n_classes, np.int64)
        self.latest_ridge = 1.0

    def ridge_at(self, spread: Spread) -> Floats:
        if self.ridge != "auto":
            return np.full_like(spread.variance, self.ridge)
        # Powers of two change seldom, and between changes a row alters the scores by a rank-one term only.
        return np.exp2(np.rint(np.log2(np.maximum(spread.variance, 1e-200))))

    def widen(self, positions: Ints, n_classes: int) -> None:
        super().widen(positions, n_classes)
        self.centres = widened(self.centres, positions, n_classes)
        self.counts = widened(self.counts, positions, n_classes)

    def learn_block(self, X: Floats, codes: Ints) -> None:
        self.absorb(X, codes, self.admit(X, codes))

    def absorb(
        self, X: Floats, codes: Ints, arrivals: Arrivals, record: bool = False, trace: bool = False
    ) -> tuple[Discriminants, Origins]:
        """Learn rows that the statistics have admitted. `record` and `trace` ask for results; else they are empty."""
        (n_classes, size), (n_rows, d) = self.centres.shape, X.shape
        n_components = int(min(self.n_components, d))
        room = min(d, size + n_rows, max(size + 1, n_components + n_classes))
        width = -(-(n_classes + room) // 16) * 16  # whole passes of a vectorised loop
        tags = np.eye(size + 1 + n_rows) if trace else np.zeros((size + 1 + n_rows, 0))
        X = np.hstack([X, tags[size + 1 :]])

        mean, basis = np.concatenate([self.mean, tags[size]]), np.zeros((room, X.shape[1]))
        scatters, axes = np.zeros(room), np.zeros((room, width))
        basis[:size, :d], basis[:size, d:], scatters[:size] = self.basis, tags[:size], self.scatters
        axes[:size, :n_classes], axes[:size, n_classes : n_classes + size] = self.centres.T, self.rotation
        space = Subspace(mean, basis, scatters, axes, self.counts)

        n = n_rows if record else 0
        found = Discriminants(np.zeros((n, X.shape[1])), np.zeros((n, n_classes)), np.zeros(n), np.zeros(n))
        scratch = np.zeros((2 + SCRATCH_ROWS + max(room, n_classes), width))
        ridges = self.ridge_at(arrivals.spread)
        rows = X, codes, arrivals.rankings, arrivals.n_taught, ridges
        size = learn_rows(*rows, space, size, n_components, d, scratch, np.empty(len(mean)), found)

        self.mean, self.basis, self.scatters, self.latest_ridge = (
            mean[:d],
            basis[:size, :d],
            scatters[:size],
            ridges[-1],
        )
        self.centres, self.rotation = axes[:size, :n_classes].T, axes[:size, n_classes : n_classes + size]
        origins = Origins(basis[:size, d:], mean[d:], found.directions[:, d:])
        return found._replace(directions=found.directions[:, :d]), origins

    def solve(self, classes: Ints) -> Rule:
        centres = self.centres[classes]
        ridge = max(self.latest_ridge, RIDGE_FLOOR * self.scatters.max(initial=0.0))
        between = centres.T * self.counts[classes] @ centres
        weights = np.linalg.solve(np.diag(self.scatters + ridge) - between, centres.T).T
        offsets = -0.5 * np.vecdot(weights, centres)
        return Rule(classes, weights @ self.rotation @ self.basis, self.mean, offsets)
