"""What each MLflow run carries, under names that are the same for every sweep."""

import json
import posixpath
import re
from typing import Any

from sweeps.analysis.summary import Run, Summary
from sweeps.common.identity import digest
from sweeps.common.nested import flattened
from sweeps.store.manifest import Manifest, learner_entry
from sweeps.store.reader import Stored

# MLflow's limits, in characters.
_LONGEST_KEY = 240
LONGEST_NAME = 250
LONGEST_VALUE = 5000

# Spec keys that shape every trial. Keys that only add trials are left out: they would outdate unchanged runs.
_SETTINGS = {
    "orders": ("initial_classes", "increment", "within_step", "repeats"),
    "scoring": ("every",),
    "bounds": ("initial_classes", "increment", "max_rows"),
    "stages": ("counts", "trials"),
}


class Record(Run):
    """A run below the sweep's own, with all its settings. If anything in it changes, a new run supersedes the old."""

    tags: dict[str, str] = {}

    def content_id(self) -> str:
        # A trial's id settles its curves, which are read only if the run is missing.
        curves = {} if self.role == "trial" else {key: curve.model_dump() for key, curve in self.curves.items()}
        return digest(self.name, self.role, self.params, self.metrics, curves, self.tags, *self.outcome.sentences)

    def points(self) -> list[tuple[str, int, float]]:
        """(key, step, value) of every metric."""
        points = [(key, 0, value) for key, value in self.metrics.items()]
        for key, curve in self.curves.items():
            points += [(metric_key(key), step, value) for step, value in zip(curve.steps, curve.values, strict=True)]
        return points


def summary_records(stored: Stored, summary: Summary) -> list[Record]:
    settings = config_settings(stored)
    count = stored.manifest.spec.get("orders", {}).get("count")
    records = []
    for run in summary.runs:
        own = {"orders.count": count if run.role == "configuration" else None, **run.params}
        records.append(Record.model_validate(dict(run) | {"params": as_params(settings[run.config] | own)}))
    return records


def config_settings(stored: Stored) -> dict[str, dict[str, Any]]:
    """For each configuration, the settings that all its runs show."""
    manifest, spec = stored.manifest, stored.manifest.spec
    shared = {"sweep": manifest.name, "kind": manifest.kind, "dataset": manifest.data.name, "seed": spec.get("seed")}
    shared |= {f"{table}.{key}": spec.get(table, {}).get(key) for table, keys in _SETTINGS.items() for key in keys}
    settings = {config: {**shared, "config": config} for config in manifest.configs}
    for trial in stored.trials.drop_duplicates("config").to_dict("records"):
        learner = learner_entry(spec, trial["learner"])
        params = flattened(json.loads(trial["params"]), "learner.")
        settings[trial["config"]] = {
            **shared,
            "config": trial["config"],
            "learner": trial["learner"],
            "setting": trial["config"].removeprefix(trial["learner"] or "").strip() or None,
            "learner_type": learner.get("type"),
            "batch_size": params.get("learner.batch_size"),
            "replay": params.get("learner.replay"),
            "variant": trial["variant"] if isinstance(trial["variant"], str) else None,
            **{key: "None" if value is None else value for key, value in params.items()},
            **flattened(json.loads(trial["features"]), "features."),
        }
    return settings


def as_params(settings: dict[str, Any]) -> dict[str, str]:
    """The settings that have a value, as MLflow takes them.

    >>> as_params({"learner.l2": 0.1, "learner.class_weight.a=b": [1, "é"], "replay": None})  # doctest: +ELLIPSIS
    {'learner.l2': '0.1', 'learner.class_weight.a_b-...': '[1, "é"]'}
    """
    return {metric_key(key): _text(value)[:LONGEST_VALUE] for key, value in settings.items() if value is not None}


def metric_key(text: str) -> str:
    """Of a metric or a parameter. A key that has to change ends in a hash, so that no two become one."""
    key = re.sub(r"[^\w.\-/ ]", "_", text)[:_LONGEST_KEY]
    if posixpath.normpath(key) != key or key.startswith(("/", "..")):  # MLflow takes it for a path
        key = key.replace("/", "_")
    return key if key == text else f"{key}-{digest(text)[:6]}"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def dataset(manifest: Manifest) -> dict[str, str]:
    facts = manifest.data
    profile = {"num_rows": facts.n_rows, "num_features": facts.n_features, "num_classes": len(manifest.classes)}
    return {
        "name": facts.name[:LONGEST_NAME],
        "digest": manifest.fingerprint[:20],
        "source_type": "ordersweep",
        "source": json.dumps({"uri": _text(manifest.spec["data"]["source"] or facts.name)[:LONGEST_VALUE]}),
        "profile": json.dumps(profile),
    }
