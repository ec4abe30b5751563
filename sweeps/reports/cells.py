"""A table's cells as text, so that the terminal, the page and LaTeX show the same digits."""

import math
import re
import statistics
from collections.abc import Callable

from sweeps.analysis.summary import Cell, Column, Table

MISSING = "-"
_NOISE = 1e-12  # what rounding leaves of a difference that is really zero
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_LETTERS = r"\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"  # Hebrew, Arabic and their neighbours
# A label in such letters. Unless each is isolated, a list of them is shown in the wrong order.
RIGHT_TO_LEFT = re.compile(rf"([{_LETTERS}](?:[{_LETTERS}\d _.\u200c-]*[{_LETTERS}\d])?)")


def printable(text: str) -> str:
    r"""Text with its control characters spelt out, so that a label cannot break a line or steer a terminal.

    >>> print(printable("a\x1b[2J\nb"))
    a\x1b[2J\nb
    """
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shown_columns(table: Table) -> list[Column]:
    return [column for column in table.columns if column.style != "deviation"]


def text_rows(table: Table, most: int | None = None) -> list[list[str]]:
    """The first rows, in the `shown_columns`. The numbers of a column share their decimals, so that they line up."""
    rows = table.rows[:most]
    shown: list[list[str]] = []
    for at, column in enumerate(table.columns):
        cells = [row[at] for row in rows]
        if column.style == "deviation":
            shown[-1] = _with_deviations([row[at - 1] for row in rows], cells, table.columns[at - 1].style)
        else:
            show = _number_format(column.style, cells)
            shown.append([_text(cell, show) for cell in cells])
    return [list(row) for row in zip(*shown, strict=True)]


def _with_deviations(means: list[Cell], deviations: list[Cell], style: str) -> list[str]:
    """Both with as many decimals as the deviations need."""
    show = _number_format(style, deviations if style == "percent" else [*means, *deviations])
    return [
        _text(mean, show) if deviation is None else f"{_text(mean, show).removesuffix('%')} ± {_text(deviation, show)}"
        for mean, deviation in zip(means, deviations, strict=True)
    ]


def _text(cell: Cell, show: Callable[[float], str]) -> str:
    if isinstance(cell, str):
        return printable(cell)
    if cell is None or math.isnan(cell):
        return MISSING
    return show(0 if abs(cell) < _NOISE else cell)


def _number_format(style: str, cells: list[Cell]) -> Callable[[float], str]:
    sizes = [abs(cell) for cell in cells if isinstance(cell, int | float) and _NOISE <= abs(cell) < math.inf]
    if style == "text":
        return str
    if style == "percent":
        typical = statistics.median(sizes or [0.01])
        decimals = 1 if typical >= 0.1 else 2 if typical >= 0.0002 else 3
        while decimals < 4 and any(size < 1 - _NOISE and round(100 * size, decimals) == 100 for size in sizes):
            decimals += 1  # an order that beats 99.97% of all others does not beat them all
        return lambda value: f"{value:z.{decimals}%}"
    if style == "integer" or all(size % 1 == 0 for size in sizes):
        return lambda value: f"{value:,}" if isinstance(value, int) else f"{value:z,.0f}"
    if max(sizes) < 0.001:
        return "{:.3g}".format
    decimals = min(max(3 - math.floor(math.log10(min(sizes))), 1), 4)
    while decimals > 1 and all(abs(round(size, decimals - 1) - size) < _NOISE for size in sizes):
        decimals -= 1
    return lambda value: f"{value:.1e}" if value and not round(value, decimals) else f"{value:,.{decimals}f}"
