"""Small seeded problems, and error curves taken the slow way."""

import numpy as np
from sklearn.base import clone

from learners import IncrementalLDAaPCA, NearestClassMean, OnlineLogisticRegression, StreamingLDA
from learners.curves import Workload

DEFAULTS = [OnlineLogisticRegression(), StreamingLDA(), IncrementalLDAaPCA(), NearestClassMean()]
ORDER_FREE = [StreamingLDA(), NearestClassMean()]
# Small subspaces, so that small problems are truncated.
LEARNERS = [
    OnlineLogisticRegression(),
    OnlineLogisticRegression(learning_rate=0.2, l2=0.1),
    StreamingLDA(ridge=0.5),
    IncrementalLDAaPCA(n_components=2),
    IncrementalLDAaPCA(n_components=3, ridge=2.0),
    NearestClassMean(),
]


def blobs(n_rows=120, n_features=12, n_classes=4, seed=0):
    """Overlapping classes of unequal size, with correlated features, away from the origin."""
    rng = np.random.default_rng(seed)
    shares = np.arange(n_classes) + 2
    y = rng.choice(n_classes, n_rows, p=shares / shares.sum())
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_classes, n_features))[y] * 2 / n_features**0.5
    return X + rng.normal(size=(n_rows, 1)) * rng.normal(size=n_features) + 0.5, y


def lattice(n_rows=60, n_features=3, n_classes=4, seed=0):
    """Few distinct rows, with random labels: full of duplicates and exact ties. The last column is constant."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(-1, 2, (n_rows, n_features)), np.full(n_rows, 0.1)])
    return X, rng.integers(0, n_classes, n_rows)


def workload_of(X, y):
    """Halves for training and testing, read-only as an object store hands them out."""
    half = len(X) // 2
    arrays = [np.array(array) for array in (X[:half], y[:half], X[half:], y[half:])]
    for array in arrays:
        array.setflags(write=False)
    return Workload(*arrays, int(y.max()) + 1)


def count_correct(predicted, workload):
    return np.bincount(workload.y_test[predicted == workload.y_test], minlength=workload.n_classes)


def plain_curve(estimator, workload, rows, stops):
    estimator, curve = clone(estimator), []
    for part in np.split(rows, stops)[:-1]:
        estimator.partial_fit(workload.X_train[part], workload.y_train[part])
        curve.append(count_correct(estimator.predict(workload.X_test), workload))
    return np.array(curve)
