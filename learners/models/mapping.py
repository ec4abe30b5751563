"""The model that an order-free learner would have, had its rows been scaled or projected before it learnt them."""

from collections.abc import Callable

import numpy as np

from learners.arrays import Floats
from learners.model import Blueprint, Model
from learners.models.scatter import ScatterModel


def mapped(
    blueprint: Blueprint, model: Model, linear: Callable[[Floats], Floats], offset: Floats, variance: float
) -> Model:
    """The state of `model` with each row x replaced by `linear(x) + offset`. `linear` takes a matrix of rows.

    `variance` is about the new rows' mean squared distance from their mean. It only sets the width of a tie.
    """
    old = model.statistics
    result: Model = blueprint.build(len(old.counts), len(offset))
    new = result.statistics
    n_classes = len(old.counts)
    points = linear(np.vstack([old.means, old.least_rows, old.centre])) + offset
    is_taught = (old.counts > 0)[:, None]
    new.counts = old.counts.copy()
    new.ranking = old.ranking.copy()
    new.means = np.where(is_taught, points[:n_classes], 0.0)
    new.least_rows = np.ascontiguousarray(points[n_classes:-1])
    if old.counts.any():
        new.centre = points[-1].copy()
        between = old.counts @ np.square(new.means - new.centre).sum(axis=1)
        within = max(0.0, variance * old.counts.sum() - between)
        new.latest = np.array([variance, within, variance + new.centre @ new.centre])
    if isinstance(model, ScatterModel) and isinstance(result, ScatterModel):
        symmetric = model.scatter + model.scatter.T  # its lower triangle is zero
        np.fill_diagonal(symmetric, model.scatter.diagonal())
        result.scatter = np.asfortranarray(linear(linear(symmetric).T))
    return result
