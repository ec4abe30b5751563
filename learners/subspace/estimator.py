"""Incremental LDA on augmented PCA (Skočaj et al. 2006, Uray et al. 2007), as used by Wenzel and Förstner (2009).

Wenzel and Förstner print no formulas, so these are a reconstruction. It keeps class centres and scatter in the
subspace, not the coefficients of every row, and adds a ridge to the within-class scatter.
"""

from numbers import Integral
from typing import ClassVar

from learners.base import IncrementalClassifier
from learners.model import Blueprint
from learners.sklearn_private import Interval, StrOptions
from learners.streaming_lda import RIDGES
from learners.subspace.model import SubspaceModel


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

    def _blueprint(self) -> Blueprint:
        return Blueprint(SubspaceModel, {"n_components": self.n_components, "ridge": self.ridge})
