"""The orders that a spec plans, for those who train elsewhere."""

import logging
from dataclasses import replace
from typing import Any

from sweeps.data import Dataset, load_dataset
from sweeps.errors import InputError
from sweeps.execution.cached_map import CachedMap
from sweeps.execution.serial import SerialBackend
from sweeps.execution.threads import limited_threads
from sweeps.experiment.kinds import SCENARIOS
from sweeps.experiment.scenarios.listing import needs_learner
from sweeps.experiment.start import load_start
from sweeps.experiment.training_plan import TrainingPlan
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.features import FeatureSpec
from sweeps.spec.kinds import applies
from sweeps.spec.loading import LoadedSpec
from sweeps.spec.model import OrderSpec, ResourceSpec, ScoringSpec, Spec

log = logging.getLogger(__name__)


def without_learners(loaded: LoadedSpec, orders: OrderSpec, dataset: Dataset) -> tuple[TrainingPlan, TrainingSet]:
    """The spec's plan with these orders and no learner, and what finds those orders in this process."""
    orders = orders.model_copy(update={"exhaustive": False, "early_stop": None})
    changes = {"orders": orders, "learners": [], "scoring": ScoringSpec(), "features": _features(loaded.spec)}
    spec = loaded.spec.model_copy(update=changes)
    plan = TrainingPlan(replace(loaded, spec=spec), dataset, SCENARIOS[spec.kind])
    return plan, plan.training_set(CachedMap(lambda _resources: SerialBackend(), ResourceSpec()))


def _features(spec: Spec) -> FeatureSpec:
    """Those that a sweep's curricula measure by: a pretrained backbone's, where all learners have one."""
    if spec.pretrained_backbones != "only":
        return spec.features
    first, *others = dict.fromkeys(str(backbone) for entry in spec.learners for backbone in entry.backbones)
    if others:
        raise InputError(f"The backbones {first} and {others[0]} may give other orders. Keep one.")
    return spec.features.model_copy(update={"network": first})


def planned_orders(loaded: LoadedSpec) -> list[dict[str, Any]]:
    """Each one's `order_id`, and its `tasks` as class indices or domain names. No learner is built or trained."""
    spec = loaded.spec
    if not applies("orders.curricula", spec.kind):
        raise InputError(f"The kind {spec.kind} has no orders of classes or domains to list.")
    if trained := [name for name in spec.orders.curricula if needs_learner(name)]:
        log.warning("Left out, since only training a learner finds it: %s.", ", ".join(trained))
    curricula = [name for name in spec.orders.curricula if name not in trained]
    dataset = load_dataset(spec.data, spec.features)
    if start := load_start(loaded, dataset):
        spec = start.spec
    if not (curricula or spec.orders.initial):  # features would be computed in vain
        spec = spec.model_copy(update={"features": FeatureSpec(), "learners": []})
    with limited_threads(spec.resources.cpus):
        plan, training = without_learners(replace(loaded, spec=spec), spec.orders, dataset)
        untrained = [source for source in plan.scenario.sources if not source.per_learner]
        schedules = {source.order_id: source.resolve(training, None) for source in untrained}
    for warning in dataset.warnings:
        log.warning("%s", warning)
    if dataset.domains:
        names = dataset.domains.names
        return [{"order_id": name, "tasks": [[names[unit]] for unit in each.units]} for name, each in schedules.items()]
    if list(dataset.classes) != [str(index) for index in range(len(dataset.classes))]:
        log.info("The indices stand for: %s.", ", ".join(f"{at} = {name}" for at, name in enumerate(dataset.classes)))
    return [{"order_id": name, "tasks": [list(step) for step in each.steps]} for name, each in schedules.items()]
