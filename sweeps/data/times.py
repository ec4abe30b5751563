"""The column data.time, of numbers or dates, as numbers that sort as it does."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from sweeps.common.arrays import Floats
from sweeps.data import cells
from sweeps.data.table import RawTable
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

_ADVICE = "Write times as numbers, or year first, as in 2024-01-31 14:05."


def read_times(tables: Sequence[RawTable], index: int, spec: DataSpec) -> tuple[Floats, str]:
    """Each row's rank in time, which is NaN where it has none, and a note on how that was read."""
    if numbers := _as_numbers(tables, index, spec):
        values, how = pd.concat(map(pd.Series, numbers)), "numbers"
    else:
        values, how = _as_dates(tables, index)
    if spec.missing != "drop" and (empty := values.isna()).any():
        raise InputError(
            f"{_place(tables, int(empty.argmax()), index)}: the time is missing. "
            'Fill it in, remove the row, or set data.missing = "drop".'
        )
    return _ranks(values), f"The rows are sorted by {tables[0].title(index)}, read as {how}."


def _as_numbers(tables: Sequence[RawTable], index: int, spec: DataSpec) -> list[np.ndarray]:
    """A column for each table; none if no cell is a number, or if some are and others may be dates."""
    parts = []
    for table in tables:
        if not isinstance(column := table.columns[index], np.ndarray):
            decimal = spec.decimal or cells.find_decimal_mark(table, [index])
            column, words = cells.parse_numbers(text := _text(table, index), decimal, [])
            if len(words) > np.isfinite(column).sum():
                return []
            if len(words):
                raise InputError(
                    f"{table.place(words[0], index)}: {text[words[0]].as_py()!r} is not a number, as other times are."
                )
        parts.append(column)
    return parts


def _as_dates(tables: Sequence[RawTable], index: int) -> tuple[pd.Series, str]:
    text = pa.concat_arrays([_text(table, index) for table in tables])
    written = text.to_pandas().mask(cells.is_missing(text, cells.MISSING_NUMBER))
    readings = {
        layout: pd.to_datetime(written, format=layout, utc=True, errors="coerce")
        for layout in _layouts(written.dropna().iloc[0])
    }
    unread = {layout: (dates.isna() & written.notna()).to_numpy() for layout, dates in readings.items()}
    if not (fitting := [layout for layout in readings if not unread[layout].any()]):
        row = int(min(unread.values(), key=np.sum).argmax())
        raise InputError(f"{_place(tables, row, index)}: {written[row]!r} cannot be read as a time. {_ADVICE}")
    first, last = readings[fitting[0]], readings[fitting[-1]]
    if not np.array_equal(_ranks(first), _ranks(last), equal_nan=True):
        row = int((first.notna() & (first != last)).argmax())
        raise InputError(
            f"{_place(tables, row, index)}: {written[row]!r} may have its day or its month first, and the rows' order "
            f"depends on which. {_ADVICE}"
        )
    return first, f"dates from {first.min():%Y-%m-%d} to {first.max():%Y-%m-%d}"


def _layouts(sample: str) -> list[str]:
    """Those that a date may have. Nobody writes the day between the year and the month."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the day cannot be where it was sought
        guesses = [guess_datetime_format(sample, dayfirst=day_first) for day_first in (False, True)]
    if not guesses[0] or guesses[0].startswith("%Y-"):
        return ["ISO8601"]
    return [guesses[0]] if guesses[0].startswith("%Y") else list(dict.fromkeys(filter(None, guesses)))


def _text(table: RawTable, index: int) -> pa.Array:
    try:
        return pc.utf8_trim_whitespace(pa.array(table.columns[index]).cast(pa.large_string()))
    except pa.ArrowException:
        raise InputError(f"{table.origin}: {table.title(index)} holds no times. {_ADVICE}") from None


def _ranks(values: pd.Series) -> Floats:
    return values.rank(method="dense").to_numpy()


def _place(tables: Sequence[RawTable], row: int, index: int) -> str:
    for table in tables[:-1]:
        if row < table.n_rows:
            return table.place(row, index)
        row -= table.n_rows
    return tables[-1].place(row, index)
