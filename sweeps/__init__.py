"""Sweeps over training orders. The names in `__all__` are public; the modules below are not."""

from typing import TYPE_CHECKING

from sweeps.api import load, run
from sweeps.common.version import __version__ as __version__
from sweeps.errors import InputError, RunError

if TYPE_CHECKING:
    from sweeps.results import Results

__all__ = ["InputError", "Results", "RunError", "load", "run"]


def __getattr__(name: str) -> type:
    """`Results` needs pandas, which the command should not wait for."""
    if name != "Results":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sweeps.results import Results

    return Results
