"""Class orders: what all their sources share, and the random and the fixed ones."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from sweeps.common.identity import random_stream
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import OrderSource
from sweeps.orders.training_set import TrainingSet
from sweeps.training.learner import Learner


@dataclass(frozen=True)
class StepPlan:
    """How any order of the classes is cut into steps, and which classes must come first."""

    sizes: tuple[int, ...]
    increment: int
    within_step: str
    knn_settings: object  # JSON values: all that the kNN bounds depend on, beyond the rows
    first: tuple[int, ...] | None = None
    easiest_first: bool = False  # by their kNN bound
    start: int | None = None  # its position in orders.initial

    def first_classes(self, training: TrainingSet) -> tuple[int, ...] | None:
        if self.easiest_first:
            return training.knn_finder.find("greedy", self.sizes[0], self.increment).initial
        return self.first

    def identity(
        self, number: int = 0, fixed: Sequence[int] | None = None, curriculum: str | None = None, *, knn: bool = False
    ) -> tuple[object, object]:
        """A source's identity, in the layout that stored ids hold. The sizes of later steps enter an id elsewhere."""
        start = self.sizes[0], self.first, self.easiest_first
        return (start, number, fixed, curriculum), self.knn_settings if knn or self.easiest_first else None


@dataclass(frozen=True, eq=False, slots=True)
class ClassOrderSource(OrderSource):
    """A source that orders the classes, and leaves the steps to its plan."""

    plan: StepPlan

    @abstractmethod
    def classes(self, training: TrainingSet, learner: Learner) -> Sequence[int]:
        """Every class index once, starting with `plan.first_classes(training)` if there are any."""

    @property
    def shuffle(self) -> int:
        return 0

    @property
    def start(self) -> int | None:
        return self.plan.start

    @property
    def n_steps(self) -> int:
        return len(self.plan.sizes)

    @property
    def uses_neighbours(self) -> bool:
        return self.plan.easiest_first

    def resolve(self, training: TrainingSet, learner: Learner) -> Schedule:
        return Schedule.cut(self.classes(training, learner), self.plan.sizes, self.shuffle, self.plan.within_step)


@dataclass(frozen=True, eq=False, slots=True)
class RandomOrder(ClassOrderSource):
    number: int
    origin = "random"

    @property
    def identity(self) -> object:
        return self.plan.identity(self.number)

    @property
    def shuffle(self) -> int:
        return self.number

    def classes(self, training: TrainingSet, learner: Learner) -> Sequence[int]:
        first = self.plan.first_classes(training) or ()
        shuffled = random_stream(training.seed, "class order", self.number).permutation(len(training.classes))
        return [*first, *(index for index in shuffled.tolist() if index not in first)]


@dataclass(frozen=True, eq=False)
class FixedOrder(ClassOrderSource):
    order: tuple[int, ...]
    origin = "fixed"

    @property
    def identity(self) -> object:
        return self.plan.identity(fixed=self.order)

    def classes(self, training: TrainingSet, learner: Learner) -> Sequence[int]:
        return self.order
