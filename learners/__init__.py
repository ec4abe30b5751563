"""Incremental classifiers as scikit-learn estimators. Each is imported when it is first asked for."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from learners.ensemble import LearnPP, LearnPPMT
    from learners.logistic import OnlineLogisticRegression
    from learners.nearest_mean import NearestClassMean
    from learners.networks import NeuralNetwork
    from learners.streaming_lda import StreamingLDA
    from learners.subspace.estimator import IncrementalLDAaPCA

_MODULES = {
    "IncrementalLDAaPCA": "subspace.estimator",
    "LearnPP": "ensemble",
    "LearnPPMT": "ensemble",
    "NearestClassMean": "nearest_mean",
    "NeuralNetwork": "networks",
    "OnlineLogisticRegression": "logistic",
    "StreamingLDA": "streaming_lda",
}
__all__ = [
    "IncrementalLDAaPCA",
    "LearnPP",
    "LearnPPMT",
    "NearestClassMean",
    "NeuralNetwork",
    "OnlineLogisticRegression",
    "StreamingLDA",
]


def __getattr__(name: str) -> type:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
