"""Estimators in the style of River, which take one row at a time, as a dict."""

from contextlib import suppress
from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.training.learner import Learner
from sweeps.training.runs import Run, TrainingData
from sweeps.training.teaching.in_turn import InTurn
from sweeps.training.teaching.lesson import Lesson
from sweeps.training.teaching.outputs import class_indices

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
        answers = [self._estimator.predict_one(dict(row)) for row in (self._test_dicts if is_test else _as_dicts(X))]
        # None is River's word for "no answer yet", which counts as a wrong one. It may not stay the only answer.
        known = [at for at, answer in enumerate(answers) if answer is not None]
        if is_test and not known and self._n_rows > self._grace:
            raise ValueError(f"predict_one still gives None for every row, after learning {self._n_rows:,}.")
        predictions = np.full(len(answers), -1)
        predictions[known] = class_indices([answers[at] for at in known], len(known), self._data.n_classes)
        self._refuse_nan_scores(X, predictions)
        return predictions

    def _class_scores(self, X: Floats) -> Floats | None:
        with suppress(AttributeError, NotImplementedError):
            classes = np.arange(self._data.n_classes)
            shares = map(self._estimator.predict_proba_one, _as_dicts(X))
            scores = np.array([[each.get(index, 0.0) for index in classes.tolist()] for each in shares])
            return self._in_columns(scores, classes)
        return None


def _as_dicts(X: Floats) -> list[Row]:
    return [dict(enumerate(row)) for row in X.tolist()]
