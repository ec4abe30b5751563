"""What a curriculum is: an initial set of classes, then steps of a fixed number of classes, each with a cost."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bounds.arrays import check_classes, check_count


@dataclass(frozen=True)
class Curriculum:
    """An order of class indices. The classes of one step are listed in ascending order.

    Attributes
    ----------
    initial
        The classes of the first step.
    added
        The later classes, in their order.
    step_costs
        The cost of the initial set, and then that of all classes taught after each step.
    proven
        Whether no order has a lower total or, for a worst order, a higher one.
    n_ties
        The number of tied starts of a greedy search.
    """

    initial: tuple[int, ...]
    added: tuple[int, ...]
    step_costs: tuple[float, ...]
    proven: bool
    n_ties: int = 1

    @property
    def order(self) -> tuple[int, ...]:
        """All classes, in their order."""
        return self.initial + self.added

    @property
    def total(self) -> float:
        """The sum of `step_costs`. Totals compare only between orders with equal steps."""
        return math.fsum(self.step_costs)


@dataclass(frozen=True)
class Steps:
    """How many classes are taught by the end of each step, and the initial set if it is given.

    >>> Steps.plan(7, n_initial=2, increment=3).sizes
    (2, 5, 7)
    """

    sizes: tuple[int, ...]
    given: tuple[int, ...]

    @classmethod
    def plan(cls, n_classes: int, n_initial: int, increment: int, initial: Iterable[int] | None = None) -> "Steps":
        """A given `initial` set replaces `n_initial`. The last step may be short."""
        given = () if initial is None else tuple(sorted(check_classes("initial", initial, n_classes)))
        if initial is not None:
            n_initial = len(given)
        check_count("The number of initial classes", n_initial, 1, n_classes)
        check_count("increment", increment, 1)
        return cls((*range(n_initial, n_classes, increment), int(n_classes)), given)

    @property
    def n_classes(self) -> int:
        return self.sizes[-1]

    @property
    def free(self) -> tuple[int, ...]:
        """The classes whose place is open."""
        return tuple(index for index in range(self.n_classes) if index not in self.given)

    def check_order(self, order: Iterable[int]) -> tuple[int, ...]:
        indices = check_classes("order", order, self.n_classes)
        if len(indices) != self.n_classes:
            raise ValueError(f"order must name all {self.n_classes} classes, not {len(indices)}.")
        if set(indices[: len(self.given)]) != set(self.given):
            raise ValueError(f"order must start with the initial classes {list(self.given)}.")
        return indices

    def curriculum(
        self, order: Sequence[int], costs: Iterable[float], *, proven: bool = False, n_ties: int = 1
    ) -> Curriculum:
        spans = zip((0, *self.sizes), self.sizes, strict=False)
        tidy = tuple(int(index) for start, stop in spans for index in sorted(order[start:stop]))
        return Curriculum(tidy[: self.sizes[0]], tidy[self.sizes[0] :], tuple(map(float, costs)), proven, n_ties)
