"""One learner with one choice of parameters, in a form that travels to the workers."""

import importlib
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from learners.model import Blueprint
from sweeps.spec.model import TuneSpec
from sweeps.training.capabilities import Capabilities
from sweeps.training.isolation import importable, plain_forks, seeded_generators, torch_threads

# Libraries' messages that do not say what to change in a sweep, and what does.
_CURES = {
    "Negative values in data": 'Set features.scale = "minmax", or "none" if the data has no negative values.',
    "Double": "Features arrive as float64. Convert them for torch: `x.float()` in the module's forward.",
    "(double)": "Features arrive as float64. Convert them for torch: `x.float()` in the module's forward.",
    "Can't pickle": "multiprocessing cannot send the learner's own code. Use joblib.Parallel, or resources.cpus.",
}


@dataclass(frozen=True)
class Learner:
    """A factory of estimators, with how they are taught. Each trial builds its own, on its worker."""

    name: str  # with its place in the grid
    family: str  # without
    params: str  # JSON
    key: str  # a digest of all that affects its results
    pickled: bytes  # its factory, and the modules that it imports as it runs
    capabilities: Capabilities = field(default_factory=Capabilities)
    batch_size: int | None = 1  # None is a whole step
    replay: int = 0
    tune: TuneSpec | None = None
    packages: frozenset[str] = frozenset()  # the installed ones that it reaches
    threads: int = 1
    warnings: tuple[str, ...] = ()
    is_built_in: bool = False  # it runs no code but ours
    blueprint: Blueprint | None = None  # which serves in place of a compiled learner's estimator

    def warm_up(self) -> None:
        """Load torch if the learner may: that takes seconds, and only a loaded torch is seeded."""
        if "torch" in self.packages:
            with suppress(ImportError):
                importlib.import_module("torch")

    @contextmanager
    def built(self, seed: int | None) -> Iterator[Any]:
        """A new estimator. Each seed that the user left unset is `seed`, and so meanwhile are the global generators."""
        if self.blueprint and seed is not None:  # it touches nothing global, and its trials may take a millisecond
            yield self.blueprint
            return
        self.warm_up()
        factory, modules = pickle.loads(self.pickled)
        with importable(modules), seeded_generators(seed or 0), torch_threads(self.threads), plain_forks():
            try:
                yield factory.build(seed)
            except Exception as error:
                for cure in {cure for sign, cure in _CURES.items() if sign in str(error)}:
                    error.add_note(cure)
                raise

    @cached_property
    def prototype(self) -> Any:
        """An estimator to look at, which is never taught."""
        with self.built(None) as estimator:
            return estimator

    @property
    def ignores_order(self) -> bool:
        return self.capabilities.order_free and not self.replay

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "prototype"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if not (self.blueprint or self.capabilities.own_training):  # before a trial is timed, or its threads limited
            importlib.import_module("learners.ensemble.scored")
