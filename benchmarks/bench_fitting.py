"""What it costs to fit a table's scaling on the rows so far, against fitting it once on all training rows."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.command import run_sweep
from benchmarks.harness import DATA, Measurement

_SPEC = f"""
data.source = "{DATA}/user-files/Dry_Bean_Dataset.csv"
orders.count = 100
learners = ["online-logistic", "streaming-lda", "nearest-mean"]
"""
_CASES = (("sample-order", "10"), ("class-order", "10"), ("class-order", "step"))


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kind, every in _CASES:
            spec = folder / "spec.toml"
            spec.write_text(f'kind = "{kind}"{_SPEC}')
            seconds = {}
            for fit in ("all", "so-far"):
                options = f"--set=features.fit={fit}", f"--set=scoring.every={every}", "--executor=serial"
                out = folder / f"{kind}-{every}-{fit}"
                run_sweep(spec, folder / f"warm-{out.name}", *options, "--no-tracking", "--set=orders.count=1")
                seconds[fit] = run_sweep(spec, out, *options, "--no-tracking").cpu_seconds
            yield Measurement(
                f'Dry beans, `{kind}` scored every {every}: "so-far" against "all"',
                seconds["so-far"] / seconds["all"],
                "×",
                f"{seconds['so-far']:.1f} s against {seconds['all']:.1f} s of processor time, as serial commands",
                at_most=1.5,
            )
