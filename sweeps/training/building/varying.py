"""What the names in a learner's `grid` and `tune` stand for: its parameters, or how it is taught."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from numbers import Real
from typing import Any

from pydantic import ValidationError

from sweeps.errors import InputError, refuse_repeats
from sweeps.spec.model import MODULE_PARAMS, LearnerSpec, Lists

Point = dict[str, Any]
TEACHING_KEYS = ("replay", "batch_size")  # keys of the learner's entry, unless it has a parameter of that name
_SVM_KEYS = {"C", "gamma", "sigma"}
_MOST_POINTS = 10_000
_MOST_TUNED = 1000


def check_lists(entry: LearnerSpec) -> None:
    tune = entry.tune or {}
    for first, second in (("params", "grid"), ("grid", "tune")):
        if both := _names(getattr(entry, first) or {}) & _names(getattr(entry, second) or {}):
            raise InputError(f"{min(both)} is in both {first} and {second}. Keep one.")
    n_tuned = math.prod(map(len, tune.values()))
    if n_tuned > _MOST_TUNED:
        raise InputError(f"its tune has {n_tuned:,} settings; the limit is {_MOST_TUNED:,}.")
    n_points = math.prod(map(len, entry.grid.values())) * n_tuned
    if n_points > _MOST_POINTS:
        raise InputError(f"its grid has {n_points:,} points; the limit is {_MOST_POINTS:,}.")
    for name, values in tune.items():
        refuse_repeats(list(map(repr, values)), f"tune.{name}")


def _names(values: Mapping[str, Any]) -> set[str]:
    """With each of the module's keywords on its own."""
    keywords = values.get(MODULE_PARAMS)
    if not isinstance(keywords, dict):
        return set(values)
    return {*values, *(f"{MODULE_PARAMS}.{name}" for name in keywords)}


def points(lists: Lists) -> Iterator[Point]:
    """Every combination of the values.

    >>> list(points({"a": [1, 2], "b": [3]}))
    [{'a': 1, 'b': 3}, {'a': 2, 'b': 3}]
    """
    for values in itertools.product(*lists.values()):
        yield dict(zip(lists, values, strict=True))


def at_point(entry: LearnerSpec, point: Point, teaching_keys: Collection[str]) -> LearnerSpec:
    """The entry with these values, and with nothing left to vary."""
    of_teaching = {name: value for name, value in point.items() if name in teaching_keys}
    params = dict(entry.params)
    for name, value in point.items():
        table, _, keyword = name.partition(".")
        if table == MODULE_PARAMS and keyword:
            params[table] = {**(params.get(table) or {}), keyword: value}
        elif name not in teaching_keys:
            params[name] = value
    try:
        return LearnerSpec.model_validate(dict(entry) | of_teaching | {"params": params, "grid": {}, "tune": None})
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        allowed = "a whole number of rows" + (', or "step"' if name == "batch_size" else "")
        raise InputError(f"{name} cannot be {point[name]!r}. It is {allowed}.") from None


def is_svm_tuning(lists: Lists, classifier: Any) -> bool:
    return lists.keys() <= _SVM_KEYS and _is_svm(classifier)


def as_parameters(point: Point, classifier: Any, prefix: str) -> Point:
    """An SVM's kernel may be given by sigma, and an ensemble hands C and gamma to its base, whose `prefix` is given."""
    if not _is_svm(classifier):
        return point
    if {"sigma", "gamma"} <= point.keys():
        raise InputError("tune takes the kernel's widths as either sigma or gamma, where gamma = 1 / (2 sigma^2).")
    parameters = dict(point)
    if "sigma" in parameters:
        sigma = parameters.pop("sigma")
        if not (isinstance(sigma, Real) and float(sigma) > 0):
            raise InputError(f"tune.sigma holds {sigma!r}, and needs positive numbers.")
        parameters["gamma"] = 1 / (2 * float(sigma) ** 2)
    return {prefix + name if name in _SVM_KEYS else name: value for name, value in parameters.items()}


def own_values(lists: Lists, params: Mapping[str, Any], classifier: Any) -> Point:
    """The learner's own value for each tuned name, from its `params`. One that it does not declare is None."""
    of_svm = svm_values(classifier) if _is_svm(classifier) else {}
    return {name: of_svm[name] if name in of_svm else _nested_value(params, name) for name in lists}


def svm_values(classifier: Any) -> Point:
    """Its C, gamma and sigma. Where gamma is a rule, such as "scale", sigma is that rule too."""
    params = classifier.get_params()
    gamma = params["gamma"]
    sigma = math.sqrt(1 / (2 * gamma)) if isinstance(gamma, int | float) and gamma else gamma
    return {"C": params["C"], "sigma": sigma, "gamma": gamma}


def _is_svm(classifier: Any) -> bool:
    names = classifier.get_params().keys() if hasattr(classifier, "get_params") else set()
    return {"C", "gamma"} <= names and "sigma" not in names


def _nested_value(params: Mapping[str, Any], name: str) -> Any:
    table, _, keyword = name.partition(".")
    if table == MODULE_PARAMS and keyword:
        return (params.get(table) or {}).get(keyword)
    value: Any = {"params": params}
    for part in name.split("__"):
        inner = value.get("params") if isinstance(value, dict) else None
        if not isinstance(inner, dict):
            return None
        value = inner.get(part, dict(inner.get("steps", ())).get(part))  # a pipeline names its parts in its steps
    return value
