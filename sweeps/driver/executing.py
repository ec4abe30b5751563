"""Runs a sweep's pending trials, and stores their rows and what they print."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from sweeps.driver.describing import present_versions
from sweeps.driver.forecast import Forecast
from sweeps.execution.cached_map import CachedMap
from sweeps.execution.executors import Executors
from sweeps.execution.scheduler import FAILURES_BEFORE_STOP, Phase, Queue, Scheduler
from sweeps.execution.threads import limited_threads
from sweeps.experiment.plan import Plan, TrialGroup, grouped
from sweeps.experiment.tables import OUTPUT
from sweeps.store.batches import BatchStore
from sweeps.store.checkpoints import CheckpointStore
from sweeps.store.folder import RERUNS, Folder
from sweeps.store.trial import RERUN, Trial
from sweeps.store.writer import Writer

log = logging.getLogger(__name__)


def execute(
    plan: Plan[Any],
    planned: Sequence[Trial],
    pending: Sequence[Trial],
    folder: Folder,
    backends: Executors,
    check_lock: Callable[[], None],
) -> None:
    store = BatchStore(folder, plan.tables)
    resources = plan.spec.resources
    versions = present_versions(plan.learners)
    checkpoints = CheckpointStore(folder, versions)
    forecast = Forecast(plan, pending, backends, thorough=False)  # which compiles, while a head may be starting
    backend = backends(resources)
    weights = forecast.trial_seconds()
    forecast.warn(backend.slots())
    # The GPU and the time limit are a trial's: preparatory work has no use for the one, and may pass the other.
    preparatory = resources.model_copy(update={"time_limit": None, "gpus": 0})
    waiting = {trial.id for trial in pending}
    proven = {trial.config.key for trial in planned if trial.id not in waiting}
    # Within a limit on runs, each is stored as it ends: a kill must repeat none, and a search reads them back.
    is_limited = plan.spec.orders.max_runs is not None
    earlier_logs = (folder / "logs").names()

    def commit(chunks: Mapping[str, list[pa.Table]]) -> None:
        check_lock()
        store.commit(chunks, versions)
        BatchStore(folder / RERUNS, ()).commit({"trials": chunks.get(RERUNS, ())}, versions)
        if checkpoints.groups():
            stored = [*chunks.get("trials", ()), *chunks.get(RERUNS, ())]
            checkpoints.delete(each for table in stored for each in table["trial_id"].to_pylist())
        if OUTPUT in chunks:
            folder.write_log(pa.concat_tables(chunks[OUTPUT])["text"].to_pylist())

    def phase_of(title: str, trials: Sequence[Trial]) -> Phase:
        return Phase(title, len(trials), sum(weights[trial.config.key] for trial in trials))

    def run(phase: Phase, groups: Sequence[TrialGroup], is_wanted: Callable[[Trial], bool]) -> set[str]:
        """Returns the keys of the configurations whose trials all failed."""
        wanted = [(runner, list(filter(is_wanted, trials))) for runner, trials in groups]
        if queues := _queues(wanted, proven, forecast, is_limited):
            deliver = writer.add_now if is_limited else writer.add
            Scheduler(backend, queues, deliver, resources.time_limit, checkpoints).run(phase)
        _warn_of_stopped(queues)
        return {queue.items[0].config.key for queue in queues if queue.failures_allowed}

    of_trials = phase_of("Trials", [trial for trial in pending if trial.order_source != RERUN])
    of_reruns = phase_of("Reruns", [trial for trial in pending if trial.order_source == RERUN])
    of_trials.on_forecast = forecast.warn_if_long
    cached_map = CachedMap(backends, preparatory, folder, present_versions(), checkpoints=checkpoints)
    with limited_threads(resources.cpus), Writer(commit) as writer:
        for groups in plan.prepare(pending, cached_map):
            failing = run(of_trials, groups, lambda trial: trial.order_source != RERUN)
            run(of_reruns, groups, partial(_is_sound_rerun, failing))
            groups.clear()
    if (folder / "logs").names() - earlier_logs:
        log.info("What the learners printed is in %s/logs.", folder.location)


def _is_sound_rerun(failing: set[str], trial: Trial) -> bool:
    return trial.order_source == RERUN and trial.config.key not in failing


def _queues(groups: Sequence[TrialGroup], proven: set[str], forecast: Forecast, dear: bool) -> list[Queue]:
    """A queue for each configuration. It stops if its first trials all fail, unless a stored one has `proven` it."""
    weights = forecast.trial_seconds()
    return [
        Queue(
            runner,
            alike,
            None if key in proven else FAILURES_BEFORE_STOP,
            weights[key],
            forecast.has_timed(key),
            dear=dear,
        )
        for runner, trials in groups
        for key, alike in grouped(trials, lambda trial: trial.config.key).items()
    ]


def _warn_of_stopped(queues: Sequence[Queue]) -> None:
    for queue in queues:
        if queue.skipped:
            name, n_skipped = queue.skipped[0].config.name, len(queue.skipped)
            counts = f"{queue.size - n_skipped:,}", f"{n_skipped:,}"
            log.warning("%s was stopped: its first %s trials all failed, so the other %s were not run.", name, *counts)
