"""Columns of free text."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from sweeps.data.columns.labels import Coded
from sweeps.data.table import RawTable
from sweeps.errors import InputError

_THREE_WORDS = re.compile(r"\S\s+\S+\s+\S")
_WITHOUT_SPACES = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{4}")  # Thai, Lao, Japanese and Chinese
_NAMES_JUDGED = 200
_FEWEST = 8


def holds_sentences(column: Coded, most_categories: int) -> bool:
    """Whether its texts have several words, and differ too often to be categories."""
    n_filled = int((column.codes >= 0).sum())
    if len(column.names) < _FEWEST or len(column.names) <= min(n_filled / 2, most_categories):
        return False
    judged = column.names[:: 1 + len(column.names) // _NAMES_JUDGED]
    return bool(np.mean([bool(_THREE_WORDS.search(name) or _WITHOUT_SPACES.search(name)) for name in judged]) > 0.5)


def read_sentences(tables: Iterable[RawTable], columns: list[int]) -> np.ndarray:
    """One text for each row: the words of these columns, with one space between them. An empty cell has none."""
    rows = [row for table in tables for row in zip(*(_cells(table, index) for index in columns), strict=True)]
    return np.array([unicodedata.normalize("NFC", " ".join(" ".join(row).split())) for row in rows], object)


def _cells(table: RawTable, index: int) -> list[str]:
    column = pa.array(table.columns[index], from_pandas=True)
    if pa.types.is_nested(column.type):
        raise InputError(f"data.text: {table.title(index)} of {table.origin} holds {column.type}, and not text.")
    cells: list[str] = column.cast(pa.large_string()).fill_null("").to_pylist()
    return cells
