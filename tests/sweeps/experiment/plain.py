"""The loops that a researcher would write, against which the kinds' rows are held."""

import itertools

import numpy as np
import pandas as pd
from sklearn.base import clone

from tests.sweeps.running import blobs


class Problem:
    """Training and test rows in files of their own, so that no split of ours stands between them and a test."""

    def __init__(self, folder, **options):
        X, y = blobs(**options)
        is_test = np.arange(len(y)) % 3 == 0
        self.X, self.y, self.X_test, self.y_test = X[~is_test], y[~is_test], X[is_test], y[is_test]
        self.classes = sorted(set(y.tolist()))
        folder.mkdir(exist_ok=True)
        np.savez(folder / "train.npz", X=self.X, y=self.y)
        np.savez(folder / "test.npz", X=self.X_test, y=self.y_test)
        self.data = {"source": str(folder / "train.npz"), "test": str(folder / "test.npz")}

    def spec(self, kind, learners=(), **tables):
        spec = {"kind": kind, "data": self.data, "features": {"scale": "none"}, **tables}
        return spec | {"learners": list(learners)} if learners else spec

    def curve(self, estimator, rows):
        """`partial_fit` and `predict` after every row."""
        estimator, scores = clone(estimator), []
        for n_samples, row in enumerate(rows, start=1):
            estimator.partial_fit(self.X[[row]], self.y[[row]])
            scores.append({"n_samples": n_samples, **self.scores(estimator, self.y[rows[:n_samples]])})
        return pd.DataFrame(scores)

    def scores(self, estimator, taught):
        wrong = estimator.predict(self.X_test) != self.y_test
        return {
            "n_classes": len(set(taught)),
            "error_all": wrong.mean(),
            "error_seen": wrong[np.isin(self.y_test, taught)].mean(),
            **{label: 1 - wrong[self.y_test == label].mean() for label in self.classes},
        }

    def error_on(self, estimator, classes):
        """Of a model that has learnt these classes and no other."""
        rows = np.isin(self.y, classes)
        return self.scores(clone(estimator).fit(self.X[rows], self.y[rows]), classes)["error_seen"]

    def knn_error(self, classes, k=1):
        """Leave-one-out, on the training rows."""
        rows = np.isin(self.y, classes)
        X, y = self.X[rows], self.y[rows].tolist()
        wrong = 0
        for index, point in enumerate(X):
            votes = [y[other] for other in np.argsort(((X - point) ** 2).sum(axis=1)) if other != index][:k]
            wrong += max(votes, key=votes.count) != y[index]
        return wrong / len(y)

    def total_bounds(self, sizes):
        """For every order of the classes, the sum of the lower bounds after these numbers of classes."""
        bounds = {}
        for size in sizes:
            for classes in itertools.combinations(self.classes, size):
                chance = (size - 1) / size
                bounds[frozenset(classes)] = chance - max(0, chance**2 - self.knn_error(classes) * chance) ** 0.5
        orders = itertools.permutations(self.classes)
        return {order: sum(bounds[frozenset(order[:size])] for size in sizes) for order in orders}
