"""From a spec's `[data]` to a checked dataset."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sweeps.common.arrays import Ints
from sweeps.common.wording import counted
from sweeps.data import limits
from sweeps.data.cells import is_number
from sweeps.data.columns import Features, read_features
from sweeps.data.dataset import Dataset
from sweeps.data.domains import domains_by_column, domains_by_file
from sweeps.data.files import File, find_files
from sweeps.data.image_column import image_column, kept_images
from sweeps.data.labels import Coded, find_class, label_warnings, misspelt, pool, without_missing_markers
from sweeps.data.parts import folder_parts, role_of, split_note
from sweeps.data.pixels import ImagesWanted, add_images, shape_as_images
from sweeps.data.readers import Input, has_labels, images, read_tables
from sweeps.data.roles import ASIDE, Roles
from sweeps.data.splits import latest_note
from sweeps.data.table import RawTable, align, some
from sweeps.data.targets import Targets
from sweeps.data.times import read_times
from sweeps.errors import InputError
from sweeps.spec.data import MAX_CLASSES, DataSpec, FeatureSpec, InMemory, is_named_source

_TABLE_KEYS = (
    "label",
    "one_hot_labels",
    "label_file",
    *ASIDE,
    "columns",
    "drop",
    "text_columns",
    "image_shape",
    "channels",
    "sheet",
)


def load_dataset(spec: DataSpec, features: FeatureSpec | None = None) -> Dataset:
    """Read and check the rows that a spec names, keeping what its features need. Its paths must be located already."""
    networks = features.networks if features else "none"
    images_wanted = ImagesWanted.of(spec, features or FeatureSpec())
    if spec.source is None:
        return _without_rows(spec)
    is_files = not spec.in_memory and not (isinstance(spec.source, str) and is_named_source(spec.source))
    sources = find_files(spec.source, "data.source") if is_files else []
    tests = find_files(spec.test_files, "data.test")
    name = _name(spec, sources)
    _refuse_repeated_files(sources, tests)
    files = sources + tests
    inputs, notes = _inputs(files, len(sources), spec)
    if not any(each.file.is_folder for each in inputs):
        dataset, files_of_rows = _from_tables(name, read_tables(spec, inputs, len(sources)), spec, images_wanted)
        pa.default_memory_pool().release_unused()
    elif sources and all(each.file.is_folder for each in inputs) and not isinstance(spec.test, InMemory):
        dataset, files_of_rows = _from_folders(name, inputs, spec, images_wanted)
    else:
        raise InputError(_folders_beside_tables(inputs, len(sources)))
    dataset.notes[:0] = notes
    if spec.class_names and len(spec.class_names) == len(dataset.targets.of_label):
        dataset.targets = dataset.targets.renamed(spec.class_names)
    dataset.hog_in_colour = bool(spec.color)
    if networks == "none":
        dataset.colours = None
    if networks == "only":  # they see no grey
        dataset.notes = [note for note in dataset.notes if note != images.GREY_NOTE]
    if spec.domain_by_file and isinstance(spec.test, InMemory):
        raise InputError("With data.domain_by_file, data.test must be a fraction, or a file for each domain.")
    if spec.domain_by_file:
        domains_by_file(dataset, sources, tests, files_of_rows)
    dataset.notes += latest_note(dataset, spec)
    dataset.warnings += label_warnings(dataset.classes)
    dataset.warnings += [
        f"{place} is named {count} times in data.source and data.test, so its rows repeat."
        for place, count in Counter(map(str, files)).items()
        if count > 1
    ]
    return dataset


def _inputs(files: list[File], n_sources: int, spec: DataSpec) -> tuple[list[Input], list[str]]:
    """The files, with a folder's training and test parts in its place; and notes on those."""
    inputs, notes = [], []
    for position, file in enumerate(files):
        parts, found = folder_parts(file, spec, has_labels) if file.is_folder else ([(None, file)], [])
        roles = ((each, role_of(part, position >= n_sources, spec)) for part, each in parts)
        inputs += [Input(each, position, is_test) for each, is_test in roles if is_test is not None]
        notes += found if position < n_sources else []
    if len(files) > n_sources and not any(each.is_test for each in inputs):
        raise InputError(f"data.test: the test rows in {files[-1]} have no labels. Name others, or a fraction.")
    return inputs, notes


