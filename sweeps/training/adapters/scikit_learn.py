"""Estimators in the style of scikit-learn: those with `partial_fit`, and those that have only `fit`."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.training.adapters.single_run import ROWS_OF_GRACE, SingleRunAdapter, class_indices, in_columns
from sweeps.training.learner import Learner
from sweeps.training.runs import Run, TrainedModel, TrainingData, scoring_points


class PartialFitAdapter(SingleRunAdapter):
    """The estimator is given batches of rows."""

    takes_batches = True

    @classmethod
    def suits(cls, estimator: Any) -> bool:
        return hasattr(estimator, "predict") and hasattr(estimator, "partial_fit")

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, runs: Sequence[Run]) -> None:
        super().__init__(learner, estimator, data, runs)
        self._takes_single_rows = learner.batch_size == 1
        self._batch_size = learner.batch_size and learner.batch_size * learner.rows_per_sample
        self._takes_classes = bool({"classes", "kwargs"} & set(inspect.signature(estimator.partial_fit).parameters))

    def learn(self, rows: Sequence[Ints]) -> None:
        [own] = rows
        self._count_in(own)
        size = self._batch_size or len(own)
        features = self._features.one_by_one(own) if self._takes_single_rows else None
        for start in range(0, len(own), size):
            batch = slice(start, start + size)
            X = self._features.batch(own[batch]) if features is None else features[batch].copy()
            declared = {"classes": np.arange(self._data.n_classes)} if self._takes_classes else {}
            self._estimator.partial_fit(X, self._data.y_train[own[batch]], **declared)

    def _predict(self, X: Floats) -> Ints:
        predictions = _own_predictions(self._estimator, self._taught, X)
        self._refuse_nan_scores(X, predictions)
        return _among_taught(self._estimator, self._taught, X, predictions)

    def _class_scores(self, X: Floats) -> Floats | None:
        return _class_scores(self._estimator, self._taught, X)

    def _trained_model(self) -> TrainedModel:
        predict = partial(_predict_taught, self._estimator, self._taught)
        return TrainedModel(self._estimator, self._features.present(), predict)

    @property
    def _names_its_classes(self) -> bool:
        return hasattr(self._estimator, "classes_")


class RefitAdapter(SingleRunAdapter):
    """A new estimator is fitted on all rows so far before each score, and its features with it, as in a pipeline."""

    refits = True
    is_linear_in_time = False

    @classmethod
    def suits(cls, estimator: Any) -> bool:
        return hasattr(estimator, "predict") and hasattr(estimator, "fit")

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, runs: Sequence[Run]) -> None:
        super().__init__(learner, estimator, data, runs)
        self._rows = np.empty(0, dtype=np.int64)
        self._fitted: Any = None
        self._prepare: Callable[[Floats], Floats] = np.array
        sequence = self._run.sequence
        n_scores = len(scoring_points(sequence.step_ends, self._run.every, learner.batch_size))
        if not self._run.early_stop_patience and len(sequence.rows) / n_scores >= ROWS_OF_GRACE:
            self._grace = 0

    def begin_step(self, rows: Sequence[Ints]) -> None:
        """It needs no statistics ahead of a fit."""

    def learn(self, rows: Sequence[Ints]) -> None:
        self._count_in(rows[0])
        self._rows = np.concatenate([self._rows, rows[0]])
        self._fitted = None

    def _test_rows(self) -> Floats:
        return self._data.X_test

    def _preview(self, rows: Ints) -> Floats:
        return self._data.X_train[rows]

    def _predict(self, X: Floats) -> Ints:
        # Some libraries insist on the labels 0, 1, 2, ... without gaps.
        labels, codes = np.unique(self._data.y_train[self._rows], return_inverse=True)
        try:
            if self._fitted is None:
                self._fit(codes.copy())
            predicted_codes = self._fitted.predict(self._prepare(X))
        except ValueError:
            if self._n_rows > self._grace:
                raise
            return np.full(len(X), labels[np.bincount(codes).argmax()])
        predictions = labels[class_indices(predicted_codes, len(X), len(labels))]
        self._refuse_nan_scores(X, predictions)
        return predictions

    def _fit(self, codes: Ints) -> None:
        from sklearn.base import clone

        X = self._data.X_train[self._rows]
        if self._data.fitting:
            self._prepare = self._data.fitting.on(X[:: self._learner.rows_per_sample]).without_unmet_categories
            X = self._prepare(X)
        estimator = clone(self._estimator, safe=False)
        estimator.fit(X, codes)
        self._fitted = estimator

    def _class_scores(self, X: Floats) -> Floats | None:
        taught = np.flatnonzero(self._taught)
        scores = _scores_of(self._fitted, self._prepare(X))
        if scores is None or scores.shape[1] != len(taught):
            return None
        codes = np.asarray(getattr(self._fitted, "classes_", range(len(taught))), np.int64)
        return in_columns(scores, taught[codes], self._taught)

    def _trained_model(self) -> TrainedModel:
        labels, codes = np.unique(self._data.y_train[self._rows], return_inverse=True)
        if self._fitted is None:
            self._fit(codes)
        return TrainedModel(self._fitted, self._prepare, partial(_predict_labels, self._fitted, labels))

    @property
    def _names_its_classes(self) -> bool:
        return hasattr(self._fitted, "classes_")


def _predict_labels(estimator: Any, labels: Ints, X: Floats) -> Ints:
    return labels[class_indices(estimator.predict(X), len(X), len(labels))]


def _predict_taught(estimator: Any, is_taught: np.ndarray, X: Floats) -> Ints:
    return _among_taught(estimator, is_taught, X, _own_predictions(estimator, is_taught, X))


def _own_predictions(estimator: Any, is_taught: np.ndarray, X: Floats) -> Ints:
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
        scores = _scores_of(estimator, X)
    if scores is None:
        return None
    named = getattr(estimator, "classes_", ())
    for classes in (named, range(len(is_taught)), np.flatnonzero(is_taught)):
        if len(classes) == scores.shape[1]:
            return in_columns(scores, np.asarray(classes, np.int64), is_taught)
    return None


def _scores_of(estimator: Any, X: Floats) -> Floats | None:
    """A row of scores for each row, in the estimator's own order of classes."""
    scorer = getattr(estimator, "decision_function", None) or getattr(estimator, "predict_proba", None)
    if scorer is None:
        return None
    scores = np.asarray(scorer(X.copy()))
    if scores.shape == (len(X),):  # of the second of two classes
        return np.column_stack([-scores, scores])
    return scores if scores.ndim == 2 and len(scores) == len(X) else None
