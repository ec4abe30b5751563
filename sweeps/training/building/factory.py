"""Builds an estimator from its class and parameters, and hands a seed to every constructor that lacks one."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

SEED_NAMES = ("random_state", "seed")
_OTHER_SEED_NAME = "random_seed"  # CatBoost has it besides random_state, and refuses to be given both
Path = tuple[str, ...]  # the names of nested parts, and then of a parameter


@dataclass(frozen=True)
class Factory:
    """A class or function with its arguments, or an object with changes to its parameters."""

    source: Any
    params: dict[str, Any]  # values, or factories of them; `a__b` names the parameter b of the part a
    was_fitted: bool = False  # the source is an unfitted copy of an estimator that had learnt something

    @property
    def is_call(self) -> bool:
        return isinstance(self.source, type | functools.partial) or inspect.isroutine(self.source)

    def arguments(self) -> dict[str, Any]:
        """The parameters by name, with the defaults of a call."""
        parameters = inspect.signature(self.source).parameters.values() if self.is_call else ()
        defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        return dict(sorted((defaults | self.params).items()))

    def identity(self) -> Any:
        """All that decides what is built, in a form that equal factories share."""
        arguments = {
            name: each.identity() if isinstance(each, Factory) else each for name, each in self.arguments().items()
        }
        if self.is_call or not (unset := unset_seeds(self.source)):
            return self.source, arguments
        return seeded(copy.deepcopy(self.source), 0), unset, arguments  # without what it drew for want of a seed

    def build(self, seed: int | None) -> Any:
        """An estimator. It may be, or share parts with, what the factory holds: so build from a copy of the factory.

        Without a seed, unset seeds stay unset and the parameters are checked.
        """
        params = {
            name: value.build(seed) if isinstance(value, Factory) else seeded(value, seed)
            for name, value in self.params.items()
        }
        estimator = self.source
        if self.is_call:
            arguments = {name: params.pop(name) for name in list(params) if "__" not in name}
            is_seeded = arguments.get(_OTHER_SEED_NAME) is not None
            for name, parameter in () if is_seeded else inspect.signature(self.source).parameters.items():
                if name in SEED_NAMES and (given := arguments.get(name, parameter.default)) in (None, parameter.empty):
                    arguments[name] = 0 if seed is None and given is not None else seed
            estimator = self.source(**arguments)
        estimator = _with_params(estimator, params) if params else estimator
        if seed is None:
            from learners.sklearn_private import validate_parameters

            validate_parameters(estimator)
        elif declared_parameters(estimator) is None:
            for (name,) in unset_seeds(estimator):
                setattr(estimator, name, seed)
        return seeded(estimator, seed)


class RunFunction:
    """What stands in an estimator's place for a learner with `run`."""

    def __init__(self, run: Callable[..., Any], params: dict[str, Any]) -> None:
        self.function = run
        self.params = params


class StepFunction:
    """What stands in an estimator's place for a learner with `step`."""

    def __init__(self, step: Callable[..., Any], params: dict[str, Any]) -> None:
        self.function = step
        self.params = params


def declared_parameters(value: Any) -> dict[str, Any] | None:
    """The parameters of an estimator in the style of scikit-learn or River, and None for any other value."""
    if isinstance(value, type):
        return None
    if hasattr(value, "get_params"):
        return value.get_params(deep=False)
    return value._get_params() if hasattr(value, "_get_params") else None


def unset_seeds(value: Any) -> list[Path]:
    if hasattr(value, "get_params"):
        paths = (tuple(name.split("__")) for name, given in value.get_params().items() if given is None)
        return [path for path in paths if path[-1] in SEED_NAMES]
    if hasattr(value, "_get_params"):
        return list(_unset_in_river(value._get_params()))
    return [(name,) for name in SEED_NAMES if getattr(value, "__dict__", {}).get(name, 0) is None]


def seeded(value: Any, seed: int | None) -> Any:
    """The value, with `seed` for each seed that is unset in an estimator within it. scikit-learn's change in place."""
    if seed is None:
        return value
    if type(value) in (list, tuple):
        return type(value)(seeded(item, seed) for item in value)
    if type(value) is dict:
        return {name: seeded(item, seed) for name, item in value.items()}
    if declared_parameters(value) is None or not (unset := unset_seeds(value)):
        return value
    if not hasattr(value, "set_params"):
        return value.clone(_seeded_river(value._get_params(), seed))
    value.set_params(**{"__".join(path): seed for path in unset})
    parts = {"": value, **value.get_params()}
    for holder in (parts["__".join(path[:-1])] for path in sorted(unset, key=len, reverse=True)):
        if not any(name.endswith("_") for name in vars(holder)):  # unfitted; and its constructor may use the seed
            holder.__init__(**holder.get_params(deep=False))
    return value


def _river_part(value: Any) -> dict[str, Any] | None:
    """In River's parameters, a pipeline's step is a dict, and any other part is a class with a dict."""
    match value:
        case (dict() as inner) | tuple((type(), dict() as inner)):
            return inner
    return None


def _unset_in_river(params: dict[str, Any]) -> Iterator[Path]:
    for name, value in params.items():
        if value is None and name in SEED_NAMES:
            yield (name,)
        elif (inner := _river_part(value)) is not None:
            yield from ((name, *path) for path in _unset_in_river(inner))
        elif isinstance(value, list | tuple):  # such as the models of a vote
            yield from ((name, *path) for item in value if declared_parameters(item) for path in unset_seeds(item))


def _seeded_river(params: dict[str, Any], seed: int) -> dict[str, Any]:
    def with_seed(name: str, value: Any) -> Any:
        if (inner := _river_part(value)) is not None:
            return _seeded_river(inner, seed) if inner is value else (value[0], _seeded_river(inner, seed))
        return seed if value is None and name in SEED_NAMES else seeded(value, seed)

    return {name: with_seed(name, value) for name, value in params.items()}


def _with_params(estimator: Any, params: dict[str, Any]) -> Any:
    if hasattr(estimator, "set_params"):
        return estimator.set_params(**params)
    if not hasattr(estimator, "_get_params"):
        raise ValueError(
            f"it has no set_params, so {min(params)} cannot be changed. Name its class instead of an object"
        )
    tree = estimator._get_params()
    for key, value in params.items():
        *parts, name = key.split("__")
        holder: Any = tree
        for part in parts:
            holder = _river_part(holder.get(part)) or {}
        if name not in holder:
            raise ValueError(f"it has no parameter {key!r}. Its parameters and parts are: {', '.join(tree)}")
        holder[name] = value
    return estimator.clone(tree)
