"""One learner with one choice of parameters, in a form that travels to the workers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from learners.model import Blueprint
from learners.subsets import is_order_free
from sweeps.common.identity import digest
from sweeps.training.building.builder import Builder
from sweeps.training.runs import Answers, Run, TrainingData


class StepFacts(NamedTuple):
    """What all orders of a sweep have in common."""

    has_steps: bool  # else an order is one stream of rows
    n_classes: int
    fewest_classes: int  # that any step after the first holds
    is_sorted_by_class: bool = False  # within a step


class Teacher:
    """A way of teaching. `teaching/__init__.py` lists them all."""

    batch_size: ClassVar[int | None] = 1  # unless the spec names another. None is a whole step
    takes_batches: ClassVar[bool] = False  # the spec may name another
    packages: ClassVar[tuple[str, ...]] = ()  # that it needs, and ordersweep does not

    def suits(self, estimator: Any) -> bool:
        raise NotImplementedError

    def check(self, learner: "Learner", image_shape: tuple[int, ...] | None, steps: StepFacts) -> None:
        """Refuse, before any work, a learner that cannot be taught such rows in such a sweep."""

    def settled_defaults(self, estimator: Any, batch_size: int | None) -> dict[str, Any]:
        """What the parameters that are left at None come to. Ids hold these, and so change when a default does."""
        return {}

    def revisions(self, learner: "Learner", image_shape: tuple[int, ...] | None, *, fits_so_far: bool) -> list[str]:
        """The corrections that alter this learner's results on such rows. Ids hold them, and no others' ids change."""
        return []

    def count_updates(self, learner: "Learner", n_rows: int, n_steps: int) -> int:
        """The updates of a run, if its parameters set their number. Estimates of time multiply by it."""
        return 0

    def with_updates(self, learner: "Learner", count: int) -> "Learner":
        """The learner with so many updates for each batch or step, if it counts any."""
        return learner

    def width(self, learner: "Learner", data: TrainingData) -> int:
        """How many runs it would best be given at once."""
        return 1

    def teach(self, learner: "Learner", data: TrainingData, runs: Sequence[Run]) -> list[Answers]:
        """See `train`. A teacher may take the runs in turn, or many at once."""
        raise NotImplementedError


@dataclass(frozen=True)
class Learner:
    """What builds an estimator, and what teaches it. Each run builds its own, on its worker."""

    name: str  # with its place in the grid
    family: str  # without
    params: str  # JSON
    key: str  # a digest of all that affects its results
    builder: Builder
    teacher: Teacher
    batch_size: int | None = 1  # None is a whole step
    replay: int = 0
    tuning: "Tuning | None" = None
    warnings: tuple[str, ...] = ()
    is_built_in: bool = False  # it runs no code but ours
    blueprint: Blueprint | None = None  # which serves in place of a linear learner's estimator
    adjust: Callable[[Any, int], Any] | None = None  # given each new estimator and its seed, returns the one to teach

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

    def key_on(self, image_shape: tuple[int, ...] | None, *, fits_so_far: bool) -> str:
        """Its key, on rows of this kind."""
        revisions: set[str] = set()
        for each in self.possible:
            revisions.update(each.teacher.revisions(each, image_shape, fits_so_far=fits_so_far))
        return digest(self.key, sorted(revisions)) if revisions else self.key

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
