"""The built-in learners, and the check that any estimator is a classifier."""

import sys
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

import learners
from learners import networks
from sweeps.errors import InputError


class BuiltIn(NamedTuple):
    """One of our own learners. Its trials' ids hold its name and `version` in place of its code."""

    type: type
    version: int  # raise it when a change alters the learner's results, so that its stored trials run again
    packages: tuple[str, ...] = ()  # that its code reaches, and ordersweep does not need


BUILT_IN = {
    "online-logistic": BuiltIn(learners.OnlineLogisticRegression, 1),
    "streaming-lda": BuiltIn(learners.StreamingLDA, 1),
    "ilda-apca": BuiltIn(learners.IncrementalLDAaPCA, 1),
    "nearest-mean": BuiltIn(learners.NearestClassMean, 1),
    "network": BuiltIn(networks.NeuralNetwork, 2, ("torch",)),
    "er": BuiltIn(networks.ExperienceReplay, 1, ("torch",)),
    "er-ace": BuiltIn(networks.ERACE, 2, ("torch",)),
    "der++": BuiltIn(networks.DERPlusPlus, 1, ("torch",)),
    "lwf": BuiltIn(networks.LwF, 1, ("torch",)),
    "ewc": BuiltIn(networks.OnlineEWC, 2, ("torch",)),
    "icarl": BuiltIn(networks.ICaRL, 2, ("torch",)),
    "gdumb": BuiltIn(networks.GDumb, 1, ("torch",)),
    "joint": BuiltIn(networks.Joint, 1, ("torch",)),
    "ranpac": BuiltIn(networks.RanPAC, 1, ("torch",)),
    "fecam": BuiltIn(networks.FeCAM, 1, ("torch",)),
    "learnpp": BuiltIn(learners.LearnPP, 1),
    "learnpp-mt": BuiltIn(learners.LearnPPMT, 1),
}
# What these names stand for where the learner has the parameter `backbone`.
ON_A_BACKBONE = {"nearest-mean": BuiltIn(networks.BackboneNearestMean, 1, ("torch",))}


def built_in(definition: Any) -> BuiltIn | None:
    """The entry of exactly this class: a subclass may learn differently."""
    return next((entry for entry in (*BUILT_IN.values(), *ON_A_BACKBONE.values()) if entry.type is definition), None)


def is_built_in(estimator: Any) -> bool:
    """Whether it is ours, and holds no estimator or module of the user's."""
    values = estimator.get_params(deep=False).values() if built_in(type(estimator)) else [estimator]
    return all(value is None or isinstance(value, str | int | float | list | tuple) for value in values)


def refuse_non_classifier(estimator: Any, n_classes: int) -> None:
    """Refuse an estimator that says of itself that it is no classifier, or tells only two classes apart."""
    title = type(estimator).__name__
    role = getattr(estimator, "_estimator_type", None)
    is_binary = False
    wrapper = "sklearn.multiclass.OneVsRestClassifier"
    if isinstance(estimator, BaseEstimator):
        tags = get_tags(estimator)
        role = tags.estimator_type or role
        is_binary = bool(tags.classifier_tags and not tags.classifier_tags.multi_class)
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
