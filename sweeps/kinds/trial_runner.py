"""What runs a kind's trials, and how their rows become Arrow tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sweeps.execution.tasks import Outcome, Task
from sweeps.store.folder import RERUNS
from sweeps.store.schemas import SCHEMAS, TRIALS
from sweeps.store.trial import NAME_COLUMNS, RERUN, Columns, Rows, Trial

OUTPUT = "output"  # travels with the tables, and is written as text


class Runner(Task):
    """Holds the arrays that many trials share. Its `run` takes a `Trial`, on a worker, and returns `Rows`."""

    def gather(self, outcomes: Sequence[Outcome]) -> dict[str, pa.Table]:
        """Building the tables on the worker keeps the driver's cost per trial small."""
        rows = pa.Table.from_pylist([_trial_row(outcome) for outcome in outcomes], schema=TRIALS)
        are_reruns = any(outcome.item.order_source == RERUN for outcome in outcomes)  # they never share a task
        tables = {RERUNS if are_reruns else "trials": rows}
        if printed := [_headed(outcome) for outcome in outcomes if outcome.output.strip()]:
            tables[OUTPUT] = pa.table({"text": printed})
        by_table: dict[str, dict[str, Columns]] = {}
        for outcome in () if are_reruns else outcomes:
            for name, columns in rows_of(outcome.item, outcome.value).tables.items() if outcome.failure is None else ():
                by_table.setdefault(name, {})[outcome.item.id] = columns
        return tables | {name: _stack(SCHEMAS[name], by_trial) for name, by_trial in by_table.items()}


def rows_of(trial: Trial, computed: Rows) -> Rows:
    """All that a finished trial stores."""
    return computed | trial.known if trial.known else computed


def _headed(outcome: Outcome) -> str:
    trial: Trial = outcome.item
    head = f"== {trial.config.name}, {trial.order_id}, repeat {trial.repeat} (trial {trial.id})"
    return f"{head}\n{outcome.output.rstrip()}\n"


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
        "message": outcome.failure.message if outcome.failure else "",
        "traceback": outcome.failure.traceback if outcome.failure else None,
        **(rows_of(trial, outcome.value).trial if outcome.failure is None else {}),
    }


def _stack(schema: pa.Schema, by_trial: Mapping[str, Columns]) -> pa.Table:
    fields = list(schema)[1:]
    lengths = [len(next(iter(columns.values()))) for columns in by_trial.values()]
    positions = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    arrays = {"trial_id": pa.DictionaryArray.from_arrays(positions, pa.array(list(by_trial), pa.string()))}
    for column in fields:
        arrays[column.name] = pa.concat_arrays(
            pa.array(each[column.name], column.type) if column.name in each else pa.nulls(length, column.type)
            for each, length in zip(by_trial.values(), lengths, strict=True)
        )
    return pa.table(arrays)
