"""Sweeps over training orders. The names in `__all__` are public; the modules below are not."""

from sweeps.api import load, run
from sweeps.common.version import __version__ as __version__
from sweeps.errors import InputError, RunError

__all__ = ["InputError", "RunError", "load", "run"]
