"""Our version, and those of other packages."""

import sys
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version

__version__ = "0.2.0"


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    found = {}
    for package in packages:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            if own := getattr(sys.modules.get(package), "__version__", None):
                found[package] = str(own)
    return found
