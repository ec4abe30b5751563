"""CSV, TSV and other delimited text. Cells stay text here: their columns' roles decide what they mean."""

import csv
import itertools
import re
from array import array
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeps.common.wording import counted
from sweeps.data import limits
from sweeps.data.finding.files import File
from sweeps.data.readers.images import IMAGE_EXTENSIONS
from sweeps.data.readers.layout import SEPARATORS, Layout, Row, ShortHeader, find_separator, split_lines
from sweeps.data.table import RawTable
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 1_000_000
_BATCH_CELLS = 1 << 18
_IMAGE_AND_LABEL = re.compile(rf'(?i)([^"\s][^"]*(?:{"|".join(map(re.escape, IMAGE_EXTENSIONS))})) +(\S+)\s*')


def read_delimited(file: File, spec: DataSpec) -> RawTable:
    """The cells of a text file, without its titles and empty rows."""
    n_lines = file.count_lines()
    with file.open_lines(spec.encoding) as lines:
        skipped = sum(1 for _ in itertools.islice(lines, spec.skip_rows or 0))
        head = _head(lines)
        separator = spec.separator
        if head and (declared := re.fullmatch(r'"?sep=([^"\r\n])"?\W*', head[0], re.IGNORECASE)):  # Excel's own hint
            separator, head[0] = separator or declared[1], "\n"
        separator = separator or find_separator(head) or ("," if spec.label_file else None)
        if separator == " " and not spec.separator and _lists_images(file, head):
            head, lines = [_quoted_path(line) for line in head], map(_quoted_path, lines)
        sample = [[cell.strip() for cell in cells] for _, cells in split_lines(head, separator or ",", strict=False)]
        if not sample:
            raise InputError(f"{file} is empty{' below data.skip_rows' if skipped else ''}.")
        layout = Layout.of(sample)
        if separator is None or layout.used_width < (1 if spec.label_file else 2):
            raise InputError(f"{file} has only one column, and needs a label and a feature. Check data.separator.")
        limits.check_shape(str(file), n_lines - skipped - 1, layout.width)
        n_titles = layout.count_titles(sample) if spec.skip_rows is None else 0
        short = None if spec.header is False else layout.short_header(sample)
        if short and short.row and spec.skip_rows is not None:
            short = None
        if short and short.unnamed is None:
            short = _placed_by_label(short, layout, spec)
        n_titles = short.row if short else n_titles
        rows = ((line + skipped, cells) for line, cells in split_lines(itertools.chain(head, lines), separator))
        try:
            rows_below = itertools.islice(rows, n_titles, None)
            named = [_completed(next(rows_below), short)] if short else []
            table = _collect(file, itertools.chain(named, rows_below), layout, separator)
        except csv.Error as error:
            raise InputError(
                f"{file}, line {error.args[0] + skipped}: a quote is out of place or never closed ({error.args[1]}). "
                "The file may be truncated."
            ) from None
    if not table.n_rows:
        raise InputError(f"{file} has no rows of data.")
    header = (bool(named) or layout.has_header(table, spec)) if spec.header is None else spec.header
    how = [f"separated by {SEPARATORS.get(separator, repr(separator))}"]
    if n_titles:
        how.append(f"{counted(n_titles, 'title row')} skipped")
    if header and table.lines is not None:
        how.append(f"header in line {table.lines[0]}")
        table.names = [column[0].as_py() for column in table.columns]
        table.names[0] = table.names[0].removeprefix("# ")
        table.columns, table.lines = [column[1:] for column in table.columns], table.lines[1:]
    if short and short.name and spec.label is None:
        table.label = short.unnamed
    table.how_read = ", ".join(how if header else [*how, "no header"])
    return table


def _placed_by_label(header: ShortHeader, layout: Layout, spec: DataSpec) -> ShortHeader | None:
    """If the spec puts the label first or last, that is the column without a name."""
    last = layout.used_width - 1
    places = {"0": 0, "-1": last, str(last): last}
    return header._replace(unnamed=places[str(spec.label)]) if str(spec.label) in places else None


def _completed(row: Row, header: ShortHeader) -> Row:
    line, cells = row
    return line, [*cells[: header.unnamed], header.name, *cells[header.unnamed :]]


def _head(lines: Iterator[str]) -> list[str]:
    head: list[str] = []
    n_filled = size = 0
    for line in lines:
        head.append(line)
        n_filled += bool(line.strip(" \t\n,;"))
        size += len(line)
        if n_filled >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and n_filled > 3):
            break
    return head


def _lists_images(file: File, head: list[str]) -> bool:
    """Whether each line is a path, which may hold spaces, and then a label."""
    entries = [_IMAGE_AND_LABEL.fullmatch(line) for line in head if line.strip()]
    if not all(entries):
        return False
    spaced = [entry[1] for entry in entries if entry and " " in entry[1]]
    return not spaced or bool(file.beside(spaced[0])) or not file.beside(spaced[0].partition(" ")[2])


def _quoted_path(line: str) -> str:
    entry = _IMAGE_AND_LABEL.fullmatch(line)
    return f'"{entry[1]}" {entry[2]}\n' if entry else line


def _collect(file: File, rows: Iterator[Row], layout: Layout, separator: str) -> RawTable:
    width = layout.width
    numbers, batches, batch = array("q"), [], list[str]()
    for line, cells in rows:
        if len(cells) != width:
            if not layout.fits(cells):
                raise InputError(_ragged(file, line, cells, width, separator, is_first=not numbers))
            cells = (cells + [""] * width)[:width]
        numbers.append(line)
        batch += cells
        if len(batch) >= _BATCH_CELLS:
            batches.append(_trimmed(batch))
            batch.clear()
    flat = pa.concat_arrays([*batches, _trimmed(batch)])
    batches.clear()
    columns = [flat.take(np.arange(index, len(flat), width)) for index in range(width)]
    while len(columns) > 1 and not pc.max(pc.binary_length(columns[-1])).as_py():
        columns.pop()
    return RawTable(str(file), columns, lines=np.array(numbers))


def _trimmed(cells: list[str]) -> pa.Array:
    return pc.utf8_trim_whitespace(pa.array(cells, pa.large_string()))


def _ragged(file: File, line: int, cells: list[str], width: int, separator: str, is_first: bool) -> str:
    if is_first:
        advice = "If it stands above the table, set data.skip_rows."
        if len(cells) == width - 1:
            advice += " If it is a header that lacks the label's name, set data.label to 0 or -1."
    elif len(cells) < width:
        advice = "The file may be truncated, or the line may be a remark."
    else:
        advice = "A value that holds the separator needs quotes."
    return (
        f"{file}, line {line} (from {cells[0][:30]!r}) has {counted(len(cells), 'field')}, but most have {width}. "
        f"{advice} If the fields are not separated by {SEPARATORS.get(separator, repr(separator))}, set data.separator."
    )
