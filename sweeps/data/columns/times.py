"""The column data.time, of numbers or dates, as numbers that sort as it does."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeps.common.arrays import Floats
from sweeps.data.columns import cells, dates
from sweeps.data.table import RawTable
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

_ADVICE = "Write times as a count, such as of seconds, or year first, as in 2024-01-31 14:05."


def read_times(tables: Sequence[RawTable], index: int, spec: DataSpec) -> tuple[Floats, str]:
    """Each row's rank in time, which is NaN where it has none, and a note on how that was read."""
    text = pa.concat_arrays([_text(table, index) for table in tables])
    written = text.to_pandas().mask(cells.is_missing(text, cells.MISSING_NUMBER))
    numbers = _as_numbers(tables, index, spec)
    if numbers is None:
        readings = _complete(dates.readings_of_text(written), written, tables, index)
    else:
        readings = dates.readings_of_numbers(numbers, written)
        if readings and dates.may_hide_october(written):
            raise InputError(
                f"In {tables[0].title(index)}, a month such as 2023.1 may be January or October. {_ADVICE}"
            )
    values = numbers if not readings else _agreed(readings, written, tables, index)
    assert values is not None
    if spec.missing != "drop" and (empty := values.isna()).any():
        raise InputError(
            f"{_place(tables, int(empty.argmax()), index)}: the time is missing. "
            'Fill it in, remove the row, or set data.missing = "drop".'
        )
    how = f"dates from {values.min():%Y-%m-%d} to {values.max():%Y-%m-%d}" if readings else "numbers"
    return _ranks(values), f"The rows are sorted by {tables[0].title(index)}, read as {how}."


def _as_numbers(tables: Sequence[RawTable], index: int, spec: DataSpec) -> pd.Series | None:
    """None if most cells are words, which may be dates."""
    parts = []
    for table in tables:
        column = table.columns[index]
        if not isinstance(column, np.ndarray):
            decimal = spec.decimal or cells.find_decimal_mark(table, [index])
            text = _text(table, index)
            column, words = cells.parse_numbers(text, decimal, [])
            if len(words) > np.isfinite(column).sum():
                return None
            if len(words):
                raise InputError(
                    f"{table.place(words[0], index)}: {text[words[0]].as_py()!r} is not a number, as other times are."
                )
        parts.append(pd.Series(column))
    return pd.concat(parts, ignore_index=True)


def _complete(readings: dates.Readings, written: pd.Series, tables: Sequence[RawTable], index: int) -> dates.Readings:
    """The readings that fit every row. If none does, the first row that the best one misses is refused."""
    unread = {name: (times.isna() & written.notna()).to_numpy() for name, times in readings.items()}
    fitting = {name: times for name, times in readings.items() if not unread[name].any()}
    if not fitting:
        row = int(min(unread.values(), key=np.sum).argmax())
        raise InputError(f"{_place(tables, row, index)}: {written[row]!r} cannot be read as a time. {_ADVICE}")
    return dates.without_unlikely_years(fitting)


def _agreed(readings: dates.Readings, written: pd.Series, tables: Sequence[RawTable], index: int) -> pd.Series:
    """The first reading, if all put the rows in the same order."""
    (name, times), *others = readings.items()
    for other_name, other_times in others:
        if not np.array_equal(_ranks(times), _ranks(other_times), equal_nan=True):
            row = int((times.notna() & (times != other_times)).argmax())
            raise InputError(
                f"{_place(tables, row, index)}: {written[row]!r} may have its {name} or its {other_name} first, and "
                f"the rows' order depends on which. {_ADVICE}"
            )
    return times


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
