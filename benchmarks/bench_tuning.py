"""`tune` against a whole grid, whose best setting is even picked by the test rows."""

import io
import json
import logging
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.harness import DATA, Measurement
from sweeps.driver.sweep import Sweep
from sweeps.execution.executors import Executors
from sweeps.execution.options import Execution
from sweeps.spec.loading import load_spec
from sweeps.store.folder import Folder

_N_ORDERS = 100
_SETS: dict[str, dict[str, Any]] = {
    "digits": {"source": "digits"},
    "USPS": {"source": str(DATA / "usps" / "zip.train.gz"), "label": 0, "train_per_class": 200, "test_per_class": 300},
    "dry beans": {
        "source": str(DATA / "user-files" / "Dry_Bean_Dataset.csv"),
        "train_per_class": 250,
        "test_per_class": 250,
    },
}
# Each learner, and the lists that it is tuned over.
_LEARNERS: dict[str, tuple[dict[str, Any], dict[str, list[Any]]]] = {
    "ER": (
        {"type": "er", "replay": 100, "params": {"hidden": [64]}},
        {"learning_rate": [0.001, 0.01, 0.03, 0.1], "minibatch": [16, 32, 64]},
    ),
    "SGDClassifier": (
        {"type": "sklearn.linear_model.SGDClassifier", "replay": 100, "batch_size": "step"},
        {"alpha": [1e-5, 1e-3, 1e-2, 1e-1], "loss": ["hinge", "log_loss", "modified_huber"]},
    ),
}


def measure() -> Iterator[Measurement]:
    logging.disable(logging.WARNING)
    for title, (learner, lists) in _LEARNERS.items():
        _run("digits", learner, 1)  # imports and compiles
        for name in _SETS:
            grid, _, grid_seconds = _run(name, learner | {"grid": lists})
            tuned, tuning, tuned_seconds = _run(name, learner | {"tune": lists})
            own, _, _ = _run(name, learner)
            [chosen] = tuning.query("chosen")["setting"]
            best, ours, untuned = (_accuracies(trials).max() for trials in (grid, tuned, own))
            method = (
                f"{ours['final']:.1%} against {best['final']:.1%}, and {untuned['final']:.1%} untuned; "
                f"{100 * (best['average'] - ours['average']):.2f} points behind in average incremental accuracy; "
                f"{json.loads(chosen)}"
            )
            work = f"{title} on {name}"
            behind = 100 * (best["final"] - ours["final"])
            yield Measurement(f"{work}: final accuracy behind the grid's best", behind, " points", method, at_most=1)
            method = f"{tuned_seconds:.1f} s for tuning and {_N_ORDERS} orders, against {grid_seconds:.1f} s"
            yield Measurement(
                f"{work}: time against the grid's", tuned_seconds / grid_seconds, "×", method, at_most=1 / 3
            )


def _run(name: str, learner: dict[str, Any], n_orders: int = _N_ORDERS) -> tuple[pd.DataFrame, pd.DataFrame, float]:
    """The tables `trials` and `tuning`, and the processor time of running and storing them."""
    spec = {"kind": "class-order", "data": _SETS[name], "scoring": {"every": "step"}, "learners": [learner]}
    sweep = Sweep(load_spec(spec | {"orders": {"count": n_orders, "increment": 2, "reruns": 0}}))
    with (
        tempfile.TemporaryDirectory() as out,
        redirect_stderr(io.StringIO()),
        Executors(Execution("serial")) as backends,
    ):
        start = time.process_time()
        with sweep.storing(Folder.at(Path(out)), backends) as stored:
            return stored.trials, stored.frame("tuning"), time.process_time() - start


def _accuracies(trials: pd.DataFrame) -> pd.DataFrame:
    """Of each configuration whose trials all finished."""
    finished = trials.groupby("config").filter(lambda own: (own["status"] == "ok").all())
    means = finished.groupby("config")[["final_error", "avg_incremental_accuracy"]].mean()
    return pd.DataFrame({"final": 1 - means["final_error"], "average": means["avg_incremental_accuracy"]})
