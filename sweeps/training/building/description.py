"""An estimator's declared parameters as JSON values, for the column `params`."""

import inspect
import math
import sys
from typing import Any

import numpy as np

from sweeps.training.building.built_in import built_in
from sweeps.training.building.factory import Factory, declared_parameters, unset_seeds
from sweeps.training.building.user_code import without_alias

_MOST_VALUES = 100
_LONGEST_TEXT = 200
# Their estimators hold nothing but their parameters, and draw from no generator but that of their seed.
_KNOWN_PACKAGES = ("learners", "sklearn", "river")
# The ids of stored trials hold this value. Our own release must not count, or each would run all functions again.
_VERSIONS_IN_IDS = {"sweeps": "0.1.0"}


class Description:
    """The `type` and `params` of an estimator, and in `versions` those of the libraries that they name.

    `is_complete` says that these tell it from every other estimator. Its trials' ids then rest on them alone, which
    keeps the ids the same under every version of Python.
    """

    def __init__(self, estimator: Any, factory: Factory | None = None) -> None:
        self.versions: dict[str, Any] = {}
        self.is_complete = True
        self._open: set[int] = set()
        self.type = self._name(type(estimator))
        given = self._value(factory.arguments()) if factory else {}
        declared = self._declared(estimator)
        self.params = given if declared is None else self._value(declared)
        if hasattr(estimator, "learn_one"):  # River's parameters leave out what a part holds, and how it is seeded
            self.is_complete &= all(len(path) == 1 for path in unset_seeds(estimator))

    def _declared(self, value: Any) -> dict[str, Any] | None:
        declared = declared_parameters(value)
        if declared is None or type(value).__module__.partition(".")[0] not in _KNOWN_PACKAGES:
            self.is_complete = False
        elif hasattr(value, "get_params") and vars(value).keys() != vars(type(value)(**declared)).keys():
            self.is_complete = False  # it is fitted, or was configured after it was built
        return declared

    def _value(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and value.size <= _MOST_VALUES:
            return self._value(value.tolist())
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        if value is None or type(value) in (str, int, float, bool):
            return value
        if isinstance(value, type) or inspect.isfunction(value):
            return self._name(value)
        if id(value) in self._open:
            return "itself"
        self._open.add(id(value))
        try:
            return self._composite(value)
        finally:
            self._open.remove(id(value))

    def _composite(self, value: Any) -> Any:
        if type(value) is dict:
            self.is_complete &= all(isinstance(key, str) for key in value)
            return {str(key): self._value(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return [self._value(item) for item in value]
        if isinstance(value, Factory):
            source = value.source if isinstance(value.source, type) else type(value.source)
            return {"type": self._name(source), "params": self._value(value.arguments())}
        self.is_complete &= hasattr(value, "get_params")
        if (declared := self._declared(value)) is not None:
            return {"type": self._name(type(value)), "params": self._value(declared)}
        text = repr(value)
        is_telling = " at 0x" not in text and len(text) <= _LONGEST_TEXT
        return {"type": self._name(type(value)), "params": without_alias(text) if is_telling else None}

    def _name(self, definition: Any) -> str:
        module = definition.__module__ or "builtins"
        if entry := built_in(definition):
            self.versions[definition.__qualname__] = entry.version
            return f"{module}.{definition.__qualname__}"
        package = module.partition(".")[0]
        installed = str(getattr(sys.modules.get(package), "__version__", ""))
        self.versions[package] = _VERSIONS_IN_IDS.get(package, installed)
        self.is_complete &= not module.startswith("river.compose")  # its steps' classes are not among its parameters
        return without_alias(f"{module}.{definition.__qualname__}")
