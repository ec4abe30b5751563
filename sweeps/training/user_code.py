"""Imports a learner's class, from a file beside the spec if there is one, and sends that file's code with it."""

import importlib
import importlib.machinery
import importlib.util
import pkgutil
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from sweeps.common.packages import is_own
from sweeps.errors import InputError

_INSTALLED = [
    Path(path).resolve() for path in (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
]


def is_user_module(module: ModuleType | None) -> bool:
    """Whether the module is a file that is neither installed nor ours, so that workers may lack it."""
    file = getattr(module, "__file__", None)
    if not isinstance(file, str) or not file.endswith(".py"):
        return False
    path = Path(file).resolve()
    installed = "site-packages" in path.parts or any(path.is_relative_to(root) for root in _INSTALLED)
    return not installed and not is_own(path)


class Importer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._before = set(sys.modules)

    def resolve(self, path: str) -> Any:
        """The object at `module.Name`, `module:Name` or `file.py:Name`."""
        file, _, name = path.rpartition(":")
        try:
            if file.endswith(".py"):
                return getattr(self._load(self._folder / file), name)
            top, _, rest = path.replace(":", ".").partition(".")
            beside = importlib.machinery.PathFinder.find_spec(top, [str(self._folder)])
            if beside and beside.origin and not is_own(Path(beside.origin).resolve()):
                return pkgutil.resolve_name(f"{self._load(Path(beside.origin)).__name__}.{rest}")
            return pkgutil.resolve_name(path)
        except Exception as error:
            hint = " Install ordersweep with its river extra." if getattr(error, "name", "") == "river" else ""
            reason = f"{type(error).__name__}: {error}".replace("_beside_spec_", "")
            raise InputError(f"Cannot import {path}: {reason}.{hint}") from error

    def modules(self) -> list[ModuleType]:
        """The user's modules that were loaded through this importer, with those that they import."""
        return [
            module for name in sorted(set(sys.modules) - self._before) if is_user_module(module := sys.modules[name])
        ]

    def _load(self, file: Path) -> ModuleType:
        # Under a name of its own, the file neither hides a package, as learners.py would, nor is hidden by one.
        name = f"_beside_spec_{file.parent.name if file.name == '__init__.py' else file.stem}".replace(".", "_")
        if name not in sys.modules:
            spec = importlib.util.spec_from_file_location(name, file)
            assert spec is not None
            assert spec.loader is not None
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        return sys.modules[name]


@contextmanager
def importing_from(folder: Path) -> Iterator[Importer]:
    """Forgets the folder's modules afterwards, so that the next sweep in this process reads their present text."""
    importer = Importer(folder)
    sys.path.append(str(folder))
    previous, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    importlib.invalidate_caches()
    try:
        yield importer
    finally:
        sys.dont_write_bytecode = previous
        sys.path.remove(str(folder))
        for module in importer.modules():
            sys.modules.pop(module.__name__, None)


def pickled_with_code(estimator: Any, modules: Iterable[ModuleType]) -> bytes:
    """Bytes that restore the estimator on a machine that has none of these modules."""
    registered = cloudpickle.list_registry_pickle_by_value()
    added = {module for module in modules if module.__name__ not in registered}
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(estimator)
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)
