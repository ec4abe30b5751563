"""The executor `auto` against the faster of `serial` and `ray`, as whole commands."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.command import run_sweep
from benchmarks.harness import Measurement


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        run_sweep("quickstart", Path(name, "compiling"), "--set=orders.count=1")
        for n_trials in (4, 200, 3000):
            count = f"--set=orders.count={n_trials // 2}"
            auto, serial, on_ray = (
                run_sweep("quickstart", Path(name, f"{executor}-{n_trials}"), count, f"--executor={executor}")
                for executor in ("auto", "serial", "ray")
            )
            choice = "ray" if "Starting Ray" in auto.log else "serial"
            method = (
                f"It chose {choice}: {auto.seconds:.1f} s; serial {serial.seconds:.1f} s, ray {on_ray.seconds:.1f} s"
            )
            ratio = auto.seconds / min(serial.seconds, on_ray.seconds)
            yield Measurement(f"`auto` at {n_trials:,} trials, against the faster", ratio, "×", method, at_most=1.15)
