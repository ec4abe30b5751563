"""Cuts queues of items into batches, bounds those in flight, and retries those that are lost."""

import math
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from sweeps.common.progress import Progress
from sweeps.execution import checkpoints
from sweeps.execution.checkpoints import Channel, Report
from sweeps.execution.tasks import Done, Failure, Lost, Outcome, Task
from sweeps.store.trial import Ids

if TYPE_CHECKING:  # it loads Arrow, for which a refused spec should not wait
    from sweeps.store.checkpoints import CheckpointStore

_MOST_GROUP_SECONDS = 60.0
_MOST_SLOWING = 1.5  # of a group against its narrowest, where that one takes nearly so long already
_CRASHES_BEFORE_FAILURE = 3
FAILURES_BEFORE_STOP = 5


class Backend(Protocol):
    """Where batches run."""

    max_batch: int
    batch_seconds: float  # that a batch of short items should take

    def slots(self) -> int:
        """How many batches can run at once now."""

    def capacity(self) -> int:
        """How many batches to keep in flight now."""

    def submit(self, task: Task, items: Sequence[Any], time_limit: float | None, channel: Channel) -> Hashable:
        """Start a batch, and return the handle under which `collect` will give its result.

        The batch's reports reach `channel.send` in the caller's thread, before that result.
        """

    def collect(self, timeout: float) -> list[tuple[Hashable, Done | Lost]]:
        """The batches that have ended, after waiting at most `timeout` seconds for one."""

    def cancel(self) -> None:
        """Give up what is in flight."""


class Queue:
    """Items of one task that take about equally long. If the first `failures_allowed` all fail, the rest are not run.

    `weight` is how long each is expected to take, in any unit that all queues share. If it `is_timed`, that is seconds.
    Items that are `dear` are delivered one by one, however quick they are.
    """

    def __init__(
        self,
        task: Task,
        items: Sequence[Any],
        failures_allowed: int | None = None,
        weight: float = 1.0,
        is_timed: bool = False,
        *,
        dear: bool = False,
    ) -> None:
        self.dear = dear
        self.task, self.failures_allowed, self.weight = task, failures_allowed, weight
        self._is_timed = is_timed
        self.items = items
        self.most_per_batch = math.inf
        self.width = task.width(items[0]) if len(items) else 1  # the most items of a group
        self._group_seconds: dict[int, float] = {}  # as last measured, by the group's size
        self.waiting = deque(items)
        self.size = self.unfinished = len(items)
        self.seconds = 0.0
        self.skipped: list[Any] = []

    def count(self, done: Done) -> None:
        self.unfinished -= done.count
        self.seconds += done.seconds
        if done.count and not done.n_failed:
            size = min(done.count, self.width)
            self._group_seconds[size] = done.seconds * size / done.count
        if done.n_failed < done.count:  # also one that was in flight when the queue stopped
            self.failures_allowed = None
            self.waiting.extend(self.skipped)
            self.skipped = []
        elif self.failures_allowed and self.size - self.unfinished >= self.failures_allowed:
            self.skipped += self.waiting
            self.waiting.clear()

    def narrow(self, lost_size: int) -> None:
        """From now on, a group has at most half as many items as one that was lost."""
        if self.width > 1:
            self.width = math.ceil(min(lost_size, self.width) / 2)
            self.most_per_batch = self.width  # a worker would make one group of a larger batch

    @property
    def seconds_each(self) -> float | None:
        return self.seconds / (self.size - self.unfinished) if self.seconds else None

    def group_size(self, slots: int) -> int:
        """How many items to run together: so few that every slot gets as many, and that a kill loses little."""
        seconds = self.seconds_each or (self.weight if self._is_timed else None)
        if self.width == 1 or seconds is None:
            return 1
        most = min(self.width, max(1, int(_MOST_GROUP_SECONDS / seconds), self._size_by_doubling()))
        n_groups = slots * math.ceil(self.size / most / slots)
        return math.ceil(self.size / n_groups)

    def _size_by_doubling(self) -> int:
        """On a GPU, a wide group takes little longer than one item. So groups double while their times allow."""
        measured = sorted(self._group_seconds.items())
        if not measured:
            return 1
        allowed = max(_MOST_GROUP_SECONDS, _MOST_SLOWING * measured[0][1])
        size, seconds = max(pair for pair in measured if pair[1] <= allowed)
        narrower = [pair for pair in measured if pair[0] < size]
        if narrower:
            fewer, fewer_seconds = narrower[-1]
            expected = seconds + size * (seconds - fewer_seconds) / (size - fewer)
        else:
            expected = seconds if size == 1 else 2 * seconds
        return 2 * size if size == measured[-1][0] and expected <= allowed else size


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


