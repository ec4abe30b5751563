"""What a scenario tells the plan."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, NamedTuple

from sweeps.common.arrays import Ints
from sweeps.data import Dataset, Split
from sweeps.experiment.scoring import Scoring
from sweeps.experiment.timing import RunShape
from sweeps.features.extracted import Extracted
from sweeps.orders.source import OrderSource, StepPlan
from sweeps.orders.training_set import TrainingSet
from sweeps.selection.tuning import TuningRuns
from sweeps.spec.model import Spec
from sweeps.training.learner import Learner, StepFacts
from sweeps.training.runs import TrainingData

# The variants of a configuration, as the column `variant` names them.
EARLY_STOP = "early-stop"
CONTROL = "shuffled"  # at each step, a new learner on all rows so far, shuffled
CEILING = "ceiling"  # likewise, but its classifier alone, without an ensemble or replay
FLOOR = "floor"  # at each step, that classifier on the step's own rows
RETRAINED = (CONTROL, CEILING, FLOOR)


class Splits(NamedTuple):
    """The rows of one feature setting, as they are sent to the workers."""

    data: Callable[[int], TrainingData]  # of the split with this number
    shared: TrainingData | None  # if all trials have the same
    fits_features: bool


class Scenario(ABC):
    """Constructing one checks the spec against the data and the learners, and computes no feature and no order."""

    version: ClassVar[int] = 1  # raise it when a change alters the rows, so that stored trials run again
    tables: ClassVar[tuple[str, ...]]
    count_key: ClassVar[str]  # of the spec, that sets the number of trials
    step_name: ClassVar[str] = "score"  # what a learner without `partial_fit` is refitted for

    first_split: Split
    n_splits = 1
    is_shared = True  # one split serves all trials, however many there are
    identity: tuple[object, ...]  # JSON values for all that chooses the rows of the splits, or alters their scores
    usual_plan: StepPlan  # the steps of a random order
    sources: list[OrderSource]
    of_searches: Sequence[tuple[OrderSource, int]] = ()  # the sources and repeats of the searches' further trials
    scoring: Scoring
    every: int | str = "step"  # as scoring.every
    references: Sequence[str] = ()  # the variants that are planned once, from the first learner
    early_stop: tuple[int, Ints] | None = None  # its patience, and the training rows that it holds out
    warnings: Sequence[str] = ()

    @abstractmethod
    def __init__(self, spec: Spec, dataset: Dataset, learners: Sequence[Learner]) -> None: ...

    @classmethod
    @abstractmethod
    def count_orders(cls, spec: Spec) -> int:
        """At least how many orders the spec asks for. A huge number is so refused before its sources are made."""

    @abstractmethod
    def step_facts(self) -> StepFacts: ...

    @abstractmethod
    def describe(self) -> list[str]:
        """What a dry run says of the rows."""

    def training_rows(self, split: int) -> Ints:
        return self.first_split.train

    @abstractmethod
    def splits(self, extracted: Extracted | None) -> Splits:
        """The rows of each split, with these features. They are None where the sweep has no rows."""

    @abstractmethod
    def trial_ids(self, config_key: str, every: int | str) -> Callable[[OrderSource, int], str]:
        """What gives the id of a configuration's trial on a source and a repeat."""

    def reruns(self, learner: Learner) -> Iterator[tuple[OrderSource, int]]:
        """The sources and repeats of the extra runs that the orders are judged against."""
        yield from ()

    @abstractmethod
    def tuning_runs(self, learner: Learner, splits: Splits, training: TrainingSet) -> TuningRuns: ...

    @abstractmethod
    def tuning_size(self, learner: Learner) -> tuple[int, Learner, RunShape]:
        """For estimates: the most runs that tune the learner on one split, what they train, and their size."""


def setting_keys(learner: Learner) -> list[str]:
    """The key of each setting that tuning may choose."""
    return [each.key for each in learner.possible]
