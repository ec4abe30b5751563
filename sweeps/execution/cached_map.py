"""Work that trials depend on, such as blocks of a neighbour table: fanned out like trials, and computed once."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sweeps.common.identity import digest
from sweeps.errors import RunError
from sweeps.execution.options import Backends
from sweeps.execution.scheduler import Queue, Scheduler
from sweeps.execution.tasks import Failure, Outcome, Task
from sweeps.spec.model import ResourceSpec
from sweeps.store.choices import read_choice, write_choice
from sweeps.store.folder import Folder

Arrays = dict[str, NDArray[Any]]
Span = tuple[int, int]
Together = Callable[[Sequence[Any]], list[Arrays]]
CACHE = ".ordersweep-cache"
_NOT_RUN = Failure("Not run, since all before it failed.")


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


@dataclass(frozen=True, eq=False)
class MapFunction(Task):
    """A function from an item to arrays. Whatever it holds is sent to the workers once, for as long as it lives.

    `key` and the item, both JSON values, must determine the result. Without a key, results are not stored: that suits
    those that take longer to write and read than to compute.
    """

    key: object
    function: Callable[[Any], Arrays]
    load: Callable[[], object] | None = None  # what must not count towards an item's time limit
    failures_allowed: int | None = None  # if so many of a call's first items all fail, the others fail unrun
    together: Together | None = None  # gives what `function` gives, for several items
    most_together: int = 1

    @classmethod
    def of_groups(
        cls, key: object, together: Together, width: int, load: Callable[[], object], failures_allowed: int | None
    ) -> Self:
        """From a function that takes several items at once, and is best given `width`."""
        return cls(key, partial(_alone, together), load, failures_allowed, together, width)

    def warm_up(self, item: tuple[str, Any]) -> None:
        if self.load:
            self.load()

    def run(self, item: tuple[str, Any]) -> Arrays:
        return self.function(item[1])

    def width(self, item: tuple[str, Any]) -> int:
        return self.most_together

    def run_together(self, items: Sequence[tuple[str, Any]]) -> list[Arrays]:
        assert self.together is not None
        return self.together([item for _, item in items])


def _alone(together: Together, item: Any) -> Arrays:
    return together([item])[0]


Calls = Sequence[tuple[MapFunction, Sequence[Any]]]


@dataclass(frozen=True)
class CachedMap:
    """Maps functions over items, and stores each result in `folder` as it arrives. Without a folder, it stores none."""

    backends: Backends
    resources: ResourceSpec  # of an item, unless a call names others
    folder: Folder | None = None
    versions: object = None  # of the libraries: a result serves only under those that computed it
    only_reads: bool = False  # it uses what the folder holds, and adds nothing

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
        store = None if self.only_reads else self.folder
        for (function, items), row in zip(calls, names, strict=True):
            if missing := {name: item for name, item in zip(row, items, strict=True) if name not in claimed}:
                queues.append(Queue(function, list(missing.items()), function.failures_allowed))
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

        if queues:
            Scheduler(self.backends(resources), queues, keep, resources.time_limit).run(title)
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
