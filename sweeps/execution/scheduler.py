"""Cuts queues of items into batches, bounds those in flight, and finds the item that kills its process."""

import math
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from sweeps.common.progress import Progress
from sweeps.execution.tasks import Done, Failure, Lost, Outcome, Task

_TARGET_SECONDS = 1.0  # about a hundred times the cost of a Ray task
_MOST_GROUP_SECONDS = 60.0
_CRASHES_BEFORE_FAILURE = 3
FAILURES_BEFORE_STOP = 5


class Backend(Protocol):
    """Where batches run."""

    max_batch: int

    def slots(self) -> int:
        """How many batches can run at once now."""

    def capacity(self) -> int:
        """How many batches to keep in flight now."""

    def submit(self, task: Task, items: Sequence[Any], time_limit: float | None) -> Hashable:
        """Start a batch, and return the handle under which `collect` will give its result."""

    def collect(self, timeout: float) -> list[tuple[Hashable, Done | Lost]]:
        """The batches that have ended, after waiting at most `timeout` seconds for one."""

    def cancel(self) -> None:
        """Give up what is in flight."""


class Queue:
    """Items of one task that take about equally long. If the first `failures_allowed` all fail, the rest are not run.

    `weight` is how long each is expected to take, in any unit that all queues share. If it `is_timed`, that is seconds.
    """

    def __init__(
        self,
        task: Task,
        items: Sequence[Any],
        failures_allowed: int | None = None,
        weight: float = 1.0,
        is_timed: bool = False,
    ) -> None:
        self.task, self.failures_allowed, self.weight = task, failures_allowed, weight
        self._is_timed = is_timed
        self.items = items
        self._width = task.width(items[0]) if len(items) else 1
        self.waiting = deque(items)
        self.size = self.unfinished = len(items)
        self.seconds = 0.0
        self.skipped: list[Any] = []

    def count(self, done: Done) -> None:
        self.unfinished -= done.count
        self.seconds += done.seconds
        if done.n_failed < done.count:  # also one that was in flight when the queue stopped
            self.failures_allowed = None
            self.waiting.extend(self.skipped)
            self.skipped = []
        elif self.failures_allowed and self.size - self.unfinished >= self.failures_allowed:
            self.skipped += self.waiting
            self.waiting.clear()

    @property
    def seconds_each(self) -> float | None:
        return self.seconds / (self.size - self.unfinished) if self.seconds else None

    def group_size(self, slots: int) -> int:
        """How many items to run together: so few that every slot gets as many, and that a kill loses little."""
        seconds = self.seconds_each or (self.weight if self._is_timed else None)
        if self._width == 1 or seconds is None:
            return 1
        most = max(1, min(self._width, int(_MOST_GROUP_SECONDS / seconds)))
        n_groups = slots * math.ceil(self.size / most / slots)
        return math.ceil(self.size / n_groups)


class Phase:
    """The items that one scheduler runs, or several in turn: how far they are, and how long the rest will take."""

    def __init__(self, title: str, total: int, weight: float, *, transient: bool = False) -> None:
        self.progress, self.n_done = Progress(title, total, transient), 0
        self.weight_ahead = weight  # of the items that no scheduler holds yet
        self.on_forecast: Callable[[float], None] = lambda _seconds: None
        self._seconds = self._weight_done = 0.0

    def count(self, queue: Queue, done: Done) -> None:
        self.n_done += done.count
        self._seconds += done.seconds
        self._weight_done += done.count * queue.weight

    def seconds_left(self, queues: Sequence[Queue], slots: int) -> float | None:
        """From each queue's own times, which may differ a thousandfold and hold no start-up; or else its weight."""
        if not (self._weight_done and slots):
            return None
        pace = self._seconds / self._weight_done
        held = sum((each.unfinished - len(each.skipped)) * (each.seconds_each or pace * each.weight) for each in queues)
        self.on_forecast(left := (held + pace * max(0.0, self.weight_ahead)) / slots)
        return left


