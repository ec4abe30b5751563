"""Where our three packages lie. A user's own learners.py or bounds.py must not stand in for ours of those names."""

import hashlib
import importlib.machinery
import importlib.util
import sys
from functools import cache
from pathlib import Path

from sweeps.errors import InputError

_SWEEPS = Path(__file__).resolve().parents[1]
# Ray's `py_modules` puts each package in a folder of its own, so ours are known by a file that they hold.
_TELLING_FILES = {"learners": "streaming_lda.py", "bounds": "lattice.py"}


@cache
def _own_folder(name: str) -> Path:
    for place in (str(_SWEEPS.parent), *sys.path):
        if Path(place, name, _TELLING_FILES[name]).is_file():
            return Path(place, name).resolve()
    raise InputError(f"ordersweep's package {name} is missing. Install or ship learners, bounds and sweeps together.")


def _own_folders() -> list[Path]:
    return [_SWEEPS, *map(_own_folder, _TELLING_FILES)]


def is_own(file: Path) -> bool:
    return any(file.is_relative_to(folder) for folder in _own_folders())


@cache
def source_digest() -> str:
    """A hash of all our source files. Unlike the version, it changes with every edit."""
    files = (file for folder in _own_folders() for file in sorted(folder.rglob("*.py")))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def prefer_own_packages() -> None:
    """Import ours wherever another would be found first."""
    for name in _TELLING_FILES:
        found = importlib.util.find_spec(name)
        if found and found.origin and is_own(Path(found.origin).resolve()):
            continue
        own = importlib.machinery.PathFinder.find_spec(name, [str(_own_folder(name).parent)])
        if name in sys.modules or own is None or own.loader is None:
            raise InputError(
                f"{found.origin if found else name} is imported as {name!r}, and so hides ordersweep's package of "
                "that name. Rename it."
            )
        sys.modules[name] = importlib.util.module_from_spec(own)
        own.loader.exec_module(sys.modules[name])
