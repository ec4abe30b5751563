"""Order sweeps of made-up scores. The trials stay at hand as plain lists, for the slow twins to work from."""

import itertools
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sweeps.store.batches import BatchStore
from sweeps.store.folder import RERUNS, Folder
from sweeps.store.manifest import DataFacts, Manifest, write_manifest
from sweeps.store.reader import Stored
from sweeps.store.schemas import SCHEMAS

TABLES = ["trials", "curves", "class_scores", "timings", "subset_scores"]


@dataclass
class Trial:
    row: dict
    tables: dict

    def __getitem__(self, column):
        return self.row[column]

    def curve(self, column="error_seen"):
        return {score["n_samples"]: score[column] for score in self.tables["curves"]}


def bare(config, order_id, *, repeat=0, tables=None, **columns):
    name = order_id.rpartition("/")[2]
    source = {"random": "random", "fixed": "fixed", "all": "all"}.get(name.partition("-")[0], "curriculum")
    row = {"trial_id": f"{config}|{order_id}|{repeat}", "config": config, "learner": config, "order_id": order_id}
    row |= {"order_source": source, "repeat": repeat, "status": "ok", "seconds": 0.5, "features": "{}"}
    return Trial(row | columns, tables or {})


def sample_trial(config, order_id, errors, **columns):
    """Scored after every sample. Class a has accuracy 1 - the last error, and class b is always right."""
    tables = {
        "curves": [
            {"n_samples": n, "n_classes": 2, "step": 1, "error_all": error, "error_seen": 0.0}
            for n, error in enumerate(errors, 1)
        ],
        "class_scores": [
            {"step": 1, "label": "a", "n_test": 5000, "accuracy": 1 - errors[-1]},
            {"step": 1, "label": "b", "n_test": 5000, "accuracy": 1.0},
        ],
        "timings": [{"n_samples": len(errors), "seconds_per_sample": 1e-5}],
    }
    scores = {"n_samples": len(errors), "final_error": errors[-1], "mean_error": float(np.mean(errors))}
    return bare(config, order_id, tables=tables, **scores, **columns)


def class_trial(config, order_id, order, sizes, task_sizes, generator, *, every=1, accuracy=None, **columns):
    """Scores are random, unless `accuracy(taught)` gives them. A class has 1,000 test rows for each training row."""
    tables = {"curves": [], "class_scores": [], "timings": []}
    n_taught, step_accuracies = 0, []
    for step, n_classes in enumerate(itertools.accumulate(task_sizes), 1):
        taught = order[:n_classes]
        scores = {label: accuracy(taught) if accuracy else generator.uniform(0.5, 1) for label in taught}
        right = sum(scores[label] * sizes[label] for label in taught)
        end = sum(sizes[label] for label in taught)
        step_accuracies.append(right / end)
        for n in range(n_taught + 1, end + 1):
            if n == end or (every != "step" and n % every == 0):
                error = 1 - right / end if n == end else generator.uniform(0, 0.5)
                score = {"n_samples": n, "n_classes": n_classes, "step": step, "error_all": 1.0, "error_seen": error}
                tables["curves"].append(score)
        for label, size in sizes.items():
            row = {"step": step, "label": label, "n_test": 1000 * size, "accuracy": scores.get(label, 0.0)}
            tables["class_scores"].append(row)
        tables["timings"].append({"n_samples": end, "seconds_per_sample": 1e-5})
        n_taught = end
    scores = {
        "n_samples": n_taught,
        "final_error": 1 - step_accuracies[-1],
        "mean_error": float(np.mean([score["error_seen"] for score in tables["curves"]])),
        "avg_incremental_accuracy": float(np.mean(step_accuracies)),
    }
    return bare(config, order_id, tables=tables, class_order=order, task_sizes=task_sizes, **scores | columns)


def store(path, trials, *, kind="class-order", classes=("a", "b"), every=1, batches=3, shuffle=0, reruns=(), **orders):
    """The trials, shuffled into several batches."""
    folder = Folder.at(path)
    defaults = {"precision": 0.001, "control": False, "increment": 1}
    manifest = Manifest(
        sweep_id="0",
        name="test",
        kind=kind,
        spec={"kind": kind, "seed": 0, "scoring": {"every": every}, "orders": defaults | orders},
        classes=list(classes),
        fingerprint="f00d",
        data=DataFacts(name="x", n_rows=0, n_features=1, class_counts=[1] * len(classes), notes=[], warnings=[]),
        configs=list(dict.fromkeys(trial["config"] for trial in trials)),
        tables=TABLES,
        n_planned=len(trials),
        versions={},
    )
    write_manifest(folder, manifest)
    for numbers in np.array_split(np.random.default_rng(shuffle).permutation(len(trials)), batches):
        batch = [trials[number] for number in numbers]
        rows = {
            name: [{"trial_id": t["trial_id"], **r} for t in batch for r in t.tables.get(name, ())] for name in TABLES
        }
        rows["trials"] = [trial.row for trial in batch]
        BatchStore(folder, TABLES).commit({name: [pa.Table.from_pylist(rows[name], SCHEMAS[name])] for name in TABLES})
    rows = pa.Table.from_pylist([trial.row for trial in reruns], SCHEMAS["trials"])
    BatchStore(folder / RERUNS, ()).commit({"trials": [rows] if reruns else []})
    return Stored(folder)
