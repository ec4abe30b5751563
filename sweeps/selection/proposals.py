"""The orders that a model of the runs so far expects most of. Models of resampled runs differ where there is doubt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.orders.space import Order, OrderSpace
from sweeps.selection.annealing import anneal
from sweeps.selection.confusions import Confusions, step_weights
from sweeps.selection.error_model import fit_error_model
from sweeps.selection.step_model import StepModel, StepScores, fit_step_model

_MOST_LISTED = 5040  # orders, of which all are priced
_NEIGHBOURS = 300
_RESTARTS = 4
_RUNS_OF_THE_MODEL = 0.5  # what its prediction counts for beside an order's own runs
_MOST_VALUES = 2e8  # that the search for one model's best order computes


@dataclass(frozen=True)
class Goal:
    """What a search looks for."""

    space: OrderSpace
    of_final: float  # the final score's weight beside the average
    worst: bool = False
    of_first_step: bool = False  # only its items count

    @property
    def sign(self) -> int:
        return -1 if self.worst else 1


def by_confusions(
    runs: Sequence[Confusions],
    goal: Goal,
    start: Order,
    class_rows: Floats | None,
    count: int,
    random: np.random.Generator,
) -> Iterator[Order]:
    """The best order of the model of all runs, and then those of models of resampled runs."""
    models = [fit_error_model(runs)]
    for _ in range(count - 1):
        models.append(fit_error_model([runs[at] for at in random.integers(len(runs), size=len(runs))], models[0]))
    like = runs[0].of_first_step() if goal.of_first_step else runs[0]
    if len(like.item_weights):
        class_rows = like.item_weights
    elif class_rows is None:
        class_rows = runs[0].n_rows.astype(float)
    space = goal.space
    weights = goal.sign * step_weights(goal.of_final, len(space.sizes))
    for model in models:
        step_of = anneal(
            model, class_rows, weights, space.step_of(start), np.array(space.free), random, space.constraints
        )
        yield space.arranged(start[len(space.first) :], step_of)
        if space.constraints:  # tight ones can cut orders off from each other, so that no swaps lead there
            start = space.draw(random)


def by_step_model(runs: Sequence[StepScores], goal: Goal, *, resampled: bool, random: np.random.Generator) -> Order:
    """An order to try, from resampled runs, or else the order to choose."""
    runs = [run.of_first_step() for run in runs] if goal.of_first_step else runs
    model = fit_step_model([runs[at] for at in random.integers(len(runs), size=len(runs))] if resampled else runs)
    step_of = np.array([run.step_of for run in runs])
    merits = goal.sign * np.array([run.merit(goal.of_final) for run in runs])
    if resampled or runs[0].scores_every_step:
        return best_order(model, goal, _order_of(step_of[merits.argmax()]), random)
    # From so few scores, the model's best order is worse than the best that has run. So it only evens out their luck.
    predicted = goal.sign * model.merits(step_of, goal.of_final)
    is_same = (step_of[:, None] == step_of).all(axis=2)
    expected = predicted + is_same @ (merits - predicted) / (is_same.sum(axis=1) + _RUNS_OF_THE_MODEL)
    order = goal.space.starting_with_first(_order_of(step_of[expected.round(12).argmax()]))
    return goal.space.arranged(order[len(goal.space.first) :])


def _order_of(step_of: Ints) -> Order:
    return tuple(np.argsort(step_of, kind="stable").tolist())


def best_order(model: StepModel, goal: Goal, start: Order, random: np.random.Generator) -> Order:
    """Of all orders if they are few, and else by climbing from `start` and from random ones."""
    space = goal.space

    def merits(orders: np.ndarray) -> Floats:
        return (goal.sign * model.merits(space.step_of(orders), goal.of_final)).round(12)

    if space.count <= _MOST_LISTED:
        orders = np.array(list(space.all()))
        return tuple(orders[merits(orders).argmax()].tolist())
    n_priced = _MOST_VALUES / model.push.size
    width = int(np.clip(n_priced / 100, 2, _NEIGHBOURS))
    n_rounds = int(n_priced / width)
    peaks: list[Order] = []
    order = space.starting_with_first(start)
    while n_rounds > 0 and len(peaks) < _RESTARTS:
        n_failures = 0
        while n_failures < 2 and n_rounds > 0:
            orders = np.vstack([order, space.neighbours(order, width, random)])
            best = merits(orders).argmax()
            order = tuple(orders[best].tolist())
            n_failures = 0 if best else n_failures + 1
            n_rounds -= 1
        peaks.append(order)
        order = space.draw(random)
    return space.arranged(peaks[merits(np.array(peaks)).argmax()][len(space.first) :])
