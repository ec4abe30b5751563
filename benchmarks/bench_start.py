"""Short sweeps as whole commands, and the quickstart's first answers against the import of its libraries."""

import itertools
import os
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.command import run_sweep, seconds_until
from benchmarks.harness import Measurement

_N_RUNS = int(os.environ.get("ORDERSWEEP_RUNS", 3))
_GRID = f"""
kind = "class-order"
data.source = "digits"
orders.count = 4
learners = [{{ type = "online-logistic", grid.l2 = {[number / 10_000 for number in range(1, 101)]} }}]
"""
_LIBRARIES = "click matplotlib.figure mlflow numba pandas pyarrow.parquet pydantic rich scipy.stats sklearn.datasets"


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        outs = (folder / f"out-{number}" for number in itertools.count())
        grid = folder / "grid.toml"
        grid.write_text(_GRID)

        def whole(work: str, spec: str | Path, *options: str, compiled: bool = True) -> Measurement:
            times = []
            for out in itertools.islice(outs, _N_RUNS):
                variables = {} if compiled else {"NUMBA_CACHE_DIR": f"{out}.kernels"}
                times.append(run_sweep(spec, out, *options, variables=variables).seconds)
            return Measurement(work, statistics.median(times), " s", f"The median of {_N_RUNS}")

        run_sweep("quickstart", next(outs))  # untimed: it compiles, and lists the fonts
        yield _first_answers(folder, outs)
        yield whole("The quickstart with two orders", "quickstart", "--set=orders.count=2")
        yield whole("The quickstart", "quickstart")
        yield whole("The quickstart on Ray", "quickstart", "--executor=ray")
        yield whole("The same before any kernel is compiled", "quickstart", "--executor=ray", compiled=False)
        yield whole("100 configurations of 4 class orders", grid, "--executor=serial", "--no-tracking")


def _first_answers(folder: Path, outs: Iterator[Path]) -> Measurement:
    importing = ["-c", f"import {', '.join(_LIBRARIES.split())}; print('done')"]
    pairs = []
    for out in itertools.islice(outs, _N_RUNS):
        running = ["-m", "sweeps", "run", "quickstart", "--out", str(out), "--tracking-uri", f"sqlite:///{out}.db"]
        pairs.append((seconds_until("How much", running, folder), seconds_until("done", importing, folder)))
    answers, imports = map(statistics.median, zip(*pairs, strict=True))
    method = f"{answers:.1f} s against {imports:.1f} s, the median of {_N_RUNS}"
    work = "The quickstart's first answers, against importing its libraries"
    return Measurement(work, answers / imports, "×", method, at_most=2)
