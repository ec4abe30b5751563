"""Where an order comes from, and the two plain sources: chance and the user."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from sweeps.common.identity import random_stream
from sweeps.orders.schedule import Schedule
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.model import SearchSpec
from sweeps.store.trial import Columns
from sweeps.training.learner import Learner


class NoOrderError(Exception):
    """A source could not find its order. Its trials fail, and the others go on."""


@dataclass(frozen=True)
class StepPlan:
    """How any order of the classes is cut into steps, and which classes must come first."""

    sizes: tuple[int, ...]
    within_step: str
    increment: int = 1
    knn_settings: object = None  # JSON values: all that the kNN bounds depend on, beyond the rows
    first: tuple[int, ...] | None = None
    easiest_first: bool = False  # by their kNN bound
    start: int | None = None  # its position in orders.initial
    search: SearchSpec = field(default_factory=SearchSpec)

    def first_classes(self, training: TrainingSet) -> tuple[int, ...] | None:
        if self.easiest_first:
            return training.knn_finder.find("greedy", self.sizes[0], self.increment).initial
        return self.first

    def schedule(self, classes: Sequence[int], shuffle: int = 0) -> Schedule:
        return Schedule.cut(classes, self.sizes, shuffle, self.within_step)

    def identity(
        self, number: int = 0, fixed: Sequence[int] | None = None, curriculum: str | None = None, *, knn: bool = False
    ) -> tuple[object, object]:
        """A source's identity, in the layout that stored ids hold. The sizes of later steps enter an id elsewhere."""
        start = self.sizes[0], self.first, self.easiest_first
        return (start, number, fixed, curriculum), self.knn_settings if knn or self.easiest_first else None


@dataclass(frozen=True, eq=False, slots=True)
class OrderSource(ABC):
    """A named way to get a schedule.

    It is made while a sweep is planned, and must cost nothing then. `resolve` is called later, on the driver, and only
    if a trial of it is pending: once for each feature setting, and with `per_learner` once for each learner too.
    """

    name: str
    plan: StepPlan

    origin: ClassVar[str] = "curriculum"  # the column `order_source`; all but "random" are reported by name
    per_learner: ClassVar[bool] = False
    uses_neighbours: ClassVar[bool] = False  # then the rows are checked for a neighbour table, before any work

    @abstractmethod
    def identity(self) -> object:
        """JSON values that, with the training rows and the learner, decide the schedule. Trial ids hold them."""

    @abstractmethod
    def resolve(self, training: TrainingSet, learner: Learner) -> Schedule:
        """The schedule, which starts with `plan.first_classes`. Heavy work goes through `training.cached_map`."""

    def suits(self, learner: Learner) -> bool:
        return True

    def tables(self, training: TrainingSet, learner: Learner, repeat: int) -> dict[str, Columns]:
        """Rows to store with its trial of this repeat, on how the schedule was found."""
        return {}


@dataclass(frozen=True, eq=False, slots=True)
class RandomOrder(OrderSource):
    """The classes, and the rows within each step, in the random order of this number."""

    number: int
    origin = "random"

    def identity(self) -> object:
        return self.plan.identity(self.number)

    def resolve(self, training: TrainingSet, learner: Learner) -> Schedule:
        first = self.plan.first_classes(training) or ()
        shuffled = random_stream(training.seed, "class order", self.number).permutation(len(training.classes))
        return self.plan.schedule([*first, *(index for index in shuffled.tolist() if index not in first)], self.number)


@dataclass(frozen=True, eq=False)
class FixedOrder(OrderSource):
    """The classes in a given order."""

    classes: tuple[int, ...]
    origin = "fixed"

    def identity(self) -> object:
        return self.plan.identity(fixed=self.classes)

    def resolve(self, training: TrainingSet, learner: Learner) -> Schedule:
        return self.plan.schedule(self.classes)
