"""Columns that only number or name the rows. In a file that is sorted by class, they give the class away."""

import re
from collections.abc import Sequence

import numpy as np

from sweeps.data.columns.labels import Coded

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|idx)\.?$|^index$|^unnamed|^row([\W_]?(id|no|nr|num\w*|index))?$)|[a-z]I[dD]$"
)
# A measurement may have such a name too, as a price index has.
_COUNTER_NAME = re.compile(r"(?i)(^|[\W_])(index|no|nr|num|number|serial|key)\.?$")
_FEWEST_ROWS = 8
_DISTINCT_SHARE = 0.9  # a few ids may repeat
_REGULAR_SHARE = 0.75  # of the steps from one number to the next: some rows may have been deleted
_FIRST_ROWS = 64


def names_rows(column: Coded) -> bool:
    """Whether nearly every row has a text of its own."""
    n_filled = int((column.codes >= 0).sum())
    return n_filled >= _FEWEST_ROWS and len(column.names) > _DISTINCT_SHARE * n_filled


def is_id_name(name: str | None) -> bool:
    """pandas and R leave their index without a name. None is for a table that has no names at all."""
    return name is not None and (not name or _ID_NAME.search(name) is not None)


def numbers_rows(parts: Sequence[np.ndarray], name: str | None) -> bool:
    """Whether a column, given file by file, numbers the rows: through all the files, or anew in each."""
    start = parts[0][:_FIRST_ROWS].astype(float)
    start = start[np.isfinite(start)]
    if (start % 1).any():
        return False
    if name in ("index", "level_0"):  # from pandas' reset_index, and so it may repeat
        return True
    if len(np.unique(start)) < len(start) / 2:  # spares most columns the sorting
        return False
    return _is_numbering(np.concatenate(parts), name) or _is_numbering(max(parts, key=len), name)


def rises_throughout(parts: Sequence[np.ndarray]) -> bool:
    """Whether the first file is sorted by a column of whole numbers that all differ."""
    column = parts[0]
    if len(column) < _FEWEST_ROWS or not (column[1:] > column[:-1]).all():
        return False
    return bool(np.isfinite(column).all() and not (column % 1).any())


def _is_numbering(column: np.ndarray, name: str | None) -> bool:
    """Whole numbers that differ are not enough, since a measurement may have them.

    >>> [_is_numbering(np.array([3, 1, 2, 4, 8, 7, 6, 5]) ** power, "mass") for power in (1, 2)]
    [True, False]
    """
    values = column[np.isfinite(column)]
    if len(values) < _FEWEST_ROWS or (values % 1).any():
        return False
    distinct = np.unique(values)
    if len(distinct) <= _DISTINCT_SHARE * len(values):
        return False
    if is_id_name(name):
        return True
    if len(distinct) < len(values):
        return False
    gaps = np.diff(distinct)
    is_sorted = np.array_equal(values, distinct) or np.array_equal(values[::-1], distinct)
    if not is_sorted:
        return bool((gaps == 1).all())
    is_regular = (gaps == gaps.min()).mean() >= _REGULAR_SHARE
    return bool(is_regular or _COUNTER_NAME.search(name or ""))
