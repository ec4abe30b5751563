"""The nearest class mean, the simplest learner that order cannot affect."""

from typing import ClassVar

import numpy as np

from learners.arrays import Floats, Ints
from learners.base import IncrementalClassifier
from learners.model import Model, Rule
from learners.running_statistics import Spread


class NearestClassMean(IncrementalClassifier):
    """Predicts the class whose mean is nearest in Euclidean distance.

    Neither the order of the rows nor how they are split into calls matters.

    Examples
    --------
    >>> model = NearestClassMean().partial_fit([[0.0], [2.0]], ["a", "a"]).partial_fit([[5.0]], ["b"])
    >>> model.predict([[2.9], [3.1]]).tolist()
    ['a', 'b']
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {}

    def _new_model(self, n_classes: int, n_features: int) -> "MeanModel":
        return MeanModel(n_classes, n_features)


class MeanModel(Model):
    def learn_block(self, X: Floats, codes: Ints) -> None:
        self.admit(X, codes)

    def solve(self, classes: Ints) -> Rule:
        centre = self.statistics.centre.copy()
        means = self.statistics.means[classes] - centre
        return Rule(classes, means, centre, -0.5 * np.vecdot(means, means))

    def typical_score(self, spread: Spread) -> Floats:
        return spread.variance
