"""A trial as planned, and the rows that it yields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from sweeps.execution.tasks import Outcome
from sweeps.store.schemas import SCHEMAS, TRIALS

# Names change no result, so they stay out of a trial's id: a stored trial is renamed, not run again.
NAME_COLUMNS = ("config", "learner", "baseline", "order_id", "start")
Columns = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Config:
    name: str
    key: str  # a digest of all that affects its trials' rows, the order aside
    learner: str
    params: str
    features: str
    setting: int  # position among the feature settings
    model: int = 0  # position among the learners, with their grids expanded
    variant: str | None = None
    baseline: str | None = None


@dataclass(frozen=True, slots=True)
class Trial:
    id: str
    config: Config
    order_id: str
    order_source: str
    order: Any = None  # whatever its kind needs to build the order
    start: int | None = None
    repeat: int = 0

    def names(self) -> tuple[str | int | None, ...]:
        return self.config.name, self.config.learner, self.config.baseline, self.order_id, self.start


@dataclass
class Rows:
    """Columns of the trial's own row, and of each other table without `trial_id`."""

    trial: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, Columns] = field(default_factory=dict)


class Runner(Protocol):
    """Holds the arrays that many trials share, and runs one trial."""

    def warm_up(self, trial: Trial) -> None:
        """Compile or load code, so that this counts towards no trial's time."""

    def run(self, trial: Trial) -> Rows: ...


@dataclass(frozen=True)
class TrialTask:
    """Turns a batch of trials into Arrow tables on the worker, which keeps the driver's cost per trial small."""

    runner: Runner

    def warm_up(self, item: Trial) -> None:
        self.runner.warm_up(item)

    def run(self, item: Trial) -> Rows:
        return self.runner.run(item)

    def gather(self, outcomes: Sequence[Outcome]) -> dict[str, pa.Table]:
        tables = {"trials": pa.Table.from_pylist([_trial_row(outcome) for outcome in outcomes], schema=TRIALS)}
        by_table: dict[str, dict[str, Columns]] = {}
        for outcome in outcomes:
            for name, columns in outcome.value.tables.items() if outcome.failure is None else ():
                by_table.setdefault(name, {})[outcome.item.id] = columns
        return tables | {name: _stack(SCHEMAS[name], by_trial) for name, by_trial in by_table.items()}


def _trial_row(outcome: Outcome) -> dict[str, Any]:
    trial: Trial = outcome.item
    return {
        "trial_id": trial.id,
        **dict(zip(NAME_COLUMNS, trial.names(), strict=True)),
        "params": trial.config.params,
        "features": trial.config.features,
        "variant": trial.config.variant,
        "order_source": trial.order_source,
        "repeat": trial.repeat,
        "seconds": outcome.seconds,
        "status": "ok" if outcome.failure is None else "failed",
        "message": outcome.failure or "",
        **(outcome.value.trial if outcome.failure is None else {}),
    }


def _stack(schema: pa.Schema, by_trial: Mapping[str, Columns]) -> pa.Table:
    fields = list(schema)[1:]
    lengths = [len(columns[fields[0].name]) for columns in by_trial.values()]
    positions = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    arrays = {"trial_id": pa.DictionaryArray.from_arrays(positions, pa.array(list(by_trial), pa.string()))}
    for column in fields:
        arrays[column.name] = pa.concat_arrays([pa.array(each[column.name], column.type) for each in by_trial.values()])
    return pa.table(arrays)
