"""Excel workbooks. A sheet is read as the CSV file that it would be saved as."""

import csv
import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa

from sweeps.data import limits
from sweeps.data.columns.cells import find_decimal_mark, is_number
from sweeps.data.finding.files import File
from sweeps.data.readers.delimited import read_delimited
from sweeps.data.table import RawTable, folded, some
from sweeps.errors import InputError, did_you_mean
from sweeps.spec.data import DataSpec

_POINT = "\x01"  # stands for a number's decimal mark until the sheet's texts have shown which; XML cannot hold it
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+[0-9]+:[A-Z]+[0-9]+)"')
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+[0-9]+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def read_workbook(file: File, spec: DataSpec) -> RawTable:
    import openpyxl

    try:
        with file.open() as stream, warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            n_bytes = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
            limits.check_limit(str(file), n_bytes, limits.MAX_TEXT_BYTES, "bytes when unpacked")
            sheet = _chosen(file, openpyxl.load_workbook(stream, read_only=True, data_only=True), spec.sheet)
            origin = f"{file} (sheet {sheet.title!r})"
            text, typed_numbers = _as_csv(file, _unmerged(sheet.values, _merged_ranges(origin, sheet)))
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, ParseError) as error:
        raise InputError(f"{file} is truncated, is locked by a password, or is no .xlsx file: {error}.") from None
    content = text.replace(_POINT, spec.decimal or _decimal_mark(origin, typed_numbers)).encode()
    as_text = replace(file, path=f"{file.path} (sheet {sheet.title!r})", size=len(content), content=content)
    table = read_delimited(as_text, spec.model_copy(update={"separator": ";", "encoding": "utf-8"}))
    table.how_read = table.how_read.removeprefix("separated by semicolons, ")
    return table


def _chosen(file: File, workbook: Any, wanted: str | None) -> Any:
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs write wrong ones
    if wanted is not None:
        if named := [sheet for sheet in workbook.worksheets if folded(sheet.title) == folded(wanted)]:
            return named[0]
        raise InputError(f"data.sheet: {file} has no sheet {wanted!r}. {did_you_mean(wanted, workbook.sheetnames)}")
    shown = (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible")
    filled = [sheet for sheet in shown if any(cell is not None for row in sheet.values for cell in row)]
    if len(filled) > 1:
        raise InputError(f"{file} has the sheets {some([each.title for each in filled])}. Name one in data.sheet.")
    if not filled:
        raise InputError(f"{file} is empty.")
    return filled[0]


def _merged_ranges(origin: str, sheet: Any) -> list[tuple[int, int, int, int]]:
    """The left, top, right and bottom of each, from 1. A formula without a value is refused.

    openpyxl shows neither without loading the whole workbook a second time.
    """
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as source:
        xml = source.read()
    if formula := _UNCALCULATED.search(xml):
        raise InputError(
            f"{origin}: cell {formula[1].decode()} holds a formula that was never calculated. "
            "Open the workbook in Excel or LibreOffice and save it, or put values in place of the formulas."
        )
    return [range_boundaries(cells.decode()) for cells in _MERGED.findall(xml)]


def _unmerged(rows: Iterable[Sequence[Any]], ranges: list[tuple[int, int, int, int]]) -> Iterator[Sequence[Any]]:
    """The rows with a merged range's value in each of its cells. Text across columns is a heading, and stays in one."""
    by_top = defaultdict(list)
    for left, top, right, bottom in ranges:
        by_top[top].append((left, right, bottom))
    open_ranges: list[tuple[int, int, int, Any]] = []
    for number, row in enumerate(rows, 1):
        open_ranges = [each for each in open_ranges if each[2] >= number]
        for left, right, bottom in by_top.get(number, ()):
            value = row[left - 1] if left <= len(row) else None
            open_ranges.append((left, left if isinstance(value, str) else right, bottom, value))
        cells = list(row)
        for left, right, _, value in open_ranges:
            cells += [None] * (right - len(cells))
            cells[left - 1 : right] = [value] * (right - left + 1)
        yield cells


def _as_csv(file: File, rows: Iterable[Sequence[Any]]) -> tuple[str, dict[str, int]]:
    """The table without the empty columns on either side; and the numbers that are typed as text, with their lines."""
    lines, left, width, n_filled = [], limits.MAX_COLUMNS, 0, 0
    typed_numbers: dict[str, int] = {}
    for number, row in enumerate(rows, 1):
        if used := [at for at, cell in enumerate(row) if cell is not None]:
            left, width, n_filled = min(left, used[0]), max(width, used[-1] + 1), n_filled + 1
            limits.check_shape(str(file), n_filled, width - left)
            line = io.StringIO()
            csv.writer(line, delimiter=";", lineterminator="\n").writerow(map(_text, row[used[0] : used[-1] + 1]))
            for cell in row:
                if isinstance(cell, str) and is_number(cell.strip()):
                    typed_numbers.setdefault(cell.strip(), number)
        lines.append((used[0], line.getvalue()[:-1], used[-1] + 1) if used else None)
        limits.check_limit(str(file), len(lines) - 1, limits.MAX_ROWS, "rows")
    padded = (";" * (line[0] - left) + line[1] + ";" * (width - line[2]) if line else "" for line in lines)
    return "\n".join(padded), typed_numbers


def _decimal_mark(origin: str, typed_numbers: dict[str, int]) -> str:
    """The mark of the numbers that are text. Cells that hold real numbers say nothing about it."""
    column = pa.array(list(typed_numbers), pa.large_string())
    return find_decimal_mark(RawTable(origin, [column], lines=np.array(list(typed_numbers.values()))), [0])


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return str(cell).removesuffix(".0").replace(".", _POINT)
    return "" if cell is None else str(cell)
