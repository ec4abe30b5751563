"""From what a spec says of a learner, be it a name, a class, a function or an object, to a factory."""

import inspect
import os
from contextlib import suppress
from typing import Any

from sklearn.base import clone

from learners import NeuralNetwork
from sweeps.errors import InputError, did_you_mean
from sweeps.training.building.built_in import BUILT_IN, ON_A_BACKBONE
from sweeps.training.building.content import Content
from sweeps.training.building.factory import Factory, RunFunction, StepFunction, declared_parameters, unset_seeds
from sweeps.training.building.isolation import seeded_generators
from sweeps.training.building.user_code import Importer

_FUNCTIONS = {"run": (RunFunction, ("tasks", "seed")), "step": (StepFunction, ("state", "task", "seed"))}


def make_factory(source: Any, params: dict[str, Any], importer: Importer) -> Factory:
    if isinstance(source, str):
        is_on_backbone = source in ON_A_BACKBONE and "backbone" in params
        source = ON_A_BACKBONE[source].type if is_on_backbone else _find(source, importer)
    factory = Factory(source, {name: _nested(source, name, value, importer) for name, value in params.items()})
    if not factory.is_call:
        factory = _from_object(source, factory.params)
    accepted = _accepted(factory)
    for name in params:
        if accepted is not None and "__" not in name and name not in accepted:
            hint = did_you_mean(name, accepted) if accepted else ""
            raise InputError(f"{title_of(source)} has no parameter {name!r}. {hint}")
    return factory


def function_factory(key: str, source: Any, params: dict[str, Any], importer: Importer) -> Factory:
    """For a learner whose `key` is run or step."""
    holder, arguments = _FUNCTIONS[key]
    function = importer.resolve(source) if isinstance(source, str) else source
    try:
        inspect.signature(function).bind(*arguments, **params)
    except TypeError as error:
        call = ", ".join([*arguments, *(f"{name}=..." for name in params)])
        raise InputError(f"{key} cannot be called as {title_of(function)}({call}): {error}.") from None
    return Factory(holder, {key: function, "params": params})


def title_of(source: Any) -> str:
    return getattr(source, "__name__", type(source).__name__)


def _find(name: str, importer: Importer) -> Any:
    if name in BUILT_IN:
        return BUILT_IN[name].type
    if "." not in name and ":" not in name:
        raise InputError(
            f"there is no built-in learner {name!r}. {did_you_mean(name, BUILT_IN)} "
            "Any other needs its import path, such as sklearn.naive_bayes.GaussianNB."
        )
    return importer.resolve(name)


def _nested(owner: Any, name: str, value: Any, importer: Importer) -> Any:
    """A parameter may itself be an estimator: `{ type = ..., params = ... }`, or for `estimator` just the type."""
    is_network = issubclass(owner if isinstance(owner, type) else type(owner), NeuralNetwork)
    if is_network and name == "module" and isinstance(value, str):
        return importer.resolve(value)
    if is_network and name in ("backbone", "module_params"):
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    if isinstance(value, dict) and "type" in value and value.keys() <= {"type", "params"}:
        return make_factory(value["type"], value.get("params", {}), importer)
    if name == "estimator" and isinstance(value, str):
        return make_factory(value, {}, importer)
    return value


def _from_object(estimator: Any, params: dict[str, Any]) -> Factory:
    """An estimator that declares its parameters starts unfitted. Any other keeps its state, unless it awaits a seed."""
    if isinstance(estimator, NeuralNetwork) and isinstance(estimator.module, str):
        raise InputError('a NeuralNetwork object needs its module as a class. Or use type = "network" with params.')
    if hasattr(estimator, "get_params"):
        return Factory(clone(estimator), params, _is_fitted(estimator))
    if declared_parameters(estimator) is not None:
        return Factory(estimator.clone(), params, _has_learnt(estimator))
    with suppress(Exception):  # it cannot be built from its attributes, or not compared
        arguments = {name: vars(estimator)[name] for name in inspect.signature(type(estimator)).parameters}
        if {name for (name,) in unset_seeds(estimator)} & arguments.keys() and _is_as_built(estimator, arguments):
            return Factory(type(estimator), arguments | params)
    return Factory(estimator, params)


def _is_fitted(estimator: Any) -> bool:
    """Whether cloning drops what it or one of its parts has learnt, by scikit-learn's convention for such names."""

    def learnt_names(whole: Any) -> set[tuple[str, str]]:
        parts = {"": whole, **whole.get_params()}
        names = ((path, name) for path, part in parts.items() for name in getattr(part, "__dict__", ()))
        return {(path, name) for path, name in names if name.endswith("_") and not name.startswith("__")}

    return bool(learnt_names(estimator) - learnt_names(clone(estimator)))


def _has_learnt(estimator: Any) -> bool:
    """Whether an estimator in the style of River differs from its clone."""
    with suppress(Exception):  # it cannot be compared
        own, first, second = map(_state, (estimator, estimator.clone(), estimator.clone()))
        return any(own.get(name) != first[name] == second[name] for name in first)
    return False


def _state(estimator: Any) -> dict[str, str]:
    return {name: Content(value).hash for name, value in vars(estimator).items()}


def _is_as_built(estimator: Any, arguments: dict[str, Any]) -> bool:
    """Whether the object equals a new one in all that does not depend on chance."""

    def new_state(seed: int) -> dict[str, str]:
        with seeded_generators(seed):
            return _state(type(estimator)(**arguments))

    own, first, second = _state(estimator), new_state(1), new_state(2)
    return own.keys() == first.keys() and all(own[name] == first[name] or first[name] != second[name] for name in own)


def named_parameters(factory: Factory) -> list[str]:
    if not factory.is_call:
        return list(declared_parameters(factory.source) or getattr(factory.source, "__dict__", None) or {})
    return list(inspect.signature(factory.source).parameters)


def _accepted(factory: Factory) -> list[str] | None:
    """The names of its parameters, or None if any may do."""
    parameters = inspect.signature(factory.source).parameters.values() if factory.is_call else ()
    return None if any(each.kind is each.VAR_KEYWORD for each in parameters) else named_parameters(factory)
