"""Which items must come before others, or in one step with them; and the steps that this leaves them."""

import graphlib
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from sweeps.common.arrays import Ints

MOST_LISTED = 40_320  # orders
_FEW_PLACEMENTS = 2000  # are listed, however many orders they stand for
_TRIES_TO_LIST = 300_000  # of a group in a step
_TRIES_TO_FIND = 5000
_FRESH_STARTS = 20
_SECONDS_TO_EXPLAIN = 2


@dataclass(frozen=True)
class Constraints:
    before: tuple[tuple[int, int], ...] = ()  # the first comes in an earlier step than the second
    together: tuple[tuple[int, ...], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.before or self.together)

    def hold(self, step_of: Ints) -> np.ndarray:
        """For each item's step, or for each row of such."""
        holds = np.ones(step_of.shape[:-1], bool)
        for earlier, later in self.before:
            holds &= step_of[..., earlier] < step_of[..., later]
        for items in self.together:
            holds &= np.ptp(step_of[..., list(items)], axis=-1) == 0
        return holds

    def each_alone(self) -> list[Self]:
        pairs = [replace(self, before=(pair,), together=()) for pair in self.before]
        return pairs + [replace(self, before=(), together=(items,)) for items in self.together]

    def without(self, others: "Constraints") -> Self:
        before = tuple(pair for pair in self.before if pair not in others.before)
        return replace(
            self, before=before, together=tuple(each for each in self.together if each not in others.together)
        )

    def group_of(self, n_items: int) -> Ints:
        """A number for each item, which those share that must be in one step."""
        numbers = np.arange(n_items)
        for items in self.together:
            numbers[np.isin(numbers, numbers[list(items)])] = numbers[items[0]]
        return numbers


