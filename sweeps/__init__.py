"""Sweeps over training orders. The names in `__all__` are public; the modules below are not."""

from sweeps.api import load, run
from sweeps.errors import InputError, RunError

__all__ = ["InputError", "RunError", "load", "run"]
__version__ = "0.1.0"
