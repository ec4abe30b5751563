"""One estimator in one run: it learns some rows, and its right answers are counted at given stops."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from learners.arrays import blocks_of
from sweeps.common.arrays import Floats, Ints
from sweeps.training.learner import Learner
from sweeps.training.runs import Run, TaughtModel, TrainingData
from sweeps.training.teaching.feeding import Feed

# Many classifiers refuse a handful of rows: kNN wants k of them, LDA more than it has classes.
ROWS_OF_GRACE = 50
_ROWS_CHECKED = 500
_MOST_DIFFERING = 0.05
_MOST_DIFFERING_IF_NAMED = 0.5  # an SVM, for one, answers by votes and not by its scores
_NAN_SCORES = (
    "Its scores are NaN, so its answers mean nothing. Single rows have no variance: give it a larger "
    'batch_size, such as 50 or "step". A network that diverges needs a lower learning rate.'
)


class Lesson(ABC):
    """It predicts afresh at each stop, and never credits a class that has not been taught."""

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, run: Run) -> None:
        self._estimator = estimator
        self._data = data.rows
        self._feed = Feed(data, run, learner.rows_per_sample)
        self._taught = np.zeros(data.rows.n_classes, dtype=bool)
        self._n_rows = 0
        self._rows_per_sample = learner.rows_per_sample
        # For so many rows the estimator may have no answer.
        self._grace = min(ROWS_OF_GRACE * learner.rows_per_sample, len(data.rows.y_train) // 2)
        self._times_right = np.zeros(len(data.rows.y_test), np.int64)
        self.member_hits: list[Ints] = []

    @abstractmethod
    def _learn(self, rows: Ints) -> None:
        """Teach the estimator these training rows, whose features `_feed` gives."""

    @abstractmethod
    def _predict(self, X: Floats) -> Ints:
        """A class for each row of features, or -1 for no answer. `X` must stay as it is."""

    @abstractmethod
    def taught_model(self) -> TaughtModel:
        """At the run's end."""

    def _class_scores(self, X: Floats) -> Floats | None:
        """A column for each class, with -inf for the untaught; or None, if the estimator gives no scores."""
        return None

    @property
    def _names_its_classes(self) -> bool:
        """Whether the estimator says which class each of its scores belongs to."""
        return True

    def _test_rows(self) -> Floats:
        return self._feed.test_rows()

    def _preview(self, rows: Ints) -> Floats:
        return self._feed.preview(rows)

    @property
    def has_begun(self) -> bool:
        return self._n_rows > 0

    def begin_step(self, rows: Ints) -> None:
        self._feed.begin_step(rows)

    def last_before_refresh(self, points: Ints) -> Ints:
        """Of the points at which the run is scored, those after which the test rows get other features."""
        refreshes = np.array(self._feed.refreshes_among(points * self._rows_per_sample), np.int64)
        return points[refreshes[refreshes > 0] - 1]

    def advance(self, rows: Ints, stops: Ints) -> Ints:
        """Learn the rows. Returns the hits in each class after each number of them in `stops`."""
        hits = np.zeros((len(stops), self._data.n_classes), dtype=np.int64)
        start = 0
        for position, stop in enumerate([*stops.tolist(), len(rows)]):
            if stop > start:
                self._count_in(rows[start:stop])
                self._learn(rows[start:stop])
            if position < len(stops) and len(self._data.y_test):
                hits[position] = self.count_hits(self.test_answers())
            start = stop
        return hits

    def test_answers(self) -> Ints:
        """A taught class for each test row, or -1."""
        if not len(self._data.y_test):
            return self._data.y_test
        X = self._test_rows()  # also where it is not needed, so that its features are refreshed at the same scores
        if self._knows_one_class:
            return np.full(len(X), self._taught.argmax())
        predictions = np.concatenate([self._predict(block) for block in _in_blocks(X)])
        return np.where(self._taught[predictions], predictions, -1)

    def test_scores(self) -> Floats | None:
        if self._knows_one_class:
            return None
        blocks = [self._class_scores(block) for block in _in_blocks(self._test_rows())]
        scores = [block for block in blocks if block is not None]
        return np.concatenate(scores) if scores else None

    def count_hits(self, answers: Ints) -> Ints:
        """Take these answers on the test rows as one score."""
        y = self._data.y_test
        is_right = answers == y
        self._times_right += is_right
        return np.bincount(y[is_right], minlength=self._data.n_classes)

    def times_right(self) -> Ints:
        """For each test row, at how many of the scores so far it was answered rightly."""
        return self._times_right.copy()

    def is_wrong(self, rows: Ints) -> np.ndarray:
        """For training rows that it has not learnt yet."""
        answers = self._taught.argmax() if self._knows_one_class else self._predict(self._preview(rows))
        return answers != self._data.y_train[rows]

    def refuse_misplaced_scores(self, answers: Ints) -> None:
        """If the best score is often not the answer, the scores' columns belong to other classes than we think."""
        rows = np.flatnonzero(answers >= 0)
        rows = rows[:: 1 + len(rows) // _ROWS_CHECKED]
        if self._knows_one_class or not len(rows):
            return
        scores = self._class_scores(self._test_rows()[rows])
        if scores is None:
            return
        differing = np.mean(scores[np.arange(len(rows)), answers[rows]] < scores.max(axis=1))
        if differing > (_MOST_DIFFERING_IF_NAMED if self._names_its_classes else _MOST_DIFFERING):
            raise ValueError(
                f"Its best score disagrees with predict on {differing:.0%} of the test rows, so its task-aware "
                "accuracy cannot be told. List the class of each column of scores in the attribute classes_, "
                "or set scoring.task_aware = false."
            )

    @property
    def _knows_one_class(self) -> bool:
        """Many estimators cannot predict then, and that class is the answer."""
        return np.count_nonzero(self._taught) == 1

    def _count_in(self, rows: Ints) -> None:
        self._taught[self._data.y_train[rows]] = True
        self._n_rows += len(rows)

    def _refuse_nan_scores(self, X: Floats, predictions: Ints) -> None:
        """One answer for all rows is what the largest of NaNs looks like."""
        # A single row always has one answer, so its scores are checked only as the rows learnt double.
        is_due = len(X) > 1 or self._n_rows.bit_count() == 1
        if self._n_rows <= self._grace or not is_due or np.ptp(predictions):
            return
        scores = None
        with suppress(Exception):  # the trial needs no scores, so it does not fail for want of them
            scores = self._class_scores(X[:ROWS_OF_GRACE])
        if scores is not None and np.isnan(scores).any(axis=1).all():
            raise ValueError(_NAN_SCORES)


def _in_blocks(X: Floats) -> Iterable[Floats]:
    """Compact rows come a block at a time. A plain array comes as itself."""
    return [X] if isinstance(X, np.ndarray) else (X[block] for block in blocks_of(*X.shape))