@dataclass(eq=False)
class _Batch:
    queue: Queue
    items: Sequence[Any]
    crashes: int = 0  # since its last checkpoint
    is_part: bool = False  # of a batch that was lost
    saved: Ids = ()  # of those of its items that have a checkpoint together


class Scheduler:
    """With a `store`, long runs leave checkpoints there, and go on from those that they find."""

    def __init__(
        self,
        backend: Backend,
        queues: Sequence[Queue],
        deliver: Callable[[Any], None],
        time_limit: float | None = None,
        store: "CheckpointStore | None" = None,
    ) -> None:
        self._backend = backend
        self._queues = queues
        self._deliver = deliver
        self._time_limit = time_limit
        self._store = store
        # One task after another, so that a worker holds few tasks' arrays at a time.
        by_task: dict[int, list[Queue]] = {}
        for queue in queues:
            by_task.setdefault(id(queue.task), []).append(queue)
        self._by_task = list(by_task.values())
        groups = store.groups() if store else []
        self._retries = deque(batch for queue in queues for batch in _take_interrupted(queue, groups))
        self._in_flight: dict[Hashable, _Batch] = {}
        self._progress: dict[_Batch, str] = {}  # of the long batches in flight

    def run(self, phase: Phase | str) -> None:
        """Deliver every item's outcome once. A mere title stands for a phase that leaves no trace of a short run."""
        weight = sum(queue.size * queue.weight for queue in self._queues)
        if isinstance(phase, str):
            phase = Phase(phase, sum(queue.size for queue in self._queues), weight, transient=True)
        self._phase = phase
        phase.weight_ahead -= weight
        with phase.progress:
            try:
                while self._fill():
                    self._collect(timeout=1.0)
                    self._show_progress()
            except (KeyboardInterrupt, SystemExit):
                self._collect(timeout=0.0)
                raise
            finally:
                self._backend.cancel()

    def _show_progress(self) -> None:
        def seconds_left() -> float | None:
            return self._phase.seconds_left(self._queues, self._backend.slots())

        self._phase.progress.update(self._phase.n_done, seconds_left, self._progress.values())

    def _fill(self) -> bool:
        capacity = self._backend.capacity()
        while len(self._in_flight) < capacity and (batch := self._next_batch(capacity)):
            handle = self._backend.submit(batch.queue.task, batch.items, self._time_limit, self._channel(batch))
            self._in_flight[handle] = batch
        return bool(self._in_flight)

    def _channel(self, batch: _Batch) -> Channel:
        resumed = self._store.read(batch.saved) if self._store else None
        seconds = checkpoints.SECONDS_BETWEEN_CHECKPOINTS if self._store else math.inf
        return Channel(partial(self._receive, batch), resumed, seconds, checkpoints.MOST_STATE_BYTES)

    def _receive(self, batch: _Batch, report: Report) -> None:
        assert self._store is not None
        if report.state:
            self._store.write(report.state)
            batch.saved = report.state.ids
            batch.crashes = 0
        if report.warning:
            self._store.warn(report.warning)
        if report.progress:
            self._progress[batch] = report.progress
            self._show_progress()

    def _next_batch(self, capacity: int) -> _Batch | None:
        if self._retries:
            return self._retries.popleft()
        for queues in self._by_task:
            # The queue that lags most: all are timed early, and an interrupted sweep has orders for every learner.
            queue = max(queues, key=lambda queue: len(queue.waiting) / max(queue.size, 1))
            if queue.waiting:
                filling = (
                    1
                    if queue.seconds_each is None or queue.failures_allowed or queue.dear
                    else self._backend.batch_seconds / max(queue.seconds_each, 1e-6)
                )
                size = math.ceil(
                    min(filling, len(queue.waiting) / capacity, self._backend.max_batch, queue.most_per_batch)
                )
                size = min(max(size, queue.group_size(max(1, self._backend.slots()))), len(queue.waiting))
                return _Batch(queue, [queue.waiting.popleft() for _ in range(size)])
        return None

    def _collect(self, timeout: float) -> None:
        for handle, result in self._backend.collect(timeout):
            if (batch := self._in_flight.pop(handle, None)) is None:
                continue
            self._progress.pop(batch, None)
            if isinstance(result, Done):
                rest = batch.items[result.count :]
                self._retry_in_parts(batch.queue, rest[: result.n_suspects])
                batch.queue.waiting.extendleft(reversed(rest[result.n_suspects :]))
                self._finish(batch.queue, result)
                if result.interruption:
                    raise result.interruption
            else:
                self._retry(batch, result)

    def _retry(self, batch: _Batch, lost: Lost) -> None:
        """Items that have a checkpoint stay together. Others are parted after a crash, which shows the guilty one."""
        queue = batch.queue
        if batch.saved:
            by_id = dict(zip(queue.task.ids_of(batch.items), batch.items, strict=True))
            batch.items = [by_id.pop(each) for each in batch.saved]
            queue.waiting.extendleft(reversed(by_id.values()))
        if lost.suspicious:
            batch.crashes += 1
        has_attempts_left = batch.crashes < _CRASHES_BEFORE_FAILURE
        if lost.suspicious and len(batch.items) > 1 and not (batch.saved and has_attempts_left):
            self._retry_in_parts(queue, batch.items)
            if not batch.is_part:  # the host may have killed it for its memory, and would kill the next as well
                queue.narrow(len(batch.items))
        elif has_attempts_left:
            self._retries.append(batch)
        else:
            self._give_up(batch, lost.reason)

    def _retry_in_parts(self, queue: Queue, items: Sequence[Any]) -> None:
        """Items that run in groups are halved, and others run alone."""
        size = max(1, min(queue.width, math.ceil(len(items) / 2)))
        self._retries.extend(_Batch(queue, items[at : at + size], is_part=True) for at in range(0, len(items), size))

    def _give_up(self, batch: _Batch, reason: str) -> None:
        limit = f", or was ended at the time limit of {self._time_limit:g} s," if self._time_limit else ""
        failure = Failure(f"Its process {reason}{limit} on each of {_CRASHES_BEFORE_FAILURE} attempts.")
        self._finish(batch.queue, Done(1, 0.0, batch.queue.task.gather([Outcome(batch.items[0], failure=failure)]), 1))

    def _finish(self, queue: Queue, done: Done) -> None:
        self._deliver(done.gathered)
        queue.count(done)
        self._phase.count(queue, done)


def _take_interrupted(queue: Queue, groups: Sequence[Ids]) -> list[_Batch]:
    """Take from the queue the items of each checkpoint that holds no others, as the batches that they were."""
    ids = queue.task.ids_of(queue.items) if groups else ()
    if not ids:
        return []
    by_id = dict(zip(ids, queue.items, strict=True))
    batches = []
    for group in groups:
        if len(by_id.keys() & group) == len(group):
            batches.append(_Batch(queue, [by_id.pop(each) for each in group], saved=group))
    queue.waiting = deque(by_id.values())
    return batches
