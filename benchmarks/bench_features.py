"""Each feature from end to end, small and large, as a command and as a call from Python that has its imports done.

Beside each stand the seconds of its trials and reruns. The rest is the search or the tuning, and the sweep's own cost.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import sweeps
from benchmarks.command import run_command, run_sweep
from benchmarks.harness import DATA, Measurement

# Each spec, and its small and its large number of orders.
_FEATURES = {
    "Text": (
        f"""
        kind = "class-order"
        data = {{ source = "{DATA}/banking77/train.csv", test = "{DATA}/banking77/test.csv" }}
        orders = {{ count = COUNT, increment = 7 }}
        learners = ["online-logistic"]
        """,
        (2, 20),
    ),
    "Constraints and the search of classes": (
        f"""
        kind = "class-order"
        data = {{ source = "{DATA}/letter/letter-recognition.data", label = 0 }}
        orders.count = COUNT
        orders.increment = 2
        orders.before = [["A", "B", "C"]]
        orders.together = [["O", "Q"]]
        orders.curricula = ["searched"]
        scoring.every = "step"
        learners = ["online-logistic"]
        """,
        (10, 1000),
    ),
    "The search of rows": (
        f"""
        kind = "sample-order"
        data.source = "{DATA}/optdigits/optdigits.tra"
        orders = {{ count = COUNT, sample_curricula = ["searched"] }}
        scoring.every = 10
        learners = ["online-logistic"]
        """,
        (10, 300),
    ),
    "Tuning": (
        f"""
        kind = "class-order"
        data = {{ source = "{DATA}/semeion/semeion.data.gz", one_hot_labels = 10 }}
        orders = {{ count = COUNT, increment = 2 }}
        learners = [{{ type = "er", params.updates = 30, tune = {{ minibatch = [16, 64], replay = [50, 200] }} }}]
        """,
        (10, 300),
    ),
}


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        largest = []
        for number, (feature, (keys, counts)) in enumerate(_FEATURES.items()):
            specs = {count: folder / f"{number}-{count}.toml" for count in (1, *counts)}
            for count, spec in specs.items():
                spec.write_text(keys.replace("COUNT", str(count)))
            sweeps.run(specs[1], folder / f"warm-{number}", executor="serial", tracking=False)  # compiles and imports
            for count in counts:
                yield _end_to_end(f"{feature}, {count:,} orders", specs[count], specs[count].with_suffix(""))
            largest.append(folder / f"{number}-{counts[-1]}")
        store = f"sqlite:///{folder}/again.db"
        for work, arguments in (
            ("`sweeps report` of 1,000 orders of 26 classes", ["report", str(largest[1])]),
            ("`sweeps track` of them, into a new store", ["track", str(largest[1]), "--tracking-uri", store]),
            ("`sweeps compare` of them", ["compare", str(largest[1])]),
        ):
            yield Measurement(work, run_command(arguments, folder).seconds, " s", "A whole command")


def _end_to_end(work: str, spec: Path, out: Path) -> Measurement:
    command_seconds = run_sweep(spec, out).seconds
    start = time.perf_counter()
    results = sweeps.run(spec, f"{out}-call", tracking_uri=f"sqlite:///{out}-call.db")
    call_seconds = time.perf_counter() - start
    training = results.trials["seconds"].sum() + results.reruns["seconds"].sum()
    method = f"From Python {call_seconds:.1f} s. Its trials and reruns take {training:.1f} s on one core"
    return Measurement(work, command_seconds, " s", method)
