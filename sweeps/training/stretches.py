"""Cuts a run's rows into stretches, which the loop hands over at once. Each lies in one step, and ends at a score."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.training.learner import Adapter
from sweeps.training.runs import Run, RunResult, TrainingSequence, scoring_points

N_TIMED_POINTS = 20
_MOST_ROWS_AT_ONCE = 20_000  # but for those between two scores. A longer stretch would put off a checkpoint


class Stretch(NamedTuple):
    """Its lists have an entry for each run of the group."""

    rows: list[Ints]
    stops: Ints  # after how many of the first run's rows it is scored. The last stop is its end
    step_rows: list[Ints]  # all rows of the step, if it begins one
    ends_step: bool
    is_first: bool
    prefix: int = 0  # the rows taught by its end, if the predictions there are kept


class Stretches(ABC):
    """The stretches of one group of runs, and how far the group has got."""

    is_finished = False

    @abstractmethod
    def next(self) -> Stretch: ...

    @abstractmethod
    def record(self, hits: list[list[int]], seconds: float) -> None:
        """End the stretch that `next` gave. `hits` has a number for each of its stops and each run."""

    @abstractmethod
    def progress(self) -> str:
        """How far the group is, such as "3/10 steps"."""

    @abstractmethod
    def add_to(self, results: Sequence[RunResult]) -> None:
        """At the end, write what was recorded into each run's result."""


def stretches_of(runs: Sequence[Run], labels: Ints, batch_size: int | None, adapter: Adapter) -> Stretches:
    if runs[0].early_stop_patience:
        return _EarlyStopping(runs[0], labels, scores_many=adapter.counts_hits)
    return _AllRows(runs, batch_size, adapter)


class _AllRows(Stretches):
    """Every row is learnt, and the scores are those of `Run.every`. All runs of a group have as many."""

    def __init__(self, runs: Sequence[Run], batch_size: int | None, adapter: Adapter) -> None:
        self._sequences = [run.sequence for run in runs]
        self._points = [scoring_points(run.sequence.step_ends, run.every, batch_size) for run in runs]
        self._bounds = [[0, *points.tolist()] for points in self._points]  # the rows learnt by each number of scores
        points = self._points[0]
        step_ends = runs[0].sequence.step_ends
        # Each of these holds numbers of scores.
        self._step_ends: Sequence[int] = range(1, len(points) + 1)
        self._timed: Sequence[int] = self._step_ends
        self._stretch_ends: Sequence[int] = self._step_ends
        self._prefixes: set[int] = set()
        if any(run.keeps_prefixes for run in runs):
            self._prefixes = set(_count_up_to(points, _even_points(points)))
        if len(points) > len(step_ends):
            self._step_ends = _count_up_to(points, step_ends)
            self._timed = _count_up_to(points, _timed_points(points, step_ends, adapter))
            if adapter.tests_itself or (adapter.counts_hits and not runs[0].tests_before_learning):
                marks = np.arange(_MOST_ROWS_AT_ONCE, points[-1], _MOST_ROWS_AT_ONCE)
                extra = _count_up_to(points, marks) if points[-1] > N_TIMED_POINTS * _MOST_ROWS_AT_ONCE else []
                self._stretch_ends = sorted({*self._timed, *self._prefixes, *extra} - {0})
        self._n_stretches = 0
        self._n_steps = 0
        self._begins_step = True
        self._hits: list[list[int]] = []
        self._seconds = [0.0]  # up to each timed point from the one before

    def next(self) -> Stretch:
        first = len(self._hits)
        last = self._stretch_ends[self._n_stretches]
        pairs = zip(self._sequences, self._bounds, strict=True)
        rows = [sequence.rows[bounds[first] : bounds[last]] for sequence, bounds in pairs]
        stops = self._points[0][first:last] - self._bounds[0][first]
        step_rows = [sequence.step(self._n_steps) for sequence in self._sequences] if self._begins_step else []
        prefix = self._bounds[0][last] if last in self._prefixes else 0
        return Stretch(rows, stops, step_rows, last == self._step_ends[self._n_steps], not first, prefix)

    def record(self, hits: list[list[int]], seconds: float) -> None:
        self._hits += hits
        n_scores = len(self._hits)
        self._n_stretches += 1
        self._seconds[-1] += seconds / len(self._sequences)
        if n_scores == self._timed[len(self._seconds) - 1]:
            self._seconds.append(0.0)
        self._begins_step = n_scores == self._step_ends[self._n_steps]
        if self._begins_step:
            self._n_steps += 1
            self.is_finished = self._n_steps == len(self._step_ends)

    def progress(self) -> str:
        if len(self._step_ends) > 1:
            return f"{self._n_steps:,}/{len(self._step_ends):,} steps"
        bounds = self._bounds[0]
        return f"{bounds[len(self._hits)]:,}/{bounds[-1]:,} rows"

    def add_to(self, results: Sequence[RunResult]) -> None:
        timed = np.array(self._timed) - 1
        for result, points, hits in zip(results, self._points, np.array(self._hits, np.int64).T, strict=True):
            result.points = points
            result.hits = hits
            result.timed_points = points[timed]
            n_rows = result.timed_points.copy()
            n_rows[1:] -= result.timed_points[:-1]
            result.seconds_per_row = (self._seconds[:-1] / np.maximum(n_rows, 1)).tolist()


