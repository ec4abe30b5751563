"""From a spec's `[data]` to a checked dataset."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sweeps.common.arrays import Ints
from sweeps.common.wording import counted
from sweeps.data import limits
from sweeps.data.cells import is_number
from sweeps.data.columns import read_features
from sweeps.data.dataset import COMMON_IMAGE_SHAPE, Dataset
from sweeps.data.domains import domains_by_column, domains_by_file
from sweeps.data.files import File, find_files
from sweeps.data.labels import Coded, find_class, label_warnings, pool
from sweeps.data.readers import images, read_tables
from sweeps.data.roles import ASIDE, Roles
from sweeps.data.table import RawTable, align, some
from sweeps.data.times import read_times
from sweeps.errors import InputError
from sweeps.spec.data import MAX_CLASSES, DataSpec, FeatureSpec, InMemory, is_named_source

_TABLE_KEYS = ("label", "one_hot_labels", "label_file", *ASIDE, "columns", "drop", "text_columns", "image_shape")
_PIXEL_RANGES = (16, 255, 65535)
_LARGEST_UNRESIZED = 64 * 64


def load_dataset(spec: DataSpec, features: FeatureSpec | None = None) -> Dataset:
    """Read and check the rows that a spec names, keeping what its features need. Its paths must be located already."""
    networks = features.networks if features else "none"
    if spec.source is None:
        return _without_rows(spec)
    is_files = not spec.in_memory and not (isinstance(spec.source, str) and is_named_source(spec.source))
    sources = find_files(spec.source, "data.source") if is_files else []
    tests = find_files(spec.test_files, "data.test")
    name = _name(spec, sources)
    files = sources + tests
    if not any(file.is_folder for file in files):
        dataset, files_of_rows = _from_tables(name, read_tables(spec, sources, tests), len(sources) or 1, spec)
        pa.default_memory_pool().release_unused()
    elif sources and all(file.is_folder for file in files) and not isinstance(spec.test, InMemory):
        dataset, files_of_rows = _from_folders(name, files, len(sources), spec, networks == "only")
    else:
        folder = next(file for file in files if file.is_folder)
        raise InputError(f"{folder} is a folder. Image folders cannot be pooled with, or tested on, other data.")
    if networks == "none":
        dataset.colours = None
    if networks == "only":  # they see no grey
        dataset.notes = [note for note in dataset.notes if note != images.GREY_NOTE]
    if spec.domain_by_file and isinstance(spec.test, InMemory):
        raise InputError("With data.domain_by_file, data.test must be a fraction, or a file for each domain.")
    if spec.domain_by_file:
        domains_by_file(dataset, sources, tests, files_of_rows)
    dataset.warnings += label_warnings(dataset.classes)
    dataset.warnings += [
        f"{place} is named {count} times in data.source and data.test, so its rows repeat."
        for place, count in Counter(map(str, files)).items()
        if count > 1
    ]
    return dataset


def _without_rows(spec: DataSpec) -> Dataset:
    """The classes alone, for training code that loads its own data."""
    classes, none = tuple(map(str, spec.classes or ())), np.empty((0, 0), np.int64)
    _refuse_repeated(classes)
    return Dataset("the training code's own data", classes, none.ravel(), None, none.ravel(), none * 1.0, none)


def _name(spec: DataSpec, sources: list[File]) -> str:
    if not sources:
        return "data in memory" if spec.in_memory else spec.source
    return sources[0].name + (f" and {counted(len(sources) - 1, 'more file')}" if len(sources) > 1 else "")


def _from_tables(name: str, tables: list[RawTable], n_sources: int, spec: DataSpec) -> tuple[Dataset, Ints]:
    """The dataset, and each row's position among the tables."""
    if spec.group_pattern is not None:
        raise InputError("data.group_pattern is for the file names in an image folder. For a column, set data.group.")
    tables = align(tables)
    first = tables[0]
    roles = Roles.of(first, spec)
    label_note = "" if first.fixed_label else roles.describe(first, spec)
    labels = pool([_filled(roles.read_labels(table), table, roles.labels[0], "label", spec) for table in tables])
    if spec.classes is None:
        _refuse_measurements(name, labels, label_note)
    features = read_features(tables, roles, spec)
    notes = [*_reading_notes(tables), *filter(None, [label_note]), *features.notes]

    coded = {
        role: pool([_filled(Coded.of(table.columns[index]), table, index, role, spec) for table in tables])
        for role, index in roles.aside.items()
        if role != "time"
    }
    complete, times = np.logical_and.reduce([each.codes >= 0 for each in (labels, *coded.values())]), None
    if "time" in roles.aside:
        times, note = read_times(tables, roles.aside["time"], spec)
        complete &= ~np.isnan(times)
        notes.append(note)
    gaps = np.isnan(features.numbers).sum(axis=1) + (features.categories < 0).sum(axis=1)
    if spec.missing == "drop":
        complete &= gaps == 0
        if not complete.any():
            raise InputError(f'Every row of {name} has a missing value. Set data.missing = "impute", or use data.drop.')
        if not complete.all():
            notes.append(f"Dropped {counted(int((~complete).sum()), 'row')} with missing values.")
    classes, y = _choose_classes(name, Coded(labels.names, np.where(complete, labels.codes, -1)), spec, label_note)
    kept: slice | np.ndarray = slice(None) if (y >= 0).all() else y >= 0
    if times is not None:
        kept = (by_time := np.argsort(times, kind="stable"))[y[by_time] >= 0]
    if gaps[kept].any():
        notes.append(
            f"Imputed {counted(int(gaps[kept].sum()), 'missing value')} in "
            f"{counted(int(np.count_nonzero(gaps[kept])), 'row')}: a number by the mean of the training rows, "
            "a text as a category of its own."
        )
    files_of_rows = np.repeat(np.arange(len(tables)), [table.n_rows for table in tables])[kept]
    dataset = Dataset(
        name,
        classes,
        y[kept],
        groups=_renumbered(coded["group"].codes[kept]) if "group" in coded else None,
        file_index=np.where(files_of_rows < n_sources, files_of_rows, -1),
        numbers=features.numbers[kept],
        categories=features.categories[kept],
        source_rows=np.arange(len(y))[kept],
        notes=notes,
        warnings=roles.doubt(first, spec, classes) + features.warnings,
    )
    if shape := spec.image_shape or first.image_shape:
        _shape_as_images(dataset, tuple(shape), spec.color)
    if "domain" in coded:
        domains_by_column(dataset, coded["domain"].names, coded["domain"].codes[kept])
    return dataset, files_of_rows


