"""Keeps a user's own learners.py or bounds.py from standing in for our packages of those names."""

import importlib.machinery
import importlib.util
import sys
from pathlib import Path

from sweeps.errors import InputError

_LIBRARIES = ("learners", "bounds")
_ROOT = Path(__file__).resolve().parents[1]


def is_own(file: Path) -> bool:
    return any(file.is_relative_to(_ROOT / name) for name in (*_LIBRARIES, "sweeps"))


def prefer_own_packages() -> None:
    """Import ours from beside this package wherever another would be found first."""
    for name in _LIBRARIES:
        found = importlib.util.find_spec(name)
        if found and found.origin and is_own(Path(found.origin).resolve()):
            continue
        own = importlib.machinery.PathFinder.find_spec(name, [str(_ROOT)])
        if name in sys.modules or own is None or own.loader is None:
            raise InputError(
                f"{found.origin if found else name} is imported as {name!r}, and so hides ordersweep's package of "
                "that name. Rename it."
            )
        sys.modules[name] = importlib.util.module_from_spec(own)
        own.loader.exec_module(sys.modules[name])
