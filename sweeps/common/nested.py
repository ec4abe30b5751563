"""Nested tables of settings."""

from collections.abc import Mapping
from typing import Any


def flattened(tree: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """The values that are no tables, by their dotted keys.

    >>> flattened({"hog": {"cell": [4, 8]}, "pca": None}, "features.")
    {'features.hog.cell': [4, 8], 'features.pca': None}
    """
    leaves: dict[str, Any] = {}
    for key, value in tree.items():
        leaves |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return leaves