def _refuse_repeated_files(sources: list[File], tests: list[File]) -> None:
    """A file that is pooled twice, or a glob that takes in the test file, puts training rows among the test rows."""
    source_places = Counter(map(str, sources))
    for place, count in source_places.items():
        if count > 1:
            raise InputError(f"data.source names {place} {count} times. Name it once.")
    shared = [file for file in tests if str(file) in source_places]
    if shared and len(set(map(str, shared))) < len(sources):
        raise InputError(
            f"data.source includes the test file {shared[0]}, whose rows would be trained on. "
            "List the training files alone, or narrow the glob."
        )


def _folders_beside_tables(inputs: list[Input], n_sources: int) -> str:
    folder = next(each for each in inputs if each.file.is_folder)
    others = [each for each in inputs if not each.file.is_folder]
    if others and (others[0].position < n_sources) == (folder.position < n_sources):
        return (
            f"{folder.file} is a folder and {others[0].file} is a file, and the two cannot be pooled. "
            'List only folders or only files. A glob that ends with a slash, as "images/*/" does, matches only folders.'
        )
    return (
        f"{folder.file} is a folder of images, so data.source and data.test must both be such folders. "
        "Move the other images into one sub-folder for each class, and name their folder."
    )


def _without_rows(spec: DataSpec) -> Dataset:
    """The classes alone, for training code that loads its own data."""
    classes, none = tuple(map(str, spec.classes or ())), np.empty((0, 0), np.int64)
    _refuse_repeated(classes)
    name, targets = "the training code's own data", Targets.of_names(classes)
    return Dataset(name, classes, none.ravel(), None, none.ravel(), none * 1.0, none, targets=targets)


def _name(spec: DataSpec, sources: list[File]) -> str:
    if not sources:
        return "data in memory" if spec.in_memory else spec.source
    return sources[0].name + (f" and {counted(len(sources) - 1, 'more file')}" if len(sources) > 1 else "")


def _from_tables(name: str, tables: list[RawTable], spec: DataSpec, wanted: ImagesWanted) -> tuple[Dataset, Ints]:
    """The dataset, and the position of each row's file."""
    tables = align(tables)
    first = tables[0]
    roles = Roles.of(first, spec)
    pictures = image_column(first, roles)
    if spec.group_pattern is not None and pictures is None:
        raise InputError("data.group_pattern is for the file names in an image folder. For a column, set data.group.")
    label_note = "" if first.fixed_label else roles.describe(first, spec)
    labels = _read_codes(tables, roles.labels[0], "label", spec, [roles.read_labels(table) for table in tables])
    if spec.classes is None:
        _refuse_measurements(name, labels, label_note)
    none = np.empty((len(labels.codes), 0), np.int32)
    features = read_features(tables, roles, labels, spec) if pictures is None else Features(none * 1.0, none)
    notes = [*_reading_notes(tables), *filter(None, [label_note]), *features.notes]
    notes += [split_note(name, ("the first part", "the second"), spec)] * any(table.part for table in tables)
    notes += [f"Left out {first.title(at)}, which names the rows (data.columns would keep it)." for at in roles.index]

    coded = {
        role: _read_codes(tables, index, role, spec, [Coded.of(table.columns[index]) for table in tables])
        for role, index in roles.aside.items()
        if role != "time"
    }
    complete, times = np.logical_and.reduce([each.codes >= 0 for each in (labels, *coded.values())]), None
    if "time" in roles.aside:
        times, note = read_times(tables, roles.aside["time"], spec)
        complete &= ~np.isnan(times)
        notes.append(note)
    gaps = (features.categories < 0).sum(axis=1)
    if features.numbers.dtype.kind == "f":
        gaps += np.isnan(features.numbers).sum(axis=1)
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
    sizes = [table.n_rows for table in tables]
    files_of_rows = np.repeat([table.position for table in tables], sizes)[kept]
    is_test = np.repeat([table.is_test for table in tables], sizes)[kept]
    dataset = Dataset(
        name,
        classes,
        y[kept],
        groups=_renumbered(coded["group"].codes[kept]) if "group" in coded else None,
        file_index=np.where(is_test, -1, files_of_rows),
        numbers=features.numbers[kept],
        categories=features.categories[kept],
        source_rows=np.arange(len(y))[kept],
        notes=notes,
        warnings=features.warnings,
        has_own_test=any(table.is_test for table in tables),
        targets=Targets.of_names(declared)
        if (declared := first.class_names.get(roles.labels[0]))
        else Targets.of_labels(labels.names),
    )
    if pictures is not None:
        files = kept_images(tables, pictures, np.arange(len(y))[kept])
        dataset.groups = dataset.groups if spec.group_pattern is None else _groups_by_name(files, spec.group_pattern)
        dataset.notes.append(f"The images are in {first.title(pictures)}.")
        add_images(dataset, files, wanted)
    elif shape := spec.image_shape or first.image_shape:
        shape_as_images(dataset, tuple(shape), spec, wanted, is_flat=first.image_shape is None)
    if "domain" in coded:
        domains_by_column(dataset, coded["domain"].names, coded["domain"].codes[kept])
    return dataset, files_of_rows


