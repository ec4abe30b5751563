"""Each trial as a run of its own, for `tracking.every_trial`."""

from collections.abc import Collection, Iterator

import numpy as np

from sweeps.analysis.lines import Line
from sweeps.analysis.summary import Curve, Outcome
from sweeps.common.metrics import METRICS
from sweeps.store.reader import Stored
from sweeps.tracking.records import LONGEST_VALUE, Record, as_params, config_settings

_MOST_POINTS = 100


def trial_records(stored: Stored) -> list[Record]:
    """A record of each trial, without the curve that `with_curves` adds."""
    settings = config_settings(stored)
    records = []
    for trial in stored.trials.to_dict("records"):
        own = {key: trial[key] for key in ("order_id", "order_source", "repeat")}
        own |= {key: ", ".join(trial[key]) for key in ("class_order", "domain_order") if trial[key] is not None}
        failed = trial["status"] == "failed"
        repeat = f" / repeat {trial['repeat']}" if trial["repeat"] else ""
        records.append(
            Record(
                name=f"{trial['config']} / trial {trial['order_id']}{repeat}",
                config=trial["config"],
                role="trial",
                params=as_params(settings[trial["config"]] | own),
                metrics={key: trial[key] for key in (*METRICS, "seconds")},
                tags={"trial_id": trial["trial_id"]}
                | ({"message": trial["message"][:LONGEST_VALUE]} if failed else {}),
                outcome=Outcome(n_planned=1, n_failed=1, first_failure=trial["message"]) if failed else Outcome(),
            )
        )
    return records


def with_curves(stored: Stored, records: list[Record]) -> Iterator[Record]:
    """The records, each with its `error` or `score` curve if it has one, and its logged values. Curves are streamed."""
    waiting = {record.tags["trial_id"]: record for record in records}
    logged = _logged_curves(stored, waiting)
    curve_name = "score" if stored.curve_columns[1] == "score" else "error"
    for trial_id, line in _error_curves(stored) if waiting else ():
        if record := waiting.pop(trial_id, None):
            yield record.model_copy(
                update={"curves": {curve_name: line.as_curve(_MOST_POINTS), **logged.get(trial_id, {})}}
            )
    yield from waiting.values()


def _logged_curves(stored: Stored, wanted: Collection[str]) -> dict[str, dict[str, Curve]]:
    curves: dict[str, dict[str, Curve]] = {}
    for chunk in stored.stream("logged") if wanted else ():
        for (trial_id, name), rows in chunk.to_pandas().groupby(["trial_id", "name"], observed=True):
            if trial_id in wanted:
                values = rows.groupby("step")["value"].mean()
                line = Line(values.index.to_numpy(), values.to_numpy())
                curves.setdefault(trial_id, {})[f"logged.{name}"] = line.as_curve(_MOST_POINTS)
    return curves


def _error_curves(stored: Stored) -> Iterator[tuple[str, Line]]:
    yield from _by_trial(stored, "curves", *stored.curve_columns)
    for trial_id, (stages, accuracies) in _by_trial(stored, "stages", "stage", "accuracy"):
        yield trial_id, Line(np.array(stored.manifest.stage_ends(len(stages))), 1 - accuracies)


def _by_trial(stored: Stored, table: str, step: str, value: str) -> Iterator[tuple[str, Line]]:
    for chunk in stored.stream(table, ["trial_id", step, value]):
        for trial_id, rows in (
            chunk.to_pandas().dropna().drop_duplicates(["trial_id", step], keep="last").groupby("trial_id", sort=False)
        ):
            yield trial_id, Line(rows[step].to_numpy(), rows[value].to_numpy())
