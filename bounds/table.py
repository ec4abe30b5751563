"""The neighbour table: for each row, its k nearest rows in each class. It decides the kNN vote in every class subset.

A matrix product only screens for candidates, with a margin that covers its rounding. The candidates' distances are then
summed in a fixed order from the rows themselves, so no result depends on the block size, the BLAS or the data's offset.
Equal distances go to the lower row index.

>>> table = neighbour_block(np.array([[0.0], [1.0], [3.0], [4.0]]), np.array([0, 1, 0, 1]), 2, 1, 0, 4)
>>> table.ranks[0, :, 0].tolist()  # row 0 is nearer to class 1 than to its own
[1, 0]
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bounds.arrays import check_count
from bounds.compiling import CACHE

METRICS = ("euclidean", "cosine")
MISSING = 2**31 - 1
_PRODUCTS_PER_CHUNK = 1 << 21


@dataclass(frozen=True)
class NeighbourTable:
    """Every field has one leading entry per row, so the tables of row blocks concatenate.

    `ranks[row, c, j]` is the place of class c's j-th nearest row among all of that row's listed neighbours, or
    `MISSING` where the class has no more to offer. `margins[row, j]` is the row's margin for k = j + 1.
    """

    labels: np.ndarray
    ranks: np.ndarray
    margins: np.ndarray

    @property
    def n_classes(self) -> int:
        return int(self.ranks.shape[1])

    @property
    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=self.n_classes)

    def check_k(self, k: int) -> None:
        check_count("k, for this neighbour table,", k, 1, self.ranks.shape[2])

    def contested_rows(self, k: int) -> np.ndarray:
        """The rows that some subset could get wrong. The others' own class holds the first half of their votes."""
        self.check_k(k)
        decisive = (k - 1) // 2
        return np.flatnonzero(self.ranks[np.arange(len(self.labels)), self.labels, decisive] != decisive)


def margins(table: NeighbourTable, k: int) -> np.ndarray:
    """Per row (b − a)/(b + a), from the mean distances to its k nearest rows of its own class (a) and of others (b).

    1 is typical and −1 is hard. A row with no neighbour of its own class gets −1, one with no other gets 1, and one
    that coincides with both gets 0.
    """
    table.check_k(k)
    return table.margins[:, k - 1].copy()


def neighbour_block(
    X: np.ndarray,
    y: np.ndarray,
    n_classes: int,
    k: int,
    start: int,
    stop: int,
    *,
    metric: str = "euclidean",
    groups: np.ndarray | None = None,
) -> NeighbourTable:
    """The table of rows `start:stop` against all rows. It serves every k up to `k`.

    A row is never its own neighbour, nor is any row of its group. Under the cosine, a zero vector is at right angles
    to everything.
    """
    group_codes = np.arange(len(y)) if groups is None else groups
    _check_input(X, y, group_codes, n_classes, metric)
    check_count("k", k, 1)
    queries = np.arange(len(y))[start:stop]
    cosine = metric == "cosine"

    # Sorting by class makes each class one run of columns; a stable sort keeps the row order for ties.
    by_class = np.argsort(y, kind="stable")
    position = np.argsort(by_class)
    class_starts = np.searchsorted(y[by_class], np.arange(n_classes + 1))
    points = _rescale(np.ascontiguousarray(X[by_class], dtype=np.float64), per_row=cosine)
    screened, norms = _unit_rows(points) if cosine else _centred_rows(points)
    sorted_groups = np.asarray(group_codes[by_class], dtype=np.int64)

    labels = np.array(y[queries], dtype=np.int64)
    ranks = np.empty((len(queries), n_classes, k), dtype=np.int32)
    row_margins = np.empty((len(queries), k))
    chunk = max(16, min(X.shape[1], 256), _PRODUCTS_PER_CHUNK // max(len(y), n_classes * k))
    products = np.empty((min(chunk, len(queries)), len(y)))
    for first in range(0, len(queries), chunk):
        part = slice(first, first + chunk)
        own = position[queries[part]]
        np.matmul(screened[own], screened.T, out=products[: len(own)])
        squares, found = _nearest_per_class(products, own, points, norms, sorted_groups, class_starts, k, cosine)
        ranks[part] = _rank(squares, by_class[found])
        row_margins[part] = _margins(squares if cosine else np.sqrt(squares), labels[part])
    return NeighbourTable(labels, ranks, row_margins)


def _check_input(X: np.ndarray, y: np.ndarray, groups: np.ndarray, n_classes: int, metric: str) -> None:
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(METRICS)}, not {metric!r}.")
    if X.ndim != 2 or X.size == 0:
        raise ValueError(f"X must be a matrix of rows by features, not an array of shape {X.shape}.")
    for name, column in (("y", y), ("groups", groups)):
        if column.shape != (len(X),):
            raise ValueError(f"{name} must hold one value for each of X's {len(X)} rows, not shape {column.shape}.")
    if not (np.isfinite(X.min()) and np.isfinite(X.max())):
        raise ValueError("X holds missing or infinite values.")
    if y.min() < 0 or y.max() >= n_classes:
        raise ValueError(f"y must hold class indices from 0 to {n_classes - 1}.")


def _rescale(points: np.ndarray, *, per_row: bool) -> np.ndarray:
    """Scale in place by powers of two, which rounds nothing and keeps squares from overflowing or vanishing."""
    axis = 1 if per_row else None
    largest = np.maximum(points.max(axis=axis, keepdims=True), -points.min(axis=axis, keepdims=True))
    return np.ldexp(points, -np.frexp(largest)[1], out=points)


