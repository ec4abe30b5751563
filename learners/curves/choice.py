"""Which stream serves a learner best. The choice rests on the data and the settings alone."""

from collections.abc import Callable
from typing import Any

from learners.curves.discriminant import ScatterStream
from learners.curves.gram import GramStream, MeanStream, SoftmaxStream
from learners.curves.streams import REFRESH_ROWS, DenseStream, ScoredStream, SparseStream
from learners.curves.subspace import SubspaceStream
from learners.curves.workload import Workload
from learners.model import Blueprint, Model, blueprint_of
from learners.models.mean import MeanModel
from learners.models.scatter import ScatterModel
from learners.models.softmax import SoftmaxModel
from learners.subspace.model import SubspaceModel

DENSE_STREAMS: dict[type, type[DenseStream]] = {
    SoftmaxModel: SoftmaxStream,
    MeanModel: MeanStream,
    ScatterModel: ScatterStream,
    SubspaceModel: SubspaceStream,
}

# Rank-one updates lose about as many digits as the scatter has over the ridge. Past these, score afresh.
LARGEST_SCATTER_OVER_RIDGE: dict[type, float] = {ScatterModel: 1e9, SubspaceModel: 1e7}


def tuned_stream(learner: Any, workload: Workload, samples_per_score: float) -> ScoredStream | None:
    """A fresh stream, or None unless the learner is exactly one of the four linear estimators, or its blueprint.

    `samples_per_score`, the mean gap between stops, affects the speed only.
    """
    if (blueprint := blueprint_of(learner)) is None:
        return None
    dense, model = DENSE_STREAMS[blueprint.model_type], new_model(blueprint, workload)
    view = workload.raw if dense is SoftmaxStream else workload.centred
    pays_to_update = samples_per_score <= break_even_gap(dense, workload)
    if pays_to_update and updates_are_accurate(model, len(workload.X_train), lambda: workload.variance):
        return dense(model, workload, view)
    return SparseStream(model, workload, view)


def new_model(blueprint: Blueprint, workload: Workload) -> Model:
    """An untaught model, with room for all classes."""
    return blueprint.build(workload.n_classes, workload.X_train.shape[1])


def updates_are_accurate(model: Model, n_rows: int, variance: Callable[[], float]) -> bool:
    """`variance` gives the rows' mean squared distance from the origin. Most models need not ask for it."""
    limit = LARGEST_SCATTER_OVER_RIDGE.get(type(model))
    ridge = getattr(model, "ridge", "auto")
    if limit is None or isinstance(ridge, str):
        return True
    return variance() * min(n_rows, REFRESH_ROWS) <= limit * ridge


def break_even_gap(dense: type[DenseStream], workload: Workload) -> float:
    """How many rank-one updates cost as much as scoring afresh, both counted in operations of a matrix product."""
    (n_test, n_features), n_classes = workload.X_test.shape, workload.n_classes
    update = 5e3 + 6 * n_test * n_classes
    afresh = 2e6 + n_test * (n_classes + 10) * (2 * n_features + 20)
    if not (issubclass(dense, GramStream) and workload.gram_fits):
        update += 2.5 * n_test * n_features
    if dense is ScatterStream:
        update += 4 * n_features**2 + 600 * n_features
        afresh += n_features**2 * (n_features / 2 + 100)
    return max(1.0, afresh / update)
