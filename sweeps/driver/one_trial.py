"""One trial of a spec, run in this process and outside the scheduler, so that its errors reach the caller."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sweeps.driver.describing import present_versions
from sweeps.driver.sweep import Sweep
from sweeps.errors import InputError, did_you_mean
from sweeps.execution.cached_map import CachedMap
from sweeps.execution.checkpoints import Checkpoint
from sweeps.execution.serial import SerialBackend
from sweeps.execution.threads import limited_threads
from sweeps.experiment.tables import rows_of
from sweeps.features.extraction import extract_features
from sweeps.features.pipeline import Pipeline
from sweeps.store import manifest
from sweeps.store.folder import Folder
from sweeps.store.trial import ALL_ORDERS, Rows, Trial


class Trained(NamedTuple):
    trial: Trial
    rows: Rows  # with the model
    pipeline: Pipeline | None


def train_one(sweep: Sweep, order_id: str, config: str | None, repeat: int | None, folder: Folder) -> Trained:
    """Work that the sweep in `folder` has cached, such as a search, is not done again. Nothing is written there."""
    plan = sweep.plan
    if not plan.learners:
        raise InputError(f"A sweep of the kind {sweep.spec.kind} trains no learner.")
    trial = _find(sweep.trials, order_id, config, repeat)
    resources = sweep.spec.resources
    preparatory = resources.model_copy(update={"time_limit": None, "gpus": 0})
    cache = folder if folder.has(manifest.FILE) else None
    cached_map = CachedMap(lambda _resources: SerialBackend(), preparatory, cache, present_versions(), only_reads=True)
    with limited_threads(resources.cpus):
        [[(runner, [prepared])]] = plan.prepare([replace(trial, keeps_model=True)], cached_map)
        runner.warm_up(prepared)
        rows = rows_of(prepared, runner.run([prepared], Checkpoint())[0])
        if rows.model is None:
            return Trained(trial, rows, None)
        setting = plan.settings[trial.config.setting_index]
        extracted = extract_features(sweep.dataset, setting, cached_map)
        return Trained(trial, rows, Pipeline(sweep.dataset, setting, extracted, plan.training_rows_of(trial)))


def _find(trials: Sequence[Trial], order_id: str, config: str | None, repeat: int | None) -> Trial:
    if config is None:
        plain = list(dict.fromkeys(trial.config.name for trial in trials if trial.config.variant is None))
        if len(plain) > 1:
            raise InputError(f"This sweep has several configurations. Name one: {', '.join(map(repr, plain))}.")
        config = plain[0]
    of_config = [trial for trial in trials if trial.config.name == config]
    if not of_config:
        names = dict.fromkeys(trial.config.name for trial in trials)
        raise InputError(f"There is no configuration {config!r}. {did_you_mean(config, names)}")
    if not isinstance(order_id, str):
        raise InputError(f'The order is named as in the column order_id, such as "random-0", and not by {order_id!r}.')
    of_order = [trial for trial in of_config if trial.order_id == order_id]
    if not of_order:
        names = dict.fromkeys(trial.order_id for trial in of_config)
        raise InputError(f"{config} has no order {order_id!r}. {did_you_mean(order_id, names)}")
    if order_id == ALL_ORDERS:
        raise InputError('The order "all" stands for every order, and all end with the same model. Name any other.')
    by_repeat = {trial.repeat: trial for trial in of_order}
    first, last = min(by_repeat), max(by_repeat)
    if repeat is not None and repeat not in by_repeat:
        raise InputError(f"The order {order_id} has no repeat {repeat!r}. They count from {first} to {last}.")
    return by_repeat[first if repeat is None else repeat]
