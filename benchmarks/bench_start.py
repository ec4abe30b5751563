"""Short sweeps as whole commands, against the latest release in the same run."""

import itertools
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.command import run_command, run_sweep
from benchmarks.harness import Measurement

_RELEASE = "142a5b6"
_N_RUNS = int(os.environ.get("ORDERSWEEP_RUNS", 3))
_GRID = f"""
kind = "class-order"
data.source = "digits"
orders.count = 4
learners = [{{ type = "online-logistic", grid.l2 = {[number / 10_000 for number in range(1, 101)]} }}]
"""
_REPORTED = {
    "500 sample orders, scored at their ends": """
        kind = "sample-order"
        data.source = "digits"
        orders.count = 500
        scoring.every = "step"
        learners = ["online-logistic", "nearest-mean"]
    """,
    "the tutorial's sweep": """
        kind = "class-order"
        data.source = "digits"
        orders = { count = 50, increment = 2, curricula = ["searched", "optimal"], control = true }
        scoring.every = 10
        learners = ["streaming-lda", "online-logistic", { type = "online-logistic", replay = 20 }]
    """,
}


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        outs = (folder / f"out-{number}" for number in itertools.count())
        release = folder / "release"
        release.mkdir()
        archive = subprocess.check_output(["git", "archive", _RELEASE], cwd=Path(__file__).parents[1])
        subprocess.run(["tar", "-x"], input=archive, cwd=release, check=True)
        grid = folder / "grid.toml"
        grid.write_text(_GRID)

        sides = {"ours": {}, "released": {"PYTHONPATH": str(release)}}

        def seconds(side: str, spec: str | Path, *options: str, compiled: bool = True) -> float:
            out = next(outs)
            kernels = folder / side if compiled else out.with_suffix(".kernels")
            return run_sweep(spec, out, *options, variables=sides[side] | {"NUMBA_CACHE_DIR": str(kernels)}).seconds

        def against_release(work: str, spec: str | Path, *options: str, compiled: bool = True) -> Measurement:
            times: dict[str, list[float]] = {side: [] for side in sides}
            for _, side in itertools.product(range(_N_RUNS), sides):
                times[side].append(seconds(side, spec, *options, compiled=compiled))
            ours, released = map(statistics.median, times.values())
            method = f"{ours:.1f} s against {released:.1f} s, the median of {_N_RUNS}"
            return Measurement(f"{work}, against the release", ours / released, "×", method, at_most=1.25)

        on_ray = "quickstart", "--executor=ray"
        for side in sides:  # untimed, or the side that starts would pay for both sides' bytecode and list of fonts
            seconds(side, *on_ray)
        yield against_release("The quickstart on Ray, nothing compiled", *on_ray, compiled=False)
        yield against_release("The quickstart on Ray", *on_ray)
        yield against_release("The quickstart with two orders", "quickstart", "--set=orders.count=2")
        pairs = [
            (seconds("ours", "quickstart"), seconds("ours", "quickstart", "--set=orders.sample_curricula=[]"))
            for _ in range(_N_RUNS)
        ]
        herded, plain = map(statistics.median, zip(*pairs, strict=True))
        method = f"{herded:.1f} s against {plain:.1f} s, the median of {_N_RUNS}"
        yield Measurement("The quickstart with herding, against without", herded / plain, "×", method, at_most=1.2)
        options = "--executor=serial", "--no-tracking"
        yield against_release("100 configurations of 4 class orders", grid, *options)
        for work, spec in _REPORTED.items():
            (folder / "reported.toml").write_text(spec)
            yield from _report_and_size(work, folder / "reported.toml", {side: next(outs) for side in sides}, sides)


def _report_and_size(
    name: str, spec: Path, outs: Mapping[str, Path], variables: Mapping[str, Mapping[str, str]]
) -> Iterator[Measurement]:
    times: dict[str, list[float]] = {side: [] for side in outs}
    for side, out in outs.items():
        run_sweep(spec, out, "--executor=serial", "--no-tracking", variables=variables[side])
    for _, (side, out) in itertools.product(range(_N_RUNS), outs.items()):
        times[side].append(run_command(["report", str(out)], out.parent, variables[side]).seconds)
    ours, released = map(statistics.median, times.values())
    method = f"{ours:.1f} s against {released:.1f} s, the median of {_N_RUNS}"
    yield Measurement(f"The report of {name}, against the release", ours / released, "×", method, at_most=1.25)
    ours, released = (sum(file.stat().st_size for file in out.rglob("*.parquet")) / 1000 for out in outs.values())
    method = f"{ours:.0f} kB against {released:.0f} kB"
    yield Measurement(f"The tables of {name}, against the release", ours / released, "×", method, at_most=1.5)
