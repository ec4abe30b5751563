"""Softmax regression by stochastic gradient descent, the second learner of Wenzel and Förstner (2009)."""

from numbers import Real
from typing import ClassVar

from numpy.typing import ArrayLike
from scipy.special import softmax

from learners.arrays import Floats
from learners.base import IncrementalClassifier
from learners.model import LARGEST_FEATURE, Blueprint
from learners.models.softmax import SoftmaxModel
from learners.sklearn_private import Interval, StrOptions


class OnlineLogisticRegression(IncrementalClassifier):
    """One gradient step per row, on a softmax over the classes taught so far.

    The order of the rows matters; how they are split into calls does not.

    Parameters
    ----------
    learning_rate : float or "auto", default="auto"
        A constant step size. "auto" takes 2 / (1 + the mean squared length of the rows so far).
    l2 : float, default=1e-4
        Weight decay: each step first multiplies the weights, but not the intercepts, by `1 - learning_rate * l2`.

    Examples
    --------
    >>> model = OnlineLogisticRegression().partial_fit([[-1.0], [1.0], [-2.0]], ["low", "high", "low"])
    >>> model.predict([[-3.0], [3.0]]).tolist()
    ['low', 'high']
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {
        "learning_rate": [Interval(Real, 0, LARGEST_FEATURE, closed="right"), StrOptions({"auto"})],
        "l2": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(self, learning_rate: float | str = "auto", l2: float = 1e-4) -> None:
        self.learning_rate = learning_rate
        self.l2 = l2

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each class of `classes_`, for each row."""
        return softmax(self._class_scores(X), axis=1)

    def _blueprint(self) -> Blueprint:
        return Blueprint(SoftmaxModel, {"learning_rate": self.learning_rate, "l2": self.l2})
