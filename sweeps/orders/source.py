"""Where an order comes from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from sweeps.orders.schedule import Schedule
from sweeps.orders.training_set import TrainingSet
from sweeps.store.trial import Columns
from sweeps.training.learner import Learner


@dataclass(frozen=True, eq=False, slots=True)
class OrderSource(ABC):
    """A named way to get a schedule.

    It is made while a sweep is planned, and must cost nothing then. `resolve` is called later, on the driver, and only
    if a trial of it is pending: once for each feature setting, and with `per_learner` once for each learner too.
    """

    name: str

    origin: ClassVar[str] = "curriculum"  # the column `order_source`; all but "random" are reported by name
    per_learner: ClassVar[bool] = False

    @property
    @abstractmethod
    def identity(self) -> object:
        """JSON values that, with the training rows and the learner, decide the schedule. Trial ids hold them."""

    @abstractmethod
    def resolve(self, training: TrainingSet, learner: Learner) -> Schedule:
        """The schedule. Heavy work goes through `training.cached_map`."""

    @property
    def start(self) -> int | None:
        """Its position in `orders.initial`, if it has one."""
        return None

    @property
    def n_steps(self) -> int:
        """The schedule's length, for a dry run."""
        return 1

    @property
    def uses_neighbours(self) -> bool:
        """Whether the rows must suit a neighbour table, which is checked before any work."""
        return False

    def suits(self, learner: Learner) -> bool:
        return True

    def tables(self, training: TrainingSet, learner: Learner) -> dict[str, Columns]:
        """Rows to store with its trials, on how the schedule was found."""
        return {}
