"""Tables from rows that are keyed by column title."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

import pandas as pd

from sweeps.analysis.statistics import Estimate
from sweeps.analysis.summary import Cell, Column, Table


def with_interval(title: str, estimate: Estimate) -> dict[str, Cell]:
    return {title: estimate.value, f"{title}, low": estimate.low, f"{title}, high": estimate.high}


def tabulate(
    name: str,
    title: str,
    rows: Iterable[Mapping[str, Cell]],
    caption: str,
    *,
    numbers: Collection[str] = (),
    in_terminal: bool = False,
) -> list[Table]:
    """A table of rows by column title, less its empty columns, or no table if there are no rows.

    Floats are shown as percentages, except in the columns that `numbers` names.
    """
    filled = [{key: None if pd.isna(value) else value for key, value in row.items()} for row in rows]
    titles = dict.fromkeys(key for row in filled for key in row)
    cells = {key: [row[key] for row in filled if row.get(key) is not None] for key in titles}
    columns = [Column(title=key, style=_style(cells[key], key in numbers)) for key in titles if cells[key]]
    body = [[row.get(column.title) for column in columns] for row in filled]
    table = Table(name=name, title=title, columns=columns, rows=body, caption=caption, in_terminal=in_terminal)
    return [table] if body else []


def _style(cells: Sequence[Cell], is_number: bool) -> Literal["text", "integer", "number", "percent"]:
    if isinstance(cells[0], str):
        return "text"
    return "integer" if isinstance(cells[0], int) else "number" if is_number else "percent"
