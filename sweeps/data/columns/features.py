"""Feature columns as a matrix of numbers and a matrix of category codes."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeps.common.wording import counted
from sweeps.data import limits
from sweeps.data.columns import cells, ids
from sweeps.data.columns.labels import Coded, alike, pool, with_one_spelling
from sweeps.data.columns.roles import LABEL_WORD, Roles
from sweeps.data.columns.sentences import holds_sentences, read_sentences
from sweeps.data.readers.images import names_images
from sweeps.data.row_format import RowFormat
from sweeps.data.table import RawTable, some
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

_COPY_ROWS = 2048


@dataclass
class Features:
    """The feature columns of all tables, one below the other."""

    numbers: np.ndarray
    categories: np.ndarray  # -1 for missing
    row_format: RowFormat
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    texts: np.ndarray | None = None


def read_features(tables: list[RawTable], roles: Roles, labels: Coded, spec: DataSpec) -> Features:
    """Decide for each feature column whether it holds numbers, categories or sentences, and gather them."""
    first = tables[0]
    markers = [str(value) for value in spec.missing_values]
    pixels = _blocks(tables, roles.features) if first.image_shape and not (markers or roles.categories) else []
    if pixels and all(block.dtype == np.uint8 for block in pixels):  # bytes need no checks
        no_categories = np.empty((sum(map(len, pixels)), 0), np.int32)
        return Features(_joined(pixels), no_categories, RowFormat(numbers=roles.features))

    notes: list[str] = []
    warnings: list[str] = []
    others = [index for index in roles.features if index not in roles.sentences]
    free = [index for index in others if index not in roles.categories]
    decimals = [spec.decimal or cells.find_decimal_mark(table, free) for table in tables]
    if with_commas := [table.origin for table, mark in zip(tables, decimals, strict=True) if mark == ","]:
        notes.append(f"Read commas as decimal marks in {some(with_commas, 2)}.")
    are_pixels = bool(spec.image_shape or first.image_shape)

    numbers: dict[int, list[np.ndarray]] = {}
    categories: dict[int, Coded] = {}
    like_sentences: dict[int, Coded] = {}
    for index in others:
        title = first.title(index)
        is_asked_for = are_pixels or spec.columns is not None or index in roles.categories
        if not is_asked_for and _restates_label(tables, index, labels):
            notes.append(f"Left out {title}, which follows from the label. To keep it, name it in data.columns.")
            continue
        parts = None if index in roles.categories else _as_numbers(tables, index, decimals, markers)
        if parts is None:
            coded = pool([as_categories(table, index, markers) for table in tables])
            is_free = index not in roles.categories
            if is_free and holds_sentences(coded, limits.MAX_CATEGORIES) and not names_images(coded.names):
                like_sentences[index] = coded
            elif is_free and ids.names_rows(coded):
                warnings.append(_distinct_texts(title, coded))
            else:
                if is_free:
                    coded, merged = with_one_spelling(coded)
                    notes += [f"In {title}, {some(names)} count as one category." for names in merged[:3]]
                categories[index] = coded
                warnings += _checked_categories(first, index, coded)
        elif not are_pixels and all(np.isnan(part[0]) and np.isnan(part).all() for part in parts):
            notes.append(f"Left out {title}, which is empty.")
        elif not is_asked_for and _is_id(first, index, parts, is_alone=len(roles.features) == 1):
            notes.append(f"Left out {title}, which numbers the rows. To keep it, name it in data.columns.")
        else:
            numbers[index] = parts
            if not is_asked_for and len(roles.features) > 1 and ids.rises_throughout(parts):
                notes.append(f"The rows are sorted by {title}. If it is no measurement, list it in data.drop.")
    sentences = sorted(roles.sentences or (() if numbers or categories else like_sentences))
    warnings += [
        f"Left out {first.title(index)}, which holds sentences. To learn from them, list it in data.text."
        for index in like_sentences
        if index not in sentences
    ]
    if not (numbers or categories or sentences):
        raise InputError(" ".join([f"{first.origin} has no usable feature column.", *notes, *warnings]))
    if sentences:
        notes.append(f"The text is in {' and '.join(map(first.title, sentences))}.")
    if categories:
        listing = ", ".join(
            f"{first.title(i).removeprefix('column ')} ({len(categories[i].names)})" for i in list(categories)[:8]
        )
        notes.append(
            f"One-hot encoded {counted(len(categories), 'text column')}, with the categories of the training rows: "
            f"{listing}{' and more' if len(categories) > 8 else ''}."
        )
    matrix = number_matrix(tables, numbers, [cells.numbers_among(spec.missing_values, mark) for mark in decimals])
    codes = np.array([coded.codes for coded in categories.values()], np.int32).reshape(len(categories), len(matrix))
    row_format = RowFormat(
        numbers=list(numbers),
        categories={index: coded.names for index, coded in categories.items()},
        sentences=sentences,
        decimal=decimals[0],
        missing_values=markers,
    )
    texts = read_sentences(tables, sentences) if sentences else None
    return Features(matrix, np.ascontiguousarray(codes.T), row_format, notes, warnings, texts)


def _is_id(table: RawTable, index: int, parts: list[np.ndarray], *, is_alone: bool) -> bool:
    """A table's only feature was meant as one, unless its name says otherwise."""
    name = table.names[index] if table.names and (table.names[index] or not table.fixed_label) else None
    if is_alone and not ids.is_id_name(name):
        return False
    return ids.numbers_rows(parts, name)


