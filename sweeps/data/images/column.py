"""Tables of which one column holds the images: as Hugging Face stores them, or as paths."""

import posixpath
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from sweeps.data.columns.cells import is_text
from sweeps.data.columns.roles import Roles
from sweeps.data.finding.files import File, find_files
from sweeps.data.readers.frames import is_image
from sweeps.data.readers.images import names_images
from sweeps.data.table import RawTable, some
from sweeps.errors import InputError

_MOST_NAMED = 20


def image_column(table: RawTable, roles: Roles) -> int | None:
    """Paths stand for images only if they are the one feature: beside others, they say where those came from."""
    if len(roles.features) == 1 and not roles.sentences:
        column = table.columns[index := roles.features[0]]
        paths = column[:100].drop_null().to_pylist() if isinstance(column, pa.Array) and is_text(column) else []
        return index if is_image(column) or names_images(paths) else None
    for index in (index for index in roles.features if is_image(table.columns[index])):
        raise InputError(
            f"{table.origin} has images in {table.title(index)}, and other columns besides the label. "
            "To use the images, list their column alone in data.columns; or else list it in data.drop."
        )
    return None


def image_files(table: RawTable, index: int) -> Iterator[File | None]:
    """Each row's image, or None if it is absent. A relative path starts at the table's folder."""
    [home] = [table.file] if table.file else find_files(".", "data.source")
    folder = posixpath.dirname(home.path) if table.file else home.path
    for row, cell in enumerate(table.columns[index].tolist()):
        content, path = (cell["bytes"], cell["path"]) if isinstance(cell, dict) else (None, cell)
        if content:
            yield home.holding(f"row {row + 1}", content)
        else:
            yield home.at(posixpath.join(folder, str(path).replace("\\", "/"))) if path else None


def kept_images(tables: list[RawTable], index: int, rows: np.ndarray) -> list[File]:
    """Those of some rows, counted through all the tables."""
    found = [(table, row, file) for table in tables for row, file in enumerate(image_files(table, index))]
    absent = [(table, row) for table, row, file in (found[at] for at in rows) if file is None]
    if absent:
        (table, row), *others = absent
        paths = [f"{each.columns[index][at].as_py()!s:.200}" for each, at in absent]
        nor = f" Nor do {some(paths[1:], _MOST_NAMED)}." if others else ""
        raise InputError(
            f"{table.place(row, index)}: the image {paths[0]} does not exist.{nor} "
            f"Paths must be absolute, or start at the table's own folder.{_where_paths_start(table, row, index)}"
        )
    return [file for at in rows if (file := found[at][2])]


def _where_paths_start(table: RawTable, row: int, index: int) -> str:
    """Benchmarks often keep their lists in a folder beside the images."""
    path = table.columns[index][row].as_py()
    if not (table.file and isinstance(path, str)):
        return ""
    folder = posixpath.dirname(table.file.path)
    while (parent := posixpath.dirname(folder)) not in (folder, ""):
        if table.file.beside(posixpath.join(parent, path)):
            return f" These start at {parent}, so move the table there."
        folder = parent
    return ""
