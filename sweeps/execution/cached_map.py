"""Work that trials depend on, such as blocks of a neighbour table: fanned out like trials, and as safely kept."""

import io
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeps.common.identity import digest
from sweeps.errors import RunError
from sweeps.execution.scheduler import Backend, Queue, Scheduler
from sweeps.execution.tasks import Outcome
from sweeps.store.folder import Folder

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Request:
    """`work(item)` for each item. `key` and the item, both JSON values, must determine the result."""

    key: object
    work: Callable[[Any], Arrays]
    items: Sequence[Any]


@dataclass(frozen=True)
class _PartTask:
    work: Callable[[Any], Arrays]

    def warm_up(self, item: tuple[str, Any]) -> None:
        pass

    def run(self, item: tuple[str, Any]) -> Arrays:
        return self.work(item[1])

    def gather(self, outcomes: Sequence[Outcome]) -> Sequence[Outcome]:
        return outcomes


class Parts:
    """Without a folder, nothing is kept."""

    def __init__(self, backend: Backend, folder: Folder | None = None) -> None:
        self._backend, self._folder = backend, folder

    def compute(self, title: str, requests: Sequence[Request]) -> list[list[Arrays]]:
        """For each request, the result of each item."""
        names = [[f"{digest(request.key, item)}.npz" for item in request.items] for request in requests]
        found = self._read({name for row in names for name in row})
        queues, claimed = [], set(found)
        for request, row in zip(requests, names, strict=True):
            if missing := [(name, item) for name, item in zip(row, request.items, strict=True) if name not in claimed]:
                queues.append(Queue(_PartTask(request.work), missing))
                claimed.update(row)

        def keep(outcomes: Sequence[Outcome]) -> None:
            for outcome in outcomes:
                if outcome.failure is not None:
                    raise RunError(f"{title} failed: {outcome.failure}")
                found[outcome.item[0]] = outcome.value
                if self._folder:
                    np.savez(content := io.BytesIO(), allow_pickle=False, **outcome.value)
                    self._folder.write(outcome.item[0], content.getvalue())

        if queues:
            Scheduler(self._backend, queues, keep).run(title)
        return [[found[name] for name in row] for row in names]

    def _read(self, names: set[str]) -> dict[str, Arrays]:
        found = {}
        if self._folder:
            for name in names & self._folder.names():
                try:
                    found[name] = dict(np.load(io.BytesIO(self._folder.read(name))))
                except (zipfile.BadZipFile, ValueError, EOFError):
                    continue  # damaged, so computed again
        return found
