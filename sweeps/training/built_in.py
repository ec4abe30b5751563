"""The built-in learners, and how any learner's capabilities are found."""

import sys
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

import learners
from learners.ensemble.estimators import StagedEnsemble
from learners.models.scatter import MOST_FEATURES
from sweeps.errors import InputError
from sweeps.training.capabilities import Capabilities
from sweeps.training.own_training import OwnTraining


class BuiltIn(NamedTuple):
    """One of our own learners. Its trials' ids hold `identity` and `version` in place of its code."""

    type: type
    identity: str  # never changes, even if the class moves
    version: int  # raise it when a change alters the learner's results, so that its stored trials run again
    capabilities: Capabilities


_NETWORK = Capabilities(network=True, packages=("torch",))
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
    "network": BuiltIn(learners.NeuralNetwork, "learners.network.NeuralNetwork", 1, _NETWORK),
    "learnpp": BuiltIn(learners.LearnPP, "learners.ensemble.estimators.LearnPP", 1, Capabilities(ensemble=True)),
    "learnpp-mt": BuiltIn(learners.LearnPPMT, "learners.ensemble.estimators.LearnPPMT", 1, Capabilities(ensemble=True)),
}


def built_in(definition: Any) -> BuiltIn | None:
    """The entry of exactly this class: a subclass may learn differently."""
    return next((entry for entry in BUILT_IN.values() if entry.type is definition), None)


def is_built_in(estimator: Any) -> bool:
    """Whether it is ours, and holds no estimator or module of the user's."""
    values = estimator.get_params(deep=False).values() if built_in(type(estimator)) else [estimator]
    return all(value is None or isinstance(value, str | int | float | list | tuple) for value in values)


def capabilities_of(estimator: Any) -> Capabilities:
    """Its capabilities as declared above, or else as its methods show."""
    if entry := built_in(type(estimator)):
        return entry.capabilities
    if isinstance(estimator, OwnTraining):
        return Capabilities(own_training=True)
    if isinstance(estimator, learners.NeuralNetwork):
        return _NETWORK
    if isinstance(estimator, StagedEnsemble):
        return Capabilities(ensemble=True)
    if hasattr(estimator, "learn_one") and hasattr(estimator, "predict_one"):
        return Capabilities(river=True)
    if hasattr(estimator, "predict") and (hasattr(estimator, "partial_fit") or hasattr(estimator, "fit")):
        return Capabilities(refitted=not hasattr(estimator, "partial_fit"))
    raise InputError(f"{type(estimator).__name__} is no classifier: it needs predict, and partial_fit or fit.")


def refuse_non_classifier(estimator: Any, n_classes: int) -> None:
    """Refuse an estimator that says of itself that it is no classifier, or tells only two classes apart."""
    title, role, is_binary = type(estimator).__name__, getattr(estimator, "_estimator_type", None), False
    wrapper = "sklearn.multiclass.OneVsRestClassifier"
    if isinstance(estimator, BaseEstimator):
        tags = get_tags(estimator)
        role, is_binary = (
            tags.estimator_type or role,
            bool(tags.classifier_tags and not tags.classifier_tags.multi_class),
        )
    elif river := sys.modules.get("river.base"):
        while isinstance(estimator, river.Estimator) and hasattr(estimator, "steps"):
            *_, estimator = estimator.steps.values()
        roles = {"regressor": river.Regressor, "clusterer": river.Clusterer}
        role = next((name for name, base in roles.items() if isinstance(estimator, base)), role)
        # River's base class says "two classes", and the subclasses that people write seldom correct it.
        models = (base for base in type(estimator).__mro__ if base.__module__.startswith("river."))
        is_rivers = not next(models, river.Base).__module__.startswith("river.base")
        is_binary = is_rivers and not getattr(estimator, "_multiclass", True)
        wrapper = "river.multiclass.OneVsRestClassifier"
    if role not in (None, "classifier"):
        raise InputError(f"{title} is a {role.replace('_', ' ')}, and a sweep needs a classifier.")
    if is_binary and n_classes > 2:
        raise InputError(
            f"{title} tells only two classes apart, and the data has {n_classes}. "
            f"Wrap it in {wrapper}, or keep two classes with data.classes."
        )
