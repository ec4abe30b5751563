"""Two ways to score a learner along a sequence: afresh at each stop, or by updating the test scores at each row."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from learners.arrays import Floats, Ints
from learners.curves.tally import tally
from learners.curves.workload import View, Workload
from learners.model import Model
from learners.running_statistics import Arrivals

M = TypeVar("M", bound=Model)

# Updated scores are recomputed after about this many rows, so that rounding errors cannot pile up.
REFRESH_ROWS = 2048


class ScoredStream(Protocol):
    def advance(self, rows: Ints, stops: Ints) -> Ints:
        """Learn `X_train[rows]` one by one, going on from earlier calls.

        `stops` are ascending counts from 1 to `len(rows)`. Returns, for each stop and class, how many test rows of
        that class are predicted correctly after `rows[:stop]`.
        """


def _checked(rows: Ints, stops: Ints) -> tuple[Ints, Ints]:
    rows, stops = np.array(rows, np.int64), np.array(stops, np.int64)
    if len(stops) and (stops[0] < 1 or stops[-1] > len(rows) or (stops[1:] < stops[:-1]).any()):
        raise ValueError(f"stops must ascend from 1 to at most {len(rows)}, the number of rows.")
    return rows, stops


class SparseStream:
    """Solves for the classifier at each stop, and applies it to the test rows."""

    def __init__(self, model: Model, workload: Workload, view: View) -> None:
        self.model, self.workload, self.view = model, workload, view
        self.times_right = np.zeros(len(view.y_test), np.int64)  # at all stops, for each of the view's test rows

    def advance(self, rows: Ints, stops: Ints) -> Ints:
        rows, stops = _checked(rows, stops)
        correct = np.zeros((len(stops), self.workload.n_classes), np.int64)
        for i, part in enumerate(np.split(rows, stops)):
            self.model.learn(self.workload.X_train, self.workload.y_train, part)
            if i < len(stops):
                correct[i] = self._count_correct()
        return correct

    def _count_correct(self) -> Ints:
        rule, view = self.model.rule(), self.view
        scores = view.products(rule.weights)
        scores += rule.offsets_from(view.origin)[:, None]
        right = rule.classes[scores.argmax(axis=0)] == view.y_test
        self.times_right += right
        return np.bincount(view.y_test[right], minlength=self.workload.n_classes)


class Updates(NamedTuple):
    """Row t of a block sets `scores[c] = keeps[t, c] * scores[c] + gains[t, c] * products[picks[t]]`.

    Class c then scores `scores[c] + offsets[t, c]` on the test rows.
    """

    arrivals: Arrivals
    products: Floats
    picks: Ints
    keeps: Floats
    gains: Floats
    offsets: Floats


class DenseStream(ABC, Generic[M]):
    """Holds every class's score for every test row. One training row changes them by a rank-one term."""

    block_rows = 128

    def __init__(self, model: M, workload: Workload, view: View) -> None:
        self.model, self.workload, self.view = model, workload, view
        self.scores = np.zeros((workload.n_classes, len(view.y_test)))
        self.times_right = np.zeros(len(view.y_test), np.int64)  # at all stops, for each of the view's test rows
        self.scratch = np.empty((2, len(view.y_test)))
        self.rows_since_refresh = 0
        self._weights_to_apply: Floats | None = None

    @abstractmethod
    def learn(self, rows: Ints, X: Floats, codes: Ints) -> Iterator[Updates]:
        """Teach the model a block, and say how that changes the scores, in one or more runs of rows."""

    @abstractmethod
    def exact_weights(self) -> Floats:
        """Computed from the model. Their products with the test rows are what `scores` should be."""

    def refresh(self) -> None:
        """The scores follow with the next products, since one pass over the test rows serves both."""
        self._weights_to_apply = self.exact_weights()
        self.rows_since_refresh = 0

    def multiply(self, vectors: Floats) -> Floats:
        """The vectors' products with the test rows."""
        if self._weights_to_apply is None:
            return self.view.products(vectors)
        products = self.view.products(np.vstack([self._weights_to_apply, vectors]))
        self._weights_to_apply = None
        self.scores = products[: len(self.scores)]
        return products[len(self.scores) :]

    def advance(self, rows: Ints, stops: Ints) -> Ints:
        rows, stops = _checked(rows, stops)
        correct = np.zeros((len(stops), self.workload.n_classes), np.int64)
        n_blocks, done = -(-len(rows) // self.block_rows), 0
        for number in range(n_blocks):
            block = rows[done : len(rows) * (number + 1) // n_blocks]
            if self.rows_since_refresh >= REFRESH_ROWS:
                self.refresh()
            self.rows_since_refresh += len(block)
            X, codes = np.ascontiguousarray(self.workload.X_train[block]), self.workload.y_train[block]
            for arrivals, *changes in self.learn(block, X, codes):
                if self._weights_to_apply is not None:
                    self.multiply(X[:0])
                ranks = arrivals.rankings, arrivals.n_taught, self.model.handicap(arrivals.spread)
                first, last = stops.searchsorted((done + 1, done + len(arrivals.n_taught) + 1))
                answers = stops[first:last] - done, correct[first:last]
                tally(self.scores, self.view.edges, *changes, *ranks, *answers, self.times_right, self.scratch)
                done += len(arrivals.n_taught)
        return correct
