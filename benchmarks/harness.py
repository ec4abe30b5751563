"""What every benchmark shares: where the data lies, a clock, and the form of a result."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DATA = Path(os.environ.get("ORDERSWEEP_DATA", Path(__file__).parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Measurement:
    """One figure, its target, and how it was taken."""

    work: str
    value: float
    unit: str
    method: str
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        target = "none"
        if self.at_least is not None:
            target = f"≥ {self.at_least:g}{self.unit}, {'met' if self.value >= self.at_least else 'MISSED'}"
        if self.at_most is not None:
            target = f"≤ {self.at_most:g}{self.unit}, {'met' if self.value <= self.at_most else 'MISSED'}"
        value = f"{self.value:,.0f}" if self.value >= 1000 else f"{self.value:.4g}"
        return f"| {self.work} | {value}{self.unit} | {target} | {self.method} |"


def n_seeds(usual: int) -> int:
    """The seeds of a benchmark of accuracy, of which ORDERSWEEP_SEEDS may ask for more or fewer."""
    return int(os.environ.get("ORDERSWEEP_SEEDS", usual))


def cpu_seconds(work: Callable[[], object]) -> float:
    """Processor time of one call, which other programs on the machine disturb less than wall time."""
    start = time.process_time()
    work()
    return time.process_time() - start
