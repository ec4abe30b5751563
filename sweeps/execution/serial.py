"""Runs everything in this process, where a debugger can follow."""

from collections.abc import Hashable, Sequence
from typing import Any

from sweeps.execution.checkpoints import Channel
from sweeps.execution.tasks import Done, Lost, Task, run_batch


class SerialBackend:
    max_batch = 100
    batch_seconds = 0.05  # enough to spread the cost of building a batch's tables

    def __init__(self) -> None:
        self._ended: list[tuple[Hashable, Done | Lost]] = []

    def slots(self) -> int:
        return 1

    def capacity(self) -> int:
        return 1

    def submit(self, task: Task, items: Sequence[Any], time_limit: float | None, channel: Channel) -> Hashable:
        handle = object()
        self._ended.append((handle, run_batch(task, items, time_limit, channel, own_process=False)))
        return handle

    def collect(self, timeout: float) -> list[tuple[Hashable, Done | Lost]]:
        ended, self._ended = self._ended, []
        return ended

    def cancel(self) -> None:
        self._ended = []
