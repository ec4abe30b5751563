"""Linear discriminant analysis from exact running statistics: the control that ends alike under every order."""

from numbers import Real
from typing import ClassVar

from numpy.typing import ArrayLike
from scipy.special import softmax

from learners.arrays import Floats
from learners.base import IncrementalClassifier
from learners.model import Blueprint
from learners.models.scatter import ScatterModel
from learners.sklearn_private import Interval

RIDGES = Interval(Real, 1e-100, None, closed="left")


class StreamingLDA(IncrementalClassifier):
    """Predicts the nearest class mean in the metric of the pooled within-class scatter plus a ridge.

    Classes have equal priors. Neither the order of the rows nor how they are split into calls matters.

    Parameters
    ----------
    ridge : float, default=10.0
        Added to the diagonal of the scatter. The scatter is a sum over rows, so the ridge fades as they accumulate.

    Examples
    --------
    >>> X = [[-9.0, 0.0], [9.0, 0.0], [-3.0, 4.0], [15.0, 4.0]]
    >>> StreamingLDA().fit(X, ["a", "a", "b", "b"]).predict([[9.0, 1.0]]).tolist()
    ['a']
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {"ridge": [RIDGES]}

    def __init__(self, ridge: float = 10.0) -> None:
        self.ridge = ridge

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each class of `classes_`, for each row, if classes are Gaussians of one covariance."""
        return softmax(self._class_scores(X), axis=1)

    def _score_scale(self) -> float:
        """From the scatter to the covariance."""
        return max(1.0, float(self._model.statistics.counts.sum()) - len(self.classes_))

    def _blueprint(self) -> Blueprint:
        return Blueprint(ScatterModel, {"ridge": self.ridge})
