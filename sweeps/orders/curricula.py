"""Class orders that keep a cost of the classes taught so far low, or high (Wenzel and Förstner 2009)."""

from dataclasses import dataclass
from typing import ClassVar

from bounds.curricula import Curriculum
from sweeps.orders.finder import CachedFinder, Method, curricula_columns, method_name
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import OrderSource
from sweeps.orders.training_set import TrainingSet
from sweeps.store.trial import Columns
from sweeps.training.learner import Learner


@dataclass(frozen=True, eq=False)
class KnnCurriculum(OrderSource):
    """Its cost is the kNN bound on the Bayes error, which is the same for all learners."""

    method: Method
    uses_neighbours = True
    suffix: ClassVar[str] = ""  # of its `method` in the table `curricula`

    def identity(self) -> object:
        return self.name, self.plan.knn_settings if self.uses_neighbours else None

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        return self.plan.schedule(self._find(training, learner).order)

    def tables(self, training: TrainingSet, learner: Learner, repeat: int) -> dict[str, Columns]:
        found = self._find(training, learner)
        k = training.bounds.k[0] if self.uses_neighbours else None
        named = [(method_name(self.method, found) + self.suffix, found)]
        return {"curricula": curricula_columns(named, training.classes, training.features, k, self.plan.increment)}

    def _find(self, training: TrainingSet, learner: Learner | None) -> Curriculum:
        first = self.plan.first_classes(training)
        return self._finder(training, learner).find(self.method, self.plan.sizes[0], self.plan.increment, first)

    def _finder(self, training: TrainingSet, learner: Learner | None) -> CachedFinder:
        return training.knn_finder


class CvCurriculum(KnnCurriculum):
    """Its cost is the learner's own cross-validated error, which a set of classes has only if order is ignored."""

    suffix = "-cv"
    per_learner = True
    uses_neighbours = False

    def suits(self, learner: Learner) -> bool:
        return learner.ignores_order

    def _finder(self, training: TrainingSet, learner: Learner | None) -> CachedFinder:
        assert learner is not None
        return training.cv_finder(learner)
