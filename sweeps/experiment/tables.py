"""How trials' rows become Arrow tables, and the rows that all kinds store alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sweeps.common.arrays import Floats, Ints
from sweeps.common.logbook import MOST_NAMES, MOST_VALUES, Logbook
from sweeps.execution.tasks import Outcome, Task
from sweeps.store.folder import RERUNS
from sweeps.store.schemas import SCHEMAS, TRIALS
from sweeps.store.trial import NAME_COLUMNS, RERUN, Columns, Rows, Trial

OUTPUT = "output"  # travels with the tables, and is written as text


class Runner(Task):
    """Holds the arrays that many trials share. Its `run` takes trials, on a worker, and returns their `Rows`."""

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


def score_columns(accuracy: Floats, n_test: Ints | None, names: Sequence[str], column: str = "label") -> Columns:
    """The table `class_scores` or `domain_scores`, from an array with a row for each step."""
    n_steps = len(accuracy)
    columns = {
        "step": np.repeat(np.arange(1, n_steps + 1), len(names)),
        column: list(names) * n_steps,
        "accuracy": accuracy.ravel(),
    }
    return columns if n_test is None else columns | {"n_test": np.tile(n_test, n_steps)}


def add_logged(rows: Rows, logbook: Logbook) -> None:
    if columns := logbook.columns():
        rows.tables["logged"] = columns
    messages = [rows.trial.get("message")]
    if logbook.is_thinned:
        messages.append(f"sweeps.log thinned its values evenly to {MOST_VALUES:,} at most, and kept the last of each.")
    if logbook.has_left_out_names:
        messages.append(f"sweeps.log kept its first {MOST_NAMES} names, and no more.")
    if any(messages):
        rows.trial["message"] = " ".join(filter(None, messages))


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
