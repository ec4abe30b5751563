"""The order that an error model prices lowest, by simulated annealing over swaps of classes between two steps."""

import numpy as np
from numba import njit

from bounds.compiling import CACHE
from sweeps.common.arrays import Floats, Ints
from sweeps.orders.constraints import Constraints
from sweeps.selection.error_model import ErrorModel

_MOVES_PER_PAIR = 300
_MOST_OPERATIONS = 4e8
_PROBES = 100
_COOLING = 1e-3  # the last temperature over the first
_NO_CONSTRAINTS = Constraints()
_LOOKS_PER_STEP = 20  # for a class of one step, to even out a swap


def price(model: ErrorModel, class_rows: Floats, step_weights: Floats, step_of: Ints) -> float:
    """The expected error after each step, on so many rows of each class, summed with the steps' weights."""
    by_step = _by_step(_toward(model), step_of, len(step_weights))
    errors = np.empty(len(step_weights))
    scratch = np.empty((2, len(step_of)))
    _errors(model.strength, by_step, class_rows, step_of, 0, len(errors), scratch, errors)
    return float(step_weights @ errors)


def anneal(
    model: ErrorModel,
    class_rows: Floats,
    step_weights: Floats,
    start: Ints,
    free: Ints,
    random: np.random.Generator,
    constraints: Constraints = _NO_CONSTRAINTS,
) -> Ints:
    """Each class's step in the order of the lowest `price` met. Only `free` classes move."""
    if len(set(start[free].tolist())) < 2:
        return start
    operations = len(start) * (len(step_weights) + 8)
    n_moves = _PROBES + int(min(_MOVES_PER_PAIR * len(free) ** 2, _MOST_OPERATIONS / operations))
    moves, chances = random.choice(free, (n_moves, 2)), random.exponential(size=n_moves)
    factors = model.strength, _toward(model)
    rules = constraints.group_of(len(start)), np.array(constraints.before, np.int64).reshape(-1, 2)
    return _anneal(*factors, class_rows, step_weights, start.copy(), moves, chances, *rules)


def _toward(model: ErrorModel) -> Floats:
    """Row j holds all affinities to class j."""
    return model.affinity.reshape(-1, model.affinity.shape[-1]).T.copy()


@njit(cache=CACHE)
def _by_step(toward: Floats, step_of: Ints, n_steps: int) -> Floats:
    """Row t holds all affinities, summed over the classes of step t."""
    by_step = np.zeros((n_steps, toward.shape[1]))
    for j in range(len(step_of)):
        by_step[step_of[j]] += toward[j]
    return by_step


@njit(cache=CACHE)
def _anneal(
    strength: Floats,
    toward: Floats,
    class_rows: Floats,
    weights: Floats,
    step_of: Ints,
    moves: Ints,
    chances: Floats,
    group_of: Ints,
    before: Ints,
) -> Ints:
    """The first moves are all taken, and set the temperature by how much they change the cost."""
    by_step, scratch = _by_step(toward, step_of, len(weights)), np.empty((2, len(step_of)))
    errors, tried = np.empty(len(weights)), np.empty(len(weights))
    _errors(strength, by_step, class_rows, step_of, 0, len(weights), scratch, errors)
    cost = lowest = temperature = 0.0  # costs count from the start's
    best, cooling = step_of.copy(), _COOLING ** (1 / len(moves))
    sides, group_sizes = np.empty((2, len(step_of)), np.int64), np.bincount(group_of)
    for move in range(len(moves)):
        a, b = moves[move]
        temperature *= cooling
        if step_of[a] == step_of[b]:
            continue
        sides[0, 0], sides[1, 0], n_pairs = a, b, 1
        if group_sizes[group_of[a]] > 1 or group_sizes[group_of[b]] > 1:
            n_pairs = _even_sides(moves[move:, 1], a, b, step_of, group_of, sides)
        if not (n_pairs and _keeps_sequence(sides, n_pairs, step_of, before)):
            continue
        for pair in range(n_pairs):
            _swap(toward, by_step, step_of, sides[0, pair], sides[1, pair])
        # Before the earlier class's step, and once both have the last age, a swap changes nothing.
        first, end = min(step_of[a], step_of[b]), min(max(step_of[a], step_of[b]) + 2, len(weights))
        _errors(strength, by_step, class_rows, step_of, first, end, scratch, tried)
        change = 0.0
        for step in range(first, end):
            change += weights[step] * (tried[step] - errors[step])
        if move < _PROBES:
            temperature += abs(change) / _PROBES
        elif change > temperature * chances[move]:
            for pair in range(n_pairs):
                _swap(toward, by_step, step_of, sides[0, pair], sides[1, pair])
            continue
        cost += change
        errors[first:end] = tried[first:end]
        if cost < lowest:
            lowest, best = cost, step_of.copy()
    return best


