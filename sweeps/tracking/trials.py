"""Each trial as a run of its own, for `tracking.every_trial`."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sweeps.analysis.summary import Curve
from sweeps.store.reader import Stored
from sweeps.tracking.records import LONGEST_VALUE, Record, as_params, config_settings

_MOST_POINTS = 100
_METRICS = (
    "final_error",
    "mean_error",
    "avg_incremental_accuracy",
    "balanced_accuracy",
    "forgetting",
    "backward_transfer",
    "seconds",
)


def trial_records(stored: Stored) -> list[Record]:
    """Without their curves, which `with_curves` adds."""
    settings = config_settings(stored)
    records = []
    for trial in stored.trials.to_dict("records"):
        order = trial["class_order"]
        own = {key: trial[key] for key in ("order_id", "order_source", "repeat")}
        own["class_order"] = ", ".join(order) if isinstance(order, np.ndarray) else None
        failed = trial["status"] == "failed"
        repeat = f" / repeat {trial['repeat']}" if trial["repeat"] else ""
        records.append(
            Record(
                name=f"{trial['config']} / trial {trial['order_id']}{repeat}",
                role="trial",
                params=as_params(settings[trial["config"]] | own),
                metrics={key: trial[key] for key in _METRICS if math.isfinite(trial[key])},
                tags={"trial_id": trial["trial_id"]}
                | ({"message": trial["message"][:LONGEST_VALUE]} if failed else {}),
                failed=failed,
            )
        )
    return records


def with_curves(stored: Stored, records: list[Record]) -> Iterator[Record]:
    """The records, each with its `error` curve if it has one. The curves are streamed."""
    waiting = {record.tags["trial_id"]: record for record in records}
    for trial_id, steps, errors in _error_curves(stored) if waiting else ():
        if record := waiting.pop(trial_id, None):
            kept = np.unique(np.linspace(0, len(steps) - 1, _MOST_POINTS).round().astype(int))
            yield replace(record, curves={"error": Curve(steps=steps[kept].tolist(), values=errors[kept].tolist())})
    yield from waiting.values()


def _error_curves(stored: Stored) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    manifest = stored.manifest
    if "curves" in manifest.tables:
        error = "error_seen" if manifest.kind == "class-order" else "error_all"
        yield from _by_trial(stored, "curves", "n_samples", error)
    elif "stages" in manifest.tables:
        taught = np.array(list(itertools.accumulate(map(sum, manifest.spec["stages"]["counts"]))))
        for trial_id, stages, accuracies in _by_trial(stored, "stages", "stage", "accuracy"):
            yield trial_id, taught[stages - 1] if len(taught) else stages, 1 - accuracies


def _by_trial(stored: Stored, table: str, step: str, value: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for piece in stored.stream(table, ["trial_id", step, value]):
        for trial_id, rows in piece.to_pandas().groupby("trial_id", sort=False):
            yield trial_id, rows[step].to_numpy(), rows[value].to_numpy()
