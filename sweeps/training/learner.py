"""One learner with one choice of parameters, in a form that travels to the workers."""

import copy
import pickle
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from sweeps.spec.model import TuneSpec

# How it learns: our compiled path, `partial_fit`, River's `learn_one`, `fit` on all rows so far, or a stage at a time.
Way = Literal["tuned", "incremental", "river", "refit", "ensemble"]


@dataclass(frozen=True)
class Model:
    name: str  # with its place in the grid
    learner: str
    params: str  # JSON
    key: str  # a digest of all that affects its results
    pickled: bytes
    way: Way
    batch_size: int | None = 1  # None is a whole step
    replay: int = 0
    tune: TuneSpec | None = None

    @cached_property
    def prototype(self) -> Any:
        return pickle.loads(self.pickled)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "prototype"}

    def build(self, seed: int) -> Any:
        return seeded(self.prototype, seed)


def seeded(prototype: Any, seed: int) -> Any:
    """A fresh copy, in which each seed that the user left unset is `seed`."""
    estimator = copy.deepcopy(prototype)
    unset = dict.fromkeys(unset_seeds(estimator), seed)
    if hasattr(estimator, "set_params"):
        return estimator.set_params(**unset) if unset else estimator
    if hasattr(estimator, "learn_one") and hasattr(estimator, "clone"):
        return _seeded_river(estimator, seed)
    vars(estimator).update(unset)
    return estimator


def unset_seeds(estimator: Any) -> list[str]:
    params = estimator.get_params() if hasattr(estimator, "get_params") else getattr(estimator, "__dict__", {})
    return [
        name for name, value in params.items() if value is None and name.split("__")[-1] in ("random_state", "seed")
    ]


def _seeded_river(estimator: Any, seed: int) -> Any:
    """River makes its generators in the constructor, so a seed needs a clone."""
    if hasattr(estimator, "steps"):
        return type(estimator)(*((name, _seeded_river(step, seed)) for name, step in estimator.steps.items()))
    return estimator.clone(dict.fromkeys(unset_seeds(estimator), seed))
