"""Every way of learning behind one interface: learn some rows, and count the right answers at given stops."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

from learners.curves import ScoredStream, Workload, tuned_stream
from learners.ensemble.scored import ScoredEnsemble
from sweeps.common.arrays import Ints
from sweeps.training.learner import Learner
from sweeps.training.replay import ReplayStream

# Many classifiers refuse a handful of rows: kNN wants k of them, LDA more than it has classes.
_ROWS_OF_GRACE = 50


def open_stream(
    learner: Learner,
    estimator: Any,
    workload: Workload,
    *,
    seed: int,
    samples_per_score: float,
    on_members: Callable[[Ints], None] | None = None,
) -> ScoredStream:
    """`on_members` is given, for each stage of an ensemble, the right answers after each new member."""
    stream: ScoredStream | None
    rows_per_sample = 2 if learner.replay else 1
    if learner.capabilities.ensemble:
        stream = _Ensemble(estimator, workload, on_members)
    elif learner.capabilities.refitted:
        stream = _Refitted(
            estimator, workload, _ROWS_OF_GRACE * rows_per_sample if samples_per_score < _ROWS_OF_GRACE else 0
        )
    elif learner.capabilities.river:
        stream = _River(estimator, workload)
    elif (
        stream := tuned_stream(estimator, workload, min(samples_per_score, len(workload.y_train)) * rows_per_sample)
    ) is None:
        stream = _Incremental(estimator, workload, learner.batch_size and learner.batch_size * rows_per_sample)
    return ReplayStream(stream, workload.y_train, learner.replay, seed) if learner.replay else stream


class _PlainStream(ABC):
    """Predicts afresh at each stop, and never credits a class that has not been taught."""

    def __init__(self, estimator: Any, workload: Workload) -> None:
        self._estimator, self._data = estimator, workload
        self._taught = np.zeros(workload.n_classes, dtype=bool)

    def advance(self, rows: Ints, stops: Ints) -> Ints:
        hits = np.zeros((len(stops), self._data.n_classes), dtype=np.int64)
        for position, stretch in enumerate(np.split(rows, stops)):
            if len(stretch):
                self._taught[self._data.y_train[stretch]] = True
                self._learn(stretch)
            if position < len(stops):
                right = self._data.y_test[self._predictions() == self._data.y_test]
                hits[position] = np.bincount(right, minlength=self._data.n_classes) * self._taught
        return hits

    def _predictions(self) -> Ints:
        if self._taught.sum() == 1:
            return np.full(len(self._data.y_test), self._taught.argmax())
        predictions = np.asarray(self._predict()).ravel()
        if len(predictions) != len(self._data.y_test):
            raise ValueError(f"predict gave {len(predictions)} answers for {len(self._data.y_test)} rows")
        return predictions

    @abstractmethod
    def _learn(self, rows: Ints) -> None: ...

    @abstractmethod
    def _predict(self) -> Any: ...


class _Incremental(_PlainStream):
    def __init__(self, estimator: Any, workload: Workload, batch_size: int | None) -> None:
        super().__init__(estimator, workload)
        self._batch_size = batch_size
        self._X_test = workload.X_test.copy()  # the shared array is read-only on Ray, and must stay as it is anyway
        declares = {"classes", "kwargs"} & set(inspect.signature(estimator.partial_fit).parameters)
        self._declared = {"classes": np.arange(workload.n_classes)} if declares else {}

    def _learn(self, rows: Ints) -> None:
        size = self._batch_size or len(rows)
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            self._estimator.partial_fit(self._data.X_train[batch], self._data.y_train[batch], **self._declared)

    def _predict(self) -> Any:
        # A declared class without rows has a prior of zero, at whose logarithm naive Bayes warns.
        with np.errstate(divide="ignore", invalid="ignore"):
            predictions = np.array(self._estimator.predict(self._X_test)).ravel()
            untaught = np.isin(predictions, np.flatnonzero(~self._taught))
            scorers = (getattr(self._estimator, name, None) for name in ("decision_function", "predict_proba"))
            if untaught.any() and (scorer := next(filter(None, scorers), None)):
                scores = np.asarray(scorer(self._X_test[untaught]))
                if scores.shape[1:] == self._taught.shape:
                    taught = np.flatnonzero(self._taught)
                    predictions[untaught] = taught[scores[:, taught].argmax(axis=1)]
        return predictions


class _Refitted(_PlainStream):
    def __init__(self, estimator: Any, workload: Workload, rows_of_grace: int) -> None:
        super().__init__(estimator, workload)
        self._rows: Ints = np.empty(0, dtype=np.int64)
        self._rows_of_grace = min(rows_of_grace, len(workload.y_train) // 2)

    def _learn(self, rows: Ints) -> None:
        self._rows = np.concatenate([self._rows, rows])

    def _predict(self) -> Any:
        # Some libraries insist on the labels 0, 1, 2, ... without gaps.
        labels, codes = np.unique(self._data.y_train[self._rows], return_inverse=True)
        try:
            estimator = clone(self._estimator, safe=False)
            estimator.fit(self._data.X_train[self._rows], codes)
            predictions = labels[np.asarray(estimator.predict(self._data.X_test.copy())).astype(np.int64)]
        except ValueError:
            if len(self._rows) > self._rows_of_grace:
                raise
            return np.full(len(self._data.y_test), labels[np.bincount(codes).argmax()])
        return predictions


class _River(_PlainStream):
    def __init__(self, estimator: Any, workload: Workload) -> None:
        super().__init__(estimator, workload)
        self._test_rows = [dict(enumerate(row)) for row in workload.X_test.tolist()]

    def _learn(self, rows: Ints) -> None:
        for row in rows:
            self._estimator.learn_one(dict(enumerate(self._data.X_train[row].tolist())), int(self._data.y_train[row]))

    def _predict(self) -> Any:
        return [-1 if (label := self._estimator.predict_one(row)) is None else label for row in self._test_rows]


class _Ensemble(_PlainStream):
    def __init__(self, estimator: Any, workload: Workload, on_members: Callable[[Ints], None] | None) -> None:
        super().__init__(ScoredEnsemble(estimator, workload.X_test), workload)
        self._on_members = on_members

    def _learn(self, rows: Ints) -> None:
        self._by_member = self._estimator.add_stage(self._data.X_train[rows], self._data.y_train[rows])
        if self._on_members:
            self._on_members((self._by_member == self._data.y_test).sum(axis=1))

    def _predict(self) -> Any:
        return self._by_member[-1]
