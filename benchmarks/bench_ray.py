"""A local Ray run against a serial one, each from the command's start to its exit."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import sweeps
from benchmarks.command import run_sweep
from benchmarks.harness import Measurement

_SERIAL_SECONDS = 120
_TRIAL_ORDERS = 100


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # This also compiles the kernels, for both sides.
        run_sweep("quickstart", folder / "first", "--executor=serial", f"--set=orders.count={_TRIAL_ORDERS}")
        seconds_per_order = sweeps.load(folder / "first").trials.groupby("config")["seconds"].median().sum()
        count = round(_SERIAL_SECONDS / seconds_per_order)
        serial = run_sweep("quickstart", folder / "serial", "--executor=serial", f"--set=orders.count={count}")
        on_ray = run_sweep(
            "quickstart", folder / "ray", "--executor=ray", "--max-cpus=2", f"--set=orders.count={count}"
        )
        work = sweeps.load(folder / "serial").trials["seconds"].sum()
    method = (
        f"The quickstart with {count:,} orders, {work:.0f} s of trials: {on_ray.seconds:.0f} s against "
        f"{serial.seconds:.0f} s, both with start-up, storing, the report and a new MLflow store"
    )
    yield Measurement("Ray on two cores against serial", serial.seconds / on_ray.seconds, "×", method, at_least=1.6)
