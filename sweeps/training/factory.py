"""Builds an estimator from its class and parameters, and hands a seed to every constructor that lacks one."""

import inspect
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

_SEED_NAMES = ("random_state", "seed")


@dataclass(frozen=True)
class Factory:
    """A class or function with its arguments, or an object with changes to its parameters."""

    source: Any
    params: dict[str, Any]  # values, or factories of them; `a__b` names the parameter b of the part a

    @property
    def is_call(self) -> bool:
        return isinstance(self.source, type) or inspect.isroutine(self.source)

    def build(self, seed: int | None) -> Any:
        """This may change what the factory holds, so each trial has a copy of its own."""
        params = {
            name: value.build(seed) if isinstance(value, Factory) else seeded(value, seed)
            for name, value in self.params.items()
        }
        if self.is_call:
            arguments = {name: params.pop(name) for name in list(params) if "__" not in name}
            for name, parameter in inspect.signature(self.source).parameters.items():
                if name in _SEED_NAMES and arguments.get(name, parameter.default) is None:
                    arguments[name] = seed
            estimator = self.source(**arguments)
        else:
            estimator = clone(self.source, safe=False)  # unfitted
        estimator = _with_params(estimator, params) if params else estimator
        if not (hasattr(estimator, "get_params") or hasattr(estimator, "_get_params")):
            getattr(estimator, "__dict__", {}).update(dict.fromkeys(unset_seeds(estimator), seed))
        return seeded(estimator, seed)


def parameters_of(estimator: Any) -> dict[str, Any]:
    if hasattr(estimator, "get_params"):
        return estimator.get_params(deep=False)
    if hasattr(estimator, "_get_params"):  # River's name for it
        return estimator._get_params()
    return dict(getattr(estimator, "__dict__", {}))


def unset_seeds(estimator: Any) -> list[str]:
    params = estimator.get_params() if hasattr(estimator, "get_params") else getattr(estimator, "__dict__", {})
    return [name for name, value in params.items() if value is None and name.split("__")[-1] in _SEED_NAMES]


def seeded(value: Any, seed: int | None) -> Any:
    """The value, with `seed` for each seed that is unset in an estimator within it. scikit-learn's change in place."""
    if seed is None or isinstance(value, type):
        return value
    if type(value) in (list, tuple):
        return type(value)(seeded(item, seed) for item in value)
    if type(value) is dict:
        return {name: seeded(item, seed) for name, item in value.items()}
    if hasattr(value, "_get_params"):  # River makes its generators in the constructor
        return value.clone(_river_seeds(value._get_params(), seed))
    if hasattr(value, "set_params") and (unset := unset_seeds(value)):
        value.set_params(**dict.fromkeys(unset, seed))
    return value


def _river_seeds(params: dict[str, Any], seed: int) -> dict[str, Any]:
    """In River's parameters, a pipeline's step is a dict, and any other part is a class with a dict."""

    def with_seed(name: str, value: Any) -> Any:
        match value:
            case None if name in _SEED_NAMES:
                return seed
            case dict():
                return _river_seeds(value, seed)
            case tuple((type() as part, dict() as inner)):
                return part, _river_seeds(inner, seed)
        return seeded(value, seed)

    return {name: with_seed(name, value) for name, value in params.items()}


def _with_params(estimator: Any, params: dict[str, Any]) -> Any:
    if hasattr(estimator, "set_params"):
        return estimator.set_params(**params)
    return estimator.clone(params)
