"""Where an order comes from, and the plain sources: chance, the list of all orders, and the user."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.common.identity import random_stream
from sweeps.orders.schedule import ROW_RULES, Schedule
from sweeps.orders.space import OrderSpace
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.model import SearchSpec
from sweeps.store.trial import CONFIRMATION, ENUMERATED, RERUN, Columns
from sweeps.training.learner import Learner


class NoOrderError(Exception):
    """A source could not find its order. Its trials fail, and the others go on."""


@dataclass(frozen=True)
class StepPlan:
    """How any order is cut into steps, and which classes must come first.

    What an order arranges are its *items*: classes, domains, or fixed tasks.
    """

    sizes: tuple[int, ...]
    within_step: str
    increment: int = 1  # 0 if the steps follow no such rule
    knn_settings: object = None  # JSON values: all that the kNN bounds depend on, beyond the rows
    first: tuple[int, ...] | None = None
    easiest_first: bool = False  # by their kNN bound
    start: int | None = None  # its position in orders.initial
    search: SearchSpec = field(default_factory=SearchSpec)
    tasks: tuple[tuple[int, ...], ...] = ()  # the classes of each item, if those are tasks

    @property
    def n_items(self) -> int:
        return sum(self.sizes)

    @property
    def layout(self) -> object:
        """What tells its steps from others that start alike, as ids hold it."""
        return self.tasks or self.increment or self.sizes

    def item_of_unit(self) -> Ints:
        return Schedule(self.tasks).step_of_unit() if self.tasks else np.arange(self.n_items)

    def space(self, first: tuple[int, ...]) -> OrderSpace:
        return OrderSpace(self.sizes, first, ROW_RULES[self.within_step].by_class)

    def first_classes(self, training: TrainingSet) -> tuple[int, ...] | None:
        if self.easiest_first:
            return training.knn_finder.find("greedy", self.sizes[0], self.increment).initial
        return self.first

    def schedule(self, items: Sequence[int], shuffle: int = 0) -> Schedule:
        if self.tasks:
            return Schedule(tuple(self.tasks[item] for item in items), shuffle, ROW_RULES[self.within_step])
        return Schedule.cut(items, self.sizes, shuffle, self.within_step)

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

    origin: ClassVar[str] = "curriculum"  # the column `order_source`; "curriculum" and "fixed" are reported by name
    per_learner: ClassVar[bool] = False
    uses_neighbours: ClassVar[bool] = False  # then the rows are checked for a neighbour table, before any work

    @property
    def order_id(self) -> str:
        return self.name if self.plan.start is None else f"start-{self.plan.start}/{self.name}"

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
    """The items, and the rows within each step, in the random order of this number."""

    number: int
    origin = "random"

    def identity(self) -> object:
        return self.plan.identity(self.number)

    def resolve(self, training: TrainingSet, learner: Learner) -> Schedule:
        first = self.plan.first_classes(training) or ()
        shuffled = random_stream(training.seed, "class order", self.number).permutation(self.plan.n_items)
        return self.plan.schedule([*first, *(index for index in shuffled.tolist() if index not in first)], self.number)


@dataclass(frozen=True, eq=False, slots=True)
class EnumeratedOrder(OrderSource):
    """One of all possible orders, with the shuffle of its number."""

    number: int
    ranks: tuple[int, ...]  # of its items among those that the start leaves free
    origin = ENUMERATED

    def identity(self) -> object:
        return self.origin, self.plan.identity(self.number, self.ranks)

    def resolve(self, training: TrainingSet, learner: Learner) -> Schedule:
        first = self.plan.first_classes(training) or ()
        free = self.plan.space(first).free
        return self.plan.schedule([*first, *(free[rank] for rank in self.ranks)], self.number)


@dataclass(frozen=True, eq=False)
class FixedOrder(OrderSource):
    """The items in a given order."""

    items: tuple[int, ...]
    origin = "fixed"

    def identity(self) -> object:
        return self.plan.identity(fixed=self.items)

    def resolve(self, training: TrainingSet, learner: Learner) -> Schedule:
        return self.plan.schedule(self.items)


@dataclass(frozen=True, eq=False)
class Reshuffled(OrderSource):
    """Another source's steps, with a shuffle of their rows that no trial of that source has."""

    source: OrderSource
    shuffle: int
    origin = CONFIRMATION
    per_learner = True

    def identity(self) -> object:
        return self.origin, self.source.identity(), self.shuffle

    def suits(self, learner: Learner) -> bool:
        return self.source.suits(learner)

    def resolve(self, training: TrainingSet, learner: Learner) -> Schedule:
        return replace(self.source.resolve(training, learner), shuffle=self.shuffle)


class Rerun(Reshuffled):
    """The same, to measure what chance alone does to an order's score."""

    origin = RERUN
