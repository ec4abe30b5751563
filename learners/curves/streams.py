"""Two ways to score a learner along a sequence: afresh at each stop, or by updating the test scores at each row."""

from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from learners.arrays import Floats, Ints, strict_kernel
from learners.census import Arrivals
from learners.curves.workload import View, Workload
from learners.model import Model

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
        scores = view.X_test @ rule.weights.T
        scores += rule.offsets_from(view.origin)
        right = rule.classes[scores.argmax(axis=1)] == view.y_test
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
        self.scores = np.zeros((workload.n_classes, len(view.X_test)))
        self.rows_since_refresh = 0

    @abstractmethod
    def learn(self, rows: Ints, X: Floats, codes: Ints) -> Updates:
        """Teach the model a block, and say how that changes the scores."""

    @abstractmethod
    def exact_weights(self) -> Floats:
        """From the model: the vectors whose products with the test rows `scores` should be, one for every class."""

    def block_starts(self, rows: Ints) -> list[int]:
        n_blocks = -(-len(rows) // self.block_rows)
        return [len(rows) * block // n_blocks for block in range(n_blocks)]

    def refresh(self) -> None:
        self.scores = self.view.products(self.exact_weights())
        self.rows_since_refresh = 0

    def advance(self, rows: Ints, stops: Ints) -> Ints:
        rows, stops = _checked(rows, stops)
        correct = np.zeros((len(stops), self.workload.n_classes), np.int64)
        starts = self.block_starts(rows)
        for start, end in zip(starts, [*starts[1:], len(rows)], strict=False):
            if self.rows_since_refresh >= REFRESH_ROWS:
                self.refresh()
            self.rows_since_refresh += end - start
            block = rows[start:end]
            X, codes = np.ascontiguousarray(self.workload.X_train[block]), self.workload.y_train[block]
            arrivals, *changes = self.learn(block, X, codes)
            ranks = arrivals.rankings, arrivals.n_taught, self.model.handicap(arrivals.spread)
            first, last = stops.searchsorted((start + 1, end + 1))
            _tally(self.scores, self.view.edges, *changes, *ranks, stops[first:last] - start, correct[first:last])
        return correct


@strict_kernel
def _tally(
    scores: Floats,
    edges: Ints,
    products: Floats,
    picks: Ints,
    keeps: Floats,
    gains: Floats,
    offsets: Floats,
    rankings: Ints,
    n_taught: Ints,
    handicaps: Floats,
    stops: Ints,
    correct: Ints,
) -> None:
    """Apply the updates, and count at each stop the test rows whose own class has the first largest score."""
    n_test = scores.shape[1]
    best, best_before_own = np.empty(n_test), np.empty(n_test)
    stop = 0
    for t in range(len(picks)):
        product = products[picks[t]]
        scored = stop < len(stops) and stops[stop] == t + 1
        if scored:
            for j in range(n_test):
                best[j] = -np.inf
        for place in range(n_taught[t]):
            c = rankings[t, place]
            score, keep, gain = scores[c], keeps[t, c], gains[t, c]
            if scored:
                source, target = best[edges[c] : edges[c + 1]], best_before_own[edges[c] : edges[c + 1]]
                for j in range(len(source)):
                    target[j] = source[j]
                _update_and_compare(score, keep, gain, product, offsets[t, c] - place * handicaps[t], best)
            elif keep != 1 or gain != 0:
                for j in range(n_test):
                    score[j] = keep * score[j] + gain * product[j]
        while stop < len(stops) and stops[stop] == t + 1:
            for place in range(n_taught[t]):
                c = rankings[t, place]
                own = slice(edges[c], edges[c + 1])
                offset = offsets[t, c] - place * handicaps[t]
                correct[stop, c] = _count_wins(scores[c][own], offset, best_before_own[own], best[own])
            stop += 1


@strict_kernel
def _update_and_compare(score: Floats, keep: float, gain: float, product: Floats, offset: float, best: Floats) -> None:
    for j in range(len(score)):
        updated = keep * score[j] + gain * product[j]
        score[j] = updated
        best[j] = updated + offset if updated + offset > best[j] else best[j]


@strict_kernel
def _count_wins(score: Floats, offset: float, best_before: Floats, best: Floats) -> int:
    wins = 0
    for j in range(len(score)):
        wins += (score[j] + offset > best_before[j]) & (score[j] + offset >= best[j])
    return wins
