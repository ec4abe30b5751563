"""Imports a learner's class, from a file beside the spec if there is one, and tells the user's code from libraries."""

import importlib
import importlib.machinery
import importlib.metadata
import importlib.util
import pkgutil
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from sweeps.common.packages import is_own
from sweeps.errors import InputError

_INSTALLED = [
    Path(path).resolve() for path in (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
]
_ALIAS = "_beside_spec_"
_EXTRAS = ("river", "torch")


def is_user_module(module: ModuleType | None) -> bool:
    """Whether the module is source that is neither installed nor ours, which may change and which workers may lack."""
    spec = getattr(module, "__dict__", {}).get("__spec__")  # some modules make up any attribute that they are asked for
    return isinstance(spec, importlib.machinery.ModuleSpec) and is_user_source(spec)


def is_user_source(spec: importlib.machinery.ModuleSpec) -> bool:
    if spec.origin is None:  # a folder without __init__.py
        return any(map(_is_user_path, spec.submodule_search_locations or ()))
    return spec.origin.endswith(".py") and _is_user_path(spec.origin)


@cache
def _is_user_path(location: str) -> bool:
    path = Path(location).resolve()
    if not path.exists() or is_own(path) or "site-packages" in path.parts or any(map(path.is_relative_to, _INSTALLED)):
        return False
    return not any(part.name in _installed_in(part.parent) for part in (path, *path.parents))


@cache
def _installed_in(folder: Path) -> set[str]:
    """The files and folders that pip put here, as it does with --target."""
    packages = (importlib.metadata.Distribution.at(path) for path in folder.glob("*.dist-info"))
    return {file.parts[0] for package in packages for file in package.files or ()}


def is_called_by_an_import(caller: FrameType) -> bool:
    """Whether the calls lead back, through the user's code alone, to the top level of one of their files."""
    for frame, _ in traceback.walk_stack(caller):
        if not is_user_module(sys.modules.get(frame.f_globals.get("__name__", ""))):
            return False
        if frame.f_code.co_name == "<module>":
            return True
    return False


def without_alias(text: str) -> str:
    """Text that calls the files beside the spec by their own names."""
    return text.replace(_ALIAS, "")


class Importer:
    """Finds what a spec names by an import path."""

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
            if beside and beside.origin and is_user_source(beside):
                return pkgutil.resolve_name(f"{self._load(Path(beside.origin)).__name__}.{rest}")
            return pkgutil.resolve_name(path)
        except InputError:
            raise
        except SystemExit:
            raise InputError(
                f"Cannot import {path}: its file exits while it is imported, as argparse does without the arguments "
                'that it requires. Put that code under `if __name__ == "__main__":`.'
            ) from None
        except Exception as error:
            extra = getattr(error, "name", "") if isinstance(error, ImportError) else ""
            hint = f" Install ordersweep with its {extra} extra." if extra in _EXTRAS else ""
            raise InputError(without_alias(f"Cannot import {path}: {type(error).__name__}: {error}.{hint}")) from error

    def modules(self) -> list[ModuleType]:
        """The user's modules that were loaded through this importer, with those that they import."""
        return [
            module for name in sorted(set(sys.modules) - self._before) if is_user_module(module := sys.modules[name])
        ]

    def _load(self, file: Path) -> ModuleType:
        # Under a name of its own, the file neither hides a package, as learners.py would, nor is hidden by one.
        name = f"{_ALIAS}{file.parent.name if file.name == '__init__.py' else file.stem}".replace(".", "_")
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
    importer, previous = Importer(folder), sys.dont_write_bytecode
    sys.path.append(str(folder))
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    _is_user_path.cache_clear()
    try:
        yield importer
    finally:
        for module in importer.modules():
            sys.modules.pop(module.__name__, None)
        sys.dont_write_bytecode = previous
        sys.path.remove(str(folder))
