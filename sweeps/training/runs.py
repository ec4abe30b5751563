"""What `train` is given, and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from learners.curves import Workload
from sweeps.common.arrays import Floats, Ints
from sweeps.common.logbook import Logbook
from sweeps.features.compact import CompactRows
from sweeps.features.extracted import Extracted
from sweeps.features.fitting.products import UnfittedRows
from sweeps.features.fitting.transform import Fitting


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Training and test rows, which many runs share. With a `fitting`, they are unfitted, and each run fits its own."""

    rows: Workload
    fitting: Fitting | None = None
    image_shape: tuple[int, ...] | None = None  # of a row, if the features are pixels

    @classmethod
    def of(
        cls, extracted: Extracted, y: Ints, n_classes: int, train: Ints, test: Ints, *, compact: bool = False
    ) -> Self:
        """`y` holds the classes of all rows. With `compact`, large data stays in its own type."""
        fitting = None
        if extracted.is_fitted_so_far:
            X_train, X_test, fitting = extracted.unfitted(train, test, compact=compact)
        else:
            X_train, X_test = extracted.fit_transform(train, test, compact=compact)
        return cls(Workload(X_train, y[train], X_test, y[test], n_classes), fitting, extracted.image_shape)

    @cached_property
    def unfitted_test_rows(self) -> UnfittedRows:
        """Sorted by class, as the scored streams have them."""
        return UnfittedRows(self.rows.X_test[self.rows.test_rows_by_class])

    def tested_on(self, held_out: Ints | None) -> Self:
        """The same training rows, with some of them as the test rows; or with all, for None."""
        X, y = self.rows.X_train, self.rows.y_train
        X_test, y_test = X, y
        if held_out is not None:
            X_test = X.take(held_out) if isinstance(X, CompactRows) else X[held_out]
            y_test = y[held_out]
        return type(self)(Workload(X, y, X_test, y_test, self.rows.n_classes), self.fitting, self.image_shape)


_NO_ROWS = np.empty((0, 0))
_NO_LABELS = np.empty(0, np.int64)
NO_DATA = TrainingData(Workload(_NO_ROWS, _NO_LABELS, _NO_ROWS, _NO_LABELS, 0))  # for a learner that brings its own


@dataclass(frozen=True)
class TrainingSequence:
    """Training rows in order. `step_ends` counts the rows up to the end of each step."""

    rows: Ints
    step_ends: Ints

    @classmethod
    def of_steps(cls, steps: Sequence[Ints]) -> Self:
        return cls(np.concatenate(steps), np.cumsum([len(step) for step in steps]))

    def without(self, rows: Ints) -> "TrainingSequence":
        kept = ~np.isin(self.rows, rows)
        return TrainingSequence(self.rows[kept], kept.cumsum()[self.step_ends - 1])


@dataclass(frozen=True)
class Run:
    """One pass of a new estimator over a sequence of rows."""

    sequence: TrainingSequence
    seed: int
    every: int | str = "step"  # as scoring.every
    is_stream: bool = False  # its rows are given one batch at a time, and not a whole step at once
    tasks: Sequence[Sequence[int]] = ()  # the classes of each step, for a learner that brings its own data
    domains: Sequence[str] = ()  # or the name of each step's domain
    keeps_class_scores: bool = False  # at the last step's end
    keeps_model: bool = False
    tests_before_learning: bool = False  # each stretch between two scores is predicted before it is learnt
    # A part of the sequence is left once this many rows in a row bring no new best. Such a run is not scored.
    early_stop_patience: int | None = None
    early_stop_by_class: bool = False  # those parts are the classes, and not the steps
    is_trial: bool = True  # false for a run on the driver that is only timed

    @classmethod
    def of_tasks(cls, tasks: Sequence[Sequence[int]], seed: int) -> Self:
        """For a learner that brings its own data."""
        return cls(TrainingSequence(_NO_LABELS, _NO_LABELS), seed, tasks=tasks)

    @classmethod
    def of_domains(cls, domains: Sequence[str], seed: int) -> Self:
        """For a learner that brings its own data."""
        return cls(TrainingSequence(_NO_LABELS, _NO_LABELS), seed, domains=domains)


class TaughtModel(NamedTuple):
    """An estimator at the end of its run. It holds none of the sweep's rows but those that it keeps itself."""

    estimator: Any
    prepare: Callable[[Floats], Floats]  # from rows as `TrainingData` has them, to what the estimator takes
    predict: Callable[[Floats], Ints]  # from that, to a class or -1


@dataclass
class Answers:
    """What a run answered. A hit is a test row that is answered rightly, and a class that is untaught has none."""

    sequence: TrainingSequence  # as it was taught
    points: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # the rows taught at each score
    hits: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # at each score
    class_hits: Ints = field(default_factory=lambda: np.empty((0, 0), np.int64))  # steps by classes
    timed_points: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    seconds_per_row: list[float] = field(default_factory=list)  # up to each timed point
    at_step_ends: list[Ints] = field(default_factory=list)  # a class for each test row, or -1 for an untaught one
    class_scores: Floats | None = None  # test rows by classes
    times_right: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # of each test row, over all scores
    wrong_before_learning: list[np.ndarray] = field(default_factory=list)  # of the rows of each stretch but the first
    member_hits: list[Ints] = field(default_factory=list)  # in each stage of an ensemble, after each new member
    reported: np.ndarray | None = None  # by a user's function: confusion counts, or an accuracy matrix
    logbook: Logbook = field(default_factory=Logbook)
    model: TaughtModel | None = None  # if the run keeps it


def scoring_points(step_ends: Ints, every: int | str, batch_size: int | None) -> Ints:
    """After how many rows to score: each multiple of `every`, put off to the end of its batch; and each step's end.

    >>> scoring_points(np.array([7, 12]), every=3, batch_size=2)
    array([ 4,  6,  7,  9, 12])
    """
    if isinstance(every, str) or batch_size is None:
        return step_ends
    points = np.arange(every, step_ends[-1], every)
    if batch_size > 1:
        steps = np.searchsorted(step_ends, points)
        starts = np.concatenate([[0], step_ends])[steps]
        n_batches = -((starts - points) // batch_size)
        points = np.minimum(starts + n_batches * batch_size, step_ends[steps])
    return np.union1d(points, step_ends)
