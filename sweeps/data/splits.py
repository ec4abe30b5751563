"""Training and test rows: drawn within each class and domain, or cut in time. The labels' text never enters."""

import json

import numpy as np

from sweeps.common.arrays import Split
from sweeps.common.identity import random_stream
from sweeps.common.wording import counted
from sweeps.data.dataset import Dataset
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

_GROUP_ATTEMPTS = 20
_MOST_LISTED = 20


def split_rows(dataset: Dataset, spec: DataSpec, seed: int) -> Split:
    """Split as the spec asks. No group has rows on both sides."""
    y = dataset.y
    if not len(y):
        return Split(y, y)
    needed = (spec.train_per_class or 1, spec.test_per_class or int(spec.test != 0))
    is_latest = _takes_latest(dataset, spec)
    if is_latest and not (spec.train_per_class or spec.test_per_class):
        return _checked_latest(dataset, _latest_rows(dataset, spec))
    _refuse_small_classes(dataset, spec, needed)
    strata, rng = dataset.strata(), random_stream(seed, "split")
    sizes, ranks = np.bincount(strata), _shuffled_ranks(strata, rng)
    if dataset.has_own_test:
        is_test = dataset.file_index < 0
        _refuse_shared_groups(dataset, is_test)
    elif spec.test == 0:
        is_test = np.zeros(len(y), bool)
    elif is_latest:
        is_test = _latest_rows(dataset, spec)
    elif dataset.groups is None:
        is_test = ranks < _test_sizes(sizes, spec)[strata]
    else:
        is_test = split_groups(dataset, dataset.groups, _test_shares(sizes, spec), needed, rng)

    sides = []
    for side, rows, least, most in (
        ("training", np.flatnonzero(~is_test), needed[0], spec.train_per_class),
        ("test", _unseen_rows(dataset, is_test), needed[1], spec.test_per_class),
    ):
        _refuse_short_classes(dataset, rows, side, least, is_latest)
        if least:
            _refuse_lacking_domains(dataset, rows, side)
        sides.append(rows[_shuffled_ranks(strata[rows], rng) < most] if most else rows)
    return Split(*sides)


def latest_note(dataset: Dataset, spec: DataSpec) -> list[str]:
    """Says so, if the test rows are the latest."""
    if not _takes_latest(dataset, spec):
        return []
    which = "last rows" if spec.time is None else "latest rows"
    where = " of each domain" if dataset.domains else ""
    groups = "" if dataset.groups is None else ", but for those of groups that have training rows"
    return [f'The test rows are the {which}{where}{groups} (data.split = "random" draws them from all).']


def _takes_latest(dataset: Dataset, spec: DataSpec) -> bool:
    """By default a stream is tested on its future. Domains are compared with each other, so each is sampled whole."""
    if dataset.has_own_test and spec.split:
        raise InputError(f"{dataset.name} has test rows of its own, so there is nothing to split. Remove data.split.")
    if dataset.has_own_test or spec.test == 0:
        return False
    if spec.split:
        return spec.split == "latest"
    return spec.time is not None and dataset.domains is None


def _latest_rows(dataset: Dataset, spec: DataSpec) -> np.ndarray:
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
    return len(y) - int(_test_sizes(np.array([len(y)]), spec)[0])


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
    else:
        cause = "when each domain is split" if dataset.groups is None else "when groups are kept whole"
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
            f"The domain {domains.names[lacking[0]]!r} gets no {side} rows, and each needs both sorts. "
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
        if dataset.has_own_test:
            for rows in (dataset.file_index < 0, dataset.file_index >= 0):
                unwanted[np.setdiff1d(dataset.y, dataset.y[rows])] = True
        raise InputError(
            f"Class {dataset.classes[dataset.y[row]]!r} has only {counted(sizes[parts[row]], 'row')}{where}, and needs "
            f"{least}{' for ' + ' and '.join(asked) if asked else ''}. Add rows, or {_leaving_out(dataset, unwanted)}."
        )


