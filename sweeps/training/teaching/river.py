"""Estimators in the style of River, which take one row at a time, as a dict."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.training.learner import Learner
from sweeps.training.runs import Run, TaughtModel, TrainingData
from sweeps.training.teaching.in_turn import InTurn
from sweeps.training.teaching.lesson import Lesson
from sweeps.training.teaching.outputs import class_indices, in_columns

Row = dict[int, float]


class ByLearnOne(InTurn):
    def suits(self, estimator: Any) -> bool:
        return hasattr(estimator, "learn_one") and hasattr(estimator, "predict_one")

    def begin(self, learner: Learner, estimator: Any, data: TrainingData, run: Run) -> Lesson:
        return _RiverLesson(learner, estimator, data, run)


class _RiverLesson(Lesson):
    _source: Floats | None = None  # the test rows that the next two hold, as they were given
    _tested: Floats = np.empty((0, 0))
    _test_dicts: list[Row]

    def _learn(self, rows: Ints) -> None:
        labels = self._data.y_train[rows].tolist()
        for row, label in zip(self._feed.one_by_one(rows), labels, strict=True):
            self._estimator.learn_one(dict(enumerate(row.tolist())), label)

    def is_wrong(self, rows: Ints) -> np.ndarray:
        """It is asked whatever it has seen, as River itself scores a stream."""
        return self._predict(self._preview(rows)) != self._data.y_train[rows]

    def _test_rows(self) -> Floats:
        X = super()._test_rows()
        if X is not self._source:
            self._source = X
            self._tested = np.asarray(X)
            self._test_dicts = _as_dicts(self._tested)
        return self._tested

    def _predict(self, X: Floats) -> Ints:
        is_test = X is self._tested
        rows = self._test_dicts if is_test else _as_dicts(X)
        predictions = _answers_to_dicts(self._estimator, self._data.n_classes, rows)
        if is_test and (predictions < 0).all() and self._n_rows > self._grace:
            raise ValueError(f"predict_one still gives None for every row, after learning {self._n_rows:,}.")
        self._refuse_nan_scores(X, predictions)
        return predictions

    def _class_scores(self, X: Floats) -> Floats | None:
        with suppress(AttributeError, NotImplementedError):
            classes = np.arange(self._data.n_classes)
            shares = map(self._estimator.predict_proba_one, _as_dicts(X))
            scores = np.array([[each.get(index, 0.0) for index in classes.tolist()] for each in shares])
            return in_columns(scores, classes, self._taught)
        return None

    def taught_model(self) -> TaughtModel:
        predict = partial(_answers, self._estimator, self._data.n_classes)
        return TaughtModel(self._estimator, self._feed.present(), predict)


def _answers(estimator: Any, n_classes: int, X: Floats) -> Ints:
    return _answers_to_dicts(estimator, n_classes, _as_dicts(X))


def _answers_to_dicts(estimator: Any, n_classes: int, rows: list[Row]) -> Ints:
    """None is River's word for "no answer yet". It becomes -1, which counts as a wrong answer."""
    answers = [estimator.predict_one(dict(row)) for row in rows]
    known = [at for at, answer in enumerate(answers) if answer is not None]
    predictions = np.full(len(answers), -1)
    predictions[known] = class_indices([answers[at] for at in known], len(known), n_classes)
    return predictions


def _as_dicts(X: Floats) -> list[Row]:
    return [dict(enumerate(row)) for row in X.tolist()]
