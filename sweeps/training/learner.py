"""One learner with one choice of parameters, in a form that travels to the workers."""

import pickle
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sweeps.spec.model import TuneSpec
from sweeps.training.capabilities import Capabilities


@dataclass(frozen=True)
class Learner:
    """A factory of estimators, with how they are taught. Each trial builds its own, on its worker."""

    name: str  # with its place in the grid
    family: str  # without
    params: str  # JSON
    key: str  # a digest of all that affects its results
    pickled_factory: bytes
    capabilities: Capabilities
    batch_size: int | None = 1  # None is a whole step
    replay: int = 0
    tune: TuneSpec | None = None

    def build(self, seed: int | None) -> Any:
        """A new estimator, in which each seed that the user left unset is `seed`."""
        return pickle.loads(self.pickled_factory).build(seed)

    @cached_property
    def prototype(self) -> Any:
        """An estimator to look at, which is never taught."""
        return self.build(None)

    @property
    def ignores_order(self) -> bool:
        return self.capabilities.order_free and not self.replay

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "prototype"}