def _restates_label(tables: list[RawTable], index: int, labels: Coded) -> bool:
    """Whether a column such as `label_text` or `coarse_label` has one value for each class."""
    names = tables[0].names
    if not (names and LABEL_WORD.search(names[index])):
        return False
    columns = [table.columns[index] for table in tables]
    if any(isinstance(column, pa.Array) and pa.types.is_nested(column.type) for column in columns):
        return False
    coded = pool([Coded.of(column) for column in columns])
    is_labelled = labels.codes >= 0
    pairs = np.unique(np.column_stack([labels.codes, coded.codes])[is_labelled], axis=0)
    return len(coded.names) > 1 and len(pairs) == len(np.unique(pairs[:, 0])) < is_labelled.sum()


def _distinct_texts(title: str, coded: Coded) -> str:
    """Why a column is left out in which nearly every row has a text of its own, and how to use it."""
    if names_images(coded.names):
        return f"Left out {title}, which names image files. To learn from the images, list it alone in data.columns."
    return (
        f"The text in {title} looks like an id, so it is left out. "
        "List the column in data.drop to confirm that, in data.text to learn from its spelling, or in "
        "data.text_columns for categories."
    )


def _checked_categories(table: RawTable, index: int, coded: Coded) -> list[str]:
    """Refuse too many categories, and return warnings of those that look alike."""
    if len(coded.names) > limits.MAX_CATEGORIES:
        raise InputError(
            f"{table.origin}: {table.title(index)} has {len(coded.names):,} different texts, and the limit "
            f"for one-hot encoding is {limits.MAX_CATEGORIES:,}. List it in data.drop, or in data.text."
        )
    return [
        f"In {table.title(index)}, {some(names)} are separate categories, but may be spellings of one."
        for names in alike(coded.names)[:3]
    ]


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
                _refuse_repeated_header(table, index, int(rows[0]))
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
    if len(found) >= len(others) or len(np.unique(found)) > len(others.unique()) or cells.are_amounts(others):
        raise InputError(
            f"{first_word} is not a number, in a column of numbers. Correct it, or list it in data.missing_values. "
            "If the column holds categories, list it in data.text_columns; if it is no feature, in data.drop."
        )
    return None


def as_categories(table: RawTable, index: int, markers: list[str]) -> Coded:
    column = table.columns[index]
    coded = Coded.of(column)
    declared = isinstance(column, pa.DictionaryArray)  # there, "NA" is a category that the file lists
    names = pa.array(coded.names, pa.large_string())
    missing = cells.is_missing(names, markers if declared else (*cells.MISSING_TEXT, *markers))
    kept = names.filter(pc.invert(missing)).to_pylist()
    return Coded(kept, coded.recoded(kept))


def _refuse_repeated_header(table: RawTable, index: int, row: int) -> None:
    """Files that were joined end to end have a header each."""
    if not table.names or table.columns[index][row].as_py() != table.names[index]:
        return
    if all(str(column[row]) == name for column, name in zip(table.columns, table.names, strict=True)):
        raise InputError(
            f"{table.place(row)} repeats the header. Delete that line and any like it. "
            "If the file was joined from several, data.source can list those instead."
        )


def _blocks(tables: list[RawTable], columns: list[int]) -> list[np.ndarray]:
    """For each table, the one array that holds just these columns; or none at all."""
    blocks = [table.block for table in tables if table.block is not None]
    are_whole = len(blocks) == len(tables) and all(columns == list(range(block.shape[1])) for block in blocks)
    return blocks if are_whole else []


def _joined(blocks: list[np.ndarray]) -> np.ndarray:
    return np.ascontiguousarray(blocks[0]) if len(blocks) == 1 else np.concatenate(blocks)


def _narrowest_type(numbers: dict[int, list[np.ndarray]], *, has_markers: bool) -> np.dtype:
    """Of the types that rows are kept in, the smallest that loses nothing."""
    types = {part.dtype for parts in numbers.values() for part in parts}
    if not has_markers and types in ({np.dtype(np.uint8)}, {np.dtype(np.float16)}):
        return types.pop()
    return np.dtype(np.float32 if np.result_type(np.float32, *types) == "f4" else float)


def number_matrix(
    tables: list[RawTable], numbers: dict[int, list[np.ndarray]], markers: list[list[float]]
) -> np.ndarray:
    """The columns side by side. An array that holds just those is not copied. Infinite values are refused."""
    dtype = _narrowest_type(numbers, has_markers=any(markers))
    n_rows = sum(table.n_rows for table in tables)
    limits.check_array("The pooled data", n_rows, len(numbers), dtype.itemsize)
    whole = [] if any(markers) else _blocks(tables, list(numbers))
    matrix = _joined(whole).astype(dtype, copy=False) if whole else np.empty((n_rows, len(numbers)), dtype)
    largest = min(limits.MAX_MAGNITUDE, float(np.finfo(dtype).max)) if dtype.kind == "f" else np.iinfo(dtype).max
    offset = 0
    for position, table in enumerate(tables):
        for start in range(0, table.n_rows, _COPY_ROWS):  # a block at a time stays in the cache
            stop = min(start + _COPY_ROWS, table.n_rows)
            block = matrix[offset + start : offset + stop]
            for target, parts in enumerate(() if whole else numbers.values()):
                block[:, target] = parts[position][start:stop]
            for marker in markers[position]:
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
