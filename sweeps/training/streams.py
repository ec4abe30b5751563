"""Every way of learning behind one interface: learn some rows, and count the right answers at given stops."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from learners.curves import ScoredStream, Workload, new_model, tuned_stream
from sweeps.common.arrays import Floats, Ints
from sweeps.training.learner import Learner
from sweeps.training.replay import ReplayStream

# Many classifiers refuse a handful of rows: kNN wants k of them, LDA more than it has classes.
_ROWS_OF_GRACE = 50
_ROWS_CHECKED = 200
_NAN_SCORES = (
    "Its scores are NaN, so its answers mean nothing. Single rows have no variance: give it a larger "
    'batch_size, such as 50 or "step". A network that diverges needs a lower learning rate.'
)


@dataclass
class Observations:
    """What a stream notices besides the right answers."""

    members: list[Ints] = field(default_factory=list)  # for each stage of an ensemble, the hits after each new member
    # Called at each stop, with the answers on the test rows. Compiled streams have none, so it slows their learners.
    on_score: Callable[["PlainStream", Ints], object] | None = None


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
    elif can.compiled and seen.on_score:
        stream = _Linear(estimator, workload, seen)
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


class PlainStream(ABC):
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
                hits[position] = self._score()
        return hits

    def answers(self, X: Floats) -> Ints:
        """Many learners cannot predict while they know one class, which is then the answer."""
        return np.full(len(X), self._taught.argmax()) if self.knows_one_class else self._predict(X)

    @property
    def knows_one_class(self) -> bool:
        return bool(self._taught.sum() == 1)

    def class_scores(self, X: Floats) -> Floats | None:
        """A column for each class, with -inf for the untaught; or None, if the learner gives no scores."""
        return None

    @property
    def names_its_classes(self) -> bool:
        """Whether the learner says which class each of its scores belongs to."""
        return True

    def _refuse_nan_scores(self, X: Floats, predictions: Ints) -> None:
        """One answer for all rows is what the largest of NaNs looks like."""
        # A single row always has one answer, so its scores are checked only as the rows learnt double.
        is_due = len(X) > 1 or self._n_rows.bit_count() == 1
        if self._n_rows <= self._grace or not is_due or np.ptp(predictions):
            return
        scores = None
        with suppress(Exception):  # the trial needs no scores, so it does not fail for want of them
            scores = self.class_scores(X[:_ROWS_CHECKED])
        if scores is not None and np.isnan(scores).any(axis=1).all():
            raise ValueError(_NAN_SCORES)

    def _score(self) -> Ints:
        X, y = self._data.X_test, self._data.y_test
        predictions = PlainStream.answers(self, X) if len(y) else y
        predictions = np.where(self._taught[predictions], predictions, -1)
        if self._seen.on_score:
            self._seen.on_score(self, predictions)
        return np.bincount(y[predictions == y], minlength=self._data.n_classes)

    @abstractmethod
    def _learn(self, rows: Ints) -> None: ...

    @abstractmethod
    def _predict(self, X: Floats) -> Ints: ...


class _Linear(PlainStream):
    """A built-in learner's model, without the checks that its estimator makes at every call."""

    def __init__(self, estimator: Any, workload: Workload, seen: Observations) -> None:
        super().__init__(new_model(estimator, workload), workload, seen)

    def _learn(self, rows: Ints) -> None:
        self._estimator.learn(self._data.X_train, self._data.y_train, rows)

    def _predict(self, X: Floats) -> Ints:
        rule = self._estimator.rule()
        return rule.classes[rule.scores(X).argmax(axis=1)]

    def class_scores(self, X: Floats) -> Floats:
        rule = self._estimator.rule()
        return _in_columns(rule.scores(X), rule.classes, self._taught)


class _Incremental(PlainStream):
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

    def _predict(self, X: Floats) -> Ints:
        # A declared class without rows has a prior of zero, at whose logarithm naive Bayes warns.
        with np.errstate(divide="ignore", invalid="ignore"):
            predictions = class_indices(self._estimator.predict(X.copy()), len(X), self._data.n_classes)
            self._refuse_nan_scores(X, predictions)
            untaught = ~self._taught[predictions]
            if untaught.any() and (scores := self.class_scores(X[untaught])) is not None:
                taught = np.flatnonzero(self._taught)
                predictions[untaught] = taught[scores[:, taught].argmax(axis=1)]
        return predictions

    def class_scores(self, X: Floats) -> Floats | None:
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = _scores(self._estimator, X)
        if scores is None:
            return None
        candidates = (getattr(self._estimator, "classes_", ()), range(len(self._taught)), np.flatnonzero(self._taught))
        classes = next((each for each in candidates if len(each) == scores.shape[1]), None)
        return None if classes is None else _in_columns(scores, np.asarray(classes, np.int64), self._taught)

    @property
    def names_its_classes(self) -> bool:
        return hasattr(self._estimator, "classes_")


