"""What tuning or a search has chosen. It is stored before its first trial, so that all trials run with one choice."""

import json
import re
from collections.abc import Mapping
from typing import Any

from sweeps.errors import RunError
from sweeps.store.folder import CHOICES, Folder

_NAME = re.compile(r"[0-9a-f]{20}\.json")


def read_choice(folder: Folder, key: str) -> dict[str, Any] | None:
    name = f"{CHOICES}/{key}.json"
    if not folder.has(name):
        return None
    try:
        return dict(json.loads(folder.read(name)))
    except (ValueError, TypeError):
        raise RunError(
            f"{folder.location}/{name} is damaged, and holds a choice that stored trials may depend on. "
            "Restore it, or choose and run anew with --rerun."
        ) from None


def write_choice(folder: Folder, key: str, choice: Mapping[str, Any]) -> None:
    """Its values are JSON values or arrays."""
    folder.write(f"{CHOICES}/{key}.json", json.dumps(choice, default=lambda array: array.tolist()).encode())


def clear_choices(folder: Folder) -> None:
    for name in filter(_NAME.fullmatch, (folder / CHOICES).names()):
        folder.delete(f"{CHOICES}/{name}")
