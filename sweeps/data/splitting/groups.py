"""A random split that keeps each group whole."""

import numpy as np

from sweeps.data.dataset import Dataset
from sweeps.errors import InputError

_GROUP_ATTEMPTS = 20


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