def _from_folders(
    name: str, folders: list[File], n_sources: int, spec: DataSpec, as_thumbnails: bool
) -> tuple[Dataset, Ints]:
    for key in _TABLE_KEYS:
        if getattr(spec, key) not in (None, []):
            raise InputError(f"data.{key} does not apply to an image folder, whose sub-folders are the classes.")
    listings = [images.list_images(folder) for folder in folders]
    labels = pool([Coded.of(pa.array(listing.labels)) for listing in listings])
    classes, y = _choose_classes(name, labels, spec, "Each sub-folder is a class.")
    files = [file for listing in listings for file in listing.files]
    files = [files[row] for row in np.flatnonzero(y >= 0)]
    groups = None if spec.group_pattern is None else _groups_by_name(files, spec.group_pattern)
    files_of_rows = np.repeat(np.arange(len(folders)), [len(listing.files) for listing in listings])[y >= 0]
    dataset = Dataset(
        name,
        classes,
        y[y >= 0],
        groups,
        np.where(files_of_rows < n_sources, files_of_rows, -1),
        numbers=np.empty((len(files), 0)),
        categories=np.empty((len(files), 0), np.int32),
        pixel_range=255.0,
        source_rows=np.flatnonzero(y >= 0),
        image_files=files,
        notes=[note for listing in listings for note in listing.notes],
    )
    _add_images(dataset, files, spec.color, as_thumbnails)
    return dataset, files_of_rows


def _add_images(dataset: Dataset, files: list[File], color: bool, as_thumbnails: bool) -> None:
    content, shapes = dataset.row_hash(), set()

    def keep(image: np.ndarray) -> np.ndarray:
        content.update(f"{image.shape}{image.dtype}".encode() + image.tobytes())
        shapes.add(image.shape)
        return images.resized(image, COMMON_IMAGE_SHAPE).astype(np.uint8) if as_thumbnails else image

    dataset.images, notes = images.read_images(files, color, keep)
    dataset.content, dataset.image_shape = content.hexdigest(), (shape := min(shapes))
    if len(shapes) > 1 or math.prod(shape[:2]) > _LARGEST_UNRESIZED:
        dataset.image_shape = (*COMMON_IMAGE_SHAPE, *shape[2:])
        side = COMMON_IMAGE_SHAPE[0]
        notes.append(f"The images are large or of mixed sizes, so they are resized (features.resize; default {side}).")
    dataset.notes += [] if as_thumbnails else [*notes, _range_note(255)]


