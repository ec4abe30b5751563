"""Small results folders with known contents, and a plain reading of what MLflow holds."""

import json
import os
import shutil
import uuid

import pyarrow as pa

from sweeps.analysis.summary import Curve, Run, Summary
from sweeps.store.batches import BatchStore
from sweeps.store.folder import Folder
from sweeps.store.manifest import DataFacts, Manifest, write_manifest
from sweeps.store.reader import Stored
from sweeps.store.schemas import CURVES, TRIALS

FILES = {"report.html": b"<h1>Report</h1>", "figures/curves.png": b"png", "figures/curves.pdf": b"pdf"}


def sample(path, errors=None, *, sweep_id=None, params=None, n_points=3, folder=None, files=FILES, **tracking):
    """A stored sweep and its summary. Each configuration in `errors` has a finished and a failed trial."""
    errors = errors or {"logistic": 0.25, "lda": 0.125}
    sweep_id = sweep_id or uuid.uuid4().hex
    folder = Folder.at(folder or path / sweep_id / "sample")
    shutil.rmtree(folder.path, ignore_errors=True)
    spec = {
        "seed": 0,
        "data": {"source": "digits"},
        "orders": {"count": 2, "increment": 1},
        "learners": [{"type": "online-logistic", "name": config} for config in errors],
        "tracking": {"experiment": "ordersweep", "every_trial": False} | tracking,
    }
    facts = DataFacts(name="digits", n_rows=20, n_features=4, class_counts=[10, 10], notes=[], warnings=[])
    manifest = Manifest(
        sweep_id=sweep_id,
        name="sample",
        kind="class-order",
        spec=spec,
        classes=["a", "b"],
        fingerprint="f" * 64,
        data=facts,
        configs=list(errors),
        tables=["trials", "curves"],
        n_planned=2 * len(errors),
        versions={"ordersweep": "1.2.3"},
    )
    write_manifest(folder, manifest)
    steps = list(range(1, n_points + 1))
    trials, scores, runs = [], [], []
    for config, error in errors.items():
        values = [error + (1 - error) * (1 / step - 1 / n_points) for step in steps]
        trial = {"config": config, "learner": config, "order_source": "random", "repeat": 0}
        trial |= {"params": json.dumps(params or {"l2": 0.1}), "features": '{"hog": {"cell": [4, 4]}, "pca": null}'}
        finished = {"status": "ok", "final_error": error, "class_order": ["b", "a"], "task_sizes": [1, 1]}
        trials.append(trial | {"trial_id": f"{config}-0", "order_id": "random-0"} | finished)
        trials.append(trial | {"trial_id": f"{config}-1", "order_id": "random-1", "status": "failed", "message": "No."})
        scores += [
            {"trial_id": f"{config}-0", "n_samples": step, "error_seen": value, "error_all": 1.0}
            for step, value in zip(steps, values, strict=True)
        ]
        curves = {"error": Curve(steps=steps, values=values)}
        runs.append(
            Run(
                name=config,
                config=config,
                role="configuration",
                params={},
                metrics={"final_error": error},
                curves=curves,
            )
        )
    tables = {"trials": [pa.Table.from_pylist(trials, TRIALS)], "curves": [pa.Table.from_pylist(scores, CURVES)]}
    BatchStore(folder, manifest.tables).commit(tables)
    for name, content in files.items():
        folder.write(name, content)
    stored = Stored(folder)
    return stored, Summary(state=stored.state, findings=["Teach <b> last."], tables=[], runs=runs, files=list(files))


def client(uri):
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow

    return mlflow.MlflowClient(uri)


def _runs(uri, stored):
    store = client(uri)
    experiments = [experiment.experiment_id for experiment in store.search_experiments()]
    return store.search_runs(experiments, f"tags.sweep_id = '{stored.manifest.sweep_id}'")


def sweep_run(uri, stored):
    [run] = [run for run in _runs(uri, stored) if run.data.tags["role"] == "sweep"]
    return run


def live_runs(uri, stored):
    """A sweep's runs by name, less the sweep's own behind it. No name may come twice."""
    runs = _runs(uri, stored)
    title = sweep_run(uri, stored).info.run_name.removeprefix("(superseded) ") if runs else ""
    by_name = {run.info.run_name.replace(title, "sample").removesuffix(" [sample]"): run for run in runs}
    assert len(by_name) == len(runs)
    return by_name


def history(uri, run, key):
    return sorted((point.step, point.value) for point in client(uri).get_metric_history(run.info.run_id, key))


def artifacts(uri, run, folder=None):
    names = set()
    for entry in client(uri).list_artifacts(run.info.run_id, folder):
        names |= artifacts(uri, run, entry.path) if entry.is_dir else {entry.path}
    return names


def assert_mirrored(uri, stored, summary):
    """MLflow holds the summary: each run and each point once, and nothing else."""
    runs = live_runs(uri, stored)
    parent = runs.pop("sample")
    assert parent.info.status == "FINISHED"
    assert artifacts(uri, parent) == {"spec.json", *(name for name in summary.files if not name.endswith(".pdf"))}
    assert set(runs) == {run.name for run in summary.runs}
    for expected in summary.runs:
        run, curve = runs[expected.name], expected.curves["error"]
        assert run.info.status == "FINISHED"
        assert run.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert run.data.tags["results"] == stored.folder.location
        assert len(run.inputs.dataset_inputs) == 1
        assert history(uri, run, "final_error") == [(0, expected.metrics["final_error"])]
        assert history(uri, run, "error") == list(zip(curve.steps, curve.values, strict=True))
