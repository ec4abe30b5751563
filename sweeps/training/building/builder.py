"""Builds a learner's estimator, seeded, and apart from the rest of its process."""

import importlib
import pickle
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

from sweeps.execution.children import ending_children
from sweeps.execution.gpus import hidden_gpus, require_cuda, torch_without_gpus
from sweeps.training.building.isolation import importable, plain_forks, seeded_generators, torch_threads
from sweeps.training.building.process_settings import own_settings
from sweeps.training.building.shipping import sent_to_children

# Libraries' messages that do not say what to change in a sweep, and what does.
_CURES = {
    "Negative values in data": 'Set features.scale = "minmax", or "none" if the data has no negative values.',
    "Double": "Features arrive as float64. Convert them for torch: `x.float()` in the module's forward.",
    "(double)": "Features arrive as float64. Convert them for torch: `x.float()` in the module's forward.",
    "No CUDA GPUs": "A trial sees a GPU only if resources.gpus asks for one.",
}


@dataclass(frozen=True)
class Builder:
    """A pickled factory, and the state of the process that its estimators need."""

    pickled: bytes  # the factory, and the modules that it imports as it runs
    packages: frozenset[str]  # the installed ones that it reaches
    threads: int
    on_gpu: bool
    torch_settings: Mapping[str, Any]  # as its file or script left them
    has_user_code: bool
    late_module_names: tuple[str, ...]  # of the modules in `pickled`
    needs_sklearn: bool = True

    def warm_up(self) -> None:
        """Load torch if the learner may: that takes seconds, and only a loaded torch is seeded."""
        if "torch" in self.packages:
            with suppress(ImportError):
                importlib.import_module("torch")

    @contextmanager
    def built(self, seed: int | None, *, is_trial: bool) -> Iterator[Any]:
        """A new estimator. Each seed that the user left unset is `seed`, and so are the global generators.

        What it does to the process ends with the block. Outside a trial Ray may be starting, and is left alone.
        """
        self.warm_up()
        with ExitStack() as stack:
            stack.enter_context(own_settings(self.torch_settings))
            if not self.on_gpu:
                stack.enter_context(hidden_gpus() if is_trial else torch_without_gpus())
            elif is_trial and "torch" in self.packages:
                require_cuda()
            if is_trial and self.has_user_code:
                stack.enter_context(ending_children())
            factory, modules = pickle.loads(self.pickled)
            stack.enter_context(importable(modules))
            stack.enter_context(sent_to_children(modules))
            stack.enter_context(seeded_generators(seed or 0, on_gpu=self.on_gpu))
            stack.enter_context(torch_threads(self.threads))
            stack.enter_context(plain_forks())
            try:
                yield factory.build(seed)
            except Exception as error:
                for cure in {cure for sign, cure in _CURES.items() if sign in str(error)}:
                    error.add_note(cure)
                raise

    def late_modules(self) -> Mapping[str, ModuleType]:
        """The user's modules that the estimator imports as it runs."""
        return pickle.loads(self.pickled)[1]

    @cached_property
    def prototype(self) -> Any:
        """An estimator to look at, which is never taught."""
        with self.built(None, is_trial=False) as estimator:
            return estimator

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "prototype"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.needs_sklearn:  # now, before a trial is timed and its threads are limited
            importlib.import_module("learners.ensemble.scored")
