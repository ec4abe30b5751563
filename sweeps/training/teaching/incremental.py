"""Estimators with `partial_fit`, which are given batches."""

import inspect
from functools import partial
from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.training.learner import Learner
from sweeps.training.runs import Run, TaughtModel, TrainingData
from sweeps.training.teaching.in_turn import InTurn
from sweeps.training.teaching.lesson import Lesson
from sweeps.training.teaching.outputs import class_indices, in_columns, scores_of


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
        predictions = _own_answers(self._estimator, self._taught, X)
        self._refuse_nan_scores(X, predictions)
        return _among_taught(self._estimator, self._taught, X, predictions)

    def _class_scores(self, X: Floats) -> Floats | None:
        return _class_scores(self._estimator, self._taught, X)

    def taught_model(self) -> TaughtModel:
        return TaughtModel(self._estimator, self._feed.present(), partial(_answers, self._estimator, self._taught))

    @property
    def _names_its_classes(self) -> bool:
        return hasattr(self._estimator, "classes_")


def _answers(estimator: Any, is_taught: np.ndarray, X: Floats) -> Ints:
    return _among_taught(estimator, is_taught, X, _own_answers(estimator, is_taught, X))


def _own_answers(estimator: Any, is_taught: np.ndarray, X: Floats) -> Ints:
    # A declared class without rows has a prior of zero, at whose logarithm naive Bayes warns.
    with np.errstate(divide="ignore", invalid="ignore"):
        return class_indices(estimator.predict(X.copy()), len(X), len(is_taught))


def _among_taught(estimator: Any, is_taught: np.ndarray, X: Floats, predictions: Ints) -> Ints:
    """An untaught class gives way to the taught one with the best score."""
    untaught = ~is_taught[predictions]
    scores = _class_scores(estimator, is_taught, X[untaught]) if untaught.any() else None
    if scores is not None:
        taught = np.flatnonzero(is_taught)
        predictions[untaught] = taught[scores[:, taught].argmax(axis=1)]
    return predictions


def _class_scores(estimator: Any, is_taught: np.ndarray, X: Floats) -> Floats | None:
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = scores_of(estimator, X)
    if scores is None:
        return None
    named = getattr(estimator, "classes_", ())
    for classes in (named, range(len(is_taught)), np.flatnonzero(is_taught)):
        if len(classes) == scores.shape[1]:
            return in_columns(scores, np.asarray(classes, np.int64), is_taught)
    return None
