"""All orders of some items in given steps: to draw, to count, to list and to search among."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.orders.constraints import Constraints, Placements, placements_of

Order = tuple[int, ...]
_UNCOUNTED = 10**18


@dataclass(frozen=True)
class OrderSpace:
    """All ways to deal the items into steps of these sizes. Orders that teach the same are spelt the same.

    >>> list(OrderSpace([2, 1]).all())
    [(0, 1, 2), (0, 2, 1), (1, 2, 0)]
    """

    sizes: Sequence[int]
    first: Order = ()  # the classes of the first step, if they are given
    sequenced: bool = False  # the order within a step matters too
    constraints: Constraints = field(default_factory=Constraints)

    @property
    def free(self) -> list[int]:
        return sorted(set(range(sum(self.sizes))).difference(self.first))

    @property
    def count(self) -> int:
        """Where constraints allow too many to list, it is just some huge number."""
        within_steps = math.prod(map(math.factorial, self.sizes[bool(self.first) :]))
        if not self.constraints:
            return math.factorial(len(self.free)) // (1 if self.sequenced else within_steps)
        if self._placements.listed is None:
            return _UNCOUNTED
        return sum(count for _, count in self._placements.listed) * (within_steps if self.sequenced else 1)

    @property
    def _placements(self) -> Placements:
        return placements_of(tuple(self.sizes), self.first, self.constraints)

    def allows(self, order: Sequence[int]) -> bool:
        """Whether it holds each item once, starts with `first`, and meets the constraints."""
        if sorted(order) != list(range(sum(self.sizes))) or set(order[: len(self.first)]) != set(self.first):
            return False
        return bool(self.constraints.hold(self.step_of(tuple(order))))

    def draw(self, random: np.random.Generator) -> Order:
        """An order at random, with its steps shuffled too. All allowed orders are equally likely."""
        shuffled = random.permutation(self.free).astype(np.int64)
        if self.constraints:
            steps = self._placements.draw(random)
            others = random.permutation(np.repeat(np.arange(len(self.sizes)), self._placements.room(steps)))
            shuffled = shuffled[np.argsort(self._with_others(steps, others)[shuffled], kind="stable")]
        return (*self.first, *shuffled.tolist())

    def _with_others(self, steps: Ints, of_others: Ints) -> Ints:
        """Each item's step, from those of the constrained groups and those of all other items."""
        step_of = np.full(sum(self.sizes), -1)
        step_of[self._placements.items] = steps[self._placements.group_of_item]
        step_of[step_of < 0] = of_others
        return step_of

    def balanced(self, number: int, random: np.random.Generator) -> Order:
        """Row `number` of a Williams square, under a random naming of the items, and of further squares after it.

        In each square an item stands once in every place. It also follows every other item once, or with an odd
        number of items twice in two squares, of which the second is the first in reverse. Each row alone is a random
        order. The same `random` must be given for every number. Under constraints, the rows are plain draws.
        """
        if self.constraints:
            return self.draw(random.spawn(number + 1)[number])
        size = len(self.free)
        if not size:
            return self.first
        square, row = divmod(number, size)
        naming, is_reversed = divmod(square, 2) if size % 2 else (square, 0)
        names = random.spawn(naming + 1)[naming].permutation(self.free)
        places = np.arange(size)
        zigzag = np.where(places % 2, (places + 1) // 2, -places // 2)  # 0, 1, -1, 2, -2 and so on
        order = names[(row + zigzag) % size].tolist()
        return (*self.first, *(order[::-1] if is_reversed else order))

    def neighbours(self, order: Order, count: int, random: np.random.Generator) -> Ints:
        """A row for each of so many orders in which two items have changed places, or one has moved.

        Those that break a constraint are left out.
        """
        n_first = len(self.first)
        source, target = random.integers(n_first, len(order), (2, count, 1))
        places = np.arange(len(order))
        is_between = (np.minimum(source, target) <= places) & (places <= np.maximum(source, target))
        moved = np.where(is_between, places + np.sign(target - source), places)
        swapped = np.where(places == source, target, places)
        taken = np.where(random.random((count, 1)) < 0.5, moved, swapped)
        orders = np.array(order)[np.where(places == target, source, taken)]
        return orders[self.constraints.hold(self.step_of(orders))] if self.constraints else orders

    def starting_with_first(self, order: Order) -> Order:
        """An order of all items, with those of `first` moved to its start."""
        return (*self.first, *(item for item in order if item not in self.first))

    def step_of(self, order: Order | Ints) -> Ints:
        """Each item's step. An array may have a row for each of several orders."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)[np.argsort(order)]

    def arranged(self, free: Sequence[int], step_of: Ints | None = None) -> Order:
        """The one spelling of the order with these free classes, or of the order that moves them to these steps."""
        order = (*self.first, *free)
        steps = self.step_of(order) if step_of is None else step_of
        return (*self.first, *sorted(free, key=lambda unit: (steps[unit], 0 if self.sequenced else unit)))

    def all(self) -> Iterator[Order]:
        if self.constraints:
            return self._all_within_constraints()

        def completions(left: list[int], sizes: Sequence[int]) -> Iterator[Order]:
            choose = itertools.permutations if self.sequenced else itertools.combinations
            for step in choose(left, sizes[0]) if sizes else [()]:
                rest = [unit for unit in left if unit not in step]
                yield from ((*step, *later) for later in (completions(rest, sizes[1:]) if rest else [()]))

        return ((*self.first, *order) for order in completions(self.free, self.sizes[bool(self.first) :]))

    def _all_within_constraints(self) -> Iterator[Order]:
        assert self._placements.listed is not None
        for steps, _ in self._placements.listed:
            others = OrderSpace(self._placements.room(steps).tolist())
            for dealt in others.all():
                step_of = self._with_others(steps, others.step_of(dealt))
                by_step = [
                    np.flatnonzero(step_of == step).tolist() for step in range(bool(self.first), len(self.sizes))
                ]
                spellings = [itertools.permutations(items) if self.sequenced else [items] for items in by_step]
                yield from ((*self.first, *itertools.chain(*each)) for each in itertools.product(*spellings))
