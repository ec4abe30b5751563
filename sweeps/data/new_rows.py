"""Rows that a trained model is asked about, read as its dataset's own were; and its classes as the user's labels."""

import io
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from sweeps.data.columns import cells
from sweeps.data.columns.features import as_categories, number_matrix
from sweeps.data.columns.labels import alike, pool
from sweeps.data.columns.sentences import read_sentences
from sweeps.data.dataset import Dataset
from sweeps.data.images.pixels import with_channels_last
from sweeps.data.readers.arrays import features_table
from sweeps.data.readers.frames import from_frame
from sweeps.data.row_format import RowFormat
from sweeps.data.table import RawTable, folded, some
from sweeps.errors import InputError

_ORIGIN = "The input of predict"
_UNKNOWN_CATEGORY = -2  # a missing one is -1


class NewRows(NamedTuple):
    """As in a `Dataset`. Pixels still have their colours."""

    numbers: np.ndarray
    categories: np.ndarray
    texts: np.ndarray | None

    @classmethod
    def of(cls, dataset: Dataset) -> "NewRows":
        return cls(dataset.numbers, dataset.categories, dataset.texts)

    def take(self, rows: np.ndarray | slice) -> "NewRows":
        return NewRows(self.numbers[rows], self.categories[rows], None if self.texts is None else self.texts[rows])


def read_rows(rows: Any, row_format: RowFormat, image_shape: tuple[int, ...] | None) -> NewRows:
    """From a DataFrame, an array or a list of texts."""
    if isinstance(rows, str):
        raise InputError(f"{_ORIGIN} is one text. Put it in a list.")
    table = from_frame(_ORIGIN, rows) if isinstance(rows, pd.DataFrame) else features_table(_ORIGIN, rows)
    if table.image_shape and image_shape and table.image_shape[:2] != image_shape[:2]:
        raise InputError(
            f"{_ORIGIN} has images of {table.image_shape[:2]} pixels, and the data's have {image_shape[:2]}."
        )
    places = _places(table, row_format)
    columns = {places[index]: [_numbers(table, places[index], row_format)] for index in row_format.numbers}
    markers = cells.numbers_among(row_format.missing_values, row_format.decimal)
    table.block = table.block if list(columns) == sorted(columns) else None
    numbers = number_matrix([table], columns, [markers])
    if row_format.has_colour_planes and table.image_shape is None:
        numbers = with_channels_last(numbers)
    codes = [_codes(table, places[index], names, row_format) for index, names in row_format.categories.items()]
    sentences = [places[index] for index in row_format.sentences]
    texts = read_sentences([table], sentences) if sentences else None
    return NewRows(numbers, np.array(codes, np.int32).reshape(len(codes), table.n_rows).T, texts)


def read_image_files(rows: Any, row_format: RowFormat) -> list[bytes]:
    """From paths, Pillow's images, arrays of pixels, or a DataFrame with the data's column of images."""
    if isinstance(rows, pd.DataFrame):
        table = from_frame(_ORIGIN, rows)
        if row_format.image_column is None:
            raise InputError(f"{_ORIGIN} must list images or their paths, since the data is a folder of images.")
        rows = table.columns[_places(table, row_format)[row_format.image_column]].tolist()
    if isinstance(rows, str | os.PathLike | Image.Image):
        raise InputError(f"{_ORIGIN} is one image. Put it in a list.")
    return list(map(_content, rows))


def as_labels(classes: Sequence[str], row_format: RowFormat) -> np.ndarray:
    """The classes in the type that the data has them in, or that pandas would read from its file.

    >>> as_labels(["3", "10"], RowFormat(has_text_labels=False)), as_labels(["3", "10"], RowFormat())
    (array([ 3, 10]), array(['3', '10'], dtype=object))
    """
    if not row_format.has_text_labels:
        if sorted(map(str.lower, classes)) == ["false", "true"]:
            return np.array([name.lower() == "true" for name in classes])
        numbers = pd.to_numeric(pd.Series(classes), errors="coerce")
        if numbers.notna().all() and numbers.is_unique:
            return numbers.to_numpy()
    return np.array(classes, object)


def _places(table: RawTable, row_format: RowFormat) -> dict[int, int]:
    """For each feature column of the data, its position in the table: by name, or else by the table's width."""
    features = row_format.features
    is_numbered = table.names == [str(position) for position in range(len(table.columns))]
    if table.names and row_format.names and not is_numbered:
        wanted = _numbered_names(row_format.names)
        found = {name: position for position, name in enumerate(_numbered_names(table.names))}
        if lacking := [row_format.names[index] for index in features if wanted[index] not in found]:
            raise InputError(f"{_ORIGIN} lacks the columns {some(list(dict.fromkeys(lacking)))}.")
        return {index: found[wanted[index]] for index in features}
    everything = list(range(row_format.n_columns))
    without_labels = [index for index in everything if index not in row_format.labels]
    for columns in (everything, without_labels, features):
        if len(columns) == len(table.columns):
            return {index: position for position, index in enumerate(columns)}
    raise InputError(
        f"{_ORIGIN} has {len(table.columns):,} columns. The data has {len(without_labels):,} besides its label, "
        f"of which {len(features):,} are features."
    )


def _numbered_names(names: Sequence[str]) -> list[tuple[str, int]]:
    """A column of vectors gives several columns of one name."""
    seen: Counter[str] = Counter()
    numbered = []
    for name in map(folded, names):
        numbered.append((name, seen[name]))
        seen[name] += 1
    return numbered


def _numbers(table: RawTable, place: int, row_format: RowFormat) -> np.ndarray:
    column = table.columns[place]
    if isinstance(column, np.ndarray):
        return column
    texts = column.cast("large_string")
    numbers, words = cells.parse_numbers(texts, row_format.decimal, row_format.missing_values)
    if len(words):
        raise InputError(f"{table.place(int(words[0]), place)}: {texts[words[0]].as_py()!r} is not a number.")
    return numbers


def _codes(table: RawTable, place: int, names: list[str], row_format: RowFormat) -> np.ndarray:
    """A text that the data lacks counts as its only other spelling there, or else as an unknown category."""
    coded = pool([as_categories(table, place, row_format.missing_values)])
    code_of = {name: code for code, name in enumerate(names)}
    for spellings in alike(list(dict.fromkeys([*names, *coded.names]))):
        known = [name for name in spellings if name in code_of]
        if len(known) == 1:
            code_of |= dict.fromkeys(spellings, code_of[known[0]])
    return np.array([*(code_of.get(name, _UNKNOWN_CATEGORY) for name in coded.names), -1])[coded.codes]


def _content(image: Any) -> bytes:
    if isinstance(image, dict):  # as Hugging Face stores one
        return image["bytes"] or Path(image["path"]).read_bytes()
    if isinstance(image, str | os.PathLike):
        return Path(image).read_bytes()
    picture = image if isinstance(image, Image.Image) else Image.fromarray(np.asarray(image))
    content = io.BytesIO()
    picture.save(content, "TIFF", exif=picture.getexif())
    return content.getvalue()