def _from_folders(name: str, folders: list[Input], spec: DataSpec, wanted: ImagesWanted) -> tuple[Dataset, Ints]:
    by_top_folder = str(spec.label) == "0"
    for key in _TABLE_KEYS:
        if getattr(spec, key) not in (None, []) and not (key == "label" and by_top_folder):
            raise InputError(f"data.{key} does not apply to an image folder, whose sub-folders are the classes.")
    listings = [images.list_images(folder.file, by_top_folder) for folder in folders]
    labels = pool([Coded.of(pa.array(listing.labels)) for listing in listings])
    classes, y = _choose_classes(name, labels, spec, "Each sub-folder is a class.")
    files = [file for listing in listings for file in listing.files]
    files = [files[row] for row in np.flatnonzero(y >= 0)]
    groups = None if spec.group_pattern is None else _groups_by_name(files, spec.group_pattern)
    sizes = [len(listing.files) for listing in listings]
    files_of_rows = np.repeat([folder.position for folder in folders], sizes)[y >= 0]
    is_test = np.repeat([folder.is_test for folder in folders], sizes)[y >= 0]
    folder_of = dict(zip(labels.codes[::-1], [label for each in listings for label in each.labels][::-1], strict=True))
    dataset = Dataset(
        name,
        classes,
        y[y >= 0],
        groups,
        np.where(is_test, -1, files_of_rows),
        numbers=np.empty((len(files), 0)),
        categories=np.empty((len(files), 0), np.int32),
        source_rows=np.flatnonzero(y >= 0),
        has_own_test=any(folder.is_test for folder in folders),
        targets=Targets.of_folders({labels.names[code]: name for code, name in folder_of.items()}, listings[0].folders),
        notes=[note for listing in listings for note in listing.notes],
    )
    add_images(dataset, files, wanted)
    return dataset, files_of_rows


def _reading_notes(tables: list[RawTable]) -> list[str]:
    """One note for all the files that were read in the same way."""
    names = defaultdict(list)
    for table in tables:
        names[table.how_read].append(table.origin.rpartition("/")[2])
    return [f"Read {some(files, 2)}: {how}." for how, files in names.items() if how]


def _read_codes(tables: list[RawTable], index: int, role: str, spec: DataSpec, columns: list[Coded]) -> Coded:
    """The labels, groups or domains of all tables."""
    columns = without_missing_markers(columns, [str(value) for value in spec.missing_values])
    for table, coded in zip(tables, columns, strict=True):
        _refuse_rounded(table, index, role)
        if spec.missing != "drop" and (empty := coded.codes < 0).any():
            raise InputError(
                f"{table.place(int(empty.argmax()), index)}: the {role} is missing. "
                f'Fill it in, remove the row, set data.{role} to another column, or set data.missing = "drop".'
            )
    return pool(columns)


def _refuse_rounded(table: RawTable, index: int, role: str) -> None:
    """Long ids that were saved as floats have lost the digits that told them apart."""
    column = table.columns[index]
    if not (isinstance(column, np.ndarray) and column.dtype.kind == "f"):
        return
    least_rounded = 2.0 ** (np.finfo(column.dtype).nmant + 1)
    if (rounded := np.abs(column) > least_rounded).any():
        raise InputError(
            f"{table.place(int(rounded.argmax()), index)}: the {role} is stored as a float that is too large to be "
            "exact, so several may have become one. Save the column as text or as integers."
        )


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
    if spec.class_names is not None:
        if not len(labels.names) == len(spec.class_names) == len(set(map(str, spec.class_names))):
            raise InputError(
                f"data.class_names needs a different name for each of the labels {some(labels.names, 12)}."
            )
        labels = Coded(list(map(str, spec.class_names)), labels.codes)
    present = [labels.names[code] for code in np.unique(labels.codes) if code >= 0]
    if len(present) < 2:
        raise InputError(f"{name} has only one class, {present[0]!r}, and a sweep needs two. {label_note}".rstrip())
    if spec.classes is not None:
        present = [present[find_class(present, label, "data.classes")] for label in spec.classes]
        _refuse_repeated(present)
    elif spellings := misspelt(labels):
        raise InputError(
            f"{name} has the labels {spellings}, which may be spellings of one. Make them alike. "
            "If they are separate classes, list all classes in data.classes."
        )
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
