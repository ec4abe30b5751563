"""Every way of learning behind one interface: learn some rows, and count the right answers at given stops."""

import inspect
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from learners.curves import ScoredStream, Workload, tuned_stream
from learners.ensemble.scored import ScoredEnsemble
from sweeps.common.arrays import Floats, Ints
from sweeps.training.learner import Learner
from sweeps.training.replay import ReplayStream

# Many classifiers refuse a handful of rows: kNN wants k of them, LDA more than it has classes.
_ROWS_OF_GRACE = 50
_NAN_SCORES = (
    "All its scores were NaN, so its answers there are those of chance. Single rows have no variance: give it a larger "
    'batch_size, such as 50 or "step". A network that diverges needs a lower learning rate.'
)


@dataclass
class Observations:
    """What a stream notices besides the right answers."""

    members: list[Ints] = field(default_factory=list)  # for each stage of an ensemble, the hits after each new member
    answers: list[Ints] | None = None  # at each stop, if it is given a list and is not compiled
    warning: str = ""


def open_stream(
    learner: Learner,
    estimator: Any,
    workload: Workload,
    seed: int,
    samples_per_score: float,
    seen: Observations,
    image_shape: tuple[int, ...] | None,
) -> ScoredStream:
    """The stream that teaches a newly built estimator. `image_shape` is that of a row, if the features are pixels."""
    stream: ScoredStream | None
    can, rows_per_sample = learner.capabilities, 2 if learner.replay else 1
    grace = min(_ROWS_OF_GRACE * rows_per_sample, len(workload.y_train) // 2)
    if can.network:
        estimator.image_shape = estimator.image_shape or image_shape
        estimator.minibatch *= rows_per_sample
        estimator.device = "cpu" if estimator.device == "auto" and not can.on_gpu else estimator.device
    if can.ensemble:
        stream = _Ensemble(estimator, workload, seen)
    elif can.refitted:
        stream = _Refitted(estimator, workload, seen, grace if samples_per_score < _ROWS_OF_GRACE else 0)
    elif can.river:
        stream = _River(estimator, workload, seen, grace)
    elif can.compiled:
        stream = tuned_stream(estimator, workload, min(samples_per_score, len(workload.y_train)) * rows_per_sample)
        assert stream is not None
    else:
        stream = _Incremental(
            estimator, workload, seen, grace, learner.batch_size and learner.batch_size * rows_per_sample
        )
    return ReplayStream(stream, workload.y_train, learner.replay, seed) if learner.replay else stream


def class_indices(answers: Any, n_rows: int, n_classes: int) -> Ints:
    """A learner's predictions as class indices. Raises, and names the first, if any is something else."""
    values = np.asarray(answers).ravel()
    if len(values) != n_rows:
        given = repr(answers) if np.ndim(answers) == 0 else f"answers of shape {np.shape(answers)}"
        raise ValueError(f"predict gave {given} for {n_rows:,} rows. It must give one class index for each.")
    if not (values.dtype.kind in "biuf" and np.isin(values, np.arange(n_classes)).all()):
        for value in np.array(answers, dtype=object).ravel().tolist():  # as given: NumPy makes all text if one is
            if value not in range(n_classes):
                raise ValueError(f"predict gave {value!r:.80}, which is no class index from 0 to {n_classes - 1}.")
    return values.astype(np.int64)


class _PlainStream(ABC):
    """Predicts afresh at each stop, and never credits a class that has not been taught.

    The learner is given copies of all rows, since it may change them and other trials share them. For the first `grace`
    rows, it may have no answer.
    """

    def __init__(self, estimator: Any, workload: Workload, seen: Observations, grace: int = 0) -> None:
        self._estimator, self._data, self._seen, self._grace = estimator, workload, seen, grace
        self._taught = np.zeros(workload.n_classes, dtype=bool)
        self._n_rows = 0

    def advance(self, rows: Ints, stops: Ints) -> Ints:
        hits = np.zeros((len(stops), self._data.n_classes), dtype=np.int64)
        for position, stretch in enumerate(np.split(rows, stops)):
            if len(stretch):
                self._taught[self._data.y_train[stretch]] = True
                self._n_rows += len(stretch)
                self._learn(stretch)
            if position < len(stops):
                only_class = np.full(len(self._data.y_test), self._taught.argmax())
                predictions = only_class if self._taught.sum() == 1 else self._predict()
                if self._seen.answers is not None:
                    self._seen.answers.append(predictions)
                right = self._data.y_test[predictions == self._data.y_test]
                hits[position] = np.bincount(right, minlength=self._data.n_classes) * self._taught
        return hits

    @abstractmethod
    def _learn(self, rows: Ints) -> None: ...

    @abstractmethod
    def _predict(self) -> Ints: ...


class _Incremental(_PlainStream):
    def __init__(
        self, estimator: Any, workload: Workload, seen: Observations, grace: int, batch_size: int | None
    ) -> None:
        super().__init__(estimator, workload, seen, grace)
        self._batch_size = batch_size
        self._declares = bool({"classes", "kwargs"} & set(inspect.signature(estimator.partial_fit).parameters))

    def _learn(self, rows: Ints) -> None:
        size = self._batch_size or len(rows)
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            declared = {"classes": np.arange(self._data.n_classes)} if self._declares else {}
            self._estimator.partial_fit(self._data.X_train[batch], self._data.y_train[batch], **declared)

    def _predict(self) -> Ints:
        X = self._data.X_test
        # A declared class without rows has a prior of zero, at whose logarithm naive Bayes warns.
        with np.errstate(divide="ignore", invalid="ignore"):
            predictions = class_indices(self._estimator.predict(X.copy()), len(X), self._data.n_classes)
            if self._n_rows > self._grace and not self._seen.warning and not np.ptp(predictions):
                self._check_scores(X[:_ROWS_OF_GRACE].copy())
            if (untaught := ~self._taught[predictions]).any():
                scores = self._scores(X[untaught])
                if scores.shape[1:] == self._taught.shape:
                    taught = np.flatnonzero(self._taught)
                    predictions[untaught] = taught[scores[:, taught].argmax(axis=1)]
        return predictions

    def _scores(self, X: Floats) -> np.ndarray:
        scorers = (getattr(self._estimator, name, None) for name in ("decision_function", "predict_proba"))
        return np.asarray(scorer(X)) if (scorer := next(filter(None, scorers), None)) else np.empty(0)

    def _check_scores(self, X: Floats) -> None:
        """One answer for all rows is what the largest of NaNs looks like."""
        with suppress(Exception):  # the trial needs no scores, so it does not fail for their sake
            if (scores := self._scores(X)).size and np.isnan(scores).all():
                self._seen.warning = _NAN_SCORES


class _Refitted(_PlainStream):
    _rows: Ints = np.empty(0, dtype=np.int64)

    def _learn(self, rows: Ints) -> None:
        self._rows = np.concatenate([self._rows, rows])

    def _predict(self) -> Ints:
        # Some libraries insist on the labels 0, 1, 2, ... without gaps.
        labels, codes = np.unique(self._data.y_train[self._rows], return_inverse=True)
        try:
            estimator = clone(self._estimator, safe=False)
            estimator.fit(self._data.X_train[self._rows], codes.copy())
            answers = estimator.predict(self._data.X_test.copy())
        except ValueError:
            if self._n_rows > self._grace:
                raise
            return np.full(len(self._data.y_test), labels[np.bincount(codes).argmax()])
        return labels[class_indices(answers, len(self._data.y_test), len(labels))]


class _River(_PlainStream):
    @cached_property
    def _test_rows(self) -> list[dict[int, float]]:
        return [dict(enumerate(row)) for row in self._data.X_test.tolist()]

    def _learn(self, rows: Ints) -> None:
        for row in rows:
            self._estimator.learn_one(dict(enumerate(self._data.X_train[row].tolist())), int(self._data.y_train[row]))

    def _predict(self) -> Ints:
        answers = [self._estimator.predict_one(dict(row)) for row in self._test_rows]
        # None is River's word for "no answer yet", which counts as a wrong one. It may not stay the only answer.
        known = [at for at, answer in enumerate(answers) if answer is not None]
        if not known and self._n_rows > self._grace:
            raise ValueError(f"predict_one still gives None for every row, after learning {self._n_rows:,}.")
        predictions = np.full(len(answers), -1)
        predictions[known] = class_indices([answers[at] for at in known], len(known), self._data.n_classes)
        return predictions


class _Ensemble(_PlainStream):
    def __init__(self, estimator: Any, workload: Workload, seen: Observations) -> None:
        super().__init__(ScoredEnsemble(estimator, workload.X_test), workload, seen)

    def _learn(self, rows: Ints) -> None:
        self._by_member = self._estimator.add_stage(self._data.X_train[rows], self._data.y_train[rows])
        self._seen.members.append((self._by_member == self._data.y_test).sum(axis=1))

    def _predict(self) -> Ints:
        return self._by_member[-1]
