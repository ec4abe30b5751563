"""A split by one cut in time."""

import numpy as np

from sweeps.data.dataset import Dataset
from sweeps.data.splitting.strata import count_test_rows
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec


def latest_note(dataset: Dataset, spec: DataSpec) -> list[str]:
    """Says so, if the test rows are the latest."""
    if not takes_latest(dataset, spec):
        return []
    which = "last rows" if spec.time is None else "latest rows"
    where = " of each domain" if dataset.domains else ""
    groups = "" if dataset.groups is None else ", but for those of groups that have training rows"
    return [f'The test rows are the {which}{where}{groups} (data.split = "random" draws them from all).']


def takes_latest(dataset: Dataset, spec: DataSpec) -> bool:
    """By default a stream is tested on its future. Domains are compared with each other, so each is sampled whole."""
    if dataset.has_own_test and spec.split:
        raise InputError(f"{dataset.name} has test rows of its own, so there is nothing to split. Remove data.split.")
    if dataset.has_own_test or spec.test == 0:
        return False
    if spec.split:
        return spec.split == "latest"
    return spec.time is not None and dataset.domains is None


def latest_rows(dataset: Dataset, spec: DataSpec) -> np.ndarray:
    """Which rows lie after the cut, in the whole stream or in each domain."""
    streams = dataset.domains.of_row if dataset.domains else np.zeros_like(dataset.y)
    is_test = np.zeros(len(streams), bool)
    for stream in np.unique(streams):
        rows = np.flatnonzero(streams == stream)
        is_test[rows[_cut(dataset.y[rows], spec) :]] = True
    return is_test


def _cut(y: np.ndarray, spec: DataSpec) -> int:
    """How many rows of a stream come before its test rows."""
    places = [np.flatnonzero(y == label) for label in np.unique(y)]
    if spec.test_per_class:
        return min(rows[-spec.test_per_class] for rows in places)
    if spec.train_per_class:
        return max(rows[spec.train_per_class - 1] for rows in places) + 1
    return len(y) - int(count_test_rows(np.array([len(y)]), spec)[0])
