"""From labelled rows to subset errors or a searched curriculum. Class i is the i-th of the sorted labels."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from bounds.arrays import check_count, mask_of
from bounds.lattice import Lattice, check_lattice, lattice_block
from bounds.search import search_from_table
from bounds.steps import Curriculum, Steps
from bounds.table import NeighbourTable, neighbour_block


class SubsetErrors:
    """The kNN error of every class subset, in arrays that are indexed by bitmask. Below two classes it is 0.

    Attributes
    ----------
    classes
        The sorted labels. Bit i of a bitmask stands for `classes[i]`.
    """

    def __init__(self, classes: np.ndarray, lattice: Lattice) -> None:
        self.classes = classes
        self._lattice = lattice

    def __repr__(self) -> str:
        names = np.array2string(self.classes, separator=", ", threshold=12, max_line_width=1000)
        return f"<SubsetErrors of all {2 ** len(self.classes):,} subsets of the classes {names}: see errors and lower>"

    @cached_property
    def errors(self) -> np.ndarray:
        """The leave-one-out kNN error, which is also the upper bound on the Bayes error."""
        return self._lattice.errors()

    @cached_property
    def lower(self) -> np.ndarray:
        """The lower bound on the Bayes error: the cost that Wenzel and Förstner (2009) choose curricula by."""
        return self._lattice.lower()

    def mask(self, labels: Iterable[Any]) -> int:
        """The bitmask of the classes with these labels."""
        known, wanted = self.classes.tolist(), list(labels)
        if unknown := [label for label in wanted if label not in known]:
            raise ValueError(f"No class is labelled {unknown[0]!r}. The classes are {known}.")
        return mask_of({known.index(label) for label in wanted})


@overload
def subset_errors(
    X: ArrayLike, y: ArrayLike, k: int = 1, *, metric: str = "euclidean", groups: ArrayLike | None = None
) -> SubsetErrors: ...
@overload
def subset_errors(
    X: ArrayLike, y: ArrayLike, k: Iterable[int], *, metric: str = "euclidean", groups: ArrayLike | None = None
) -> dict[int, SubsetErrors]: ...
def subset_errors(
    X: ArrayLike,
    y: ArrayLike,
    k: int | Iterable[int] = 1,
    *,
    metric: str = "euclidean",
    groups: ArrayLike | None = None,
) -> SubsetErrors | dict[int, SubsetErrors]:
    """The exact leave-one-out kNN error of every subset of up to 26 classes.

    Parameters
    ----------
    X
        The features, with a row for each sample.
    y
        The labels. Class i is the i-th of `numpy.unique(y)`.
    k
        The number of neighbours. Several values share one neighbour table.
    metric
        "euclidean" or "cosine".
    groups
        A value for each row. Rows with the same value are never each other's neighbours.

    Returns
    -------
    SubsetErrors | dict[int, SubsetErrors]
        The `errors` and `lower` bounds by bitmask; for several values of `k`, a dict of these by k.

    Examples
    --------
    >>> found = subset_errors([[0], [2], [3], [5], [20], [21]], ["a", "a", "b", "b", "c", "c"])
    >>> float(found.errors[found.mask(["a", "b"])]), float(found.errors[found.mask(["a", "c"])])
    (0.5, 0.0)
    """
    ks = list(k) if isinstance(k, Iterable) else [k]
    if not ks:
        raise ValueError("k must name at least one number of neighbours.")
    for each in ks:
        check_count("k", each, 1)
    classes, codes = _encode_classes(y)
    check_lattice(len(classes))
    table = _whole_table(X, codes, max(ks), metric, groups)
    found = {
        int(each): SubsetErrors(classes, Lattice(lattice_block(table, each, 0, 1), table.class_sizes)) for each in ks
    }
    return found if isinstance(k, Iterable) else found[k]


def search_curriculum(
    X: ArrayLike,
    y: ArrayLike,
    k: int = 1,
    *,
    n_initial: int = 2,
    increment: int = 1,
    initial: Iterable[int] | None = None,
    worst: bool = False,
    metric: str = "euclidean",
    groups: ArrayLike | None = None,
) -> Curriculum:
    """An easy order, or with `worst` a hard one, by summed lower bounds, for any number of classes.

    Parameters
    ----------
    X
        The features, with a row for each sample.
    y
        The labels. Class i is the i-th of `numpy.unique(y)`.
    k
        The number of neighbours.
    n_initial
        The classes in the first step.
    increment
        The classes in each later step. The last step may be short.
    initial
        Class indices that make up the first step, in place of `n_initial`.
    worst
        Search for a hard order instead.
    metric
        "euclidean" or "cosine".
    groups
        A value for each row. Rows with the same value are never each other's neighbours.

    Returns
    -------
    Curriculum
        A curriculum of class indices. It is never worse than the greedy one, and is not proven best.

    Examples
    --------
    >>> search_curriculum([[0], [2], [3], [5], [20], [21]], ["a", "a", "b", "b", "c", "c"], worst=True).order
    (0, 1, 2)
    """
    check_count("k", k, 1)
    classes, codes = _encode_classes(y)
    steps = Steps.plan(len(classes), n_initial, increment, initial)
    table = _whole_table(X, codes, k, metric, groups)
    return search_from_table(table, k, n_initial, increment, initial=steps.given or None, worst=worst)


def _encode(name: str, values: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    column = np.asarray(values)
    if column.ndim != 1:
        raise ValueError(f"{name} must hold one value per row, not an array of shape {column.shape}.")
    try:
        distinct, codes = np.unique(column, return_inverse=True)
        complete = bool(np.all(distinct == distinct))
    except TypeError as error:
        raise ValueError(f"{name} holds missing values, or mixes text with numbers.") from error
    if not complete:
        raise ValueError(f"{name} holds missing values.")
    return distinct, codes


def _encode_classes(y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    classes, codes = _encode("y", y)
    if len(classes) < 2:
        raise ValueError(f"y must hold at least two classes, not {len(classes)}.")
    return classes, codes


def _whole_table(X: ArrayLike, codes: np.ndarray, k: int, metric: str, groups: ArrayLike | None) -> NeighbourTable:
    check_count("k, which must stay below the number of rows,", k, 1, len(codes) - 1)
    try:
        points = np.asarray(X, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"X must be a dense matrix of numbers: {error}") from error
    group_codes = None if groups is None else _encode("groups", groups)[1]
    if group_codes is not None and not group_codes.any():
        raise ValueError("groups must hold at least two groups: within one, no row has a neighbour.")
    return neighbour_block(points, codes, int(codes.max()) + 1, k, 0, len(codes), metric=metric, groups=group_codes)