class Placements:
    """The ways to give a step to each *group*: the items that constraints tie together, or one that they name alone.

    The other items fill the room that is left. The given first step counts as a group.
    """

    def __init__(self, sizes: Sequence[int], first: Sequence[int], constraints: Constraints) -> None:
        self.step_sizes = np.array(sizes)
        ties = replace(constraints, together=(*constraints.together, tuple(first))) if first else constraints
        self.items = np.unique([*itertools.chain(*ties.before, *ties.together)])
        self.group_of_item = np.unique(ties.group_of(sum(sizes))[self.items], return_inverse=True)[1]
        self.group_sizes = np.bincount(self.group_of_item)
        group_of = dict(zip(self.items.tolist(), self.group_of_item.tolist(), strict=True))
        self.earlier: list[list[int]] = [[] for _ in self.group_sizes]  # the groups that each must follow
        for earlier, later in constraints.before:
            self.earlier[group_of[later]].append(group_of[earlier])
        self.lowest = np.full(len(self.earlier), int(bool(first)))
        self.highest = np.full(len(self.earlier), len(sizes) - 1)
        if first:
            self.lowest[group_of[first[0]]] = self.highest[group_of[first[0]]] = 0
        self._may_exist = self._narrow_windows() and self._windows_have_room()

    @cached_property
    def example(self) -> Ints | None:
        """Each group's step in one placement, or None if none is found."""
        for start in range(_FRESH_STARTS if self._may_exist else 0):
            random = np.random.default_rng(start) if start else None
            outcomes = list(itertools.islice(self._search(_TRIES_TO_FIND + len(self.earlier), random), 1))
            if not outcomes:  # it has tried everything
                return None
            if outcomes[0] is not None:
                return outcomes[0]
        return None

    @cached_property
    def listed(self) -> list[tuple[Ints, int]] | None:
        """All placements, each with the number of orders that it stands for. None if there are too many."""
        listed: list[tuple[Ints, int]] = []
        n_orders = 0
        for steps in self._search(_TRIES_TO_LIST, None) if self._may_exist else ():
            if steps is None or (n_orders > MOST_LISTED and len(listed) > _FEW_PLACEMENTS):
                return None
            room = self.room(steps)
            count = math.factorial(room.sum()) // math.prod(map(math.factorial, room[room > 1]))
            listed.append((steps, count))
            n_orders += count
        return listed

    @cached_property
    def _chances(self) -> np.ndarray:
        counts = [count for _, count in self.listed or ()]
        total = sum(counts)
        return np.array([count / total for count in counts])

    def room(self, steps: Ints) -> Ints:
        """What the groups leave of each step."""
        return self.step_sizes - np.bincount(steps[self.group_of_item], minlength=len(self.step_sizes))

    def draw(self, random: np.random.Generator) -> Ints:
        """Each group's step, as in an order that is drawn evenly from the allowed ones."""
        if self.listed:
            return self.listed[random.choice(len(self.listed), p=self._chances)][0]
        from sweeps.orders.markov_chain import shuffled_steps

        assert self.example is not None
        room = self.room(self.example)
        return shuffled_steps(self.example, room, self.group_sizes, self._links, self.lowest, self.highest, random)

    @cached_property
    def _links(self) -> Ints:
        """Sorted rows of a group, another one, and 1 if that must come later or else -1."""
        pairs = [(earlier, later) for later, own in enumerate(self.earlier) for earlier in own]
        links = [(earlier, later, 1) for earlier, later in pairs] + [(later, earlier, -1) for earlier, later in pairs]
        return np.array(sorted(links), np.int64).reshape(-1, 3)

    def _narrow_windows(self) -> bool:
        """Bring each group's lowest and highest step in line with the others'. False if one is left with none."""
        try:
            sequence = list(graphlib.TopologicalSorter(dict(enumerate(self.earlier))).static_order())
        except graphlib.CycleError:
            return False
        for group in sequence:
            lowest = max([self.lowest[group], *(self.lowest[self.earlier[group]] + 1)])
            is_large_enough = self.step_sizes[lowest:] >= self.group_sizes[group]
            if not is_large_enough.any():
                return False
            self.lowest[group] = lowest + is_large_enough.argmax()
        for group in reversed(sequence):
            earlier = self.earlier[group]
            self.highest[earlier] = np.minimum(self.highest[earlier], self.highest[group] - 1)
        return bool((self.lowest <= self.highest).all())

    def _windows_have_room(self) -> bool:
        """Whether every stretch of steps can hold the groups that must lie within it."""
        ends = np.cumsum([0, *self.step_sizes])
        for lowest in np.unique(self.lowest):
            is_later = self.lowest >= lowest
            needed = np.bincount(self.highest[is_later], self.group_sizes[is_later], len(self.step_sizes)).cumsum()
            if (needed > ends[1:] - ends[lowest])[lowest:].any():
                return False
        return True

    def _search(self, n_tries: int, random: np.random.Generator | None) -> Iterator[Ints | None]:
        """Every placement by backtracking, the most urgent group first. None ends them if the tries run out."""
        sequence = np.lexsort((-self.group_sizes, self.highest)).tolist()
        room, steps = self.step_sizes.copy(), np.full(len(sequence), -1)

        def choices(group: int) -> Iterator[int]:
            lowest = max([self.lowest[group], *(steps[self.earlier[group]] + 1)])
            fitting = lowest + np.flatnonzero(room[lowest : self.highest[group] + 1] >= self.group_sizes[group])
            return iter((random.permutation(fitting) if random else fitting).tolist())

        stack = [choices(sequence[0])]
        for _ in range(n_tries):
            group = sequence[len(stack) - 1]
            if steps[group] >= 0:
                room[steps[group]] += self.group_sizes[group]
            steps[group] = next(stack[-1], -1)
            if steps[group] < 0:
                stack.pop()
                if not stack:
                    return
                continue
            room[steps[group]] -= self.group_sizes[group]
            if len(stack) == len(sequence):
                yield steps.copy()
            else:
                stack.append(choices(sequence[len(stack)]))
        yield None


@lru_cache(maxsize=16)
def placements_of(sizes: tuple[int, ...], first: tuple[int, ...], constraints: Constraints) -> Placements:
    return Placements(sizes, first, constraints)


def find_conflict(sizes: tuple[int, ...], first: tuple[int, ...], constraints: Constraints) -> Constraints | None:
    """As few of the constraints as no order meets, or None if one meets them all."""
    if not constraints or placements_of(sizes, first, constraints).example is not None:
        return None
    deadline = time.monotonic() + _SECONDS_TO_EXPLAIN
    for each in constraints.each_alone():
        rest = constraints.without(each)
        if rest and time.monotonic() < deadline and Placements(sizes, first, rest).example is None:
            constraints = rest
    return constraints
