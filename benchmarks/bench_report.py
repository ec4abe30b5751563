"""A report's time, and what a second process that draws figures saves of it."""

import tempfile
import time
from collections.abc import Iterator

import sweeps
from benchmarks.harness import Measurement
from sweeps.analysis.questions import analyse
from sweeps.reports.build import write_report
from sweeps.reports.painting import Painters
from sweeps.store.folder import Folder
from sweeps.store.reader import Stored

_SPEC = {
    "kind": "class-order",
    "data": {"source": "digits"},
    "orders": {"count": 100, "increment": 2, "curricula": ["searched", "optimal"], "control": True},
    "scoring": {"every": 10},
    "learners": ["streaming-lda", "nearest-mean", "online-logistic", "ilda-apca"],
}


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as out:
        sweeps.run(_SPEC, out, executor="serial", tracking=False)
        alone = min(_seconds(out, n_helpers=0) for _ in range(3))
        helped = min(_seconds(out, n_helpers=1) for _ in range(3))
    method = f"{helped:.1f} s against {alone:.1f} s, the least of three"
    yield Measurement("A report with a second process that draws, against one alone", helped / alone, "×", method)


def _seconds(out: str, n_helpers: int) -> float:
    start = time.perf_counter()
    stored = Stored(Folder.at(out))
    with Painters(n_helpers) as painters:
        write_report(stored, analyse(stored), painters)
    return time.perf_counter() - start
