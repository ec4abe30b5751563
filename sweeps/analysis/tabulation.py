"""Tables from rows that are keyed by column title."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import pandas as pd

from sweeps.analysis.scale import is_plain
from sweeps.analysis.statistics import Estimate
from sweeps.analysis.summary import Cell, Column, Style, Table

_DEVIATION = ", standard deviation"


def with_interval(title: str, estimate: Estimate) -> dict[str, Cell]:
    return {title: estimate.value, f"{title}, low": estimate.low, f"{title}, high": estimate.high}


def with_deviation(title: str, mean: float, deviation: float) -> dict[str, Cell]:
    return {title: mean, title + _DEVIATION: deviation}


def tabulate(
    name: str,
    title: str,
    rows: Iterable[Mapping[str, Cell]],
    caption: str,
    *,
    notes: Mapping[str, str] | None = None,
    numbers: Collection[str] = (),
    in_terminal: bool = False,
    unfolded: bool = False,
) -> list[Table]:
    """A table of rows by column title, less its empty columns, or no table if there are no rows.

    Floats are shown as percentages, except in the columns that `numbers` names. The caption ends with the `notes`
    of the columns that are left.
    """
    filled = [{key: None if pd.isna(value) else value for key, value in row.items()} for row in rows]
    titles = dict.fromkeys(key for row in filled for key in row)
    cells = {key: [row[key] for row in filled if row.get(key) is not None] for key in titles}
    columns = [Column(title=key, style=_style(key, cells[key], key in numbers)) for key in titles if cells[key]]
    body = [[row.get(column.title) for column in columns] for row in filled]
    kept_notes = [note for key, note in (notes or {}).items() if cells.get(key)]
    caption = " ".join([caption, *kept_notes]).strip()
    places = {"in_terminal": in_terminal, "unfolded": unfolded}
    return [Table(name=name, title=title, columns=columns, rows=body, caption=caption, **places)] if body else []


def _style(title: str, cells: Sequence[Cell], is_number: bool) -> Style:
    if title.endswith(_DEVIATION) and isinstance(cells[0], float):
        return "deviation"
    if isinstance(cells[0], str):
        return "text"
    return "integer" if isinstance(cells[0], int) else "number" if is_number or is_plain() else "percent"
