"""Where an order comes from, and the plain sources: chance, the list of all orders, and the user."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import ClassVar

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import random_stream
from sweeps.orders.constraints import Constraints
from sweeps.orders.row_rules import ROW_RULES, RowRule
from sweeps.orders.schedule import Schedule
from sweeps.orders.space import OrderSpace
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.model import SearchSpec
from sweeps.store.trial import CONFIRMATION, ENUMERATED, RERUN, Columns
from sweeps.training.learner import Learner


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
    has_steps: bool = True  # else an order is one stream of rows
    is_lower_better: bool = False  # of the scores that a search looks at
    constraints: Constraints = field(default_factory=Constraints)

    @property
    def n_items(self) -> int:
        return sum(self.sizes)

    @property
    def row_rule(self) -> RowRule:
        return ROW_RULES[self.within_step]

    @property
    def uses_neighbours(self) -> bool:
        return self.easiest_first or self.row_rule.uses_neighbours

    def item_of_unit(self) -> Ints:
        return Schedule(self.tasks).step_of_unit() if self.tasks else np.arange(self.n_items)

    def space(self, first: tuple[int, ...] = ()) -> OrderSpace:
        return OrderSpace(self.sizes, first, self.row_rule.by_class, self.constraints)

    def first_classes(self, training: TrainingSet) -> tuple[int, ...] | None:
        if self.easiest_first:
            return training.knn_finder.find("greedy", self.sizes[0], self.increment).initial
        return self.first

    def ranks(self, training: TrainingSet) -> Floats | None:
        """Each training row's rank, if the rows within a step are sorted."""
        if self.row_rule.rank is None:
            return None
        key = "ranks", self.within_step
        if key not in training.found:
            training.found[key] = self.row_rule.rank(training)
        return training.found[key]

    def schedule(self, items: Sequence[int], shuffle: int | None = 0, ranks: Floats | None = None) -> Schedule:
        steps = tuple(self.tasks[item] for item in items) if self.tasks else Schedule.cut(items, self.sizes).steps
        rule = self.row_rule
        is_stream = rule.by_class or not self.has_steps
        return Schedule(steps, shuffle, ranks, rule.classes_take_turns, rule.by_class, is_stream)

    def identity(self) -> object:
        """JSON values for all that it adds to a schedule."""
        knn_settings = self.knn_settings if self.uses_neighbours else None
        constraints = astuple(self.constraints) if self.constraints else ()
        return self.sizes, self.tasks, self.within_step, self.first, self.easiest_first, knn_settings, *constraints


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
    def split(self) -> int:
        """The number of the split whose training rows it orders."""
        return 0

    @property
    def round(self) -> int:
        """Its trials run only once those of all earlier rounds are stored."""
        return 0

    def seed_number(self, repeat: int) -> int:
        """That of its learner's seed. A scenario has repeats or splits, never both."""
        return repeat + self.split

    @property
    def order_id(self) -> str:
        return self.name if self.plan.start is None else f"start-{self.plan.start}/{self.name}"

    @abstractmethod
    def identity(self) -> object:
        """JSON values that decide the order, together with the plan, the training rows and the learner."""

    @abstractmethod
    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        """The steps, which start with `plan.first_classes`. Heavy work goes through `training.cached_map`.

        `learner` is given if the source is `per_learner`.
        """

    def schedule(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        """The steps, with the order of the rows within them."""
        schedule = self.resolve(training, learner)
        ranks = self.plan.ranks(training)
        return schedule if ranks is None else replace(schedule, ranks=ranks)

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
        return self.origin, self.number

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        first = self.plan.first_classes(training) or ()
        random = random_stream(training.seed, "class order", self.number)
        # Without constraints it is drawn among all items, so a number gives every start the same order of the others.
        order = self.plan.space(first if self.plan.constraints else ()).draw(random)
        return self.plan.schedule(self.plan.space(first).starting_with_first(order), self.number)


class BalancedOrder(RandomOrder):
    """A random order that is part of a Williams square. Each has a seed of its own, so their mean is over seeds too."""

    def identity(self) -> object:
        return "balanced", self.number

    def seed_number(self, repeat: int) -> int:
        return -1 - self.number

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        space = self.plan.space(self.plan.first_classes(training) or ())
        return self.plan.schedule(
            space.balanced(self.number, random_stream(training.seed, "balanced orders")), self.number
        )


@dataclass(frozen=True, eq=False, slots=True)
class EnumeratedOrder(OrderSource):
    """One of all possible orders, with the shuffle of its number."""

    number: int
    places: tuple[int, ...]  # of its items among those that the start leaves free
    origin = ENUMERATED

    def identity(self) -> object:
        return self.origin, self.number, self.places

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        first = self.plan.first_classes(training) or ()
        free = self.plan.space(first).free
        return self.plan.schedule([*first, *(free[place] for place in self.places)], self.number)


@dataclass(frozen=True, eq=False)
class FixedOrder(OrderSource):
    """The items in a given order."""

    items: tuple[int, ...]
    origin = "fixed"

    def identity(self) -> object:
        return self.origin, self.items

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        return self.plan.schedule(self.items)


@dataclass(frozen=True, eq=False)
class Reshuffled(OrderSource):
    """Another source's steps, with a shuffle of their rows that no trial of that source has."""

    source: OrderSource
    shuffle: int | None  # None keeps the source's own
    origin = CONFIRMATION
    per_learner = True

    def identity(self) -> object:
        return self.origin, self.source.identity(), self.shuffle

    def suits(self, learner: Learner) -> bool:
        return self.source.suits(learner)

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        schedule = self.source.resolve(training, learner)
        return schedule if self.shuffle is None else replace(schedule, shuffle=self.shuffle)


class Rerun(Reshuffled):
    """An order that is run once more, to measure what chance alone does to its score."""

    origin = RERUN
