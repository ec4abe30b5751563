"""Successive halving (Jamieson and Talwalkar 2016): candidates run in rounds, and the worse ones drop out."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Generic, TypeVar

C = TypeVar("C", bound=Hashable)
R = TypeVar("R")
_MOST_DRAWS = 16  # in a round


class HalvingRule(ABC, Generic[C, R]):
    """Says who goes on after each round, and for how many runs."""

    @abstractmethod
    def next_round(self, results: Mapping[C, list[R | str]]) -> tuple[Sequence[C], range]:
        """From each candidate's results so far: those that run next, and their draws. It ends with no candidate."""


def successive_halving(
    rules: Sequence[HalvingRule[C, R]], evaluate: Callable[[list[tuple[int, C, int]]], Sequence[R | str]]
) -> list[dict[C, list[R | str]]]:
    """Run the rounds of several rules side by side, and return each one's results by candidate.

    `evaluate` takes a rule's position, a candidate and a draw for each run. It gives a message for a run that fails.
    """
    results: list[dict[C, list[R | str]]] = [{} for _ in rules]
    undecided = list(range(len(rules)))
    while undecided:
        rounds = {position: rules[position].next_round(results[position]) for position in undecided}
        undecided = [position for position, (candidates, _) in rounds.items() if candidates]
        runs = [(position, *pair) for position in undecided for pair in itertools.product(*rounds[position])]
        for (position, candidate, _), result in zip(runs, evaluate(runs) if runs else [], strict=True):
            results[position].setdefault(candidate, []).append(result)
    return results


class WithinBudget(HalvingRule[C, R]):
    """The plain rule: each round gets an equal share of the runs, and the half with the higher total cost drops out.

    >>> rule = WithinBudget("abcd", cost=float, budget=16, first_draw=0)
    >>> results = successive_halving([rule], lambda runs: ["cabd".index(name) for _, name, _ in runs])
    >>> rule.best, {name: len(costs) for name, costs in results[0].items()}
    ('c', {'a': 6, 'b': 2, 'c': 6, 'd': 2})
    """

    def __init__(self, candidates: Sequence[C], cost: Callable[[R], float], budget: int, first_draw: int) -> None:
        """Among candidates of equal cost, the earlier one is preferred."""
        self._candidates = list(candidates)
        self._cost = cost
        self._budget = budget
        self._first_draw = first_draw
        self._has_begun = False

    @property
    def best(self) -> C:
        return self._candidates[0]

    def next_round(self, results: Mapping[C, list[R | str]]) -> tuple[Sequence[C], range]:
        if self._has_begun:
            ranked = sorted(self._candidates, key=lambda candidate: self._total(results.get(candidate, [])))
            self._candidates = ranked[: math.ceil(len(ranked) / 2)]
        self._has_begun = True
        n_candidates = len(self._candidates)
        if n_candidates == 1:
            return [], range(0)
        n_spent = sum(map(len, results.values()))
        n_left = self._budget - n_spent
        n_draws = min(_MOST_DRAWS, n_left // (math.ceil(math.log2(n_candidates)) * n_candidates))
        if not n_draws and n_left >= n_candidates:
            n_draws = 1
        first = self._first_draw + n_spent
        return self._candidates, range(first, first + n_draws)

    def _total(self, results: Sequence[R | str]) -> float:
        return sum(math.inf if isinstance(result, str) else self._cost(result) for result in results)