def _reading_notes(tables: list[RawTable]) -> list[str]:
    """One note for all the files that were read in the same way."""
    names = defaultdict(list)
    for table in tables:
        names[table.how_read].append(table.origin.rpartition("/")[2])
    return [f"Read {some(files, 2)}: {how}." for how, files in names.items() if how]


def _filled(coded: Coded, table: RawTable, index: int, role: str, spec: DataSpec) -> Coded:
    if spec.missing != "drop" and (empty := coded.codes < 0).any():
        raise InputError(
            f"{table.place(int(empty.argmax()), index)}: the {role} is missing. "
            f'Fill it in, remove the row, set data.{role} to another column, or set data.missing = "drop".'
        )
    return coded


def _refuse_measurements(name: str, labels: Coded, label_note: str) -> None:
    n_labels, n_rows = len(labels.names), len(labels.codes)
    lone = np.flatnonzero(np.bincount(labels.codes + 1)[1:] == 1)
    n_lone_fractions = sum("." in labels.names[code] and is_number(labels.names[code]) for code in lone[:100])
    if n_labels > 10 and (n_labels > 0.75 * n_rows or n_lone_fractions > 5):
        raise InputError(
            f"{name} has {n_labels:,} different labels in {n_rows:,} rows, such as {some(labels.names[:3])}. "
            f"They look like measurements or ids, not classes. {label_note}".rstrip()
        )


def _choose_classes(name: str, labels: Coded, spec: DataSpec, label_note: str) -> tuple[tuple[str, ...], np.ndarray]:
    """The classes in index order, and each row's class: -1 for rows that are left out."""
    present = [labels.names[code] for code in np.unique(labels.codes) if code >= 0]
    if len(present) < 2:
        raise InputError(f"{name} has only one class, {present[0]!r}, and a sweep needs two. {label_note}".rstrip())
    if spec.classes is not None:
        present = [present[find_class(present, label, "data.classes")] for label in spec.classes]
        _refuse_repeated(present)
    limits.check_limit(name, len(present), MAX_CLASSES, "classes")
    return tuple(present), labels.recoded(present)


def _refuse_repeated(classes: Sequence[str]) -> None:
    if repeated := [label for label, count in Counter(classes).items() if count > 1]:
        raise InputError(f"data.classes repeats the class {repeated[0]!r}.")


def _renumbered(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1].astype(np.int64)


def _groups_by_name(files: list[File], pattern: str) -> np.ndarray:
    names = []
    for file in files:
        if not (match := re.search(pattern, file.name)):
            raise InputError(f"data.group_pattern {pattern!r} does not match the name of {file}.")
        names.append(match[1 if match.re.groups else 0] or "")
    return _renumbered(np.array(names))


def _shape_as_images(dataset: Dataset, shape: tuple[int, ...], color: bool) -> None:
    height, width = shape[:2]
    n_rows, n_values = dataset.numbers.shape
    if dataset.categories.shape[1] or n_values not in (height * width, height * width * 3):
        raise InputError(
            f"Images of {height} × {width} pixels (data.image_shape) need {height * width} number columns, but "
            f"{dataset.name} has {n_values}, and {counted(dataset.categories.shape[1], 'text column')}."
        )
    lowest, highest = np.fmin.reduce(dataset.numbers, axis=None), np.fmax.reduce(dataset.numbers, axis=None)
    has_color = n_values > height * width
    dataset.image_shape = (height, width, 3) if has_color and color else (height, width)
    dataset.notes.append(f"Each row is an image of {height} × {width} pixels.")
    if has_color and not color:
        dataset.colours = dataset.numbers.reshape(n_rows, height, width, 3)
        dataset.numbers = images.to_grey(dataset.numbers.reshape(n_rows, -1, 3))
        dataset.notes.append(images.GREY_NOTE)
    if lowest >= 0 and 1 < highest <= _PIXEL_RANGES[-1]:
        dataset.pixel_range = float(next(top for top in _PIXEL_RANGES if highest <= top))
        dataset.notes.append(_range_note(dataset.pixel_range))


def _range_note(top: float) -> str:
    return f"Pixels run from 0 to {top:g}: features.divide defaults to {top:g}, which brings them to 0..1."
