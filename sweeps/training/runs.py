"""What the training loop is given, and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from learners.curves import Workload
from learners.pretrained.backbone import Backbone
from sweeps.common.arrays import Floats, Ints
from sweeps.common.logbook import Logbook
from sweeps.common.measures import BALANCED, MACRO_F1, Measure, balanced_scores
from sweeps.common.named_scores import NamedScores
from sweeps.features.compact import CompactRows
from sweeps.features.extracted import Extracted
from sweeps.features.fitting.products import UnfittedRows
from sweeps.features.fitting.so_far import ComponentCache
from sweeps.features.fitting.transform import Fitting


@dataclass(eq=False)
class TrainingData(Workload):
    """Training and test rows, which many runs share and none may change."""

    X_train: Floats
    y_train: Ints
    X_test: Floats
    y_test: Ints
    n_classes: int
    fitting: Fitting | None = None  # if it is set, the rows are unfitted, and each run fits its own features
    image_shape: tuple[int, ...] | None = None  # of a row, if the features are pixels
    unit_of_row: Ints | None = None  # each training row's domain or stage, if the steps bring those and not classes
    domain_names: tuple[str, ...] = ()
    named_scores: NamedScores | None = None  # what a user's function reports, if the steps bring domains
    backbone: Backbone | None = None  # that the rows are made for, if its weights train or its images are augmented

    def __post_init__(self) -> None:
        super().__init__(self.X_train, self.y_train, self.X_test, self.y_test, self.n_classes)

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
        return cls(
            X_train, y[train], X_test, y[test], n_classes, fitting, extracted.image_shape, backbone=extracted.backbone
        )

    @classmethod
    def without_rows(cls, n_classes: int) -> Self:
        """For a sweep whose learners all bring their own data."""
        X = np.empty((0, 0))
        y = np.empty(0, np.int64)
        return cls(X, y, X, y, n_classes)

    @property
    def n_features(self) -> int:
        """The number of features that a learner is given."""
        return self.fitting.n_features if self.fitting else self.X_train.shape[1]

    @cached_property
    def unfitted_test_rows(self) -> UnfittedRows:
        """The test rows, sorted by class as the compiled learners need them."""
        return UnfittedRows(self.X_test[self.test_rows_by_class])

    @cached_property
    def components(self) -> ComponentCache | None:
        return ComponentCache(self.fitting, self.X_train) if self.fitting and self.fitting.n_components else None

    def tested_on(self, held_out: Ints | None) -> Self:
        """The same training rows, with some of them as the test rows; or with all, for None."""
        X = self.X_train
        if held_out is None:
            return replace(self, X_test=X, y_test=self.y_train)
        X_test = X.take(held_out) if isinstance(X, CompactRows) else X[held_out]
        return replace(self, X_test=X_test, y_test=self.y_train[held_out])


@dataclass(frozen=True)
class TrainingSequence:
    """Training rows in order. `step_ends` counts the rows up to the end of each step."""

    rows: Ints
    step_ends: Ints

    @classmethod
    def of_steps(cls, steps: Sequence[Ints]) -> Self:
        return cls(np.concatenate(steps), np.cumsum([len(step) for step in steps]))

    def step(self, number: int) -> Ints:
        """The rows of one step, counted from 0."""
        return self.rows[self.step_ends[number - 1] if number else 0 : self.step_ends[number]]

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
    units: Sequence[Sequence[int]] = ()  # the classes or the domain of each step
    keeps_class_scores: bool = False  # at the last step's end
    keeps_model: bool = False
    keeps_prefixes: bool = False  # the predictions after each twentieth of its rows
    tests_before_learning: bool = False  # the rows between two scores are predicted before they are learnt
    # A part of the sequence is left once this many rows in a row bring no new best. Only its sequence is returned.
    early_stop_patience: int | None = None
    early_stop_by_class: bool = False  # those parts are the classes, and not the steps
    is_trial: bool = True  # false for a run on the driver that is only timed


class TrainedModel(NamedTuple):
    """An estimator at the end of its run. It holds none of the sweep's rows but those that it keeps itself."""

    estimator: Any
    prepare: Callable[[Floats], Floats]  # from rows as `TrainingData` has them, to what the estimator takes
    predict: Callable[[Floats], Ints]  # from that, to a class or -1


def _no_counts() -> Ints:
    return np.empty(0, np.int64)


@dataclass
class RunResult:
    """What a run predicted on the test rows. A hit is a right prediction, and an untaught class is never one."""

    sequence: TrainingSequence  # as it was taught
    predictions: list[Ints] = field(default_factory=list)  # after each step, a class for each test row, or -1
    points: Ints = field(default_factory=_no_counts)  # the rows taught at each score
    hits: Ints = field(default_factory=_no_counts)  # at each score
    times_right: Ints = field(default_factory=_no_counts)  # of each test row, over all scores
    wrong_before_learning: list[np.ndarray] = field(default_factory=list)  # of the rows after the first score
    timed_points: Ints = field(default_factory=_no_counts)
    seconds_per_row: list[float] = field(default_factory=list)  # up to each timed point
    after_prefix: dict[int, Ints] = field(default_factory=dict)  # predictions by the rows taught, if it keeps them
    logbook: Logbook = field(default_factory=Logbook)
    # The adapter adds these, where they apply.
    class_scores: Floats | None = None  # test rows by classes
    member_hits: list[Ints] = field(default_factory=list)  # in each stage of an ensemble, after each new member
    reported: np.ndarray | None = None  # by a user's function: confusion counts, or scores, by step
    model: TrainedModel | None = None

    def stream_scores(self, measure: Measure, labels: Ints) -> Floats:
        """Each test row's mean score along a stream. Macro F1 needs predictions, and so is taken after the prefixes."""
        if measure == MACRO_F1:
            return measure.by_step(labels, list(self.after_prefix.values())).mean(axis=0)
        share_right = self.times_right / len(self.points)
        return balanced_scores(labels, share_right) if measure == BALANCED else share_right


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