def stratified_sample(y: np.ndarray, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """`n_rows` ascending row numbers in the classes' proportions; more if that is needed for two of each class."""
    if n_rows >= len(y):
        return np.arange(len(y))
    _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    ranks = _shuffled_ranks(codes, rng)
    # Rows queue by how far into their class they are, after the first two of every class.
    queue = np.lexsort((codes, np.where(ranks < 2, 0, (ranks + 0.5) / sizes[codes])))
    return np.sort(queue[: max(n_rows, np.count_nonzero(ranks < 2))])


def _shuffled_ranks(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's place within its class after a shuffle."""
    order = rng.permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    ranks = np.empty(len(y), np.int64)
    ranks[order] = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    return ranks


def _test_sizes(sizes: np.ndarray, spec: DataSpec) -> np.ndarray:
    if spec.test_per_class:
        return np.full_like(sizes, spec.test_per_class)
    if spec.train_per_class:
        return sizes - spec.train_per_class
    return np.clip(np.floor(sizes * spec.test + 0.5), 1, sizes - 1)


def _test_shares(sizes: np.ndarray, spec: DataSpec) -> np.ndarray:
    """The part of each class that its test groups should hold, leaving both sides the same room to spare."""
    if spec.train_per_class and spec.test_per_class:
        return np.full(len(sizes), spec.test_per_class / (spec.train_per_class + spec.test_per_class))
    return _test_sizes(sizes, spec) / sizes


def _refuse_shared_groups(dataset: Dataset, is_test: np.ndarray) -> None:
    if dataset.groups is not None and len(both := np.intersect1d(dataset.groups[is_test], dataset.groups[~is_test])):
        raise InputError(
            f"data.source and data.test share {counted(len(both), 'group')}, and a split may not cross a group. "
            "List all files in data.source to split them by group, or remove data.group or data.group_pattern."
        )


def split_groups(
    dataset: Dataset, groups: np.ndarray, shares: np.ndarray, needed: tuple[int, int], rng: np.random.Generator
) -> np.ndarray:
    """Which rows are test rows. Of a few random deals, the first that gives each class its rows, else the nearest."""
    n_classes = len(dataset.classes)
    if (alone := np.bincount(np.unique(groups * n_classes + dataset.y) % n_classes, minlength=n_classes) < 2).any():
        raise InputError(
            f"All rows of class {dataset.classes[alone.argmax()]!r} are in one group, so it cannot have both "
            "training and test rows. Choose another group, or leave the class out with data.classes."
        )
    sizes = np.bincount(strata := dataset.strata()).tolist()
    pairs, counts = np.unique(groups * len(sizes) + strata, return_counts=True)
    contents: list[list[tuple[int, int]]] = [[] for _ in range(groups.max() + 1)]
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        contents[pair // len(sizes)].append((pair % len(sizes), count))
    deals = []
    for _ in range(_GROUP_ATTEMPTS):
        deals.append(_deal(contents, rng.permutation(len(contents)).tolist(), sizes, shares.tolist(), needed))
        if deals[-1][0] == 0:
            break
    return np.array(min(deals)[1])[groups]


def _deal(
    contents: list[list[tuple[int, int]]],
    order: list[int],
    sizes: list[int],
    shares: list[float],
    needed: tuple[int, int],
) -> tuple[int, list[bool]]:
    """Deal groups, given as (stratum, rows) pairs, to the two sides. Returns the rows still lacking, and the sides."""
    in_test, tested, excess = [False] * len(contents), [0] * len(sizes), [0.0] * len(sizes)
    for group in order:
        # The test side is taken where it leaves the smaller sum of squared relative excesses.
        pull = sum(n * (excess[c] + n * (0.5 - shares[c])) / sizes[c] ** 2 for c, n in contents[group])
        in_test[group] = pull < 0
        for c, n in contents[group]:
            excess[c] += n * (in_test[group] - shares[c])
            tested[c] += n * in_test[group]

    def lacking(c: int, n_test: int) -> int:
        return max(0, needed[0] - sizes[c] + n_test) + max(0, needed[1] - n_test)

    for group in order:
        sign = -1 if in_test[group] else 1
        if sum(lacking(c, tested[c] + sign * n) - lacking(c, tested[c]) for c, n in contents[group]) < 0:
            in_test[group] = not in_test[group]
            for c, n in contents[group]:
                tested[c] += sign * n
    return sum(map(lacking, range(len(sizes)), tested)), in_test
