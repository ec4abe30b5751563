"""Work that trials depend on, such as blocks of a neighbour table: fanned out like trials, and computed once."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeps.common.identity import digest
from sweeps.errors import RunError
from sweeps.execution.checkpoints import Checkpoint
from sweeps.execution.options import Backends
from sweeps.execution.scheduler import Queue, Scheduler
from sweeps.execution.tasks import Failure, Outcome, Task
from sweeps.spec.model import ResourceSpec
from sweeps.store.checkpoints import CheckpointStore
from sweeps.store.choices import read_choice, write_choice
from sweeps.store.folder import Folder

Arrays = dict[str, NDArray[Any]]
Span = tuple[int, int]
MapItem = tuple[str, Any]
CACHE = ".ordersweep-cache"
_NOT_RUN = Failure("Not run, since all earlier runs failed.")


def spans(count: int, size: int) -> list[Span]:
    """The start and stop of each block of a range, as items for a map.

    >>> spans(5, 2)
    [(0, 2), (2, 4), (4, 5)]
    """
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def value_of(result: Arrays | Failure, title: str) -> Arrays:
    if isinstance(result, Failure):
        raise RunError(f"{title} failed: {result.message}")
    return result


class MapTask(Task):
    """A task whose values are arrays. Whatever it holds is sent to the workers once, for as long as it lives.

    `key` and the item, both JSON values, must determine the result. Without a key, results are not stored: that suits
    those that take longer to write and read than to compute. It is given each item with its id, as a `MapItem`.
    """

    key: object
    failures_allowed: int | None = None  # if so many of a call's first items all fail, the others fail unrun


@dataclass(eq=False)
class MapFunction(MapTask):
    """A plain function from an item to arrays."""

    key: object
    function: Callable[[Any], Arrays]
    load: Callable[[], object] | None = None  # what must not count towards an item's time limit

    def warm_up(self, item: MapItem) -> None:
        if self.load:
            self.load()

    def run(self, items: Sequence[MapItem], checkpoint: Checkpoint) -> list[Arrays]:
        return [self.function(item) for _, item in items]


Calls = Sequence[tuple[MapTask, Sequence[Any]]]


@dataclass(frozen=True)
class CachedMap:
    """Maps functions over items, and stores each result in `folder` as it arrives. Without a folder, it stores none."""

    backends: Backends
    resources: ResourceSpec  # of an item, unless a call names others
    folder: Folder | None = None
    versions: object = None  # of the libraries: a result serves only under those that computed it
    only_reads: bool = False  # it uses what the folder holds, and adds nothing
    checkpoints: CheckpointStore | None = None
    seconds_by_title: dict[str, float] = field(default_factory=dict)  # of an item, so that later rounds run in groups

    def compute(self, title: str, calls: Calls) -> list[list[Arrays]]:
        """For each function, the result of each of its items. Raises RunError if any failed."""
        return [[value_of(result, title) for result in row] for row in self.attempt(title, calls)]

    def attempt(self, title: str, calls: Calls, resources: ResourceSpec | None = None) -> list[list[Arrays | Failure]]:
        """As `compute`, but an item that fails gives its failure. That is not stored, so the next call tries again."""
        resources = resources or self.resources
        names = [
            [f"{digest(self.versions, function.key or id(function), item)}.npz" for item in items]
            for function, items in calls
        ]
        lasting = {name for (function, _), row in zip(calls, names, strict=True) if function.key for name in row}
        found = self._read(lasting)
        queues, claimed = [], set(found)
        printed: list[str] = []
        seconds = self.seconds_by_title.get(title)
        store = None if self.only_reads else self.folder
        for (function, items), row in zip(calls, names, strict=True):
            if missing := {name: item for name, item in zip(row, items, strict=True) if name not in claimed}:
                queues.append(
                    Queue(function, list(missing.items()), function.failures_allowed, seconds or 1.0, bool(seconds))
                )
                claimed.update(missing)

        def keep(outcomes: Sequence[Outcome]) -> None:
            printed.extend(
                f"== {title}: {each.item[1]}\n{each.output.rstrip()}\n" for each in outcomes if each.output.strip()
            )
            for outcome in outcomes:
                name = outcome.item[0]
                found[name] = outcome.failure or outcome.value
                if store and name in lasting and not outcome.failure:
                    np.savez(content := io.BytesIO(), **outcome.value)
                    store.write(f"{CACHE}/{name}", content.getvalue())
            if self.checkpoints:
                self.checkpoints.delete(outcome.item[0] for outcome in outcomes)

        if queues:
            Scheduler(self.backends(resources), queues, keep, resources.time_limit, self.checkpoints).run(title)
            self.seconds_by_title[title] = max(queue.seconds_each or 0.0 for queue in queues)
        if store and printed:
            store.write_log(printed)
        return [[found.get(name, _NOT_RUN) for name in row] for row in names]

    def choice(self, key: str) -> dict[str, Any] | None:
        """What was chosen under this key. Unlike a cached result, it holds under all versions of the libraries."""
        return read_choice(self.folder, key) if self.folder else None

    def keep_choice(self, key: str, choice: Mapping[str, Any]) -> None:
        if self.folder and not self.only_reads:
            write_choice(self.folder, key, choice)

    def _read(self, names: set[str]) -> dict[str, Arrays | Failure]:
        present = names & (self.folder / CACHE).names() if self.folder and names else ()
        return {name: result for name in present if self.folder and (result := _read(self.folder, name)) is not None}


def _read(folder: Folder, name: str) -> Arrays | None:
    try:
        return dict(np.load(io.BytesIO(folder.read(f"{CACHE}/{name}"))))
    except (zipfile.BadZipFile, ValueError, EOFError):
        folder.quarantine(f"{CACHE}/{name}")
        return None


def _stored_names(folder: Folder) -> list[str]:
    return sorted(name for name in (folder / CACHE).names() if re.fullmatch(r"[0-9a-f]{20}\.npz", name))


def stored_results(folder: Folder) -> Iterator[Arrays]:
    """All that any map has kept in a folder, read one by one."""
    return filter(None, (_read(folder, name) for name in _stored_names(folder)))


def clear_cache(folder: Folder) -> None:
    for name in _stored_names(folder):
        folder.delete(f"{CACHE}/{name}")
