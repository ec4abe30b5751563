"""Neighbour tables by blocks of rows, and lattices by blocks of subsets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from bounds.lattice import MAX_CLASSES, Lattice, lattice_block
from bounds.table import NeighbourTable, neighbour_block
from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import digest, random_stream
from sweeps.data import Dataset, stratified_sample
from sweeps.errors import InputError
from sweeps.execution.cached_map import Arrays, CachedMap, MapFunction, Span, spans
from sweeps.spec.model import BoundsSpec

_CLASSES_PER_LATTICE_BLOCK = 23
_MAX_TABLE_ENTRIES = 400_000_000


@dataclass(frozen=True)
class Points:
    """The rows whose neighbours are sought. `key` identifies them."""

    key: str
    X: Floats
    y: Ints
    groups: Ints | None
    n_classes: int
    metric: str

    @classmethod
    def of(cls, key: str, dataset: Dataset, rows: Ints, X: Floats, metric: str) -> Self:
        """Some rows of a dataset, whose features are `X`."""
        groups = None if dataset.inseparable is None else dataset.inseparable[rows]
        return cls(digest(key, metric), X, dataset.y[rows], groups, len(dataset.classes), metric)

    def sample(self, n_rows: int | None, seed: int) -> Self:
        if n_rows is None or n_rows >= len(self.y):
            return self
        rows = stratified_sample(self.y, n_rows, random_stream(seed, "bounds sample", n_rows))
        groups = None if self.groups is None else self.groups[rows]
        return type(self)(digest(self.key, n_rows), self.X[rows], self.y[rows], groups, self.n_classes, self.metric)

    def neighbours(self, k: int, start: int = 0, stop: int | None = None) -> NeighbourTable:
        stop = len(self.y) if stop is None else stop
        return neighbour_block(self.X, self.y, self.n_classes, k, start, stop, metric=self.metric, groups=self.groups)


def check_points(dataset: Dataset, rows: Ints, spec: BoundsSpec) -> None:
    n_classes, n_rows = len(dataset.classes), min(len(rows), spec.max_rows or len(rows))
    counts = np.bincount(dataset.y[rows], minlength=n_classes)
    if (is_lone := counts == 1).any():
        label = dataset.classes[int(is_lone.argmax())]
        raise InputError(f"Class {label!r} has 1 training row, and so no neighbour in its own class.")
    if n_rows < 2 * n_classes:
        raise InputError(f"bounds.max_rows must be at least {2 * n_classes}: two rows for each class.")
    if (entries := n_rows * n_classes * max(spec.k)) > _MAX_TABLE_ENTRIES:
        raise InputError(
            f"The neighbour table would have {entries:,} entries (rows × classes × k); the limit is "
            f"{_MAX_TABLE_ENTRIES:,}. Lower bounds.k, or cap the rows with bounds.max_rows."
        )


def neighbour_tables(
    cached_map: CachedMap, all_points: Sequence[Points], k: int, block_rows: int
) -> list[NeighbourTable]:
    calls = [
        (MapFunction(("neighbours", points.key, k), partial(_table_block, points, k)), spans(len(points.y), block_rows))
        for points in all_points
    ]
    return [
        NeighbourTable(**{name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]})
        for blocks in cached_map.compute("Neighbour blocks", calls)
    ]


def lattices(cached_map: CachedMap, wanted: Sequence[tuple[NeighbourTable, int]]) -> list[Lattice]:
    """One lattice for each table and k. They are large and quickly computed, so they are not stored."""
    calls = []
    for table, k in wanted:
        n_blocks = 2 ** max(0, table.n_classes - _CLASSES_PER_LATTICE_BLOCK)
        calls.append((MapFunction(None, partial(_lattice_block, table, k, n_blocks)), range(n_blocks)))
    return [
        Lattice(np.concatenate([block["wrong"] for block in blocks]), table.class_sizes)
        for (table, _), blocks in zip(wanted, cached_map.compute("Lattice blocks", calls), strict=True)
    ]


def lattice_seconds(n_classes: int) -> float:
    """Roughly, for the errors of all subsets and one curriculum; or with more classes, for a search."""
    return 6e-8 * 2**n_classes if n_classes <= MAX_CLASSES else 2e-6 * n_classes**3


def _table_block(points: Points, k: int, span: Span) -> Arrays:
    return vars(points.neighbours(k, *span))


def _lattice_block(table: NeighbourTable, k: int, n_blocks: int, block: int) -> Arrays:
    return {"wrong": lattice_block(table, k, block, n_blocks)}
