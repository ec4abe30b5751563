"""What a sweep asks of MLflow: a check as it starts, and logging at its end."""

import logging
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sweeps.errors import RunError
from sweeps.tracking.address import runs_link, sqlite_file, ui_command
from sweeps.tracking.process import Connection

if TYPE_CHECKING:
    from sweeps.analysis.summary import Summary
    from sweeps.store.reader import Stored

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tracked:
    """Where to find a sweep in MLflow."""

    ui_command: str | None  # None where a server already shows the UI
    link: str
    n_new_runs: int


class Tracker:
    """Logs sweeps to one store, through a process that it starts again when one has failed."""

    def __init__(self, uri: str) -> None:
        """`uri` is as `resolve_uri` returns it. MLflow starts to load, but the store is not touched yet."""
        self._uri, self.is_file = uri, sqlite_file(uri) is not None
        self._connection: Connection | None = None
        self._check: Future[RunError | None] | None = None
        with suppress(RunError):  # `check` or `log` will say so
            self._live_connection()

    def check(self) -> None:
        """Return at once. Meanwhile open the store, so that `log` finds it ready, and warn if that fails."""
        try:
            connection = self._live_connection()
        except RunError as error:
            _warn(error)
            return
        self._check = Future()
        threading.Thread(target=self._open_or_warn, args=(connection, self._check), daemon=True).start()

    def _open_or_warn(self, connection: Connection, check: "Future[RunError | None]") -> None:
        failure = None
        try:
            connection.open()
        except RunError as error:
            failure = error
            if self._check is check:  # otherwise `log` is waiting to raise it, or the tracker is closed
                _warn(error)
        finally:
            check.set_result(failure)

    def log(self, stored: "Stored", summary: "Summary") -> Tracked:
        """Log whatever MLflow lacks. Raises RunError if the store is down, silent or refuses."""
        from sweeps.tracking.mirror import Mirror

        mirror = Mirror(self._connect(), stored, summary)
        mirror.update()
        return Tracked(
            ui_command(self._uri), runs_link(self._uri, mirror.experiment.id, mirror.view), mirror.n_new_runs
        )

    def _connect(self) -> Connection:
        check, self._check = self._check, None
        if check and not check.done() and (failure := check.result()):
            raise failure
        connection = self._live_connection()
        connection.open()
        return connection

    def _live_connection(self) -> Connection:
        if not (self._connection and self._connection.is_alive):
            self._connection = Connection(self._uri)
        return self._connection

    def close(self) -> None:
        """End MLflow's process."""
        connection, self._connection, self._check = self._connection, None, None
        if connection:
            connection.close()


def _warn(error: RunError) -> None:
    log.warning("%s The sweep goes on; `sweeps track` can log its results later.", error)