def _count_up_to(points: Ints, numbers_of_rows: Ints) -> list[int]:
    return points.searchsorted(numbers_of_rows, side="right").tolist()


def _even_points(points: Ints) -> Ints:
    """The first scoring point from the end of each twentieth of the rows."""
    return points[np.searchsorted(points, np.linspace(0, points[-1], N_TIMED_POINTS + 1)[1:])]


def _timed_points(points: Ints, step_ends: Ints, adapter: Adapter) -> Ints:
    timed = _even_points(points)
    # An interruption costs least where the features are refreshed anyway.
    pauses = np.append(adapter.last_before_refresh(points), points[-1])
    nearest = pauses[np.abs(pauses - timed[:, None]).argmin(axis=1)]
    is_near = np.abs(nearest - timed) <= points[-1] / N_TIMED_POINTS
    return np.union1d(np.where(is_near, nearest, timed), step_ends)


class _EarlyStopping(Stretches):
    """Leaves a class or step once the hits stop rising (Wenzel and Förstner 2009, conclusion).

    The patience counts rows without a new best, from the row at which all classes of that part have been met.
    """

    def __init__(self, run: Run, labels: Ints, *, scores_many: bool) -> None:
        assert run.early_stop_patience is not None
        self._patience = run.early_stop_patience
        self._scores_many = scores_many
        sequence = run.sequence
        ends = sequence.step_ends
        if run.early_stop_by_class:
            ends = np.union1d(np.flatnonzero(np.diff(labels[sequence.rows])) + 1, ends)
        self._parts = np.split(sequence.rows, ends[:-1])
        self._ends_step = np.isin(ends, sequence.step_ends)
        self._first_stops = [int(np.unique(labels[rows], return_index=True)[1].max()) + 1 for rows in self._parts]
        self._kept: list[Ints] = []  # of each finished part
        # Within the present part.
        self._n_learnt = 0
        self._best_hits = -1
        self._best_at = 0

    def next(self) -> Stretch:
        part = self._parts[len(self._kept)]
        if not self._n_learnt:
            stop = self._first_stops[len(self._kept)]
            return Stretch([part[:stop]], np.array([stop]), [part], ends_step=False, is_first=not self._kept)
        rows = part[self._n_learnt : self._best_at + self._patience if self._scores_many else self._n_learnt + 1]
        return Stretch([rows], np.arange(1, len(rows) + 1), [], ends_step=False, is_first=False)

    def record(self, hits: list[list[int]], seconds: float) -> None:
        part = self._parts[len(self._kept)]
        for [count] in hits:
            self._n_learnt = self._n_learnt + 1 if self._n_learnt else self._first_stops[len(self._kept)]
            if count > self._best_hits:
                self._best_hits = count
                self._best_at = self._n_learnt
        if self._n_learnt == min(self._best_at + self._patience, len(part)):
            self._kept.append(part[: self._n_learnt])
            self._n_learnt = 0
            self._best_hits = -1
            self.is_finished = len(self._kept) == len(self._parts)

    def progress(self) -> str:
        return f"{np.count_nonzero(self._ends_step[: len(self._kept)]):,}/{np.count_nonzero(self._ends_step):,} steps"

    def add_to(self, results: Sequence[RunResult]) -> None:
        kept_ends = np.cumsum([len(rows) for rows in self._kept])
        results[0].sequence = TrainingSequence(np.concatenate(self._kept), kept_ends[self._ends_step])
