"""An estimator as JSON values: its parameters and the code behind it, from which its trials' ids are made."""

import hashlib
import inspect
import math
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from sweeps.training.capabilities import built_in
from sweeps.training.factory import parameters_of
from sweeps.training.user_code import is_user_module


class Description:
    """`params` holds the values; `code` a version or hash for each class and function met; `modules` the user's own."""

    def __init__(self, estimator: Any, modules: list[ModuleType]) -> None:
        self.code: dict[str, Any] = {}
        self.modules: list[ModuleType] = []
        self._open: set[int] = set()
        for module in modules:
            self._note_module(module)
        self.type = self._name(type(estimator))
        self.params = self._value(parameters_of(estimator))

    def _value(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return self._value(value.tolist())
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, type) or inspect.isroutine(value):
            return self._name(value)
        if isinstance(value, ModuleType):
            return value.__name__
        if id(value) in self._open:
            return "itself"
        self._open.add(id(value))
        try:
            return self._composite(value)
        finally:
            self._open.remove(id(value))

    def _composite(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): self._value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._value(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(map(self._value, value), key=repr)
        if isinstance(value, np.random.RandomState):
            return hashlib.sha256(repr(self._value(value.get_state())).encode()).hexdigest()[:20]
        text = repr(value)
        params = self._value(parameters_of(value)) or (None if " at 0x" in text else text)
        return {"type": self._name(type(value)), "params": params}

    def _name(self, definition: Any) -> str:
        name = f"{getattr(definition, '__module__', '')}.{definition.__qualname__}".removeprefix("_beside_spec_")
        for part in getattr(definition, "__mro__", [definition]):
            module_name = getattr(part, "__module__", None) or "builtins"
            module, package = sys.modules.get(module_name), module_name.partition(".")[0]
            if module_name == "__main__" or "<" in part.__qualname__ or module is None:
                self._note_definition(part)
            if module and module_name != "__main__" and is_user_module(module):
                self._note_module(module)
            elif entry := built_in(part):
                self.code[package] = self.code.get(package, 1) + entry.version - 1
                return entry.identity if part is definition else name
            elif part is definition and package != "__main__":
                self.code[package] = str(getattr(sys.modules.get(package), "__version__", ""))
        return name

    def _note_module(self, module: ModuleType) -> None:
        self.modules.append(module)
        text = Path(str(module.__file__)).read_bytes().replace(b"\r\n", b"\n")
        self.code[module.__name__] = hashlib.sha256(text).hexdigest()

    def _note_definition(self, definition: Any) -> None:
        """A class or function from a notebook or the running script, where no file stands for it alone."""
        key = (
            f"{definition.__qualname__}/{_instructions(definition.__code__) if hasattr(definition, '__code__') else ''}"
        )
        if key in self.code:
            return
        self.code[key] = None
        if isinstance(definition, FunctionType):
            used = {
                name: definition.__globals__[name]
                for name in definition.__code__.co_names
                if name in definition.__globals__
            }
            enclosed = [cell.cell_contents for cell in definition.__closure__ or ()]
            self.code[key] = self._value([definition.__defaults__, used, enclosed])
        else:
            members = {
                name: getattr(item, "fget", getattr(item, "__func__", item)) for name, item in vars(definition).items()
            }
            plain = FunctionType | str | int | float | tuple
            self.code[key] = self._value(
                {name: item for name, item in members.items() if isinstance(item, plain) and name != "__firstlineno__"}
            )


def _instructions(code: CodeType) -> str:
    constants = [
        _instructions(item)
        if isinstance(item, CodeType)
        else sorted(map(repr, item))
        if isinstance(item, frozenset)
        else item
        for item in code.co_consts
    ]
    return hashlib.sha256(repr((code.co_code, code.co_names, constants)).encode()).hexdigest()
