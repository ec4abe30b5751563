"""What a sweep asks of MLflow: a check as it starts, and logging at its end."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sweeps.tracking.address import runs_link, ui_command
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
        self.uri = uri
        self._connection = Connection(uri)
        self._check: Future[None] | None = None

    def check(self) -> None:
        """Return at once. Meanwhile open the store, so that `log` finds it ready, and warn if that fails."""
        opener = ThreadPoolExecutor(1)
        self._check = opener.submit(self._live_connection().open)
        self._check.add_done_callback(self._warn)
        opener.shutdown(wait=False)

    def _warn(self, check: Future[None]) -> None:
        if check is self._check and check.exception():  # otherwise `log` raises it, or the tracker is closed
            log.warning("%s The sweep goes on; `sweeps track` can log its results later.", check.exception())

    def log(self, stored: "Stored", summary: "Summary") -> Tracked:
        """Log whatever MLflow lacks. Raises RunError if the store is down, silent or refuses."""
        from sweeps.tracking.mirror import Mirror

        check, self._check = self._check, None
        if check and not check.done():
            check.result()
        self._live_connection().open()
        mirror = Mirror(self._connection, stored, summary)
        mirror.update()
        link = runs_link(self.uri, mirror.experiment.id, mirror.view)
        return Tracked(ui_command(self.uri), link, mirror.n_new_runs)

    def _live_connection(self) -> Connection:
        if not self._connection.is_alive:
            self._connection = Connection(self.uri)
        return self._connection

    def close(self) -> None:
        """End MLflow's process."""
        self._check = None
        self._connection.close()
