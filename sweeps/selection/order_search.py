"""The search for an order of classes, tasks or domains: pilots, a model's proposals, and successive halving."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sweeps.common.arrays import Floats
from sweeps.common.progress import with_progress
from sweeps.orders.space import Order
from sweeps.selection.confusions import Confusions
from sweeps.selection.halving import WithinBudget, successive_halving
from sweeps.selection.proposals import Goal, by_confusions, by_step_model
from sweeps.selection.step_model import StepScores

Result = Confusions | StepScores
# Trains on each (order, draw), and gives why not where that failed. Runs of one draw share fold, seed and shuffle.
Train = Callable[[Sequence[tuple[Order, int]]], Sequence[Result | str]]

_PILOT_SHARE, _FEWEST_PILOTS = 0.2, 12
_ROUND_SHARE, _ROUNDS = 0.11, 5
_PROPOSED = 4  # in a round
_NEW_FINALISTS, _TRIED_FINALISTS = 2, 3
_FEW_PILOTS, _FEW_PROPOSED = 8, 2  # free of the budget, so that a larger one goes on from the runs of a smaller one


class SearchRun(NamedTuple):
    """One training run."""

    phase: str
    order: Order
    draw: int
    result: Result | str


@dataclass
class Search:
    """Looks for the order that best meets the goal, in at most `budget` runs."""

    train: Train
    goal: Goal
    class_rows: Floats | None  # that each item counts for; None for those that the runs were scored on
    budget: int
    n_folds: int  # that the draws take in turn
    random: np.random.Generator
    runs: list[SearchRun] = field(default_factory=list)

    def find(self) -> Order | None:
        """The order, or None if no pilot could be trained."""
        space = self.goal.space
        tries_all = space.count <= self.budget
        size = int(_ROUND_SHARE * self.budget)
        if tries_all:
            self._run("pilot", zip(space.all(), itertools.repeat(0)))
        else:
            self._run("pilot", zip(self._balanced() if size < _PROPOSED else self._pilots(), itertools.count()))
        if not self.results():
            return None
        if tries_all:
            return self._best_of(self._best_tried())
        if size < _PROPOSED:
            return self._best_from_few_runs()
        for _ in range(_ROUNDS):
            proposed = self._proposals(_PROPOSED)  # each gets draws in a row, and so meets several folds
            self._run("proposal", ((proposed[at * _PROPOSED // size], len(self.runs) + at) for at in range(size)))
        finalists = [*self._proposals(_NEW_FINALISTS), *self._best_tried()[:_TRIED_FINALISTS]]
        return self._best_of(list(dict.fromkeys(finalists)))

    def results(self) -> list[Result]:
        return [run.result for run in self.runs if not isinstance(run.result, str)]

    def _best_from_few_runs(self) -> Order:
        """All runs go to the model, since there are too few to tell finalists apart."""
        while n_left := self.budget - len(self.runs):
            proposed = self._proposals(1 + _FEW_PROPOSED)[1:][:n_left]
            self._run("proposal", zip(proposed, itertools.count(len(self.runs))))
        [best] = self._proposals(1)
        has_failed = any(run.order == best and isinstance(run.result, str) for run in self.runs)
        return self._best_tried()[0] if has_failed else best

    def _balanced(self) -> list[Order]:
        space = self.goal.space
        seed = self.random.integers(2**63)
        orders = (space.balanced(at, np.random.default_rng(seed)) for at in range(min(self.budget, _FEW_PILOTS)))
        return [space.arranged(order[len(space.first) :]) for order in orders]

    def _pilots(self) -> list[Order]:
        space = self.goal.space
        orders: dict[Order, None] = {}
        while len(orders) < max(_FEWEST_PILOTS, round(_PILOT_SHARE * self.budget)):
            orders[space.arranged(space.draw(self.random)[len(space.first) :])] = None
        return list(orders)

    def _proposals(self, count: int) -> list[Order]:
        """The model's best order, and then those of models of resampled runs."""
        results = self.results()
        confusions = [result for result in results if isinstance(result, Confusions)]
        scores = [result for result in results if isinstance(result, StepScores)]
        if confusions:
            orders = by_confusions(confusions, self.goal, self._best_tried()[0], self.class_rows, count, self.random)
        else:
            orders = (by_step_model(scores, self.goal, resampled=at > 0, random=self.random) for at in range(count))
        return list(
            with_progress(f"The search's model after {len(self.runs):,} of {self.budget:,} runs", orders, count)
        )

    def _best_tried(self) -> list[Order]:
        """The orders that have run, sorted by their lead over their folds' pilots. A lead from few runs counts less."""
        costs = [(run, self._cost(run.result)) for run in self.runs if not isinstance(run.result, str)]
        pilots = [(run.draw % self.n_folds, cost) for run, cost in costs if run.phase == "pilot"]
        usual = [
            np.mean([cost for at, cost in pilots if at == fold] or [cost for _, cost in pilots])
            for fold in range(self.n_folds)
        ]
        leads: dict[Order, list[float]] = {}
        for run, cost in costs:
            leads.setdefault(run.order, []).append(usual[run.draw % self.n_folds] - cost)
        return sorted(leads, key=lambda order: -sum(leads[order]) / (1 + len(leads[order])))

    def _best_of(self, orders: list[Order]) -> Order:
        """Successive halving, among as many of the first orders as the budget allows."""
        n_left = self.budget - len(self.runs)
        rule = WithinBudget(orders[: max(1, n_left // 2)], self._cost, n_left, first_draw=len(self.runs))
        successive_halving([rule], lambda runs: self._run("race", ((order, draw) for _, order, draw in runs)))
        return rule.best

    def _run(self, phase: str, items: Iterable[tuple[Order, int]]) -> Sequence[Result | str]:
        wanted = list(items)
        results = self.train(wanted)
        self.runs += [SearchRun(phase, *item, result) for item, result in zip(wanted, results, strict=True)]
        return results

    def _cost(self, result: Result) -> float:
        counted = result.of_first_step() if self.goal.of_first_step else result
        return -self.goal.sign * counted.merit(self.goal.of_final)
