"""Neighbour tables by blocks of rows, and lattices by blocks of subsets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bounds.lattice import Lattice, lattice_block
from bounds.table import NeighbourTable, neighbour_block
from sweeps.common.identity import digest, random_stream
from sweeps.data import Dataset, stratified_sample
from sweeps.errors import InputError
from sweeps.execution.cached_map import Arrays, Parts, Request
from sweeps.features.fitted import Extracted
from sweeps.spec.model import BoundsSpec

_CLASSES_PER_LATTICE_BLOCK = 23
_MAX_TABLE_ENTRIES = 400_000_000


@dataclass(frozen=True)
class Points:
    """The rows whose neighbours are sought. `key` identifies them."""

    key: str
    X: NDArray[np.float64]
    y: NDArray[np.int64]
    groups: NDArray[np.int64] | None
    n_classes: int
    metric: str

    @classmethod
    def of(
        cls, key: str, dataset: Dataset, extracted: Extracted, rows: NDArray[np.int64], spec: BoundsSpec, seed: int
    ) -> Self:
        X, _ = extracted.fit_transform(rows, rows[:0])
        groups = None if dataset.groups is None else dataset.groups[rows]
        points = cls(digest(key, spec.metric), X, dataset.y[rows], groups, len(dataset.classes), spec.metric)
        return points.sample(spec.max_rows or len(rows), seed)

    def sample(self, n_rows: int, seed: int) -> Self:
        if n_rows >= len(self.y):
            return self
        rows = stratified_sample(self.y, n_rows, random_stream(seed, "bounds sample", n_rows))
        groups = None if self.groups is None else self.groups[rows]
        return type(self)(digest(self.key, n_rows), self.X[rows], self.y[rows], groups, self.n_classes, self.metric)

    def neighbours(self, k: int, start: int = 0, stop: int | None = None) -> NeighbourTable:
        stop = len(self.y) if stop is None else stop
        return neighbour_block(self.X, self.y, self.n_classes, k, start, stop, metric=self.metric, groups=self.groups)


def check_points(dataset: Dataset, rows: NDArray[np.int64], spec: BoundsSpec) -> None:
    n_classes, n_rows = len(dataset.classes), min(len(rows), spec.max_rows or len(rows))
    counts = np.bincount(dataset.y[rows], minlength=n_classes)
    if counts.min() < 2:
        label = dataset.classes[int(counts.argmin())]
        raise InputError(f"Class {label!r} has {counts.min()} training row, and so no neighbour in its own class.")
    if n_rows < 2 * n_classes:
        raise InputError(f"bounds.max_rows must be at least {2 * n_classes}: two rows for each class.")
    if (entries := n_rows * n_classes * max(spec.k)) > _MAX_TABLE_ENTRIES:
        raise InputError(
            f"The neighbour table would have {entries:,} entries (rows × classes × k); the limit is "
            f"{_MAX_TABLE_ENTRIES:,}. Lower bounds.k, or cap the rows with bounds.max_rows."
        )


def neighbour_tables(parts: Parts, all_points: Sequence[Points], k: int, block_rows: int) -> list[NeighbourTable]:
    requests = []
    for points in all_points:
        spans = [(start, min(start + block_rows, len(points.y))) for start in range(0, len(points.y), block_rows)]
        requests.append(Request(("neighbours", points.key, k), partial(_table_block, points, k), spans))
    return [
        NeighbourTable(**{name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]})
        for blocks in parts.compute("Neighbour blocks", requests)
    ]


def lattices(parts: Parts, wanted: Sequence[tuple[Points, NeighbourTable, int]]) -> list[Lattice]:
    """One lattice for each (points, their table, k)."""
    requests = []
    for points, table, k in wanted:
        n_blocks = 2 ** max(0, points.n_classes - _CLASSES_PER_LATTICE_BLOCK)
        work = partial(_lattice_block, table, k, n_blocks)
        requests.append(Request(("lattice", points.key, k, n_blocks), work, range(n_blocks)))
    return [
        Lattice(np.concatenate([block["wrong"] for block in blocks]), np.bincount(points.y))
        for (points, _, _), blocks in zip(wanted, parts.compute("Lattice blocks", requests), strict=True)
    ]


def _table_block(points: Points, k: int, span: tuple[int, int]) -> Arrays:
    return vars(points.neighbours(k, *span))


def _lattice_block(table: NeighbourTable, k: int, n_blocks: int, block: int) -> Arrays:
    return {"wrong": lattice_block(table, k, block, n_blocks)}
