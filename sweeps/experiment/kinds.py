"""The plan and the scenario of each kind of experiment."""

from typing import Any

from sweeps.data import Dataset
from sweeps.experiment.bounds.plan import BoundsPlan
from sweeps.experiment.plan import Plan
from sweeps.experiment.scenarios.base import Scenario
from sweeps.experiment.scenarios.classes import ClassOrder
from sweeps.experiment.scenarios.domains import DomainOrder
from sweeps.experiment.scenarios.samples import SampleOrder
from sweeps.experiment.scenarios.stages import Stages
from sweeps.experiment.training_plan import TrainingPlan
from sweeps.spec.loading import LoadedSpec

# The kind `bounds` has none, since it trains no learner.
SCENARIOS: dict[str, type[Scenario]] = {
    "sample-order": SampleOrder,
    "class-order": ClassOrder,
    "domain-order": DomainOrder,
    "stages": Stages,
}


def plan_of(loaded: LoadedSpec, dataset: Dataset) -> Plan[Any]:
    if loaded.spec.kind == "bounds":
        return BoundsPlan(loaded, dataset)
    return TrainingPlan(loaded, dataset, SCENARIOS[loaded.spec.kind])
