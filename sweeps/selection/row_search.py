"""The search for an order of rows: the best of a few starts, and then swaps near either end that help the learner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.selection.halving import WithinBudget, successive_halving

_PROPOSALS = 7  # in a round
_MOST_SWAPS = 3  # in a proposal
_CLEAR = 1.0  # standard errors over the scored rows, by which a proposal must lead
_FINAL_RUNS = 8  # of the start and its best changed form together, under fresh seeds


class RowOrder(NamedTuple):
    """One of the starts, and pairs of positions in it whose rows change places, one pair after the other."""

    start: int
    swaps: tuple[tuple[int, int], ...] = ()

    def rows(self, starts: Sequence[Ints]) -> Ints:
        rows = starts[self.start].copy()
        for first, second in self.swaps:
            rows[[first, second]] = rows[[second, first]]
        return rows


class RowErrors(NamedTuple):
    """For each scored row: what it adds to the error during training, and to the error at the end."""

    mean: Floats
    final: Floats


class RowRun(NamedTuple):
    """One training run. Its result is a message if it failed."""

    phase: str
    order: RowOrder
    draw: int
    result: RowErrors | str


@dataclass
class RowSearch:
    """Looks for the order with the lowest error on the training rows, in at most `budget` runs."""

    train: Callable[[Sequence[tuple[RowOrder, int]]], Sequence[RowErrors | str]]  # runs of one draw share their seed
    starts: Sequence[Ints]  # the most promising first
    labels: Ints
    scored: Ints  # the training rows that the runs are scored on
    of_final: float  # the final error's weight beside the mean error
    uses_seed: bool
    budget: int
    random: np.random.Generator
    runs: list[RowRun] = field(default_factory=list)

    def find(self) -> Ints | None:
        """The rows, or None if no start could be trained."""
        pilots = self._run("pilot", [RowOrder(start) for start in range(min(len(self.starts), self.budget))])
        if not pilots:
            return None
        start = min(pilots, key=lambda run: self._costs(run.result).mean())
        best = start
        reserved = _FINAL_RUNS if self.uses_seed else 0
        while self.budget - len(self.runs) - reserved >= 2:
            best = self._round(best, min(_PROPOSALS, self.budget - len(self.runs) - reserved - 1))
        order = best.order
        if self.uses_seed and best is not start:
            order = self._best_of([start.order, best.order])
        return order.rows(self.starts)

    def _round(self, best: RowRun, n_proposals: int) -> RowRun:
        """Try some swaps side by side, and then together those that helped."""
        rows = best.order.rows(self.starts)
        moves = [self._swaps(rows) for _ in range(n_proposals)]
        tried = self._run("proposal", [best.order._replace(swaps=best.order.swaps + move) for move in moves])
        helping = [run for run in tried if self._lead(run, best) > 0]
        if len(helping) > 1:
            swaps = tuple(swap for run in helping for swap in run.order.swaps[len(best.order.swaps) :])
            helping += self._run("proposal", [best.order._replace(swaps=best.order.swaps + swaps)])
        return max([best, *helping], key=lambda run: self._lead(run, best))

    def _swaps(self, rows: Ints) -> tuple[tuple[int, int], ...]:
        """Each swap is of a row near an end, where it counts most, and any other row of its class."""
        swaps = []
        at_the_end = self.of_final > 0 and self.random.random() < self._share_at_the_end
        for _ in range(self.random.integers(1, _MOST_SWAPS + 1)):
            distance = int(len(rows) ** self.random.random()) - 1  # as often 1 to 10 as 10 to 100
            position = len(rows) - 1 - distance if at_the_end else distance
            partner = self.random.choice(np.flatnonzero(self.labels[rows] == self.labels[rows[position]]))
            swaps.append((position, int(partner)))
        return tuple(swaps)

    @property
    def _share_at_the_end(self) -> float:
        """The last rows matter only to a learner whose final model depends on the order."""
        finals = {run.result.final.tobytes() for run in self.runs if isinstance(run.result, RowErrors)}
        return self.of_final if len(finals) > 1 else 0.0

    def _lead(self, run: RowRun, other: RowRun) -> float:
        """By how much a run is clearly ahead. Rows that moved do not count: they gain merely by being taught sooner."""
        rows, other_rows = run.order.rows(self.starts), other.order.rows(self.starts)
        gains = (self._costs(other.result) - self._costs(run.result))[~np.isin(self.scored, rows[rows != other_rows])]
        if len(gains) < 2:
            return 0.0
        return float(gains.mean() - _CLEAR * gains.std(ddof=1) / np.sqrt(len(gains)))

    def _best_of(self, orders: Sequence[RowOrder]) -> RowOrder:
        """The swaps may have suited one seed alone, so they must beat their start under others."""
        rule = WithinBudget[RowOrder, RowErrors](orders, lambda errors: self._costs(errors).mean(), _FINAL_RUNS, 1)
        successive_halving([rule], lambda runs: self._train("race", [(order, draw) for _, order, draw in runs]))
        return rule.best

    def _run(self, phase: str, orders: Sequence[RowOrder]) -> list[RowRun]:
        """The runs that did not fail, all under the first seed."""
        results = self._train(phase, [(order, 0) for order in orders])
        pairs = zip(orders, results, strict=True)
        return [RowRun(phase, order, 0, result) for order, result in pairs if isinstance(result, RowErrors)]

    def _train(self, phase: str, items: Sequence[tuple[RowOrder, int]]) -> Sequence[RowErrors | str]:
        results = self.train(items)
        runs = [RowRun(phase, *item, result) for item, result in zip(items, results, strict=True)]
        self.runs += sorted(runs, key=lambda run: run.draw)
        return results

    def _costs(self, errors: RowErrors | str) -> Floats:
        assert isinstance(errors, RowErrors)
        return (1 - self.of_final) * errors.mean + self.of_final * errors.final
