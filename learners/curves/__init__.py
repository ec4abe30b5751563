"""Whole error curves, far faster than `partial_fit` and `predict` give them, and with the same counts.

>>> import numpy as np
>>> from learners import NearestClassMean
>>> X, y = np.array([[0.0], [1.0], [4.0]]), np.array([0, 0, 1])
>>> stream = tuned_stream(NearestClassMean(), Workload(X, y, X, y, n_classes=2), samples_per_score=1)
>>> stream.advance(rows=np.array([2, 0, 1]), stops=np.array([1, 3])).tolist()
[[0, 1], [2, 1]]
"""

from learners.curves.choice import new_model, tuned_stream
from learners.curves.resumed import ResumedStream
from learners.curves.streams import ScoredStream
from learners.curves.workload import Workload

__all__ = ["ResumedStream", "ScoredStream", "Workload", "new_model", "tuned_stream"]
