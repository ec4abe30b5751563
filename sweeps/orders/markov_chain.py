"""Draws the steps of constrained groups by the rule of Metropolis, where there are too many placements to list.

A placement stands for as many orders as there are ways to deal the other items into the room that it leaves. So its
weight is 1 / (room₁! room₂! ...).
"""

import math

import numpy as np
from numba import njit

from bounds.compiling import CACHE
from sweeps.common.arrays import Ints

_MOVES_PER_GROUP = 100
_MOVES_PER_SQUARED_DEPTH = 6  # a chain of groups drifts as a whole, by a random walk


def shuffled_steps(
    steps: Ints, room: Ints, sizes: Ints, links: Ints, lowest: Ints, highest: Ints, random: np.random.Generator
) -> Ints:
    """From one placement, as `Placements` describes it."""
    starts = np.searchsorted(links[:, 0], np.arange(len(steps) + 1))
    depth = 1 + int(np.ptp(lowest))
    n_moves = len(steps) * (_MOVES_PER_GROUP + _MOVES_PER_SQUARED_DEPTH * depth**2)
    return _walk(steps.copy(), room.copy(), sizes, links, starts, lowest, highest, n_moves, random)


@njit(cache=CACHE)
def _window(group: int, steps: Ints, links: Ints, starts: Ints, lowest: Ints, highest: Ints) -> tuple[int, int]:
    """The lowest and the highest step that the others leave it."""
    low, high = lowest[group], highest[group]
    for link in range(starts[group], starts[group + 1]):
        if links[link, 2] > 0:
            high = min(high, steps[links[link, 1]] - 1)
        else:
            low = max(low, steps[links[link, 1]] + 1)
    return low, high


@njit(cache=CACHE)
def _walk(
    steps: Ints,
    room: Ints,
    sizes: Ints,
    links: Ints,
    starts: Ints,
    lowest: Ints,
    highest: Ints,
    n_moves: int,
    random: np.random.Generator,
) -> Ints:
    """A group goes to another step, from which none, one or two others take its place."""
    moved = np.empty(3, np.int64)
    for _ in range(n_moves):
        chance = random.random()
        n_moved = 1 if chance < 0.5 else 2 if chance < 0.8 else 3
        for at in range(n_moved):
            moved[at] = int(random.random() * len(steps))
        source = steps[moved[0]]
        if n_moved == 1:
            low, high = _window(moved[0], steps, links, starts, lowest, highest)
            target = low + int(random.random() * (high - low + 1))
        else:
            target = steps[moved[1]]
        if target == source or (n_moved == 3 and (moved[2] == moved[1] or steps[moved[2]] != target)):
            continue
        change = sizes[moved[0]]
        for at in range(1, n_moved):
            change -= sizes[moved[at]]
        if room[target] < change or room[source] < -change:
            continue
        if change:
            before = math.lgamma(room[source] + 1) + math.lgamma(room[target] + 1)
            after = math.lgamma(room[source] + change + 1) + math.lgamma(room[target] - change + 1)
            if random.random() >= math.exp(before - after):
                continue
        for at in range(n_moved):
            steps[moved[at]] = source if at else target
        is_allowed = True
        for at in range(n_moved):
            low, high = _window(moved[at], steps, links, starts, lowest, highest)
            is_allowed &= low <= steps[moved[at]] <= high
        if is_allowed:
            room[source] += change
            room[target] -= change
        else:
            for at in range(n_moved):
                steps[moved[at]] = target if at else source
    return steps
