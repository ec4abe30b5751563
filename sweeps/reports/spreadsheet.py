"""A table as CSV, with numbers in full and no text that a spreadsheet would run as a formula."""

import csv
import io
import re

from sweeps.analysis.summary import Table

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def as_csv(table: Table) -> bytes:
    text = io.StringIO()
    # Text is always quoted: where spreadsheets split at ";", the rest of a bare cell could start a formula.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_inert(column.title) for column in table.columns)
    for row in table.rows:
        writer.writerow(_inert(cell) if isinstance(cell, str) else cell for cell in row)
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles all but ASCII


def _inert(text: str) -> str:
    """Text that starts no formula.

    >>> [_inert(text) for text in ("=1+1", "-1", "-1+A1", "a=b")]
    ["'=1+1", '-1', "'-1+A1", 'a=b']
    """
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
