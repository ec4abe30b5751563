"""A learner with one choice of parameters, and the interface of the adapter through which the loop trains it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from learners.model import Blueprint
from learners.subsets import is_order_free
from sweeps.common.arrays import Ints
from sweeps.training.building.builder import Builder
from sweeps.training.runs import Run, RunResult, TrainingData

TRAINING_VERSION = 2  # raise it when a change to the loop or to isolation alters results, so that trials run again


class StepFacts(NamedTuple):
    """What all orders of a sweep have in common."""

    has_steps: bool  # else an order is one stream of rows
    n_classes: int
    fewest_classes: int  # that any step after the first holds
    is_sorted_by_class: bool = False  # within a step


class RunSize(NamedTuple):
    """What estimates know of a run."""

    n_train: int
    n_test: int
    n_steps: int
    n_classes: int


class Adapter(ABC):
    """Gives the loop its verbs for the estimators of one protocol. `adapters/__init__.py` lists them all.

    The class answers questions about a learner. An instance trains one group of runs, which is usually one run. Its
    rows are positions in the training data, with an entry for each run. It must pickle between any two calls of the
    loop, since a checkpoint holds it.
    """

    batch_size: ClassVar[int | None] = 1  # unless the spec names another. None is a whole step
    takes_batches: ClassVar[bool] = False  # the spec may name another
    packages: ClassVar[tuple[str, ...]] = ()  # that it needs, and ordersweep does not
    refits: ClassVar[bool] = False  # each score comes from a new fit on all rows so far
    is_linear_in_time: ClassVar[bool] = True  # a row takes as long, however many rows there are

    # Before training.

    @classmethod
    @abstractmethod
    def suits(cls, estimator: Any) -> bool: ...

    @classmethod  # noqa: B027 (optional)
    def check(cls, learner: "Learner", image_shape: tuple[int, ...] | None, n_features: int, steps: StepFacts) -> None:
        """Refuse, before any work, a learner that cannot learn such rows in such a sweep."""

    @classmethod
    def settled_params(cls, estimator: Any, params: dict[str, Any], batch_size: int | None) -> dict[str, Any]:
        """With what those that are left at None come to. Ids hold these, and so change when a default does."""
        return params

    @classmethod
    def count_updates(cls, learner: "Learner", size: RunSize) -> int:
        """The updates of a run, if its parameters set their number. Estimates of time multiply by it."""
        return 0

    @classmethod
    def with_updates(cls, learner: "Learner", count: int) -> "Learner":
        """The learner with so many updates for each batch or step, if it counts any."""
        return learner

    @classmethod
    def count_members(cls, learner: "Learner") -> int:
        """About how many members each step adds, if it is an ensemble."""
        return 0

    @classmethod
    def classifier_alone(cls, learner: "Learner") -> "Learner":
        """The learner without an ensemble or replay around its classifier."""
        return replace(learner, replay=0, tuning=None)

    @classmethod
    def describe_classifier(cls, learner: "Learner") -> tuple[str, str] | None:
        """That classifier's parameters as JSON, and its key; or None where they are the learner's own."""
        return None

    @classmethod
    def width(cls, learner: "Learner", data: TrainingData) -> int:
        """How many runs are best trained as one group."""
        return 1

    @classmethod
    def start(cls, learner: "Learner", estimator: Any, data: TrainingData, runs: Sequence[Run]) -> "Adapter":
        """The adapter for a group of runs, with a new estimator."""
        return cls(learner, estimator, data, runs)

    # While training.

    counts_hits = False  # it gives the scores within a step itself, through `learn_and_count`
    tests_itself = False  # it gives `wrong_before_learning` itself, in `add_to`, and is never asked `is_wrong`

    @abstractmethod
    def __init__(self, learner: "Learner", estimator: Any, data: TrainingData, runs: Sequence[Run]) -> None: ...

    def begin_step(self, rows: Sequence[Ints]) -> None:  # noqa: B027 (optional)
        """These are all new rows of the step, before any of them is learnt."""

    @abstractmethod
    def learn(self, rows: Sequence[Ints]) -> None:
        """With replay, a buffered row follows each new one."""

    def learn_and_count(self, rows: Ints, stops: Ints) -> Ints:
        """Learn one run's rows, and return its hits after each number of them in `stops`."""
        raise NotImplementedError

    @abstractmethod
    def predict(self) -> Ints:
        """For each run and test row, a class that has been taught, or -1."""

    def is_wrong(self, rows: Sequence[Ints]) -> Sequence[np.ndarray]:
        """For each run, whether it mispredicts each of these training rows, which it has not learnt yet."""
        raise NotImplementedError

    def end_step(self, predictions: Ints) -> None:  # noqa: B027 (optional)
        """These are its predictions at the step's end."""

    def add_to(self, results: Sequence[RunResult]) -> None:  # noqa: B027 (optional)
        """At the end, write into each run's result what only the adapter knows."""

    def last_before_refresh(self, points: Ints) -> Ints:
        """The scoring points after which the test rows get other features."""
        return points[:0]

    def runs_at_work(self) -> Sequence[bool]:
        """Which runs take part in the present update. In a group, a run with fewer rows rests at times."""
        return [True]


@dataclass(frozen=True)
class Learner:
    """What builds an estimator, and what adapts it to the loop. Each run builds its own, on its worker."""

    name: str  # with its place in the grid
    family: str  # without
    params: str  # JSON
    key: str  # a digest of all that affects its results
    builder: Builder
    adapter: type[Adapter]
    batch_size: int | None = 1  # None is a whole step
    replay: int = 0
    tuning: "Tuning | None" = None
    grid_point: dict[str, Any] = field(default_factory=dict)  # its value of each key of the grid
    warnings: tuple[str, ...] = ()
    is_built_in: bool = False  # it runs no code but ours
    has_own_data: bool = False  # it is a function of the user's, which trains and scores by itself
    blueprint: Blueprint | None = None  # which serves in place of a linear learner's estimator
    adjust: Callable[[Any, int], Any] | None = None  # given each new estimator and its seed, returns the one to train

    @property
    def ignores_order(self) -> bool:
        """Whether its model depends only on which rows it has been given."""
        return all(is_order_free(each.blueprint) and not each.replay for each in self.possible)

    @property
    def ignores_seed(self) -> bool:
        return all(each.blueprint is not None and not each.replay for each in self.possible)

    @property
    def possible(self) -> Sequence["Learner"]:
        """All that it may be once it is tuned."""
        return [setting.learner for setting in self.tuning.settings] if self.tuning else [self]

    @property
    def rows_per_sample(self) -> int:
        """With replay, a buffered row follows each new one."""
        return 2 if self.replay else 1

    @contextmanager
    def built(self, run: Run) -> Iterator[Any]:
        """The estimator for a run. What it does to the process ends with the block."""
        if self.blueprint:  # it touches nothing global, and its runs may take a millisecond
            yield self.blueprint
            return
        with self.builder.built(run.seed, is_trial=run.is_trial) as estimator:
            yield self.adjust(estimator, run.seed) if self.adjust else estimator


class Setting(NamedTuple):
    """A learner with these values of the parameters that are tuned."""

    values: dict[str, Any]
    learner: Learner


@dataclass(frozen=True)
class Tuning:
    """The settings that a learner's `tune` lists, and last its own."""

    lists: dict[str, list[Any]]
    settings: Sequence[Setting]
    is_of_svm: bool  # only the C and the kernel's width of an SVM, or of an ensemble's
