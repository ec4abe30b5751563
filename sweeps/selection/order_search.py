"""The search for an order of classes, tasks or domains: random pilots, a model's proposals, and successive halving."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sweeps.common.arrays import Floats
from sweeps.common.progress import with_progress
from sweeps.orders.space import Order, OrderSpace
from sweeps.selection.annealing import anneal
from sweeps.selection.confusions import Confusions
from sweeps.selection.error_model import fit_error_model
from sweeps.selection.halving import WithinBudget, successive_halving

# Trains on each (order, draw), and gives why not where that failed. Runs of one draw share fold, seed and shuffle.
Train = Callable[[Sequence[tuple[Order, int]]], Sequence[Confusions | str]]

_PILOT_SHARE, _FEWEST_PILOTS = 0.2, 12
_ROUND_SHARE, _ROUNDS = 0.11, 5
_PROPOSED = 4  # in a round
_NEW_FINALISTS, _TRIED_FINALISTS = 2, 3


class SearchRun(NamedTuple):
    """One training run."""

    phase: str
    order: Order
    draw: int
    result: Confusions | str


def step_weights(of_final: float, n_steps: int) -> Floats:
    """What the error after each step counts for, if the final accuracy has this weight beside the average.

    >>> step_weights(0.5, 2).tolist()
    [0.25, 0.75]
    """
    return (1 - of_final) / n_steps + of_final * (np.arange(n_steps) == n_steps - 1)


@dataclass
class Search:
    """Looks for the order with the lowest `weights @ errors`, in at most `budget` runs."""

    train: Train
    space: OrderSpace
    class_rows: Floats | None  # that each item counts for; None for those that the runs were scored on
    weights: Floats
    budget: int
    n_folds: int  # that the draws take in turn
    random: np.random.Generator
    runs: list[SearchRun] = field(default_factory=list)

    def find(self) -> Order | None:
        """The order, or None if no pilot could be trained."""
        tries_all = self.space.count <= self.budget
        self._run(
            "pilot", zip(self.space.all(), itertools.repeat(0)) if tries_all else zip(self._pilots(), itertools.count())
        )
        if not self.confusions():
            return None
        if tries_all:
            return self._best_of(self._best_tried())
        for _ in range(_ROUNDS if (size := int(_ROUND_SHARE * self.budget)) >= _PROPOSED else 0):
            proposed = self._proposals(_PROPOSED)  # each gets draws in a row, and so meets several folds
            self._run("proposal", ((proposed[at * _PROPOSED // size], len(self.runs) + at) for at in range(size)))
        finalists = [*self._proposals(_NEW_FINALISTS), *self._best_tried()[:_TRIED_FINALISTS]]
        return self._best_of(list(dict.fromkeys(finalists)))

    def confusions(self) -> list[Confusions]:
        return [run.result for run in self.runs if not isinstance(run.result, str)]

    def _pilots(self) -> list[Order]:
        orders: dict[Order, None] = {}
        while len(orders) < min(self.budget, max(_FEWEST_PILOTS, round(_PILOT_SHARE * self.budget))):
            orders[self.space.arranged(self.space.draw(self.random)[len(self.space.first) :])] = None
        return list(orders)

    def _proposals(self, count: int) -> list[Order]:
        """The model's best order, and those of models of resampled runs, which differ where the runs leave doubt."""
        runs, start, free = self.confusions(), self._best_tried()[0], np.array(self.space.free)
        models = [fit_error_model(runs)]
        title = f"The search's model after {len(self.runs):,} of {self.budget:,} runs"
        for _ in with_progress(title, range(count - 1)):
            models.append(
                fit_error_model([runs[at] for at in self.random.integers(len(runs), size=len(runs))], models[0])
            )
        rows = runs[0].n_rows.astype(float) if self.class_rows is None else self.class_rows
        if len(runs[0].item_weights):
            rows = runs[0].item_weights
        found = (
            anneal(model, rows, self.weights, self.space.step_of(start), free, self.random)
            for model in with_progress(f"{title}, its orders", models)
        )
        return [self.space.arranged(start[len(self.space.first) :], step_of) for step_of in found]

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

    def _run(self, phase: str, items: Iterable[tuple[Order, int]]) -> Sequence[Confusions | str]:
        wanted = list(items)
        results = self.train(wanted)
        self.runs += [SearchRun(phase, *item, result) for item, result in zip(wanted, results, strict=True)]
        return results

    def _cost(self, result: Confusions) -> float:
        errors = result.measured_errors if len(result.measured_errors) else result.errors()
        return float(self.weights @ np.where(np.isnan(errors), np.nanmean(errors), errors))
