"""Training and test rows: drawn within each class and domain, or cut in time. The labels' text never enters."""

import json
from itertools import compress

import numpy as np

from sweeps.common.arrays import Ints, Split
from sweeps.common.identity import random_stream
from sweeps.common.wording import counted
from sweeps.data.dataset import Dataset
from sweeps.data.splitting.groups import split_groups
from sweeps.data.splitting.latest import latest_rows, takes_latest
from sweeps.data.splitting.strata import count_test_rows, shares_for_test, shuffled_ranks
from sweeps.data.table import some
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

_MOST_LISTED = 100


def split_rows(dataset: Dataset, spec: DataSpec, seed: int) -> Split:
    """Split as the spec asks. No group has rows on both sides, and a random split keeps copies together."""
    y = dataset.y
    if not len(y):
        return Split(y, y)
    needed = (spec.train_per_class or 1, spec.test_per_class or int(spec.test != 0))
    is_latest = takes_latest(dataset, spec)
    if is_latest and not (spec.train_per_class or spec.test_per_class):
        return _checked_latest(dataset, latest_rows(dataset, spec))
    if dataset.has_own_test:
        _refuse_unknown_classes(dataset)
    _refuse_small_classes(dataset, spec, needed)
    strata, rng = dataset.strata(), random_stream(seed, "split")
    sizes, ranks = np.bincount(strata), shuffled_ranks(strata, rng)
    if dataset.has_own_test:
        is_test = dataset.file_index < 0
        _refuse_shared_groups(dataset, is_test)
    elif spec.test == 0:
        is_test = np.zeros(len(y), bool)
    elif is_latest:
        is_test = latest_rows(dataset, spec)
    elif dataset.groups is None:
        is_test = _drawn_for_test(strata, ranks, dataset.originals, spec)
    else:
        is_test = split_groups(dataset, dataset.groups, shares_for_test(sizes, spec), needed, rng)

    sides = []
    for side, rows, least, most in (
        ("training", np.flatnonzero(~is_test), needed[0], spec.train_per_class),
        ("test", _unseen_rows(dataset, is_test), needed[1], spec.test_per_class),
    ):
        if side == "training" or most or not dataset.has_own_test:  # else a class may be taught and not scored
            _refuse_short_classes(dataset, rows, side, least, is_latest)
        if least:
            _refuse_lacking_domains(dataset, rows, side)
        sides.append(rows[shuffled_ranks(strata[rows], rng) < most] if most else rows)
    return Split(*sides)


def _drawn_for_test(strata: Ints, ranks: Ints, originals: Ints | None, spec: DataSpec) -> np.ndarray:
    """Which rows are test rows. Originals are drawn by their ranks, and their copies follow them."""
    rows = np.arange(len(strata))
    followed = rows
    if originals is not None:
        n_distinct = np.bincount(strata[originals == rows], minlength=strata.max() + 1)
        followed = np.where(n_distinct[strata] > 1, originals, rows)  # a class of one repeated row is still split
    drawn = np.unique(followed)
    drawn = drawn[np.lexsort((ranks[drawn], strata[drawn]))]
    places = np.arange(len(drawn)) - np.searchsorted(strata[drawn], strata[drawn])
    is_test = np.zeros(len(strata), bool)
    is_test[drawn] = places < count_test_rows(np.bincount(strata[drawn]), spec)[strata[drawn]]
    return is_test[followed]


def _refuse_unknown_classes(dataset: Dataset) -> None:
    is_unknown = np.bincount(dataset.y[dataset.file_index >= 0], minlength=len(dataset.classes)) == 0
    if is_unknown.any():
        names = list(compress(dataset.classes, is_unknown))
        raise InputError(
            f"The test rows have {len(names):,} {'class' if len(names) == 1 else 'classes'} that the training rows "
            f"lack: {some(names, _MOST_LISTED)}. To leave those rows out, {_leaving_out(dataset, is_unknown)}."
        )


def _unseen_rows(dataset: Dataset, is_test: np.ndarray) -> np.ndarray:
    """The test rows, without those of a group that began before the cut."""
    if dataset.groups is None:
        return np.flatnonzero(is_test)
    return np.flatnonzero(is_test & ~np.isin(dataset.groups, dataset.groups[~is_test]))


