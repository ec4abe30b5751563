"""Which class subsets are stored, and their rows."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bounds import bayes_bounds
from bounds.lattice import Lattice
from bounds.small import set_error, small_subset_errors
from bounds.table import NeighbourTable
from sweeps.common.arrays import Floats, Ints
from sweeps.store.trial import Columns

ALL_STORED_UP_TO = 20
_BITS_IN_MASK = 63
Sets = tuple[Ints, Floats]  # class indices, one subset to a row; and kNN errors


def count_small(n_classes: int, max_size: int) -> int:
    return sum(math.comb(n_classes, size) for size in range(2, max_size + 1))


def from_lattice(lattice: Lattice, n_classes: int, keep: int) -> list[Sets]:
    if n_classes <= ALL_STORED_UP_TO:
        masks = np.arange(2**n_classes)
    else:
        pairs = [1 << first | 1 << second for first in range(n_classes) for second in range(first)]
        masks = np.union1d(lattice.extremes(keep).astype(np.int64), pairs)
    sizes = np.bitwise_count(masks)
    chosen = []
    for size in range(2, n_classes + 1):
        of_size = masks[sizes == size]
        members = np.nonzero(of_size[:, None] >> np.arange(n_classes) & 1)[1].reshape(-1, size)
        chosen.append((members, lattice.errors(of_size)))
    return chosen


def from_table(table: NeighbourTable, k: int, max_size: int, keep: int) -> list[Sets]:
    """Without a lattice: the subsets up to `max_size`, and the set of all classes."""
    chosen = []
    for size in range(2, max_size + 1):
        members, errors = small_subset_errors(table, k, size)
        if size > 2 and table.n_classes > ALL_STORED_UP_TO and len(errors) > 2 * keep:
            ranked = np.argsort(errors, kind="stable")
            kept = np.sort(np.concatenate([ranked[:keep], ranked[-keep:]]))
            members, errors = members[kept], errors[kept]
        chosen.append((members.astype(np.int64), errors))
    if max_size < table.n_classes:
        everything = np.arange(table.n_classes)
        chosen.append((everything[None], np.array([set_error(table, k, everything)])))
    return chosen


def subsets_columns(chosen: Sequence[Sets], classes: Sequence[str], features: str, k: int) -> Columns:
    sizes = np.concatenate([np.full(len(members), members.shape[1], dtype=np.int32) for members, _ in chosen])
    labels = pa.array(classes).take(np.concatenate([members.ravel() for members, _ in chosen]))
    errors = np.concatenate([errors for _, errors in chosen])
    fits = len(classes) <= _BITS_IN_MASK
    return {
        **bounds_columns(errors, sizes, features, k),
        "classes": pa.ListArray.from_arrays(np.concatenate([[0], sizes.cumsum()]).astype(np.int32), labels),
        "n_classes": sizes,
        "bitmask": np.concatenate([(1 << members).sum(axis=1) for members, _ in chosen])
        if fits
        else [None] * len(sizes),
    }


def bounds_columns(errors: Floats, n_classes: NDArray[np.int32] | int, features: str, k: int) -> Columns:
    lower, upper = bayes_bounds(errors, n_classes)
    return {
        "features": pa.repeat(features, len(errors)),
        "k": np.full(len(errors), k, dtype=np.int32),
        "knn_error": errors,
        "lower": lower,
        "upper": upper,
    }
