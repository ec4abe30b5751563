"""A sweep with its tracking, as both the command and `sweeps.run` start it."""

import logging
import shlex
from dataclasses import dataclass

from sweeps.errors import RunError
from sweeps.execution.options import Execution
from sweeps.store.folder import Folder
from sweeps.store.reader import Stored
from sweeps.summary import Summary
from sweeps.sweep import Sweep
from sweeps.tracking import Tracked, Tracker

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished:
    stored: Stored
    summary: Summary
    tracked: Tracked | None
    n_failed: int


def run_and_track(sweep: Sweep, folder: Folder, execution: Execution, tracking_uri: str | None) -> Finished:
    """MLflow never costs a result: whatever goes wrong there is a warning."""
    tracker = Tracker(tracking_uri) if tracking_uri else None
    tracked = None
    try:
        stored, summary = sweep.run(folder, execution, on_start=tracker.check if tracker else lambda: None)
        try:
            tracked = tracker.log(stored, summary) if tracker else None
        except RunError as error:
            log.warning(
                "%s The results are stored; catch up later with: sweeps track %s", error, shlex.quote(folder.location)
            )
    finally:
        if tracker:
            tracker.close()
    failed = stored.trials[stored.trials["status"] != "ok"]
    if len(failed):
        first = failed.iloc[0]
        log.warning(
            "%s of %s trials failed, and the next run retries them. The first was %s, %s: %s",
            *(f"{len(failed):,}", f"{len(stored.trials):,}", first["config"], first["order_id"], first["message"]),
        )
    return Finished(stored, summary, tracked, len(failed))