def _checked_latest(dataset: Dataset, is_test: np.ndarray) -> Split:
    """A class of a stream may come late or die out, so either side may lack one."""
    split = Split(np.flatnonzero(~is_test), _unseen_rows(dataset, is_test))
    if not len(split.test):
        raise InputError(
            "Every group among the latest rows has earlier rows too, and a split may not cross a group. Remove "
            'data.group to test on later rows of known groups, or set data.split = "random" to test on other groups.'
        )
    for side, rows in zip(("training", "test"), split, strict=True):
        if len(present := np.unique(dataset.y[rows])) < 2:
            raise InputError(
                f"With the latest rows as test rows, all {side} rows are of the class "
                f'{dataset.classes[present[0]]!r}. Change data.test, or set data.split = "random".'
            )
        _refuse_lacking_domains(dataset, rows, side)
    return split


def _refuse_short_classes(dataset: Dataset, rows: np.ndarray, side: str, least: int, is_latest: bool) -> None:
    counts = np.bincount(dataset.y[rows], minlength=len(dataset.classes))
    if not (short := counts < least).any():
        return
    if dataset.has_own_test:
        cause = "in data.test" if side == "test" else "in data.source"
    elif is_latest:
        cause = "when the latest rows are the test rows"
    elif dataset.groups is not None:
        cause = "when groups are kept whole"
    else:
        cause = "when each domain is split" if dataset.domains else "when copies of a row stay on one side"
    index = int(short.argmax())
    raise InputError(
        f"Class {dataset.classes[index]!r} has {counted(counts[index], f'{side} row')} {cause}, and needs {least}. "
        f"Change the split, or {_leaving_out(dataset, short)}."
    )


def _leaving_out(dataset: Dataset, unwanted: np.ndarray) -> str:
    """Advice on how to go on without some classes."""
    others = [name for name, is_unwanted in zip(dataset.classes, unwanted, strict=True) if not is_unwanted]
    if 2 <= len(others) <= _MOST_LISTED:
        return f"keep the other classes alone with data.classes = {json.dumps(others, ensure_ascii=False)}"
    return "list the classes to keep in data.classes"


def _refuse_lacking_domains(dataset: Dataset, rows: np.ndarray, side: str) -> None:
    domains = dataset.domains
    if not domains or (side == "test" and domains.share_test_rows):
        return
    if len(lacking := np.setdiff1d(np.arange(len(domains.names)), domains.of_row[rows])):
        raise InputError(
            f"The domain {domains.names[lacking[0]]!r} gets no {side} rows, and each needs training and test rows. "
            "Add rows or groups to it, or change the split."
        )


def _refuse_small_classes(dataset: Dataset, spec: DataSpec, needed: tuple[int, int]) -> None:
    """Rows that are asked for by number are taken from each domain that has the class."""
    asked = [f"data.{key} = {n}" for key in ("train_per_class", "test_per_class") if (n := getattr(spec, key))]
    domains = dataset.domains if asked and dataset.domains and not dataset.domains.share_test_rows else None
    least = max(2, sum(needed))
    parts = dataset.strata() if domains else dataset.y
    sizes = np.bincount(parts)
    if (small := sizes < least).any():
        row = int((parts == small.argmax()).argmax())
        where = f" in the domain {domains.names[domains.of_row[row]]!r}" if domains else ""
        unwanted = np.isin(np.arange(len(dataset.classes)), dataset.y[small[parts]])
        raise InputError(
            f"Class {dataset.classes[dataset.y[row]]!r} has only {counted(sizes[parts[row]], 'row')}{where}, and needs "
            f"{least}{' for ' + ' and '.join(asked) if asked else ''}. Add rows, or {_leaving_out(dataset, unwanted)}."
        )


def _refuse_shared_groups(dataset: Dataset, is_test: np.ndarray) -> None:
    if dataset.groups is not None and len(both := np.intersect1d(dataset.groups[is_test], dataset.groups[~is_test])):
        raise InputError(
            f"data.source and data.test share {counted(len(both), 'group')}, and a split may not cross a group. "
            "List all files in data.source to split them by group, or remove data.group or data.group_pattern."
        )
