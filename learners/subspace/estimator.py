"""Incremental LDA on augmented PCA (Skočaj et al. 2006, Uray et al. 2007), as used by Wenzel and Förstner (2009).

Wenzel and Förstner print no formulas, so these are a reconstruction. It keeps class centres and scatter in the
subspace, not the coefficients of every row, and adds a ridge to the within-class scatter.
"""

from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np

from learners.arrays import Floats, Ints, widened
from learners.base import IncrementalClassifier
from learners.model import Rule
from learners.running_statistics import Arrivals, Spread
from learners.sklearn_private import Interval, StrOptions
from learners.streaming_lda import RIDGE_FLOOR, RIDGES, DiscriminantModel
from learners.subspace.eigen import SCRATCH_ROWS
from learners.subspace.kernels import Discriminants, Subspace, learn_rows


class IncrementalLDAaPCA(IncrementalClassifier):
    """LDA in a subspace of principal axes, augmented by the discriminative directions that truncation would lose.

    The order of the rows matters once the subspace is truncated; how they are split into calls does not.

    Parameters
    ----------
    n_components : int, default=20
        Principal axes kept. With C classes, the subspace has up to C − 1 more dimensions.
    ridge : float or "auto", default="auto"
        Added to the diagonal of the within-class scatter, which is a sum over rows. "auto" takes the power of two
        nearest to the total variance of the rows so far.

    Examples
    --------
    >>> X = [[-9.0, 0.0, 0.0], [9.0, 0.0, 1.0], [-9.0, 4.0, 1.0], [9.0, 4.0, 0.0]]
    >>> IncrementalLDAaPCA(n_components=1).fit(X, ["a", "a", "b", "b"]).predict([[0, 1, 0], [0, 3, 0]]).tolist()
    ['a', 'b']
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "ridge": [RIDGES, StrOptions({"auto"})],
    }

    def __init__(self, n_components: int = 20, ridge: float | str = "auto") -> None:
        self.n_components = n_components
        self.ridge = ridge

    def _new_model(self, n_classes: int, n_features: int) -> "SubspaceModel":
        return SubspaceModel(n_classes, n_features, n_components=self.n_components, ridge=self.ridge)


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
