"""Array types, the compiler settings of the kernels, and the vector operations that they share."""

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

_BLOCK_VALUES = 2**20

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def _can_cache() -> bool:
    """Numba refuses to, at import, if neither this folder, the home folder nor NUMBA_CACHE_DIR can be written."""
    try:
        njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


CACHE = _can_cache()

# Kernels allocate nothing, so they run without reference counts (`_nrt`), which cost more than a short loop does.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
# Sums may be regrouped, which lets them vectorise. Infinities keep their meaning.
_RELAXED = {"reassoc", "contract", "nsz"}

kernel = njit(cache=CACHE, nogil=True, fastmath=_RELAXED, **_OPTIONS)
# Compiled only as parts of the kernels that call them, which shortens the first run.
routine = register_jitable(fastmath=_RELAXED, **_OPTIONS)
# For differences of near-equal numbers, whose brackets must stand. Left unsaid, the caller's setting would apply.
strict_routine = register_jitable(fastmath={"contract"}, **_OPTIONS)


@routine
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@routine
def add_scaled(target: Floats, factor: float, source: Floats) -> None:
    for j in range(len(target)):
        target[j] += factor * source[j]


@routine
def set_scaled(target: Floats, factor: float, source: Floats) -> None:
    for j in range(len(target)):
        target[j] = factor * source[j]


@routine
def project(matrix: Floats, n_rows: int, vector: Floats, out: Floats) -> None:
    """out[:n_rows] = matrix[:n_rows, :len(vector)] @ vector, four rows to a pass over the vector."""
    whole = n_rows - n_rows % 4
    for group in range(whole // 4):
        i = 4 * group
        a = b = c = d = 0.0
        for j in range(len(vector)):
            a += matrix[i, j] * vector[j]
            b += matrix[i + 1, j] * vector[j]
            c += matrix[i + 2, j] * vector[j]
            d += matrix[i + 3, j] * vector[j]
        out[i], out[i + 1], out[i + 2], out[i + 3] = a, b, c, d
    for i in range(whole, n_rows):
        out[i] = dot(vector, matrix[i])


@strict_routine
def add_rows(target: Floats, weights: Floats, matrix: Floats, n_rows: int) -> None:
    """target += weights[:n_rows] @ matrix[:n_rows, :len(target)], four rows to a pass over the target."""
    whole = n_rows - n_rows % 4
    for group in range(whole // 4):
        i = 4 * group
        a, b, c, d = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(len(target)):
            target[j] += (a * matrix[i, j] + b * matrix[i + 1, j]) + (c * matrix[i + 2, j] + d * matrix[i + 3, j])
    for i in range(whole, n_rows):
        a = weights[i]
        for j in range(len(target)):
            target[j] += a * matrix[i, j]


def widened(array: NDArray, positions: Ints, length: int) -> NDArray:
    """A copy with `length` rows: the old ones at `positions`, zeros elsewhere."""
    wide = np.zeros((length, *array.shape[1:]), array.dtype)
    wide[positions] = array
    return wide


def blocks_of(n_rows: int, width: int) -> list[slice]:
    """Stretches of rows that take 8 MB as float64."""
    step = max(1, _BLOCK_VALUES // max(1, width))
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def ranks_within(groups: Ints) -> Ints:
    """For each entry, how many earlier ones are of its group.

    >>> ranks_within(np.array([5, 2, 5, 5, 2]))
    array([0, 0, 1, 2, 1])
    """
    by_group = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.int64)
    ranks[by_group] = np.arange(len(groups)) - np.searchsorted(groups[by_group], groups[by_group])
    return ranks