@njit(cache=CACHE)
def _even_sides(picks: Ints, a: int, b: int, step_of: Ints, group_of: Ints, sides: Ints) -> int:
    """Write the groups of a and b into `sides`, and then those of `picks` from their steps until both are as long.

    Returns that length, or 0.
    """
    counts, is_taken = np.zeros(2, np.int64), np.zeros(len(step_of), np.bool_)
    for look in range(-2, min(len(picks), _LOOKS_PER_STEP * (step_of.max() + 1))):
        side = 0 if counts[0] <= counts[1] else 1
        own = b if side else a
        item = own if look < 0 else picks[look]
        if step_of[item] == step_of[own] and not is_taken[item]:
            for member in np.flatnonzero(group_of == group_of[item]):
                sides[side, counts[side]], is_taken[member] = member, True
                counts[side] += 1
            if counts[0] == counts[1]:
                return counts[0]
    return 0


@njit(cache=CACHE)
def _keeps_sequence(sides: Ints, n_pairs: int, step_of: Ints, before: Ints) -> bool:
    """Whether the pairs of `before` would stay in their order, if the two sides changed steps."""
    if not len(before):
        return True
    after = step_of.copy()
    for pair in range(n_pairs):
        after[sides[0, pair]], after[sides[1, pair]] = step_of[sides[1, pair]], step_of[sides[0, pair]]
    return bool((after[before[:, 0]] < after[before[:, 1]]).all())


@njit(cache=CACHE)
def _swap(toward: Floats, by_step: Floats, step_of: Ints, a: int, b: int) -> None:
    first, second = step_of[a], step_of[b]
    for at in range(toward.shape[1]):
        shift = toward[b, at] - toward[a, at]
        by_step[first, at] += shift
        by_step[second, at] -= shift
    step_of[a], step_of[b] = second, first


@njit(cache=CACHE, error_model="numpy")
def _errors(
    strength: Floats,
    by_step: Floats,
    class_rows: Floats,
    step_of: Ints,
    first: int,
    end: int,
    older: Floats,
    out: Floats,
) -> None:
    """Write the expected errors after the steps from `first` to before `end`."""
    n_classes = len(step_of)
    older.fill(0.0)  # affinities to the classes of age 2, as a new class and as an old one
    for step in range(end):
        for old in range(2 if step >= 2 else 0):
            gained = by_step[step - 2, (2 * old + 1) * n_classes :]
            for i in range(n_classes):
                older[old, i] += gained[i]
        if step < first:
            continue
        wrong = rows = 0.0
        for i in range(n_classes):
            if step >= step_of[i]:
                age = min(step - step_of[i], 2)
                at = i + 2 * n_classes * min(age, 1)
                odds = strength[step, age, 0] * by_step[step, at] + strength[step, age, 2] * older[min(age, 1), i]
                if step:
                    odds += strength[step, age, 1] * by_step[step - 1, at + n_classes]
                wrong += class_rows[i] * odds / (1 + odds)
                rows += class_rows[i]
        out[step] = wrong / rows
