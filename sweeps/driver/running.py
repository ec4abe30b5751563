"""Sweeps with their reports and tracking, as both the command and `sweeps.run` start them."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sweeps.analysis.summary import Summary
from sweeps.common.packages import prefer_own_packages
from sweeps.driver.places import Location, results_folder, tracking_store
from sweeps.driver.reporting import current_summary
from sweeps.errors import RunError
from sweeps.execution.options import Backends, Execution
from sweeps.spec.loading import LoadedSpec
from sweeps.store.folder import Folder
from sweeps.store.reader import Stored
from sweeps.tracking import Tracked, Tracker

if TYPE_CHECKING:
    from sweeps.driver.sweep import Sweep

log = logging.getLogger(__name__)
_MOST_SHOWN = 3


@dataclass(frozen=True)
class Finished:
    """What a sweep leaves."""

    stored: Stored
    summary: Summary
    tracked: Tracked | None
    n_failed: int


@dataclass(frozen=True)
class Launch:
    """A checked sweep, with the folder that it stores in and the means to run and track it."""

    sweep: "Sweep"
    folder: Folder
    backends: Backends
    tracker: Tracker | None

    def run(self, rerun: bool = False) -> Finished:
        """Run, report and track it. `rerun` first sets all stored trials aside."""
        tracker, tracked = self.tracker, None
        # A server is tried at once, for an early warning. A file is opened beside the report, on an idle core.
        early_check = tracker.check if tracker and not tracker.is_file else None
        with self.sweep.storing(self.folder, self.backends, early_check, rerun) as stored:
            if tracker and tracker.is_file:
                tracker.check()
            summary = current_summary(stored)
        try:
            tracked = tracker.log(stored, summary) if tracker else None
        except RunError as error:  # MLflow never costs a result
            catch_up = f"sweeps track {shlex.quote(self.folder.location)}"
            log.warning("%s The results are stored; catch up later with: %s", error, catch_up)
        return Finished(stored, summary, tracked, _warn_of_trials(stored))


def _warn_of_trials(stored: Stored) -> int:
    """Say what went wrong in the trials, and return how many failed."""
    for warning in stored.warnings[:_MOST_SHOWN]:
        log.warning("%s", warning)
    failed = stored.trials[stored.trials["status"] != "ok"]
    if len(failed):
        log.warning(
            "%s of %s trials failed, and the next run retries them.", f"{len(failed):,}", f"{len(stored.trials):,}"
        )
    for first in failed.drop_duplicates("config").drop_duplicates("message").head(_MOST_SHOWN).itertuples():
        cause = first.traceback.rstrip() if isinstance(first.traceback, str) else first.message
        log.warning("%s failed on %s:\n%s", first.config, first.order_id, cause)
    return len(failed)


@contextmanager
def launching(
    specs: Sequence[LoadedSpec],
    out: Location | None,
    execution: Execution,
    tracking_uri: str | None,
    *,
    tracking: bool,
    paper: str | None = None,
    dry_run: bool = False,
) -> Iterator[list[Launch]]:
    """Check all the sweeps, before any runs. They share one Ray and one MLflow process, and a `paper`'s one folder."""
    for loaded in specs:
        execution.check(loaded.spec.resources)
        if not dry_run:
            execution.check_gpus(loaded.spec.resources)
    top = results_folder(out, paper or specs[0].spec.name)
    folders = [top / loaded.spec.name if paper else top for loaded in specs]
    uri = tracking_store(tracking_uri, top) if tracking else None
    prefer_own_packages()
    with execution.backends() as backends, closing(Tracker(uri)) if uri and not dry_run else nullcontext() as tracker:
        from sweeps.driver.sweep import Sweep  # MLflow loads beside this import

        sweeps: list[Sweep] = []
        for loaded, folder in zip(specs, folders, strict=True):
            sweeps.append(Sweep(loaded, sweeps))
            sweeps[-1].check_folder(folder)
        yield [Launch(sweep, folder, backends, tracker) for sweep, folder in zip(sweeps, folders, strict=True)]
