"""Learners with `start`, which go on from a fitted estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.training.adapters.scikit_learn import PartialFitAdapter


@dataclass(frozen=True, repr=False)
class Fitted:
    """An estimator of the user's, and how a sweep's rows are put to it."""

    estimator: Any
    labels: Sequence[Any]  # its own for each of the data's classes, old or new
    keys: Sequence[Any] | None = None  # of a row's dict, if it is in the style of River

    def __repr__(self) -> str:
        return f"a fitted {type(self.estimator).__name__}"


class Continued:
    """It takes and gives class indices, like any estimator of a sweep. Within, the user's labels stay."""

    def __init__(self, start: Fitted, params: dict[str, Any], rows_per_call: int | None) -> None:
        self.estimator = start.estimator
        if params and start.keys is None:
            self.estimator.set_params(**params)
        elif params:
            self.estimator.mutate(params)
        self.labels = np.array(start.labels)
        self._index_of = {label: index for index, label in enumerate(start.labels)}
        self._keys = start.keys
        self._rows_per_call = rows_per_call

    @property
    def classes_(self) -> Ints:
        return self._indices(getattr(self.estimator, "classes_", ()))

    def partial_fit(self, X: Floats, y: Ints) -> None:
        if self._keys is not None:
            for row, label in zip(self._as_dicts(X), self.labels[y].tolist(), strict=True):
                self.estimator.learn_one(row, label)
            return
        size = self._rows_per_call or len(y)
        for start in range(0, len(y), size):
            self.estimator.partial_fit(X[start : start + size], self.labels[y[start : start + size]])

    def predict(self, X: Floats) -> Ints:
        if self._keys is not None:
            return self._indices(list(map(self.estimator.predict_one, self._as_dicts(X))))
        return self._indices(self.estimator.predict(X))

    def decision_function(self, X: Floats) -> Floats | None:
        """A column for each of `classes_`, if it gives scores."""
        scorer = getattr(self.estimator, "decision_function", None) or getattr(self.estimator, "predict_proba", None)
        return scorer(X) if scorer else None

    def _as_dicts(self, X: Floats) -> list[dict[Any, float]]:
        return [dict(zip(self._keys or (), row, strict=True)) for row in X.tolist()]

    def _indices(self, labels: Any) -> Ints:
        return np.array([self._index_of[label] for label in labels], np.int64)


class ContinuedAdapter(PartialFitAdapter):
    """The first step holds the classes that it knows. It is scored, and its rows serve for replay."""

    batch_size = None  # so that the first score is of the whole first step
    takes_batches = False

    @classmethod
    def suits(cls, estimator: Any) -> bool:
        return isinstance(estimator, Continued)

    def learn(self, rows: Sequence[Ints]) -> None:
        if self._n_rows:
            super().learn(rows)
        else:
            self._count_in(rows[0])
