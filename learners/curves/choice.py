"""Which stream serves a learner best. The choice rests on the data and the settings alone."""

from typing import Any

from learners.curves.discriminant import ScatterStream
from learners.curves.gram import GramStream, MeanStream, SoftmaxStream
from learners.curves.streams import REFRESH_ROWS, DenseStream, ScoredStream, SparseStream
from learners.curves.subspace import SubspaceStream
from learners.curves.workload import Workload
from learners.logistic import OnlineLogisticRegression
from learners.model import Model
from learners.nearest_mean import NearestClassMean
from learners.sklearn_private import validate_parameters
from learners.streaming_lda import StreamingLDA
from learners.subspace.estimator import IncrementalLDAaPCA

DENSE_STREAMS: dict[type, type[DenseStream]] = {
    OnlineLogisticRegression: SoftmaxStream,
    NearestClassMean: MeanStream,
    StreamingLDA: ScatterStream,
    IncrementalLDAaPCA: SubspaceStream,
}

# Rank-one updates lose about as many digits as the scatter has over the ridge. Past these, score afresh.
LARGEST_SCATTER_OVER_RIDGE: dict[type, float] = {StreamingLDA: 1e9, IncrementalLDAaPCA: 1e7}


def tuned_stream(estimator: Any, workload: Workload, samples_per_score: float) -> ScoredStream | None:
    """A fresh stream with the estimator's parameters, or None unless it is exactly one of the four linear learners.

    `samples_per_score`, the mean gap between stops, affects the speed only.
    """
    dense = DENSE_STREAMS.get(type(estimator))
    if dense is None:
        return None
    model = new_model(estimator, workload)
    view = workload.raw if dense is SoftmaxStream else workload.centred
    if samples_per_score <= _break_even_gap(dense, workload) and _updates_are_accurate(estimator, workload):
        return dense(model, workload, view)
    return SparseStream(model, workload, view)


def new_model(estimator: Any, workload: Workload) -> Model:
    """The untaught model of one of the four linear learners, with room for all classes."""
    validate_parameters(estimator)
    return estimator._new_model(workload.n_classes, workload.X_train.shape[1])


def _updates_are_accurate(estimator: Any, workload: Workload) -> bool:
    limit = LARGEST_SCATTER_OVER_RIDGE.get(type(estimator))
    if limit is None or estimator.ridge == "auto":
        return True
    return workload.variance * min(len(workload.X_train), REFRESH_ROWS) <= limit * estimator.ridge


def _break_even_gap(dense: type[DenseStream], workload: Workload) -> float:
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
