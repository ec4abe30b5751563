"""`sweeps.log`: the values that a learner's own code records while it is trained."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

MOST_VALUES = 10_000
MOST_NAMES = 50
_LONGEST_NAME = 100
_LAST_STEP = 2**63 - 1


class _Entry(NamedTuple):
    position: int  # among all values of its run
    step: int
    name: str
    value: float


@dataclass
class _Series:
    """The values of one name: every `stride`-th from the first on, and the latest."""

    entries: list[_Entry] = field(default_factory=list)
    count: int = 0
    stride: int = 1

    @property
    def _ends_off_stride(self) -> bool:
        return (self.count - 1) % self.stride != 0

    def add(self, entry: _Entry) -> None:
        if self._ends_off_stride:
            self.entries.pop()
        self.entries.append(entry)
        self.count += 1

    def thin(self) -> None:
        latest = self.entries[-1]
        if self._ends_off_stride:
            self.entries.pop()
        self.entries = self.entries[::2]
        self.stride *= 2
        if self._ends_off_stride:
            self.entries.append(latest)


@dataclass
class Logbook:
    """One run's values. Past `MOST_VALUES`, the longest series loses every second value, but never its last."""

    has_left_out_names: bool = False
    _series: dict[str, _Series] = field(default_factory=dict)
    _n_logged: int = 0
    _n_kept: int = 0

    @property
    def is_thinned(self) -> bool:
        return self._n_kept < self._n_logged

    def add(self, name: str, value: float, step: int | None) -> None:
        if name not in self._series and len(self._series) == MOST_NAMES:
            self.has_left_out_names = True
            return
        series = self._series.setdefault(name, _Series())
        n_before = len(series.entries)
        series.add(_Entry(self._n_logged, series.count + 1 if step is None else step, name, value))
        self._n_logged += 1
        self._n_kept += len(series.entries) - n_before
        if self._n_kept > MOST_VALUES:
            max(self._series.values(), key=lambda each: len(each.entries)).thin()
            self._n_kept = sum(len(each.entries) for each in self._series.values())

    def columns(self) -> dict[str, list[Any]]:
        """The `step`, `name` and `value` of all that is kept, in the order of logging. It is empty without any."""
        entries = sorted(entry for series in self._series.values() for entry in series.entries)
        return {column: [getattr(entry, column) for entry in entries] for column in _Entry._fields[1:] if entries}


@dataclass
class Recording:
    """The logbooks of the runs that train at this moment: one, or those of a group in lockstep."""

    logbooks: list[Logbook]
    runs_at_work: Callable[[], Sequence[bool]] | None = None  # in a group, a run with fewer rows rests at times

    def add(self, name: str, values: Sequence[float], step: int | None) -> None:
        if len(values) != len(self.logbooks):
            # A group that fails is tried again in smaller ones, so a single number is recorded in the end.
            wanted = "one number" if len(self.logbooks) == 1 else "one number for each run"
            raise ValueError(f"sweeps.log needs {wanted}, and {name!r} has {len(values):,}.")
        at_work = self.runs_at_work() if self.runs_at_work else [True] * len(values)
        for logbook, value, is_at_work in zip(self.logbooks, values, at_work, strict=True):
            if is_at_work:
                logbook.add(name, value, step)


_open: list[Recording] = []  # shared by all threads, since a learner may start its own


@contextmanager
def recording(n_runs: int = 1) -> Iterator[Recording]:
    _open.append(Recording([Logbook() for _ in range(n_runs)]))
    try:
        yield _open[-1]
    finally:
        _open.pop()


def log(name: str, value: Any, step: int | None = None) -> None:
    """Record a value of your own from within a trial. It reaches the table `logged`, a figure and MLflow.

    It does nothing outside a trial, in a child process, in a rerun, or in a run of a search or of tuning.

    Parameters
    ----------
    name
        The name of the series. A trial keeps 50 names. Past 10,000 values, the longest series is thinned evenly, and
        keeps its last value.
    value
        A number, or a tensor that holds one. In a method for networks, give a tensor with a number for each run: a
        single number makes the runs train one at a time.
    step
        The value's position in the series. By default, values are counted from 1.

    Examples
    --------
    >>> log("loss", 0.25)
    """
    if not _open:
        return
    if not (isinstance(name, str) and 0 < len(name) <= _LONGEST_NAME):
        raise ValueError(f"sweeps.log needs a name of 1 to {_LONGEST_NAME} letters, and got {name!r:.120}.")
    _open[-1].add(name, _numbers(name, value), _checked_step(step))


def _numbers(name: str, value: Any) -> list[float]:
    plain = value.tolist() if hasattr(value, "tolist") else value
    numbers = plain if isinstance(plain, list) else [plain]
    if not all(isinstance(number, Real) for number in numbers):
        raise ValueError(f"sweeps.log needs a number, and {name!r} is {value!r:.80}.")
    return [float(number) for number in numbers]


def _checked_step(step: Any) -> int | None:
    if step is None:
        return None
    if not (hasattr(step, "__index__") and 0 <= operator.index(step) <= _LAST_STEP):
        raise ValueError(f"sweeps.log needs a whole number from 0 as its step, and got {step!r:.80}.")
    return operator.index(step)
