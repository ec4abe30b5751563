"""Estimators with `partial_fit`, which are given batches."""

import inspect
from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.training.learner import Learner
from sweeps.training.runs import Run, TrainingData
from sweeps.training.teaching.in_turn import InTurn
from sweeps.training.teaching.lesson import Lesson
from sweeps.training.teaching.outputs import class_indices, scores_of


class ByPartialFit(InTurn):
    takes_batches = True

    def suits(self, estimator: Any) -> bool:
        return hasattr(estimator, "predict") and hasattr(estimator, "partial_fit")

    def begin(self, learner: Learner, estimator: Any, data: TrainingData, run: Run) -> Lesson:
        return _IncrementalLesson(learner, estimator, data, run)


class _IncrementalLesson(Lesson):
    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, run: Run) -> None:
        super().__init__(learner, estimator, data, run)
        self._takes_single_rows = learner.batch_size == 1
        self._batch_size = learner.batch_size and learner.batch_size * learner.rows_per_sample
        self._takes_classes = bool({"classes", "kwargs"} & set(inspect.signature(estimator.partial_fit).parameters))

    def _learn(self, rows: Ints) -> None:
        size = self._batch_size or len(rows)
        features = self._feed.one_by_one(rows) if self._takes_single_rows else None
        for start in range(0, len(rows), size):
            batch = slice(start, start + size)
            X = self._feed.batch(rows[batch]) if features is None else features[batch].copy()
            declared = {"classes": np.arange(self._data.n_classes)} if self._takes_classes else {}
            self._estimator.partial_fit(X, self._data.y_train[rows[batch]], **declared)

    def _predict(self, X: Floats) -> Ints:
        # A declared class without rows has a prior of zero, at whose logarithm naive Bayes warns.
        with np.errstate(divide="ignore", invalid="ignore"):
            predictions = class_indices(self._estimator.predict(X.copy()), len(X), self._data.n_classes)
        self._refuse_nan_scores(X, predictions)
        untaught = ~self._taught[predictions]
        scores = self._class_scores(X[untaught]) if untaught.any() else None
        if scores is not None:
            taught = np.flatnonzero(self._taught)
            predictions[untaught] = taught[scores[:, taught].argmax(axis=1)]
        return predictions

    def _class_scores(self, X: Floats) -> Floats | None:
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = scores_of(self._estimator, X)
        if scores is None:
            return None
        named = getattr(self._estimator, "classes_", ())
        for classes in (named, range(self._data.n_classes), np.flatnonzero(self._taught)):
            if len(classes) == scores.shape[1]:
                return self._in_columns(scores, np.asarray(classes, np.int64))
        return None

    @property
    def _names_its_classes(self) -> bool:
        return hasattr(self._estimator, "classes_")
