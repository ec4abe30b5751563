"""Feature columns as a matrix of numbers and a matrix of category codes."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeps.common.wording import counted
from sweeps.data import cells, limits
from sweeps.data.labels import Coded, alike, pool
from sweeps.data.readers.images import names_images
from sweeps.data.roles import Roles
from sweeps.data.table import RawTable, some
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|idx|no|nr)\.?$|^unnamed|^row(\b|_|num|id))|[a-z]I[dD]$")
_PLAIN_NUMBER = r"[-+]?([0-9]+\.?[0-9]*(e[-+]?[0-9]+)?|(?i:inf))"
_FEWEST_ROWS_FOR_ID = 8
_COPY_ROWS = 2048


@dataclass
class Features:
    """The feature columns of all tables, one below the other."""

    numbers: np.ndarray
    categories: np.ndarray  # -1 for missing
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_features(tables: list[RawTable], roles: Roles, spec: DataSpec) -> Features:
    """Decide for each feature column whether it holds numbers or categories, and gather them."""
    first, notes, warnings = tables[0], [], []
    markers = [str(value) for value in spec.missing_values]
    blocks = [table.pixels for table in tables if table.pixels is not None]
    if len(blocks) == len(tables) and roles.features == list(range(blocks[0].shape[1])) and not (markers or roles.text):
        pixels = np.concatenate(blocks)  # bytes need no checks, and a quarter of the memory
        return Features(pixels, np.empty((len(pixels), 0), np.int32))
    free = [index for index in roles.features if index not in roles.text]
    decimals = [spec.decimal or cells.find_decimal_mark(table, free) for table in tables]
    if with_commas := [table.origin for table, mark in zip(tables, decimals, strict=True) if mark == ","]:
        notes.append(f"Read commas as decimal marks in {some(with_commas, 2)}.")
    keeps_shape = spec.image_shape or first.image_shape

    numbers: dict[int, list[np.ndarray]] = {}
    texts: dict[int, Coded] = {}
    for index in roles.features:
        parts = None if index in roles.text else _as_numbers(tables, index, decimals, markers)
        if parts is None:
            coded = pool([_as_categories(table, index, markers) for table in tables])
            if index not in roles.text and _mostly_distinct(coded):
                warnings.append(
                    f"The text in {first.title(index)} looks like an id, so it is left out. "
                    "List the column in data.drop to confirm that, or in data.text_columns to use it."
                    + " To read the images that it names, list it alone in data.columns."
                    * names_images(coded.names)
                )
            elif len(coded.names) > limits.MAX_CATEGORIES:
                raise InputError(
                    f"{first.origin}: {first.title(index)} has {len(coded.names):,} different texts, and the limit "
                    f"for one-hot encoding is {limits.MAX_CATEGORIES:,}. List it in data.drop."
                )
            else:
                texts[index] = coded
                warnings += [
                    f"In {first.title(index)}, {some(names)} are separate categories, but may be spellings of one."
                    for names in alike(coded.names)[:3]
                ]
        elif not keeps_shape and all(np.isnan(part[0]) and np.isnan(part).all() for part in parts):
            notes.append(f"Left out {first.title(index)}, which is empty.")
        else:
            numbers[index] = parts
            if not keeps_shape and _counts_rows(
                parts, first.names[index] if first.names and not first.fixed_label else None
            ):
                warnings.append(
                    f"The numbers in {first.title(index)} look like an id, and may give the class away. "
                    "Unless they are a measurement, list the column in data.drop."
                )
    if not numbers and not texts:
        raise InputError(" ".join([f"{first.origin} has no usable feature column.", *notes, *warnings]))
    if texts:
        listing = ", ".join(
            f"{first.title(i).removeprefix('column ')} ({len(texts[i].names)})" for i in list(texts)[:8]
        )
        notes.append(
            f"One-hot encoded {counted(len(texts), 'text column')}, with the categories of the training rows: "
            f"{listing}{' and more' if len(texts) > 8 else ''}."
        )
    matrix = _matrix(tables, numbers, [float(marker) for marker in markers if re.fullmatch(_PLAIN_NUMBER, marker)])
    codes = np.array([coded.codes for coded in texts.values()], np.int32).reshape(len(texts), len(matrix))
    return Features(matrix, np.ascontiguousarray(codes.T), notes, warnings)


def _as_numbers(tables: list[RawTable], index: int, decimals: list[str], markers: list[str]) -> list[np.ndarray] | None:
    """A column's numbers in each table, or None for a column of categories. A mixture is refused."""
    parts, words, first_word = list[np.ndarray](), list[pa.Array](), ""
    for table, decimal in zip(tables, decimals, strict=True):
        column = table.columns[index]
        if isinstance(column, np.ndarray):
            parts.append(column)
        elif cells.is_text(column):
            values, rows = cells.parse_numbers(column, decimal, markers)
            parts.append(values)
            if len(rows):
                words.append(column.take(rows))
                first_word = first_word or f"{table.place(rows[0], index)}: {column[rows[0]].as_py()!r}"
        elif pa.types.is_dictionary(column.type):
            return None
        else:
            raise InputError(
                f"{table.origin}: {table.title(index)} holds {column.type}, which is neither numbers nor text. "
                "List it in data.drop."
            )
    if not words:
        return parts
    found, others = np.concatenate(parts), pa.concat_arrays(words)
    found = found[~np.isnan(found)]
    if len(found) >= len(others) or len(np.unique(found)) > len(others.unique()) or cells.have_units(others):
        raise InputError(
            f"{first_word} is not a number, in a column of numbers. Correct it, or list it in data.missing_values. "
            "If the column holds categories, list it in data.text_columns; if it is no feature, in data.drop."
        )
    return None


