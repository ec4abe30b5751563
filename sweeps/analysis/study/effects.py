"""What teaching one class, task or domain does to the score on another, if a model of that predicts unseen orders."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from sweeps.analysis.statistics import TIE, spread
from sweeps.common.arrays import Floats
from sweeps.orders.space import OrderSpace
from sweeps.selection.step_model import StepModel, StepScores, fit_step_model

MOST_ITEMS = 300
_MOST_RUNS = 200
_MOST_SCORES = 1_000_000  # of a pair of items in a run, over all runs
_FEWEST_RUNS = 20  # that are read, however many the items are
_FEWEST_ORDERS = 6
_FOLDS = 8
_LEVEL = 0.01
_CLEAR = 3  # standard errors
_PRICED_ORDERS = 400
_ALL_ROWS = "all test rows"


class Pair(NamedTuple):
    taught: str
    affected: str
    effect: float


@dataclass(frozen=True)
class Effects:
    """`matrix` has a row for each item and a column for each name. More is better, and NaN is not known."""

    items: Sequence[str]
    names: Sequence[str]
    matrix: Floats
    errors: Floats  # its standard errors
    lateness: Floats  # how far an order gains by teaching each item late, as a correlation. NaN if it cannot move
    correlation: float  # of the predicted scores of unseen orders with their true ones
    n_orders: int

    def pairs(self) -> list[Pair]:
        cells = np.argwhere(~np.isnan(self.matrix))
        return [Pair(self.items[item], self.names[name], float(self.matrix[item, name])) for item, name in cells]

    def strongest(self, sign: int) -> Pair | None:
        """The largest effect of this sign, among those that are clear."""
        sizes = np.where(sign * self.matrix > _CLEAR * self.errors + TIE, sign * self.matrix, 0)
        item, name = divmod(int(sizes.argmax()), sizes.shape[1])
        return Pair(self.items[item], self.names[name], float(self.matrix[item, name])) if sizes.any() else None


def most_runs(n_items: int) -> int:
    """How many trials to fit on, so that a report stays quick."""
    return min(_MOST_RUNS, max(_FEWEST_RUNS, _MOST_SCORES // n_items**2))


def find_effects(
    runs: Sequence[StepScores], names: Sequence[str], of_final: float, *, is_constrained: bool
) -> Effects | None:
    """None unless the model predicts the orders that it was not fitted on better than their mean does."""
    orders, order_of_run = np.unique([run.step_of for run in runs], axis=0, return_inverse=True)
    order_of_run = order_of_run.ravel()  # NumPy 2.0.0 gives a column
    if len(orders) < _FEWEST_ORDERS:
        return None
    items = names[: orders.shape[1]]
    if _share_their_rows(runs):
        runs, names = [_as_one_score(run) for run in runs], [*items, _ALL_ROWS]
    merits = np.bincount(order_of_run, [run.merit(of_final) for run in runs]) / np.bincount(order_of_run)
    fold_of_order = np.random.default_rng(0).permutation(len(orders)) % _FOLDS
    predicted, usual = np.empty((2, len(orders)))
    matrices = []
    for fold in np.unique(fold_of_order):
        is_held = fold_of_order == fold
        fitted = [run for run, order in zip(runs, order_of_run, strict=True) if not is_held[order]]
        model = fit_step_model(fitted)
        predicted[is_held] = model.merits(orders[is_held], of_final)
        usual[is_held] = merits[~is_held].mean()
        matrices.append(model.effects(fitted))
    if not (spread(merits) > 0 and spread(predicted) > 0):
        return None
    correlation = min(float(np.corrcoef(predicted, merits)[0, 1]), 1 - TIE)
    p = stdtr(len(orders) - 2, -correlation * np.sqrt((len(orders) - 2) / (1 - correlation**2)))
    if not (p <= _LEVEL and np.square(merits - predicted).sum() < np.square(merits - usual).sum()):
        return None
    model = fit_step_model(runs)
    errors = np.sqrt((len(matrices) - 1) * np.var(matrices, axis=0))  # by the jackknife
    lateness = _lateness(model, orders if is_constrained else _more_orders(model, orders), of_final)
    return Effects(items, names, model.effects(runs), errors, lateness, correlation, len(orders))


def _share_their_rows(runs: Sequence[StepScores]) -> bool:
    return runs[0].counts_untaught and all(np.ptp(run.scores, axis=1).max() == 0 for run in runs)


def _as_one_score(run: StepScores) -> StepScores:
    scores = np.column_stack([np.full(run.scores.shape, np.nan), run.scores[:, 0]])
    return run._replace(scores=scores, weights=np.append(np.zeros(len(run.weights)), 1))


def _more_orders(model: StepModel, orders: np.ndarray) -> np.ndarray:
    """Random ones in the same steps, as each item's step."""
    always_first = tuple(np.flatnonzero(~orders.any(axis=0)).tolist())
    space = OrderSpace(np.bincount(orders[0]).tolist(), always_first)
    random = np.random.default_rng(0)
    n_orders = min(_PRICED_ORDERS, max(_FEWEST_RUNS, 20 * _MOST_SCORES // model.push.size))
    return space.step_of(np.array([space.draw(random) for _ in range(n_orders)]))


def _lateness(model: StepModel, step_of: np.ndarray, of_final: float) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.corrcoef(model.merits(step_of, of_final), step_of.T)[0, 1:]
