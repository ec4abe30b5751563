"""Do the methods' defaults train? Each against its tuned self, and all against `joint`, which is their ceiling."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

import sweeps
from benchmarks.command import run_sweep
from benchmarks.harness import DATA, Measurement

_N_ORDERS = 10
_SETS = {
    "digits": 'data.source = "digits"',
    "dry beans": f'data.source = "{DATA}/user-files/Dry_Bean_Dataset.csv"',
    "USPS": f'data = {{ source = "{DATA}/usps/zip.train.gz", label = 0 }}',
}
_TUNED = ("er", "der++", "icarl", "joint")
_OTHERS = ("network", "lwf", "ewc", "gdumb")
_LISTS = "{ learning_rate = [0.0003, 0.001, 0.01, 0.03], minibatch = [16, 64] }"


def measure() -> Iterator[Measurement]:
    for title, data in _SETS.items():
        trials = _run(data)
        accuracy = 100 * (1 - trials.groupby("config")["final_error"].mean())
        for method in _TUNED:
            tuned = f"tuned {method}"
            setting = json.loads(trials.query("config == @tuned")["params"].iloc[0])
            note = f"{accuracy[method]:.1f} % against {accuracy[tuned]:.1f} % with {_chosen(setting)}"
            behind = accuracy[tuned] - accuracy[method]
            yield Measurement(f"{title}: `{method}` behind its tuned self", behind, " points", note, at_most=3)
        rivals = accuracy[[*_TUNED, *_OTHERS]].drop("joint")
        note = f"{accuracy['joint']:.1f} % against {rivals.max():.1f} % for `{rivals.idxmax()}`"
        behind = rivals.max() - accuracy["joint"]
        yield Measurement(f"{title}: `joint` behind the best other method", behind, " points", note, at_most=1)


def _run(data: str) -> pd.DataFrame:
    entries = [f'"{method}"' for method in (*_TUNED, *_OTHERS)]
    entries += [f'{{ type = "{method}", name = "tuned {method}", tune = {_LISTS} }}' for method in _TUNED]
    with tempfile.TemporaryDirectory() as name:
        spec, out = Path(name) / "spec.toml", Path(name) / "out"
        spec.write_text(f'kind = "class-order"\n{data}\nlearners = [{", ".join(entries)}]\n')
        run_sweep(spec, out, f"--set=orders.count={_N_ORDERS}", "--set=orders.reruns=0", "--no-tracking")
        return sweeps.load(out).trials


def _chosen(params: dict[str, Any]) -> str:
    values = [f"{key} = {params[key]}" for key in ("learning_rate", "minibatch") if key in params]
    return ", ".join(values) or "the defaults"
