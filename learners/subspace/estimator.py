"""Incremental LDA on augmented PCA (Skočaj et al. 2006, Uray et al. 2007), as used by Wenzel and Förstner (2009).

Wenzel and Förstner print no formulas, so these are a reconstruction. It keeps class centres and scatter in the
subspace, not the coefficients of every row, and adds a ridge to the within-class scatter.
"""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from learners.arrays import Floats, Ints, widened
from learners.base import IncrementalClassifier
from learners.census import Arrivals
from learners.model import Rule
from learners.streaming_lda import RIDGE_CONSTRAINT, RIDGE_FLOOR, DiscriminantModel
from learners.subspace.eigen import SCRATCH_ROWS
from learners.subspace.kernels import Discriminants, Subspace, learn_rows


class IncrementalLDAaPCA(IncrementalClassifier):
    """LDA in a subspace of principal axes, augmented by the discriminative directions that truncation would lose.

    The order of the rows matters once the subspace is truncated; how they are split into calls does not.

    Parameters
    ----------
    n_components : int, default=20
        Principal axes kept. With C classes, the subspace has up to C − 1 more dimensions.
    ridge : float, default=10.0
        Added to the diagonal of the within-class scatter, which is a sum over rows.

    Examples
    --------
    >>> X = [[-9.0, 0.0, 0.0], [9.0, 0.0, 1.0], [-9.0, 4.0, 1.0], [9.0, 4.0, 0.0]]
    >>> IncrementalLDAaPCA(n_components=1).fit(X, ["a", "a", "b", "b"]).predict([[0, 1, 0], [0, 3, 0]]).tolist()
    ['a', 'b']
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "ridge": RIDGE_CONSTRAINT,
    }

    def __init__(self, n_components: int = 20, ridge: float = 10.0) -> None:
        self.n_components = n_components
        self.ridge = ridge

    def _new_model(self, n_classes: int, n_features: int) -> "SubspaceModel":
        return SubspaceModel(n_classes, n_features, n_components=self.n_components, ridge=self.ridge)


class SubspaceModel(DiscriminantModel):
    n_components: int

    def __init__(self, n_classes: int, n_features: int, **settings: Any) -> None:
        super().__init__(n_classes, n_features, **settings)
        self.mean = np.zeros(n_features)
        self.basis = np.zeros((0, n_features))
        self.scatters = np.zeros(0)  # total scatter along each principal axis
        self.rotation = np.zeros((0, 0))  # the principal axes are the rows of rotation @ basis
        self.centres = np.zeros((n_classes, 0))  # on the principal axes, from the mean

    def widen(self, positions: Ints, n_classes: int) -> None:
        super().widen(positions, n_classes)
        self.centres = widened(self.centres, positions, n_classes)

    def learn_block(self, X: Floats, codes: Ints, record: bool = False) -> tuple[Arrivals, Discriminants]:
        """Also returns the rows' discriminant directions, if asked to record them."""
        (n_classes, size), n_features = self.centres.shape, len(self.mean)
        n_components = int(min(self.n_components, n_features))
        room = min(n_features, size + len(X), max(size + 1, n_components + n_classes))
        width = -(-(n_classes + room) // 8) * 8  # whole vector registers
        space = Subspace(
            self.mean, np.zeros((room, n_features)), np.zeros(room), np.zeros((room, width)), self.census.counts.copy()
        )
        space.basis[:size], space.scatters[:size] = self.basis, self.scatters
        space.axes[:size, : n_classes + size] = np.hstack([self.centres.T, self.rotation])

        arrivals = self.admit(X, codes)
        n = len(X) if record else 0
        found = Discriminants(np.zeros((n, n_features)), np.zeros((n, n_classes)), np.zeros(n), np.zeros(n))
        scratch = np.zeros((2 + SCRATCH_ROWS + max(room, n_classes), width))
        ridge = float(self.ridge)
        size = learn_rows(
            X, codes, arrivals.rankings, arrivals.n_taught, space, size, n_components, ridge, scratch, found
        )

        self.basis, self.scatters = space.basis[:size], space.scatters[:size]
        self.centres, self.rotation = space.axes[:size, :n_classes].T, space.axes[:size, n_classes : n_classes + size]
        return arrivals, found

    def solve(self, classes: Ints) -> Rule:
        centres = self.centres[classes]
        ridge = max(self.ridge, RIDGE_FLOOR * self.scatters.max(initial=0.0))
        between = centres.T * self.census.counts[classes] @ centres
        weights = np.linalg.solve(np.diag(self.scatters + ridge) - between, centres.T).T
        offsets = -0.5 * np.vecdot(weights, centres)
        return Rule(classes, weights @ self.rotation @ self.basis, self.mean.copy(), offsets)
