"""An adapter for each protocol that estimators follow. Each is a subclass of `Adapter`, and a line in `ADAPTERS`."""

from typing import Any

from sweeps.errors import InputError
from sweeps.training.adapters.continued import ContinuedAdapter
from sweeps.training.adapters.ensemble import EnsembleAdapter
from sweeps.training.adapters.function import RunFunctionAdapter, StepFunctionAdapter
from sweeps.training.adapters.linear import LinearAdapter
from sweeps.training.adapters.network import NetworkAdapter
from sweeps.training.adapters.river import RiverAdapter
from sweeps.training.adapters.scikit_learn import PartialFitAdapter, RefitAdapter
from sweeps.training.learner import Adapter

# An estimator gets the first that suits it.
ADAPTERS: tuple[type[Adapter], ...] = (
    LinearAdapter,
    ContinuedAdapter,
    RunFunctionAdapter,
    StepFunctionAdapter,
    NetworkAdapter,
    EnsembleAdapter,
    RiverAdapter,
    PartialFitAdapter,
    RefitAdapter,
)


def adapter_of(estimator: Any) -> type[Adapter]:
    for adapter in ADAPTERS:
        if adapter.suits(estimator):
            return adapter
    raise InputError(f"{type(estimator).__name__} is no classifier: it needs predict, and partial_fit or fit.")