def _centred_rows(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centred = points - points.mean(axis=0)
    return centred, np.einsum("ij,ij->i", centred, centred)


def _unit_rows(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
    return points / np.where(lengths > 0, lengths, 1.0)[:, None], np.ones(len(points))


def _rank(distances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    flat = (len(distances), -1)
    order = np.lexsort((rows.reshape(flat), distances.reshape(flat)))
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, np.arange(order.shape[1]), axis=1)
    return np.where(np.isfinite(distances), ranks.reshape(distances.shape), MISSING)


def _margins(distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    n_rows, _, k = distances.shape
    others = distances.copy()
    others[np.arange(n_rows), labels] = np.inf
    own = _running_mean(distances[np.arange(n_rows), labels])
    other = _running_mean(np.sort(others.reshape(n_rows, -1))[:, :k])
    with np.errstate(invalid="ignore"):
        return np.select(
            [np.isnan(own), np.isnan(other), own == other], [-1.0, 1.0, 0.0], (other - own) / (other + own)
        )


def _running_mean(distances: np.ndarray) -> np.ndarray:
    """The mean of each row's first 1, 2, ... finite values; NaN where it has none."""
    present = np.isfinite(distances)
    with np.errstate(invalid="ignore"):
        return np.where(present, distances, 0.0).cumsum(axis=1) / present.cumsum(axis=1)


@njit(cache=CACHE, nogil=True)
def _squared_distance(points: np.ndarray, a: int, b: int) -> float:
    # Four running sums hide the latency of addition while keeping one order of summation on every machine.
    first = second = third = fourth = 0.0
    n_features = points.shape[1]
    for quarter in range(n_features // 4):
        j = 4 * quarter
        first += (points[a, j] - points[b, j]) ** 2
        second += (points[a, j + 1] - points[b, j + 1]) ** 2
        third += (points[a, j + 2] - points[b, j + 2]) ** 2
        fourth += (points[a, j + 3] - points[b, j + 3]) ** 2
    for j in range(n_features - n_features % 4, n_features):
        first += (points[a, j] - points[b, j]) ** 2
    return (first + second) + (third + fourth)


@njit(cache=CACHE, nogil=True)
def _squared_chord(points: np.ndarray, a: int, b: int) -> float:
    """2 − 2·cosine. On whole numbers the squared cosine is one rounded quotient, so equal angles stay equal."""
    dot = norm_a = norm_b = 0.0
    for j in range(points.shape[1]):
        dot += points[a, j] * points[b, j]
        norm_a += points[a, j] * points[a, j]
        norm_b += points[b, j] * points[b, j]
    if dot == 0.0:
        return 2.0
    cosine = np.sqrt(min(1.0, dot * dot / (norm_a * norm_b)))
    return 2.0 - 2.0 * cosine if dot > 0.0 else 2.0 + 2.0 * cosine


@njit(cache=CACHE, nogil=True)
def _nearest_per_class(
    products: np.ndarray,
    queries: np.ndarray,
    points: np.ndarray,
    norms: np.ndarray,
    groups: np.ndarray,
    class_starts: np.ndarray,
    k: int,
    cosine: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances to, and positions of, each query's k nearest points per class; infinity if there are fewer."""
    n_classes = len(class_starts) - 1
    squares = np.full((len(queries), n_classes, k), np.inf)
    found = np.zeros((len(queries), n_classes, k), dtype=np.int64)
    # Several times the worst rounding of a dot product in any order, relative to the sum of the two squared norms.
    slack = (points.shape[1] + 8) * 2.0**-49
    ceilings = np.empty(k)
    candidates = np.empty(len(points), dtype=np.uint64)
    floors = np.empty(len(points))
    for i in range(len(queries)):
        query = queries[i]
        own_norm = norms[query]
        for c in range(n_classes):
            ceilings[:] = np.inf
            limit = np.inf
            n_candidates = 0
            for j in range(np.uint64(class_starts[c]), np.uint64(class_starts[c + 1])):
                floor = (1.0 - slack) * (own_norm + norms[j]) - 2.0 * products[i, j]
                if floor > limit or groups[j] == groups[query]:
                    continue
                candidates[n_candidates] = j
                floors[n_candidates] = floor
                n_candidates += 1
                ceiling = floor + 2.0 * slack * (own_norm + norms[j]) + 1e-300
                if ceiling < limit:
                    slot = k - 1
                    while slot > 0 and ceilings[slot - 1] > ceiling:
                        ceilings[slot] = ceilings[slot - 1]
                        slot -= 1
                    ceilings[slot] = ceiling
                    limit = ceilings[k - 1]
            for candidate in range(n_candidates):
                if floors[candidate] > limit or squares[i, c, k - 1] == 0.0:
                    continue
                other = np.int64(candidates[candidate])
                square = _squared_chord(points, query, other) if cosine else _squared_distance(points, query, other)
                if square < squares[i, c, k - 1]:
                    slot = k - 1
                    while slot > 0 and squares[i, c, slot - 1] > square:
                        squares[i, c, slot] = squares[i, c, slot - 1]
                        found[i, c, slot] = found[i, c, slot - 1]
                        slot -= 1
                    squares[i, c, slot] = square
                    found[i, c, slot] = other
    return squares, found
