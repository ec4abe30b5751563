"""The built-in learners, and what a sweep may rely on in any learner."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator, is_regressor

import learners
from learners.ensemble.estimators import StagedEnsemble
from learners.streaming_lda import MOST_FEATURES
from sweeps.errors import InputError


@dataclass(frozen=True)
class Capabilities:
    """How a learner is taught. With none of these, it is given batches through `partial_fit`."""

    compiled: bool = False  # `learners.curves` scores it
    order_free: bool = False  # its model depends only on which rows it has seen
    ensemble: bool = False  # it learns a whole step at once, and adds members for it
    refitted: bool = False  # it has only `fit`, which is called on all rows so far
    river: bool = False  # it takes one row at a time, as a dict
    most_features: int | None = None

    @property
    def takes_batches(self) -> bool:
        return not (self.compiled or self.ensemble or self.refitted or self.river)


class BuiltIn(NamedTuple):
    """One of our own learners. Its trials' ids hold `identity` and `version` in place of its code."""

    type: type
    identity: str  # never changes, even if the class moves
    version: int  # raise it when a change alters the learner's results, so that its stored trials run again
    capabilities: Capabilities


BUILT_IN = {
    "online-logistic": BuiltIn(
        learners.OnlineLogisticRegression, "learners.logistic.OnlineLogisticRegression", 1, Capabilities(compiled=True)
    ),
    "streaming-lda": BuiltIn(
        learners.StreamingLDA,
        "learners.streaming_lda.StreamingLDA",
        1,
        Capabilities(compiled=True, order_free=True, most_features=MOST_FEATURES),
    ),
    "ilda-apca": BuiltIn(
        learners.IncrementalLDAaPCA, "learners.subspace.estimator.IncrementalLDAaPCA", 1, Capabilities(compiled=True)
    ),
    "nearest-mean": BuiltIn(
        learners.NearestClassMean,
        "learners.nearest_mean.NearestClassMean",
        1,
        Capabilities(compiled=True, order_free=True),
    ),
    "learnpp": BuiltIn(learners.LearnPP, "learners.ensemble.estimators.LearnPP", 1, Capabilities(ensemble=True)),
    "learnpp-mt": BuiltIn(learners.LearnPPMT, "learners.ensemble.estimators.LearnPPMT", 1, Capabilities(ensemble=True)),
}


def built_in(definition: Any) -> BuiltIn | None:
    """The entry of exactly this class: a subclass may learn differently."""
    return next((entry for entry in BUILT_IN.values() if entry.type is definition), None)


def capabilities_of(estimator: Any) -> Capabilities:
    """Its capabilities as declared above, or else as its methods show. Refuses what is no classifier."""
    title = type(estimator).__name__
    if entry := built_in(type(estimator)):
        return entry.capabilities
    if isinstance(estimator, StagedEnsemble):
        return Capabilities(ensemble=True)
    if hasattr(estimator, "learn_one") and hasattr(estimator, "predict_one"):
        return Capabilities(river=True)
    if isinstance(estimator, BaseEstimator) and is_regressor(estimator):
        raise InputError(f"{title} is a regressor, and a sweep needs a classifier.")
    if hasattr(estimator, "predict") and (hasattr(estimator, "partial_fit") or hasattr(estimator, "fit")):
        return Capabilities(refitted=not hasattr(estimator, "partial_fit"))
    raise InputError(f"{title} is no classifier: it needs predict, and partial_fit or fit.")
