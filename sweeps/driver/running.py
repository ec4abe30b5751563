"""Sweeps with their reports and tracking, as both the command and `sweeps.run` start them."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sweeps.analysis.summary import Summary
from sweeps.common.packages import prefer_own_packages
from sweeps.common.processes import importing, interrupted_by_signals
from sweeps.common.uris import without_credentials
from sweeps.driver.places import Location, results_folder, tracking_store
from sweeps.driver.reporting import OnAnswers, answers_alone, current_summary
from sweeps.errors import RunError
from sweeps.execution.executors import Executors
from sweeps.execution.options import Execution
from sweeps.spec.loading import LoadedSpec
from sweeps.spec.model import Spec
from sweeps.store import manifest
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
    backends: Executors
    tracker: Tracker | None
    is_last: bool  # of those that share the back ends

    def run(self, rerun: bool = False, on_answers: OnAnswers = None, *, report: bool = True) -> Finished:
        """Run, report and track it. `rerun` first sets all stored trials aside. `on_answers` awaits no figure."""
        tracker, tracked = self.tracker, None
        with self.sweep.storing(self.folder, self.backends, tracker.check if tracker else None, rerun) as stored:
            if self.is_last:
                self.backends.release()
            if report:
                summary = current_summary(stored, on_answers, self.backends.cpus)
            else:
                summary = answers_alone(stored, on_answers)
        try:
            tracked = tracker.log(stored, summary) if tracker else None
        except RunError as error:  # MLflow never costs a result
            store = ["--tracking-uri", without_credentials(tracker.uri)] if tracker else []
            catch_up = shlex.join(["sweeps", "track", self.folder.address, *store])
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


def _surely_needs_ray(execution: Execution, spec: Spec, folder: Folder) -> bool:
    """As far as is known before the data is read. A folder that holds a sweep may lack no trial."""
    is_users = any(not isinstance(learner.type, str) or "." in learner.type for learner in spec.learners)
    needs = execution.needs_ray(spec.resources) or (execution.executor == "auto" and is_users)
    return needs and folder.is_local and not folder.has(manifest.FILE)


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
    with (
        interrupted_by_signals(),
        Executors(execution) as backends,
        closing(Tracker(uri)) if uri and not dry_run else nullcontext() as tracker,
    ):
        if not (dry_run or execution.uses_cluster) and _surely_needs_ray(execution, specs[0].spec, folders[0]):
            backends.start_ray()
        with importing():
            from sweeps.driver.sweep import Sweep  # MLflow loads and Ray starts beside this import

        sweeps: list[Sweep] = []
        for loaded, folder in zip(specs, folders, strict=True):
            sweeps.append(Sweep(loaded, sweeps))
            sweeps[-1].check_folder(folder)
        yield [
            Launch(sweep, folder, backends, tracker, sweep is sweeps[-1])
            for sweep, folder in zip(sweeps, folders, strict=True)
        ]
