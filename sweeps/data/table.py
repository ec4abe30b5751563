"""What every reader of rows returns: columns as they stand in the file, with no role given to them yet."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from sweeps.data.finding.files import File
from sweeps.errors import InputError, did_you_mean

# Numbers are NumPy arrays with NaN for missing. Text is an Arrow string array, which may turn out to hold numbers,
# or a dictionary array where the file itself declares categories.
RawColumn: TypeAlias = np.ndarray | pa.Array


@dataclass
class RawTable:
    """The columns of one file."""

    origin: str
    columns: list[RawColumn]
    names: list[str] | None = None
    lines: np.ndarray | None = None  # of each row in a text file
    label: int | None = None  # the label's column, where the file says which it is
    fixed_label: bool = False  # the labels came apart from the features, so no other column can be the label
    image_shape: tuple[int, ...] | None = None
    how_read: str = ""  # for a note
    n_index_columns: int = 0  # at the left, where the file says that they name its rows
    block: np.ndarray | None = None  # the first columns once more, if they came as one array of numbers
    class_names: dict[int, list[str]] = field(default_factory=dict)  # by column, in the order of the file's own numbers
    part: str | None = None  # "train" or "test", in a file that has a split of its own
    file: File | None = None
    position: int = 0  # of its file, among those of data.source and then data.test
    is_test: bool = False

    @property
    def n_rows(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def title(self, column: int) -> str:
        """A column as messages name it."""
        name = self.names[column] if self.names else ""
        return f"column {name!r}" if name else f"column {column}"

    def place(self, row: int, column: int | None = None) -> str:
        """A row or cell as messages name it."""
        where = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.origin}, {where}" + ("" if column is None else f", {self.title(column)}")

    def find(self, wanted: str | int, key: str) -> list[int]:
        """The columns with a name, or the one at an index. `key` is the spec key that asks."""
        width = len(self.columns)
        if isinstance(wanted, int):
            if -width <= wanted < width:
                return [wanted % width]
            raise InputError(f"{key}: {self.origin} has no column {wanted}. Its columns are 0 to {width - 1}.")
        for spelling in (str, folded):
            if found := [i for i, name in enumerate(self.names or ()) if spelling(name) == spelling(wanted)]:
                return found
        if re.fullmatch(r"-?[0-9]{1,9}", wanted):
            return self.find(int(wanted), key)
        if self.file and self.file.beside(wanted):
            n_own_columns = width - 1 if self.fixed_label else width
            raise InputError(
                f"{key} takes a column of {self.origin}, and {wanted!r} is a file. Paste its values into the table as "
                f"a last column, and set {key} = {n_own_columns}."
            )
        if self.names is None:
            raise InputError(
                f"{key}: {self.origin} has no header, so no column is named {wanted!r}. "
                "Give an index from 0, or set data.header = true."
            )
        raise InputError(f"{key}: {self.origin} has no column {wanted!r}. {did_you_mean(wanted, self.names)}")

    def find_one(self, wanted: str | int, key: str) -> int:
        """The one column with a name or index."""
        first, *others = self.find(wanted, key)
        if others:
            raise InputError(f"{key}: {self.origin} has {len(others) + 1} columns named {wanted!r}. Give an index.")
        return first


def folded(name: str) -> str:
    """A name without the differences that people overlook: letter case, spaces, the form of accents.

    >>> folded(" Body_Mass ") == folded("body mass")
    True
    """
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def align(tables: list[RawTable]) -> list[RawTable]:
    """The tables with their columns in one order: by name where they have names. Other columns are refused."""
    model = next((table for table in tables if table.names), tables[0])
    wanted = [folded(name) for name in model.names or ()]
    aligned = []
    for table in tables:
        names = [folded(name) for name in table.names or ()]
        columns = table.columns
        if names and names != wanted:
            if sorted(names) != sorted(wanted) or len(set(names)) < len(names):
                raise InputError(_other_columns(table, model, _difference(table, model)))
            by_name = dict(zip(names, columns, strict=True))
            columns = [by_name[name] for name in wanted]
            table = replace(table, block=None)
        if len(columns) != len(model.columns):
            raise InputError(_other_columns(table, model, f"{len(columns)} instead of {len(model.columns)}"))
        if table.image_shape != model.image_shape:
            raise InputError(_other_columns(table, model, "its images have another shape"))
        aligned.append(replace(table, columns=columns, names=model.names))
    return aligned


def _other_columns(table: RawTable, model: RawTable, how: str) -> str:
    return f"{table.origin} has other columns than {model.origin}: {how}."


def _difference(table: RawTable, model: RawTable) -> str:
    parts = []
    for verb, one, other in (("lacks", model, table), ("adds", table, model)):
        known = set(map(folded, other.names or ()))
        if names := [name for name in one.names or () if folded(name) not in known]:
            parts.append(f"it {verb} {some(names)}")
    return " and ".join(parts) or "names that repeat are in another order or number"


def some(names: list[str], most: int = 5) -> str:
    """A few names for a message.

    >>> some(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")