@dataclass(frozen=True)
class _Batch:
    queue: Queue
    items: Sequence[Any]
    crashes: int = 0


class Scheduler:
    def __init__(
        self,
        backend: Backend,
        queues: Sequence[Queue],
        deliver: Callable[[Any], None],
        time_limit: float | None = None,
    ) -> None:
        self._backend, self._queues, self._deliver, self._time_limit = backend, queues, deliver, time_limit
        # One task after another, so that a worker holds few tasks' arrays at a time.
        by_task: dict[int, list[Queue]] = {}
        for queue in queues:
            by_task.setdefault(id(queue.task), []).append(queue)
        self._by_task = list(by_task.values())
        self._suspects: deque[_Batch] = deque()
        self._in_flight: dict[Hashable, _Batch] = {}

    def run(self, phase: Phase | str) -> None:
        """Deliver every item's outcome once. A mere title stands for a phase that leaves no trace of a short run."""
        weight = sum(queue.size * queue.weight for queue in self._queues)
        if isinstance(phase, str):
            phase = Phase(phase, sum(queue.size for queue in self._queues), weight, transient=True)
        self._phase, phase.weight_ahead = phase, phase.weight_ahead - weight
        with phase.progress as progress:
            try:
                while self._fill():
                    self._collect(timeout=1.0)
                    progress.update(phase.n_done, lambda: phase.seconds_left(self._queues, self._backend.slots()))
            except (KeyboardInterrupt, SystemExit):
                self._collect(timeout=0.0)
                raise
            finally:
                self._backend.cancel()

    def _fill(self) -> bool:
        capacity = self._backend.capacity()
        while len(self._in_flight) < capacity and (batch := self._next_batch(capacity)):
            self._in_flight[self._backend.submit(batch.queue.task, batch.items, self._time_limit)] = batch
        return bool(self._in_flight)

    def _next_batch(self, capacity: int) -> _Batch | None:
        if self._suspects:
            return self._suspects.popleft()
        for queues in self._by_task:
            # The queue that lags most: all are timed early, and an interrupted sweep has orders for every learner.
            queue = max(queues, key=lambda queue: len(queue.waiting) / max(queue.size, 1))
            if queue.waiting:
                filling = (
                    1
                    if queue.seconds_each is None or queue.failures_allowed
                    else _TARGET_SECONDS / max(queue.seconds_each, 1e-6)
                )
                size = math.ceil(min(filling, len(queue.waiting) / capacity, self._backend.max_batch))
                size = min(max(size, queue.group_size(max(1, self._backend.slots()))), len(queue.waiting))
                return _Batch(queue, [queue.waiting.popleft() for _ in range(size)])
        return None

    def _collect(self, timeout: float) -> None:
        for handle, result in self._backend.collect(timeout):
            if (batch := self._in_flight.pop(handle, None)) is None:
                continue
            if isinstance(result, Done):
                batch.queue.waiting.extendleft(reversed(batch.items[result.count :]))
                self._finish(batch.queue, result)
            elif not result.suspicious:
                self._suspects.append(batch)
            elif len(batch.items) > 1:
                self._suspects.extend(_Batch(batch.queue, [item]) for item in batch.items)
            elif batch.crashes + 1 < _CRASHES_BEFORE_FAILURE:
                self._suspects.append(_Batch(batch.queue, batch.items, batch.crashes + 1))
            else:
                self._give_up(batch, result.reason)

    def _give_up(self, batch: _Batch, reason: str) -> None:
        limit = f", or was ended at the time limit of {self._time_limit:g} s," if self._time_limit else ""
        failure = Failure(f"Its process {reason}{limit} on each of {_CRASHES_BEFORE_FAILURE} attempts.")
        self._finish(batch.queue, Done(1, 0.0, batch.queue.task.gather([Outcome(batch.items[0], failure=failure)]), 1))

    def _finish(self, queue: Queue, done: Done) -> None:
        self._deliver(done.gathered)
        queue.count(done)
        self._phase.count(queue, done)