def _as_categories(table: RawTable, index: int, markers: list[str]) -> Coded:
    column = table.columns[index]
    coded = Coded.of(column)
    declared = isinstance(column, pa.DictionaryArray)  # there, "NA" is a category that the file lists
    names = pa.array(coded.names, pa.large_string())
    missing = cells.is_missing(names, markers if declared else (*cells.MISSING_TEXT, *markers))
    kept = names.filter(pc.invert(missing)).to_pylist()
    return Coded(kept, coded.recoded(kept))


def _mostly_distinct(coded: Coded) -> bool:
    n_filled = int((coded.codes >= 0).sum())
    return n_filled >= _FEWEST_ROWS_FOR_ID and len(coded.names) > 0.9 * n_filled


def _counts_rows(parts: list[np.ndarray], name: str | None) -> bool:
    """Whether the first file has a different whole number in each row: named as an id, rising, or without gaps."""
    column = parts[0]
    start = column[:64].tolist()
    if name in ("index", "level_0") and not any(value % 1 for value in start):  # from reset_index; it may repeat
        return True
    if len(column) < _FEWEST_ROWS_FOR_ID or len(set(start)) < len(start) or any(value % 1 for value in start):
        return False
    named = name is not None and (not name or _ID_NAME.search(name))  # pandas and R leave their index unnamed
    steps = np.diff(np.sort(column))
    return bool((steps >= 1).all() and (named or (steps == 1).all() or (column[1:] > column[:-1]).all()))


def _matrix(tables: list[RawTable], numbers: dict[int, list[np.ndarray]], markers: list[float]) -> np.ndarray:
    """The columns side by side, as float32 where that loses nothing. Infinite values are refused."""
    dtype = np.result_type(np.float32, *{part.dtype for parts in numbers.values() for part in parts})
    matrix = np.empty((sum(table.n_rows for table in tables), len(numbers)), np.float32 if dtype == "f4" else float)
    largest = min(limits.MAX_MAGNITUDE, float(np.finfo(matrix.dtype).max))
    offset = 0
    for position, table in enumerate(tables):
        for start in range(0, table.n_rows, _COPY_ROWS):  # a block at a time stays in the cache
            stop = min(start + _COPY_ROWS, table.n_rows)
            block = matrix[offset + start : offset + stop]
            for target, parts in enumerate(numbers.values()):
                block[:, target] = parts[position][start:stop]
            for marker in markers:
                block[block == marker] = np.nan
            if (beyond := np.abs(block) > largest).any():
                row, target = np.argwhere(beyond)[0]
                value = block[row, target]
                fault = "is infinite" if np.isinf(value) else f"is beyond the limit of {limits.MAX_MAGNITUDE:g}"
                raise InputError(
                    f"{table.place(start + row, list(numbers)[target])}: the value {fault}. "
                    f'Correct it, or add "{value}" to data.missing_values.'
                )
        offset += table.n_rows
    return matrix
