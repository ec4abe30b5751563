"""`sweeps.log`: the values that a learner's own code records while it is trained."""

import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

MOST_VALUES = 10_000
MOST_NAMES = 50
_LONGEST_NAME = 100
_LAST_STEP = 2**63 - 1


@dataclass
class Logbook:
    """One run's values. Those past a limit are counted, and not kept."""

    steps: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    n_left_out: int = 0
    _counts: Counter[str] = field(default_factory=Counter)

    def add(self, name: str, value: float, step: int | None) -> None:
        has_room = len(self.values) < MOST_VALUES and (name in self._counts or len(self._counts) < MOST_NAMES)
        if not has_room:
            self.n_left_out += 1
            return
        self._counts[name] += 1
        self.steps.append(self._counts[name] if step is None else step)
        self.names.append(name)
        self.values.append(value)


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
    """Record a value of your own from within a trial. Outside a trial this does nothing.

    Parameters
    ----------
    name : Of the measurement. A trial keeps 10,000 values, under 50 names.
    value : A number, or a tensor of one. In a method for networks, a tensor with a number for each run.
    step : Its place along the training. By default, the values of each name are counted from 1.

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
