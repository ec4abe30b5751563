"""Sweeps over training orders. The names in `__all__` are public; the modules below are not."""

import importlib
from typing import TYPE_CHECKING

from sweeps.api import compare, load, run, train
from sweeps.common.logbook import log
from sweeps.common.version import __version__ as __version__
from sweeps.errors import InputError, RunError

if TYPE_CHECKING:
    from sweeps.model import Model
    from sweeps.results import Results

__all__ = ["InputError", "Model", "Results", "RunError", "compare", "load", "log", "run", "train"]


def __getattr__(name: str) -> type:
    """These classes need pandas, which the command should not wait for."""
    if name not in ("Model", "Results"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{name.lower()}"), name)
