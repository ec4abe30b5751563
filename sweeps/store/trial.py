"""A trial as planned, its state while it is unfinished, and the rows that it yields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

# Names change no result, so they stay out of a trial's id: a stored trial is renamed, not run again.
NAME_COLUMNS = ("config", "learner", "baseline", "order_id", "start", "order_source")
CONFIRMATION = "confirmation"  # the `order_source` of the trials that put a searched order to the proof
PROPOSAL = "proposal"  # and of those that a search learns from
ENUMERATED = "enumerated"  # and of those that run every possible order
RERUN = "rerun"  # and of the runs that repeat an order, which are stored apart from the trials
ALL_ORDERS = "all"  # and of the one trial that prices all orders of an order-free learner
AS_GIVEN = "as-given"  # the `order_id` of the order that the data came in
IN_TURNS = "in-turns"  # and the start of that of a shuffle in which the classes take turns
Columns = Mapping[str, Any]
Ids = tuple[str, ...]  # of trials, or of the runs of tuning or a search


class NoChoiceError(Exception):
    """Tuning found no setting, or a search no order. The trials that need it fail, and the others go on."""


@dataclass
class Rows:
    """Columns of the trial's own row, and of each other table without `trial_id`. One left out is null."""

    trial: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, Columns] = field(default_factory=dict)
    model: Any = None  # what was taught, if the trial keeps it. It is never stored

    def __or__(self, other: "Rows") -> "Rows":
        return Rows(self.trial | other.trial, self.tables | other.tables, self.model)


@dataclass(frozen=True, slots=True)
class Config:
    """A learner with one choice of parameters, on one feature setting."""

    name: str
    key: str  # a digest of all that affects its trials' rows, the order aside
    learner: str
    params: str
    features: str
    setting_index: int
    learner_index: int = 0  # among the learners, with their grids expanded
    variant: str | None = None
    baseline: str | None = None


@dataclass(frozen=True, slots=True)
class Trial:
    """One configuration on one order. A subclass adds what it needs to run."""

    id: str
    config: Config
    order_id: str
    order_source: str
    start: int | None = field(default=None, kw_only=True)
    repeat: int = field(default=0, kw_only=True)
    known: Rows | None = field(default=None, kw_only=True)  # before it runs: how its order and settings were found
    obstacle: str | None = field(default=None, kw_only=True)  # why it has no order or setting to run with
    stores_tuning: bool = field(default=False, kw_only=True)  # the table on how its setting was chosen
    keeps_model: bool = field(default=False, kw_only=True)

    def names(self) -> tuple[str | int | None, ...]:
        return self.config.name, self.config.learner, self.config.baseline, self.order_id, self.start, self.order_source

    def raise_obstacle(self) -> None:
        if self.obstacle:
            raise NoChoiceError(self.obstacle)


class SavedState(NamedTuple):
    """The state of one run, or of a group that trains together."""

    ids: Ids
    seconds: float  # that they have worked so far
    content: bytes
