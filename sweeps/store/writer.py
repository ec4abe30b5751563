"""Commits finished trials from a thread of its own, where no long trial delays a write and no Ctrl-C cuts one."""

import threading
from collections.abc import Callable, Mapping
from typing import Self

import pyarrow as pa

_SECONDS_UNWRITTEN = 10.0
_BYTES_UNWRITTEN = 48 * 2**20


class Writer:
    def __init__(self, commit: Callable[[Mapping[str, list[pa.Table]]], None]) -> None:
        self._commit = commit
        self._changed = threading.Condition()
        self._waiting: list[Mapping[str, pa.Table]] = []
        self._n_bytes = 0
        self._closing = False
        self._n_unwritten = 0  # calls of `add`
        self._is_awaited = False
        self._error: BaseException | None = None
        # A second Ctrl-C ends the process without it, rather than wait out a store's outage.
        self._thread = threading.Thread(target=self._write_until_closed, name="ordersweep-writer", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_error: object) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()
        if self._error:
            raise self._error

    def add(self, tables: Mapping[str, pa.Table]) -> None:
        """Take whole trials. Waits while too much is unwritten, and raises once a write has failed."""
        with self._changed:
            self._waiting.append(tables)
            self._n_unwritten += 1
            self._n_bytes += sum(table.get_total_buffer_size() for table in tables.values())
            if self._full():
                self._changed.notify_all()
                self._changed.wait_for(lambda: not self._full() or self._error)
        if self._error:
            raise self._error

    def add_now(self, tables: Mapping[str, pa.Table]) -> None:
        """As `add`, but it returns only once they are committed."""
        self.add(tables)
        with self._changed:
            self._is_awaited = bool(self._waiting)
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._n_unwritten or self._error)
        if self._error:
            raise self._error

    def _full(self) -> bool:
        return self._n_bytes >= _BYTES_UNWRITTEN

    def _write_until_closed(self) -> None:
        closing = False
        while not closing:
            with self._changed:
                self._changed.wait_for(lambda: self._closing or self._full() or self._is_awaited, _SECONDS_UNWRITTEN)
                self._is_awaited = False
                taken, self._waiting, self._n_bytes, closing = self._waiting, [], 0, self._closing
                self._changed.notify_all()
            names = {name for tables in taken for name in tables}
            try:
                if taken:
                    self._commit({name: [tables[name] for tables in taken if name in tables] for name in names})
            except BaseException as error:
                with self._changed:
                    self._error = error
                    self._changed.notify_all()
                return
            with self._changed:
                self._n_unwritten -= len(taken)
                self._changed.notify_all()
