"""Estimators in the style of River, which take one row at a time, as a dict."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.training.adapters.single_run import SingleRunAdapter, class_indices, in_columns
from sweeps.training.runs import TrainedModel

Row = dict[int, float]


class RiverAdapter(SingleRunAdapter):
    _source: Floats | None = None  # the test rows that the next two hold, as they were given
    _tested: Floats = np.empty((0, 0))
    _test_dicts: list[Row]

    @classmethod
    def suits(cls, estimator: Any) -> bool:
        return hasattr(estimator, "learn_one") and hasattr(estimator, "predict_one")

    def __getstate__(self) -> dict[str, Any]:
        """The test rows as dicts are large, and are made again on demand."""
        return {name: value for name, value in vars(self).items() if name not in ("_source", "_tested", "_test_dicts")}

    def learn(self, rows: Sequence[Ints]) -> None:
        [own] = rows
        self._count_in(own)
        labels = self._data.y_train[own].tolist()
        for row, label in zip(self._features.one_by_one(own), labels, strict=True):
            self._estimator.learn_one(dict(enumerate(row.tolist())), label)

    def is_wrong(self, rows: Sequence[Ints]) -> list[np.ndarray]:
        """It is asked whatever it has seen, as River itself scores a stream."""
        [own] = rows
        return [self._predict(self._preview(own)) != self._data.y_train[own]]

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
        predictions = _predict_dicts(self._estimator, self._data.n_classes, rows)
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

    def _trained_model(self) -> TrainedModel:
        predict = partial(_predict_rows, self._estimator, self._data.n_classes)
        return TrainedModel(self._estimator, self._features.present(), predict)


def _predict_rows(estimator: Any, n_classes: int, X: Floats) -> Ints:
    return _predict_dicts(estimator, n_classes, _as_dicts(X))


def _predict_dicts(estimator: Any, n_classes: int, rows: list[Row]) -> Ints:
    """None is River's word for "no answer yet". It becomes -1, which counts as a wrong answer."""
    answers = [estimator.predict_one(dict(row)) for row in rows]
    known = [at for at, answer in enumerate(answers) if answer is not None]
    predictions = np.full(len(answers), -1)
    predictions[known] = class_indices([answers[at] for at in known], len(known), n_classes)
    return predictions


def _as_dicts(X: Floats) -> list[Row]:
    return [dict(enumerate(row)) for row in X.tolist()]
