"""The orders that a spec plans, for those who train elsewhere."""

import logging
from dataclasses import replace
from typing import Any

from sweeps.data import load_dataset
from sweeps.errors import InputError
from sweeps.execution.cached_map import CachedMap
from sweeps.execution.serial import SerialBackend
from sweeps.execution.threads import limited_threads
from sweeps.kinds.base import kind_named
from sweeps.kinds.stepped import SteppedKind
from sweeps.orders.listing import needs_learner
from sweeps.spec.data import FeatureSpec
from sweeps.spec.loading import LoadedSpec
from sweeps.spec.model import ResourceSpec, ScoringSpec

log = logging.getLogger(__name__)


def planned_orders(loaded: LoadedSpec) -> list[dict[str, Any]]:
    """Each one's `order_id`, and its `tasks` as class indices or domain names. No learner is built or trained."""
    spec, kind_type = loaded.spec, kind_named(loaded.spec.kind)
    if not issubclass(kind_type, SteppedKind):
        raise InputError(f"The kind {spec.kind} has no orders of classes or domains to list.")
    if trained := [name for name in spec.orders.curricula if needs_learner(name)]:
        log.warning("Left out, since only training a learner finds it: %s.", ", ".join(trained))
    curricula = [name for name in spec.orders.curricula if name not in trained]
    orders = spec.orders.model_copy(update={"curricula": curricula, "exhaustive": False, "early_stop": None})
    features = spec.features if curricula or orders.initial else FeatureSpec()  # or they would be computed in vain
    bare = spec.model_copy(update={"orders": orders, "features": features, "learners": [], "scoring": ScoringSpec()})
    dataset = load_dataset(spec.data, spec.features)
    with limited_threads(spec.resources.cpus):
        kind = kind_type(replace(loaded, spec=bare), dataset)
        schedules = kind.schedules(CachedMap(lambda _resources: SerialBackend(), ResourceSpec()))
    for warning in dataset.warnings:
        log.warning("%s", warning)
    if dataset.domains:
        names = dataset.domains.names
        return [{"order_id": name, "tasks": [[names[unit]] for unit in each.units]} for name, each in schedules.items()]
    if list(dataset.classes) != [str(index) for index in range(len(dataset.classes))]:
        log.info("The indices stand for: %s.", ", ".join(f"{at} = {name}" for at, name in enumerate(dataset.classes)))
    return [{"order_id": name, "tasks": [list(step) for step in each.steps]} for name, each in schedules.items()]
