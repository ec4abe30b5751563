"""The nearest class mean, the simplest learner that order cannot affect."""

from typing import ClassVar

from learners.base import IncrementalClassifier
from learners.model import Blueprint
from learners.models.mean import MeanModel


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

    def _blueprint(self) -> Blueprint:
        return Blueprint(MeanModel, {})
