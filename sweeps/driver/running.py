"""Sweeps with their reports and tracking, as both the command and `sweeps.run` start them."""

import logging
import shlex
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from sweeps.analysis.summary import Summary
from sweeps.driver.reporting import current_summary
from sweeps.errors import RunError
from sweeps.execution.options import Backends, Execution
from sweeps.store.folder import Folder
from sweeps.store.reader import Stored
from sweeps.tracking import Tracked, Tracker

if TYPE_CHECKING:
    from sweeps.driver.sweep import Sweep

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished:
    stored: Stored
    summary: Summary
    tracked: Tracked | None
    n_failed: int


@contextmanager
def driving(execution: Execution, tracking_uri: str | None) -> Iterator[Callable[["Sweep", Folder], Finished]]:
    """Gives a function that runs, reports and tracks a sweep. All its calls share one Ray and one MLflow process."""
    with execution.backends() as backends, closing(Tracker(tracking_uri)) if tracking_uri else nullcontext() as tracker:
        yield partial(_drive, backends, tracker)


def _drive(backends: Backends, tracker: Tracker | None, sweep: "Sweep", folder: Folder) -> Finished:
    # A server is tried at once, for an early warning. A file is opened beside the report, which leaves a core idle.
    with sweep.storing(folder, backends, tracker.check if tracker and not tracker.is_file else None) as stored:
        if tracker and tracker.is_file:
            tracker.check()
        summary = current_summary(stored)
    try:
        tracked = tracker.log(stored, summary) if tracker else None
    except RunError as error:  # MLflow never costs a result
        catch_up = f"sweeps track {shlex.quote(folder.location)}"
        log.warning("%s The results are stored; catch up later with: %s", error, catch_up)
        tracked = None
    failed = stored.trials[stored.trials["status"] != "ok"]
    if len(failed):
        first = failed.iloc[0]
        log.warning(
            "%s of %s trials failed, and the next run retries them. The first was %s, %s: %s",
            *(f"{len(failed):,}", f"{len(stored.trials):,}", first["config"], first["order_id"], first["message"]),
        )
    return Finished(stored, summary, tracked, len(failed))
