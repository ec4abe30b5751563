"""Excel workbooks. A sheet is read as the CSV file that it would be saved as."""

import csv
import io
import warnings
import zipfile
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import ParseError

from sweeps.data import limits
from sweeps.data.files import File
from sweeps.data.readers.delimited import read_delimited
from sweeps.data.table import RawTable, folded, some
from sweeps.errors import InputError, did_you_mean
from sweeps.spec.data import DataSpec


def read_workbook(file: File, spec: DataSpec) -> RawTable:
    import openpyxl

    try:
        with file.open() as stream, warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            n_bytes = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
            limits.check_limit(str(file), n_bytes, limits.MAX_TEXT_BYTES, "bytes when unpacked")
            sheet = _chosen(file, openpyxl.load_workbook(stream, read_only=True, data_only=True), spec.sheet)
            text = _as_csv(file, sheet)
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, ParseError) as error:
        raise InputError(f"{file} is truncated, is locked by a password, or is no .xlsx file: {error}.") from None
    as_text = replace(file, path=f"{file.path} (sheet {sheet.title!r})", size=len(text), content=text)
    table = read_delimited(as_text, spec.model_copy(update={"separator": ",", "encoding": "utf-8"}))
    table.how_read = table.how_read.removeprefix("separated by commas, ")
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


def _as_csv(file: File, sheet: Any) -> bytes:
    """Without the empty columns on either side of the table."""
    lines, left, width, n_filled = [], limits.MAX_COLUMNS, 0, 0
    for row in sheet.values:
        if used := [at for at, cell in enumerate(row) if cell is not None]:
            left, width, n_filled = min(left, used[0]), max(width, used[-1] + 1), n_filled + 1
            limits.check_shape(str(file), n_filled, width - left)
            csv.writer(line := io.StringIO(), lineterminator="\n").writerow(map(_text, row[used[0] : used[-1] + 1]))
        lines.append((used[0], line.getvalue()[:-1], used[-1] + 1) if used else None)
        limits.check_limit(str(file), len(lines) - 1, limits.MAX_ROWS, "rows")
    padded = ("," * (line[0] - left) + line[1] + "," * (width - line[2]) if line else "" for line in lines)
    return "\n".join(padded).encode()


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    return "" if cell is None else str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
