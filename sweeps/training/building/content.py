"""A hash of all that a value reaches: data by value, the user's code by its instructions, and libraries by name.

Whatever reaches a worker is pickled, so what pickle sees of a value is all that can affect a trial. The hash is that
of the pickle, with stand-ins for the few things whose bytes differ between two processes or two folders.
"""

import ast
import dis
import hashlib
import importlib.util
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from sweeps.training.building.built_in import built_in
from sweeps.training.building.factory import RunFunction
from sweeps.training.building.shipping import CodePickler
from sweeps.training.building.user_code import is_user_module, is_user_source

# What Python itself keeps in a class or module, some of it only after first use.
_BOOKKEEPING = {
    *("__annotations__", "__builtins__", "__cached__", "__dict__", "__doc__", "__file__", "__firstlineno__"),
    *("__loader__", "__module__", "__name__", "__package__", "__path__", "__slotnames__", "__spec__"),
    *("__warningregistry__", "__weakref__", "_abc_impl"),
}
# The ids of stored trials hold these names, so they stay wherever the classes move.
_NAMES_IN_IDS: dict[object, tuple[str, str]] = {RunFunction: ("sweeps.training.teaching.own_training", "OwnTraining")}


class Content(CodePickler):
    """The hash of a value, and the code that it reaches. Raises if the value cannot be pickled."""

    def __init__(self, value: Any) -> None:
        hashed = hashlib.sha256()
        super().__init__(SimpleNamespace(write=hashed.update), pickle.HIGHEST_PROTOCOL)
        self.modules: dict[str, ModuleType] = {}  # the user's own
        self.imported_late: dict[str, ModuleType] = {}  # those of them that a function imports when it is called
        self.packages: set[str] = set()  # the installed ones
        self.has_user_code = False
        self.names_the_cpu = False  # in a global called device
        self._met: dict[int, tuple[int, Any]] = {}
        self.dump(value)
        self.hash = hashed.hexdigest()

    def persistent_id(self, value: Any) -> Any:
        """A stand-in for the value, or None to pickle it as it is."""
        if type(value) is str:  # equal strings may be one object or two, which a pickle shows
            return value.encode(errors="surrogatepass")
        if type(value) in (set, frozenset):
            return "set", sorted(value, key=repr)
        if id(value) in self._met:
            return "again", self._met[id(value)][0]
        if (stand_in := self._stand_in(value)) is not None:
            self._met[id(value)] = len(self._met), value
        return stand_in

    def _stand_in(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return ("module", _namespace(value)) if self._note(value.__name__, value) else value.__name__.encode()
        if isinstance(value, type | FunctionType):
            return self._definition(value)
        if isinstance(value, CodeType):
            signature = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_flags
            names = [*value.co_names, *value.co_varnames]
            return "code", signature, value.co_code, value.co_exceptiontable, names, list(value.co_consts)
        if (torch := sys.modules.get("torch")) and (stand_in := _torch_stand_in(torch, value)) is not None:
            return stand_in
        if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):  # its pickle holds a random id
            return "compiled", value.py_func, value.targetoptions
        return None

    def _definition(self, value: type | FunctionType) -> Any:
        module = sys.modules.get(value.__module__ or "")
        if entry := built_in(value):
            self.packages |= set(entry.packages)
            return value.__qualname__, entry.version
        is_users = self._note(value.__module__ or "", module)
        if not is_users and (value.__module__ == "builtins" or _found_in(module, value.__qualname__) is value):
            return _NAMES_IN_IDS.get(value) or (value.__module__, value.__qualname__)
        self.has_user_code = True
        if isinstance(value, type):
            return "class", value.__qualname__, type(value), value.__bases__, _namespace(value)
        names = sorted(_global_names(value.__code__) & value.__globals__.keys() - _BOOKKEEPING)
        used = {name: value.__globals__[name] for name in names}
        self.names_the_cpu |= any(name.lower() == "device" and str(each) == "cpu" for name, each in used.items())
        late = list(self._imports(value.__code__, value.__globals__.get("__package__")))
        defaults = value.__defaults__, value.__kwdefaults__
        return "function", value.__code__, defaults, value.__closure__, vars(value), used, late

    def _note(self, name: str, module: ModuleType | None) -> bool:
        """Record where something comes from, and say whether that is the user's own code."""
        if name == "__main__" or module is None:
            return True
        if is_user_module(module):
            self.modules[name] = module
            return True
        self.packages.add(name.partition(".")[0])
        return False

    def _imports(self, code: CodeType, package: str | None) -> Iterator[ModuleType]:
        """The user's modules that the code imports as it runs. They are imported now, to be hashed and sent along."""
        for name, members in _import_statements(code):
            with suppress(ImportError, ValueError):  # the trial will raise it, if it gets there
                name = importlib.util.resolve_name(name, package)
                top = name.partition(".")[0]
                if not ((found := importlib.util.find_spec(top)) and is_user_source(found)):
                    self.packages.add(top)
                    continue
                __import__(name, fromlist=members)
                parents = (name.rsplit(".", depth)[0] for depth in range(name.count(".") + 1))
                for each in (*parents, *(f"{name}.{member}" for member in members)):
                    if each in sys.modules:
                        yield self.imported_late.setdefault(each, sys.modules[each])


def _torch_stand_in(torch: ModuleType, value: Any) -> Any:
    """A tensor's pickle holds an address, and hooks are numbered through the whole process."""
    if isinstance(value, torch.nn.parameter.UninitializedTensorMixin):
        return type(value), value.dtype, value.requires_grad
    if isinstance(value, torch.Tensor):
        flat = value.detach().cpu().to_dense().flatten().clone(memory_format=torch.contiguous_format)
        return type(value), value.dtype, tuple(value.shape), value.requires_grad, flat.view(torch.uint8).numpy()
    if isinstance(value, torch.utils.hooks.RemovableHandle):
        return "hook handle"
    if isinstance(value, torch.nn.Module):
        hooks = {name: each for name, each in vars(value).items() if "_hooks" in name and isinstance(each, dict)}
        if any(hooks.values()):
            return type(value), vars(value) | {name: list(each.values()) for name, each in hooks.items()}
    return None


def source_hash(module: ModuleType) -> str:
    """A hash of a module's file, whatever its comments and layout. It shows what running the file does besides."""
    with suppress(OSError, SyntaxError, TypeError):  # a folder, or a file that is being edited: memory holds its code
        return hashlib.sha256(ast.dump(ast.parse(Path(module.__file__).read_bytes())).encode()).hexdigest()  # type: ignore[arg-type]
    return ""


def _namespace(owner: type | ModuleType) -> list[tuple[str, Any]]:
    return sorted((item for item in vars(owner).items() if item[0] not in _BOOKKEEPING), key=lambda item: item[0])


def _found_in(module: ModuleType | None, qualified_name: str) -> Any:
    return reduce(lambda owner, name: getattr(owner, name, None), qualified_name.split("."), module)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """The code's instructions, and those of the functions and classes defined within it."""
    yield from (instruction for instruction in dis.get_instructions(code) if instruction.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _global_names(code: CodeType) -> set[str]:
    return {each.argval for each in _instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}


def _import_statements(code: CodeType) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each module that the code imports, with the dots of a relative import, and the names taken from it."""
    steps = list(_instructions(code))
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            yield "." * level.argval + step.argval, members.argval or ()
