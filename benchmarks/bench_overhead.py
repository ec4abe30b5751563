"""What a sweep costs around a trial of the user's own code, measured with a function that does nothing."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.command import run_sweep
from benchmarks.harness import Measurement

_FEW = 1000
_MANY = 21_000
_FUNCTIONS = """
def run(tasks, seed):
    return [[0.5] * number for number in range(1, len(tasks) + 1)]

def step(state, task, seed):
    number = (state or 0) + 1
    return number, [0.5] * number
"""
_SPEC = """
kind = "class-order"
data.classes = 10
orders = {{ increment = 2, reruns = 0 }}
learners = [{{ {0} = "nothing.{0}" }}]
"""


def measure() -> Iterator[Measurement]:
    for key, executor in (("run", "serial"), ("step", "serial"), ("run", "ray")):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            spec = folder / "spec.toml"
            spec.write_text(_SPEC.format(key))
            (folder / "nothing.py").write_text(_FUNCTIONS)
            options = f"--executor={executor}", "--no-tracking", "--no-report"
            few = run_sweep(spec, folder / "few", *options, f"--set=orders.count={_FEW}").seconds
            many = run_sweep(spec, folder / "many", *options, f"--set=orders.count={_MANY}").seconds
        method = f"Whole commands: {many:.1f} s for {_MANY:,} orders of five steps, against {few:.1f} s for {_FEW:,}"
        work = f"A trial of a `{key}` function that does nothing, with --executor {executor}"
        yield Measurement(work, 1000 * (many - few) / (_MANY - _FEW), " ms", method, at_most=1)
