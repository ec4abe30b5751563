"""The order that an error model prices lowest, by simulated annealing over swaps of two classes."""

import numpy as np
from numba import njit

from bounds.compiling import CACHE
from sweeps.common.arrays import Floats, Ints
from sweeps.selection.error_model import ErrorModel

_MOVES_PER_PAIR = 300
_MOST_OPERATIONS = 4e8
_PROBES = 100
_COOLING = 1e-3  # the last temperature over the first


def price(model: ErrorModel, class_rows: Floats, step_weights: Floats, step_of: Ints) -> float:
    """The expected error after each step, on so many rows of each class, summed with the steps' weights."""
    by_step = _by_step(_toward(model), step_of, len(step_weights))
    errors = np.empty(len(step_weights))
    scratch = np.empty((2, len(step_of)))
    _errors(model.strength, by_step, class_rows, step_of, 0, len(errors), scratch, errors)
    return float(step_weights @ errors)


def anneal(
    model: ErrorModel, class_rows: Floats, step_weights: Floats, start: Ints, free: Ints, random: np.random.Generator
) -> Ints:
    """Each class's step in the order of the lowest `price` met. Only `free` classes move."""
    if len(set(start[free].tolist())) < 2:
        return start
    operations = len(start) * (len(step_weights) + 8)
    n_moves = _PROBES + int(min(_MOVES_PER_PAIR * len(free) ** 2, _MOST_OPERATIONS / operations))
    moves, chances = random.choice(free, (n_moves, 2)), random.exponential(size=n_moves)
    factors = model.strength, _toward(model)
    return _anneal(*factors, class_rows, step_weights, start.copy(), moves, chances)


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
) -> Ints:
    """The first moves are all taken, and set the temperature by how much they change the cost."""
    by_step, scratch = _by_step(toward, step_of, len(weights)), np.empty((2, len(step_of)))
    errors, tried = np.empty(len(weights)), np.empty(len(weights))
    _errors(strength, by_step, class_rows, step_of, 0, len(weights), scratch, errors)
    cost = lowest = temperature = 0.0  # costs count from the start's
    best, cooling = step_of.copy(), _COOLING ** (1 / len(moves))
    for move in range(len(moves)):
        a, b = moves[move]
        temperature *= cooling
        if step_of[a] == step_of[b]:
            continue
        _swap(toward, by_step, step_of, a, b)
        # Before the earlier class's step, and once both have the last age, a swap changes nothing.
        first, end = min(step_of[a], step_of[b]), min(max(step_of[a], step_of[b]) + 2, len(weights))
        _errors(strength, by_step, class_rows, step_of, first, end, scratch, tried)
        change = 0.0
        for step in range(first, end):
            change += weights[step] * (tried[step] - errors[step])
        if move < _PROBES:
            temperature += abs(change) / _PROBES
        elif change > temperature * chances[move]:
            _swap(toward, by_step, step_of, a, b)
            continue
        cost += change
        errors[first:end] = tried[first:end]
        if cost < lowest:
            lowest, best = cost, step_of.copy()
    return best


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
