"""Small helpers on arrays and bitmasks. Bit i of a mask stands for class i."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike


def read_only(values: ArrayLike, dtype: DTypeLike) -> np.ndarray:
    """A contiguous, read-only view, so that a kernel compiles once whether or not its input is shared memory."""
    view = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view


def check_count(name: str, value: int, lowest: int, highest: int | None = None) -> None:
    """Refuse anything but a whole number within the limits."""
    whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not whole or value < lowest or (highest is not None and value > highest):
        allowed = f"of at least {lowest}" if highest is None else f"from {lowest} to {highest}"
        raise ValueError(f"{name} must be a whole number {allowed}, not {value!r}.")


def check_classes(name: str, classes: Iterable[int], n_classes: int) -> tuple[int, ...]:
    """Distinct class indices, as plain integers in the given order."""
    given = tuple(classes)
    for index in given:
        check_count(f"Each class index in {name}", index, 0, n_classes - 1)
    indices = tuple(map(int, given))
    if len(set(indices)) < len(indices):
        raise ValueError(f"{name} names a class twice: {list(indices)}.")
    return indices


def mask_of(classes: Iterable[int]) -> int:
    """The bitmask of distinct class indices."""
    return sum(1 << int(index) for index in classes)


def classes_of(mask: int) -> tuple[int, ...]:
    """The class indices of a bitmask, ascending.

    >>> classes_of(0b1010)
    (1, 3)
    """
    return tuple(index for index in range(int(mask).bit_length()) if mask >> index & 1)


def masks_of_size(n_classes: int, size: int) -> np.ndarray:
    """All masks of `size` classes, ascending, without listing the others.

    >>> masks_of_size(3, 2).tolist()
    [3, 5, 6]
    """
    low_bits = min(n_classes, 16)
    low_sizes = np.bitwise_count(np.arange(1 << low_bits))
    wanted = [size - high.bit_count() for high in range(1 << (n_classes - low_bits))]
    lows = {count: np.flatnonzero(low_sizes == count) for count in set(wanted)}
    return np.concatenate([lows[count] | high << low_bits for high, count in enumerate(wanted)])
