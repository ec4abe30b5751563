"""From raw tables to a dataset."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from learners.arrays import blocks_of
from sweeps.common.arrays import Ints
from sweeps.common.wording import counted
from sweeps.data.classes import choose_classes
from sweeps.data.columns.cells import is_number, is_text
from sweeps.data.columns.features import Features, read_features
from sweeps.data.columns.labels import Coded, pool, without_missing_markers
from sweeps.data.columns.roles import Roles
from sweeps.data.columns.times import read_times
from sweeps.data.dataset import Dataset
from sweeps.data.domains import domains_by_column
from sweeps.data.finding.parts import split_note
from sweeps.data.groups import groups_by_name, renumbered
from sweeps.data.images.column import image_column, kept_images
from sweeps.data.images.pixels import ImagesWanted, add_images, shape_as_images
from sweeps.data.row_format import RowFormat
from sweeps.data.table import RawTable, align, some
from sweeps.data.targets import Targets
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec


def from_tables(name: str, tables: list[RawTable], spec: DataSpec, wanted: ImagesWanted) -> tuple[Dataset, Ints]:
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
    features = Features(none * 1.0, none, RowFormat(image_column=pictures))
    if pictures is None:
        features = read_features(tables, roles, labels, spec)
    notes = [*_reading_notes(tables), *filter(None, [label_note]), *features.notes]
    if any(table.part for table in tables):
        notes.append(split_note(name, ("the first part", "the second"), spec))
    notes += [f"Left out {first.title(at)}, which names the rows (data.columns would keep it)." for at in roles.index]

    coded = {
        role: _read_codes(tables, index, role, spec, [Coded.of(table.columns[index]) for table in tables])
        for role, index in roles.aside.items()
        if role != "time"
    }
    complete = np.logical_and.reduce([each.codes >= 0 for each in (labels, *coded.values())])
    times = None
    if "time" in roles.aside:
        times, note = read_times(tables, roles.aside["time"], spec)
        complete &= ~np.isnan(times)
        notes.append(note)
    gaps = (features.categories < 0).sum(axis=1)
    if features.numbers.dtype.kind == "f":
        for block in blocks_of(*features.numbers.shape):
            gaps[block] += np.isnan(features.numbers[block]).sum(axis=1)
    if spec.missing == "drop":
        complete &= gaps == 0
        if not complete.any():
            raise InputError(f'Every row of {name} has a missing value. Set data.missing = "impute", or use data.drop.')
        if not complete.all():
            notes.append(f"Dropped {counted(int((~complete).sum()), 'row')} with missing values.")
    classes, y = choose_classes(name, Coded(labels.names, np.where(complete, labels.codes, -1)), spec, label_note)
    kept: slice | np.ndarray = slice(None) if (y >= 0).all() else y >= 0
    if times is not None:
        by_time = np.argsort(times, kind="stable")
        kept = by_time[y[by_time] >= 0]
    if gaps[kept].any():
        notes.append(
            f"Imputed {counted(int(gaps[kept].sum()), 'missing value')} in "
            f"{counted(int(np.count_nonzero(gaps[kept])), 'row')}: a number by the mean of the training rows, "
            "a text as a category of its own."
        )
    sizes = [table.n_rows for table in tables]
    files_of_rows = np.repeat([table.position for table in tables], sizes)[kept]
    is_test = np.repeat([table.is_test for table in tables], sizes)[kept]
    declared = first.class_names.get(roles.labels[0])
    dataset = Dataset(
        name,
        classes,
        y[kept],
        groups=renumbered(coded["group"].codes[kept]) if "group" in coded else None,
        file_index=np.where(is_test, -1, files_of_rows),
        numbers=features.numbers[kept],
        categories=features.categories[kept],
        texts=None if features.texts is None else features.texts[kept],
        source_rows=np.arange(len(y))[kept],
        row_format=replace(
            features.row_format,
            names=first.names,
            n_columns=len(first.columns),
            labels=roles.labels,
            has_text_labels=_has_text_labels(first, roles.labels[0], spec),
        ),
        notes=notes,
        warnings=features.warnings,
        has_own_test=any(table.is_test for table in tables),
        targets=Targets.of_names(declared) if declared else Targets.of_labels(labels.names),
    )
    if pictures is not None:
        files = kept_images(tables, pictures, np.arange(len(y))[kept])
        dataset.groups = dataset.groups if spec.group_pattern is None else groups_by_name(files, spec.group_pattern)
        dataset.notes.append(f"The images are in {first.title(pictures)}.")
        add_images(dataset, files, wanted)
    elif shape := spec.image_shape or first.image_shape:
        if dataset.texts is not None:
            raise InputError("Text cannot stand beside images. Remove data.text, or data.image_shape.")
        shape_as_images(dataset, tuple(shape), spec, wanted, is_flat=first.image_shape is None)
    if "domain" in coded:
        domains_by_column(dataset, coded["domain"].names, coded["domain"].codes[kept])
    return dataset, files_of_rows


def _has_text_labels(table: RawTable, label: int, spec: DataSpec) -> bool:
    """A text file has no types, so its labels count as numbers if they read as such."""
    if spec.class_names is not None:
        return any(isinstance(name, str) for name in spec.class_names)
    return is_text(table.columns[label]) and table.lines is None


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
