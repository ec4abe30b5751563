"""Estimators that have only `fit`, which is called on all rows so far before each score."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.training.learner import Learner
from sweeps.training.runs import Run, TaughtModel, TrainingData, scoring_points
from sweeps.training.teaching.in_turn import InTurn
from sweeps.training.teaching.lesson import ROWS_OF_GRACE, Lesson
from sweeps.training.teaching.outputs import class_indices, in_columns, scores_of


class ByRefitting(InTurn):
    def suits(self, estimator: Any) -> bool:
        return hasattr(estimator, "predict") and hasattr(estimator, "fit")

    def begin(self, learner: Learner, estimator: Any, data: TrainingData, run: Run) -> Lesson:
        return _RefittedLesson(learner, estimator, data, run)


class _RefittedLesson(Lesson):
    """Its features are fitted anew with the estimator, as in a pipeline. So it predicts from unfitted rows."""

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, run: Run) -> None:
        super().__init__(learner, estimator, data, run)
        self._fitting = data.fitting
        self._stride = learner.rows_per_sample
        self._rows = np.empty(0, dtype=np.int64)
        self._fitted: Any = None
        self._prepare: Callable[[Floats], Floats] = np.array
        sequence = run.sequence
        n_scores = len(scoring_points(sequence.step_ends, run.every, learner.batch_size))
        if not run.early_stop_patience and len(sequence.rows) / n_scores >= ROWS_OF_GRACE:
            self._grace = 0

    def begin_step(self, rows: Ints) -> None:
        """It needs no statistics ahead of a fit."""

    def _learn(self, rows: Ints) -> None:
        self._rows = np.concatenate([self._rows, rows])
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
            answers = self._fitted.predict(self._prepare(X))
        except ValueError:
            if self._n_rows > self._grace:
                raise
            return np.full(len(X), labels[np.bincount(codes).argmax()])
        predictions = labels[class_indices(answers, len(X), len(labels))]
        self._refuse_nan_scores(X, predictions)
        return predictions

    def _fit(self, codes: Ints) -> None:
        from sklearn.base import clone

        X = self._data.X_train[self._rows]
        if self._fitting:
            self._prepare = self._fitting.on(X[:: self._stride]).without_unmet_categories
            X = self._prepare(X)
        estimator = clone(self._estimator, safe=False)
        estimator.fit(X, codes)
        self._fitted = estimator

    def _class_scores(self, X: Floats) -> Floats | None:
        taught = np.flatnonzero(self._taught)
        scores = scores_of(self._fitted, self._prepare(X))
        if scores is None or scores.shape[1] != len(taught):
            return None
        codes = np.asarray(getattr(self._fitted, "classes_", range(len(taught))), np.int64)
        return in_columns(scores, taught[codes], self._taught)

    def taught_model(self) -> TaughtModel:
        labels, codes = np.unique(self._data.y_train[self._rows], return_inverse=True)
        if self._fitted is None:
            self._fit(codes)
        return TaughtModel(self._fitted, self._prepare, partial(_answers, self._fitted, labels))

    @property
    def _names_its_classes(self) -> bool:
        return hasattr(self._fitted, "classes_")


def _answers(estimator: Any, labels: Ints, X: Floats) -> Ints:
    return labels[class_indices(estimator.predict(X), len(X), len(labels))]
