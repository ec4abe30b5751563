"""Numbers for the groups of rows that a split keeps whole."""

import re

import numpy as np

from sweeps.data.finding.files import File
from sweeps.errors import InputError


def renumbered(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1].astype(np.int64)


def groups_by_name(files: list[File], pattern: str) -> np.ndarray:
    names = []
    for file in files:
        if not (match := re.search(pattern, file.name)):
            raise InputError(f"data.group_pattern {pattern!r} does not match the name of {file}.")
        names.append(match[1 if match.re.groups else 0] or "")
    return renumbered(np.array(names))
