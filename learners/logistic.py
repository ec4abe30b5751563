"""Softmax regression by stochastic gradient descent, the second learner of Wenzel and Förstner (2009)."""

import math
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from learners.arrays import Floats, Ints, dot, kernel, widened
from learners.base import IncrementalClassifier
from learners.model import LARGEST_FEATURE, Model, Rule
from learners.running_statistics import Arrivals, Spread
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

    def _new_model(self, n_classes: int, n_features: int) -> "SoftmaxModel":
        return SoftmaxModel(n_classes, n_features, learning_rate=self.learning_rate, l2=self.l2)


class SoftmaxModel(Model):
    learning_rate: float | str
    l2: float

    def __init__(self, n_classes: int, n_features: int, **settings: Any) -> None:
        super().__init__(n_classes, n_features, **settings)
        self.weights = np.zeros((n_classes, n_features))
        self.intercepts = np.zeros(n_classes)

    def rate(self, spread: Spread) -> Floats:
        if self.learning_rate == "auto":
            return 2 / (1 + spread.power)
        return np.full_like(spread.power, self.learning_rate)

    def widen(self, positions: Ints, n_classes: int) -> None:
        super().widen(positions, n_classes)
        self.weights = widened(self.weights, positions, n_classes)
        self.intercepts = widened(self.intercepts, positions, n_classes)

    def learn_block(self, X: Floats, codes: Ints) -> tuple[Arrivals, Floats, Floats]:
        """Also returns each row's weight decay, and the multiple of the row that each class's weights gained."""
        arrivals = self.admit(X, codes)
        rates = self.rate(arrivals.spread)
        decays, gains = np.maximum(0.0, 1 - rates * float(self.l2)), np.zeros(arrivals.rankings.shape)
        _descend(X, codes, arrivals.rankings, arrivals.n_taught, self.weights, self.intercepts, rates, decays, gains)
        return arrivals, decays, gains

    def solve(self, classes: Ints) -> Rule:
        return Rule(classes, self.weights[classes], np.zeros(self.weights.shape[1]), self.intercepts[classes])

    def typical_score(self, spread: Spread) -> Floats:
        return self.rate(spread) * (1 + spread.power)


@kernel
def _descend(
    X: Floats,
    codes: Ints,
    rankings: Ints,
    n_taught: Ints,
    weights: Floats,
    intercepts: Floats,
    rates: Floats,
    decays: Floats,
    gains: Floats,
) -> None:
    for t in range(len(X)):
        # Summing in the order of the ranking keeps even the rounding independent of the labels.
        x, gain, taught = X[t], gains[t], rankings[t, : n_taught[t]]
        rate, decay, top = rates[t], decays[t], -np.inf
        for c in taught:
            gain[c] = dot(weights[c], x) + intercepts[c]
            if gain[c] > top:
                top = gain[c]
        total = 0.0
        for c in taught:
            gain[c] = math.exp(gain[c] - top)
            total += gain[c]
        for c in taught:
            step = rate * ((1.0 if c == codes[t] else 0.0) - gain[c] / total)
            gain[c] = step
            intercepts[c] += step
            for j in range(len(x)):
                weights[c, j] = decay * weights[c, j] + step * x[j]
