"""Text cells as numbers, in the ways that people and spreadsheets write them."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeps.data.table import RawColumn, RawTable
from sweeps.errors import InputError

MISSING_TEXT = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null")
MISSING_NUMBER = (*MISSING_TEXT, "none")  # among words, "none" is an ordinary category

_SPACERS = " '\u00a0\u202f\u2019"
_THOUSANDS = {".": f"[,{_SPACERS}]", ",": f"[.{_SPACERS}]"}
_MAGNITUDES = {
    mark: f"(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    for mark, thousands in _THOUSANDS.items()
}
# Accountants write a negative number in brackets.
_PATTERNS = {
    mark: rf"(?:[-+−]?(?:{magnitude}(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))|\({magnitude}\))"
    for mark, magnitude in _MAGNITUDES.items()
}
_ANY_NUMBER = re.compile("|".join(_PATTERNS.values()))
_WITH_UNIT = r"^\(?[-+]?[$€£¥]? ?\(?[-+]?[0-9][0-9.,]*(?:\s?[%$€£¥°]\pL?|\s\pL{1,3}|[kmcµ]?[gm])?\)?$"
# One number among signs or before a unit, such as `<0.5`, `12-`, `USD 3.50` or `4.1mg/l`. An id such as `#12` is none.
_ADORNED = (
    r"^(?:(?:[^\pL\pN#]{1,4}|[A-Z]{3} )[0-9][0-9.,]*\PN{0,8}"
    r"|[0-9][0-9.,]*[^\pL\pN]\PN{0,8}"
    r"|[0-9]+[.,][0-9]+\PN{1,8})$"
)
_MOST_BANDS = 10  # categories such as `<30` and `60+`


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark.

    >>> [is_number(cell) for cell in ("1.234,5", "-1e3", "1,2,3", "NA")]
    [True, True, False, False]
    """
    return _ANY_NUMBER.fullmatch(cell) is not None


def is_text(column: RawColumn) -> bool:
    """Whether a column holds text that may be numbers."""
    return isinstance(column, pa.Array) and pa.types.is_large_string(column.type)


def find_decimal_mark(table: RawTable, columns: Iterable[int]) -> str:
    """The decimal mark that a table's cells prove. Cells such as `1,234` fit both, and alone are refused."""
    texts = [i for i in columns if is_text(table.columns[i])]
    if not any(pc.any(pc.match_substring(table.columns[i], ",")).as_py() for i in texts):
        return "."
    fitting: dict[str, str] = {}
    for index in texts:
        cells = table.columns[index]
        point, comma = _fits(cells, "."), _fits(cells, ",")
        has_comma = _mask(pc.match_substring(cells, ","))
        if (point | comma).sum() < (~point & ~comma & ~is_missing(cells, MISSING_NUMBER)).sum():
            continue  # a column of words proves nothing
        for marks, rows in ((".", point & ~comma), (",", comma & ~point), ("both", point & comma & has_comma)):
            if marks not in fitting and rows.any():
                row = int(rows.argmax())
                fitting[marks] = (
                    f"{cells[row].as_py()!r} ({table.place(row, index if len(table.columns) > 1 else None)})"
                )
    if "." in fitting and "," in fitting:
        raise InputError(
            f"The numbers {fitting['.']} and {fitting[',']} have different decimal marks. "
            "Correct one, or set data.decimal and list the other's column in data.text_columns."
        )
    if set(fitting) == {"both"}:
        raise InputError(
            f"The comma in {fitting['both']} may mark decimals or thousands. "
            'Set data.decimal = "," for decimals, or "." for thousands.'
        )
    return "," if "," in fitting else "."


def parse_numbers(cells: pa.Array, decimal: str, also_missing: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's number (NaN where it has none), and the rows that hold a word instead."""
    if decimal == ".":
        try:
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False), np.empty(0, np.int64)
        except pa.ArrowInvalid:
            pass
    cells = pc.utf8_trim_whitespace(cells)
    fits = _fits(cells, decimal)
    plain = pc.replace_substring_regex(cells.filter(fits), rf"^\+|\)$|{_THOUSANDS[decimal]}", "")
    plain = pc.replace_substring_regex(pc.replace_substring(plain, ",", "."), r"^[(−]", "-")
    numbers = np.full(len(cells), np.nan)
    numbers[fits] = plain.cast(pa.float64()).to_numpy()
    return numbers, np.flatnonzero(~fits & ~is_missing(cells, (*MISSING_NUMBER, *also_missing)))


def is_missing(cells: pa.Array, markers: Iterable[str]) -> np.ndarray:
    """Which cells are null or one of the markers, in any letter case."""
    lowered = pa.array([marker.lower() for marker in markers], cells.type)
    return _mask(pc.or_(pc.is_in(pc.utf8_lower(cells), lowered), cells.is_null()))


def numbers_among(values: Iterable[object], decimal: str) -> list[float]:
    """Those of a spec's values that are numbers, also as a file with this decimal mark writes them.

    >>> numbers_among(["Infinity", "-999,5", 0.5, "unknown"], ",")
    [inf, -999.5, 0.5]
    """
    numbers = []
    for value in values:
        cell = pa.array([str(value)], pa.large_string())
        mark = decimal if "," in str(value) else "."
        numbers.append(float(parse_numbers(cell, mark, [])[0][0]))
    return [number for number in numbers if not np.isnan(number)]


def are_amounts(words: pa.Array) -> bool:
    """Whether the words are numbers in a form that is not read, such as `12 %`, `$3.50` or `<0.5`."""
    if _mask(pc.match_substring_regex(words, _WITH_UNIT)).all():
        return True
    distinct = words.unique()
    return len(distinct) > _MOST_BANDS and _mask(pc.match_substring_regex(distinct, _ADORNED)).mean() > 0.5


def _fits(cells: pa.Array, decimal: str) -> np.ndarray:
    return _mask(pc.match_substring_regex(cells, f"^{_PATTERNS[decimal]}$"))


def _mask(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)
