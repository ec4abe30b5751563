"""Incremental classifiers as scikit-learn estimators."""

from learners.ensemble import LearnPP, LearnPPMT
from learners.logistic import OnlineLogisticRegression
from learners.nearest_mean import NearestClassMean
from learners.network import NeuralNetwork
from learners.streaming_lda import StreamingLDA
from learners.subspace.estimator import IncrementalLDAaPCA

__all__ = [
    "IncrementalLDAaPCA",
    "LearnPP",
    "LearnPPMT",
    "NearestClassMean",
    "NeuralNetwork",
    "OnlineLogisticRegression",
    "StreamingLDA",
]