class _Refitted(PlainStream):
    _rows: Ints = np.empty(0, dtype=np.int64)
    _fitted: Any = None

    def _learn(self, rows: Ints) -> None:
        self._rows, self._fitted = np.concatenate([self._rows, rows]), None

    def _predict(self, X: Floats) -> Ints:
        from sklearn.base import clone

        # Some libraries insist on the labels 0, 1, 2, ... without gaps.
        labels, codes = np.unique(self._data.y_train[self._rows], return_inverse=True)
        try:
            if self._fitted is None:
                estimator = clone(self._estimator, safe=False)
                estimator.fit(self._data.X_train[self._rows], codes.copy())
                self._fitted = estimator
            answers = self._fitted.predict(X.copy())
        except ValueError:
            if self._n_rows > self._grace:
                raise
            return np.full(len(X), labels[np.bincount(codes).argmax()])
        predictions = labels[class_indices(answers, len(X), len(labels))]
        self._refuse_nan_scores(X, predictions)
        return predictions

    def class_scores(self, X: Floats) -> Floats | None:
        taught = np.flatnonzero(self._taught)
        scores = _scores(self._fitted, X)
        if scores is None or scores.shape[1] != len(taught):
            return None
        codes = np.asarray(getattr(self._fitted, "classes_", range(len(taught))), np.int64)
        return _in_columns(scores, taught[codes], self._taught)

    @property
    def names_its_classes(self) -> bool:
        return hasattr(self._fitted, "classes_")


class _River(PlainStream):
    @cached_property
    def _test_rows(self) -> list[dict[int, float]]:
        return _as_dicts(self._data.X_test)

    def _learn(self, rows: Ints) -> None:
        for row in rows:
            self._estimator.learn_one(dict(enumerate(self._data.X_train[row].tolist())), int(self._data.y_train[row]))

    def answers(self, X: Floats) -> Ints:
        return self._predict(X)  # whatever it has seen, as River itself scores a stream

    def _predict(self, X: Floats) -> Ints:
        is_test = X is self._data.X_test
        answers = [self._estimator.predict_one(dict(row)) for row in (self._test_rows if is_test else _as_dicts(X))]
        # None is River's word for "no answer yet", which counts as a wrong one. It may not stay the only answer.
        known = [at for at, answer in enumerate(answers) if answer is not None]
        if is_test and not known and self._n_rows > self._grace:
            raise ValueError(f"predict_one still gives None for every row, after learning {self._n_rows:,}.")
        predictions = np.full(len(answers), -1)
        predictions[known] = class_indices([answers[at] for at in known], len(known), self._data.n_classes)
        self._refuse_nan_scores(X, predictions)
        return predictions

    def class_scores(self, X: Floats) -> Floats | None:
        with suppress(AttributeError, NotImplementedError):
            shares = map(self._estimator.predict_proba_one, _as_dicts(X))
            classes = np.arange(self._data.n_classes)
            scores = np.array([[each.get(index, 0.0) for index in classes.tolist()] for each in shares])
            return _in_columns(scores, classes, self._taught)
        return None


class _Ensemble(PlainStream):
    """It answers on the test rows alone, whose votes it keeps."""

    def __init__(self, estimator: Any, workload: Workload, seen: Observations) -> None:
        from learners.ensemble.scored import ScoredEnsemble

        super().__init__(ScoredEnsemble(estimator, workload.X_test), workload, seen)

    def _learn(self, rows: Ints) -> None:
        self._by_member = self._estimator.add_stage(self._data.X_train[rows], self._data.y_train[rows])
        self._seen.members.append((self._by_member == self._data.y_test).sum(axis=1))

    def _predict(self, X: Floats) -> Ints:
        return self._by_member[-1]


def _as_dicts(X: Floats) -> list[dict[int, float]]:
    return [dict(enumerate(row)) for row in X.tolist()]


def _scores(estimator: Any, X: Floats) -> Floats | None:
    """A row of scores for each row, in the learner's own order of classes."""
    scorer = getattr(estimator, "decision_function", None) or getattr(estimator, "predict_proba", None)
    if scorer is None:
        return None
    scores = np.asarray(scorer(X.copy()))
    if scores.shape == (len(X),):  # of the second of two classes
        return np.column_stack([-scores, scores])
    return scores if scores.ndim == 2 and len(scores) == len(X) else None


def _in_columns(scores: Floats, classes: Ints, taught: np.ndarray) -> Floats:
    by_class = np.full((len(scores), len(taught)), -np.inf)
    by_class[:, classes] = scores
    by_class[:, ~taught] = -np.inf
    return by_class
