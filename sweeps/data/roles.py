"""Which columns are the label and the features, and which describe a row in another way."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sweeps.data.cells import is_number, parse_numbers
from sweeps.data.labels import Coded
from sweeps.data.table import RawTable, folded
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

ASIDE = ("group", "domain", "time")  # the keys that name a column which is neither label nor feature
LABEL_NAMES = {"label", "labels", "class", "target", "y", "category", "species"}
_NO_NAME = re.compile(r"|Unnamed: [0-9.]+|\.\.\.1")  # the last two as pandas and readr save them a second time
_FEWEST_ROWS, _ROWS_JUDGED, _COLUMNS_JUDGED = 6, 2000, 200
_ALIKE = 0.75  # the overlap of two columns' histograms


@dataclass(frozen=True)
class Roles:
    """Column indices by role. Several label columns are one-hot."""

    labels: list[int]
    aside: dict[str, int]  # by their keys in `ASIDE`
    features: list[int]
    text: set[int]
    index: list[int]  # that only name the rows, and are left out

    @classmethod
    def of(cls, table: RawTable, spec: DataSpec) -> "Roles":
        """The roles that a spec gives to a table's columns."""

        def listed(key: str) -> set[int]:
            return {index for wanted in getattr(spec, key) for index in table.find(wanted, f"data.{key}")}

        dropped = listed("drop")
        wanted = {key: getattr(spec, key) for key in ASIDE}
        aside = {key: table.find_one(column, f"data.{key}") for key, column in wanted.items() if column is not None}
        labels = _label_columns(table, spec)
        clashes = [key for key, index in aside.items() if index in labels]
        if clashes := clashes + ["drop"] * bool(dropped.intersection(labels) and not _names_label(spec)):
            raise InputError(
                f"data.{clashes[0]} names {table.title(labels[-1])}, which is the label. Set data.label to another."
            )
        chosen = set(range(len(table.columns))) if spec.columns is None else listed("columns")
        chosen -= dropped | {*labels, *aside.values()}
        text = listed("text_columns")
        index = [at for at in range(count_index_columns(table)) if spec.columns is None and at in chosen - text]
        features = sorted(chosen.difference(index))
        if not (table.names or _names_label(spec) or table.label is not None) and features:
            _refuse_label_first(table, features[0] if index else 0, features)
        if not features:
            raise InputError(f"{table.origin} has no feature columns left. Check data.columns and data.drop.")
        return cls(labels, aside, features, text, index)

    def read_labels(self, table: RawTable) -> Coded:
        """A table's labels. One-hot columns give their names, or their positions where there is no header."""
        if len(self.labels) == 1:
            coded, names = Coded.of(table.columns[self.labels[0]]), table.class_names.get(self.labels[0])
            if not names:
                return coded
            # Hugging Face marks a row without a label by -1.
            declared = [names[int(float(n))] if 0 <= float(n) < len(names) else "" for n in coded.names]
            return Coded.of(pa.array([*declared, ""]).take(np.where(coded.codes < 0, len(declared), coded.codes)))
        flags = np.column_stack([_flags(table, index) for index in self.labels])
        if (wrong := flags.sum(axis=1) != 1).any():
            row = int(wrong.argmax())
            raise InputError(f"{table.place(row)}: {flags[row].sum()} of data.one_hot_labels are set, but one must be.")
        names = [table.names[index] for index in self.labels] if table.names else []
        if len(set(names) - {""}) < len(self.labels):
            names = [str(position) for position in range(len(self.labels))]
        return Coded(names, flags.argmax(axis=1))

    def describe(self, table: RawTable, spec: DataSpec) -> str:
        """A note on the label."""
        if len(self.labels) > 1:
            return f"The label is one-hot in {len(self.labels)} columns, from {table.title(self.labels[0])} on."
        how = "" if _names_label(spec) or table.label is not None else ", the last (data.label chooses another)"
        return f"The label is {table.title(self.labels[0])}{how}."

    def doubt(self, table: RawTable, spec: DataSpec, classes: tuple[str, ...]) -> list[str]:
        """A warning where the label is the last column only by default, and another column looks more like one."""
        names = [folded(name) for name in table.names or ()]
        if _names_label(spec) or table.label is not None or LABEL_NAMES.intersection(names[-1:]):
            return []
        if len(classes) == 2 and (count := _count_one_hot(table)):
            return [f"The last {count} columns look like one-hot labels. If so, set data.one_hot_labels = {count}."]
        likely = [index for index in self.features if names and names[index] in LABEL_NAMES]
        if 0 in self.features and all(map(is_number, classes)):
            start = Coded.of(table.columns[0][:100]).names
            likely += [0] if start and not any(map(is_number, start)) else []
        return [
            f"The label is the last column, but {table.title(index)} looks more like one. Set data.label to settle it."
            for index in likely[:1]
        ]


def count_index_columns(table: RawTable) -> int:
    """Those at the left that name the rows, as pandas and R save them: without a name, or as plain line numbers."""
    if table.n_index_columns or table.image_shape or (table.lines is None and table.names is None):
        return table.n_index_columns
    if table.names is None:
        first = Coded.of(table.columns[0][:_ROWS_JUDGED])
        numbers = [first.names[code] for code in first.codes if code >= 0]
        counts = (list(map(str, range(start, start + len(first.codes)))) for start in (0, 1))
        return int(len(numbers) >= _FEWEST_ROWS and len(table.columns) > 1 and numbers in counts)
    n_unnamed = next((at for at, name in enumerate(table.names) if not _NO_NAME.fullmatch(name)), 0)
    return n_unnamed if table.lines is not None or table.names[0] else 0  # arrays have no names at all


def _refuse_label_first(table: RawTable, first: int, features: list[int]) -> None:
    """In a table without a header, a first column may be the label if it has few values, and is unlike all others."""
    rows = np.unique(np.linspace(0, table.n_rows - 1, _ROWS_JUDGED).astype(int))

    def shares(index: int) -> dict[float | str, float]:
        coded = Coded.of(table.columns[index].take(rows))
        counts = np.bincount(coded.codes + 1, minlength=len(coded.names) + 1)[1:] / len(rows)
        values = (float(name) if re.fullmatch(r"[-+]?\d+(\.\d*)?(e[-+]\d+)?", name) else name for name in coded.names)
        return dict(zip(values, counts, strict=True))

    def is_words(values: dict[float | str, float]) -> bool:
        return not any(isinstance(value, float) or is_number(value) for value in values)

    own = shares(first)
    if first not in features or len(rows) < _FEWEST_ROWS or not 2 <= len(own) <= len(rows) / 2:
        return
    whole = [value for value in own if isinstance(value, float) and value.is_integer()]
    is_coded = len(whole) == len(own) and -1 <= min(whole) <= 1 and max(whole) <= 2 * len(own)
    if is_words(shares(len(table.columns) - 1)) or not (is_coded or is_words(own)):
        return
    others = map(shares, [index for index in features if index != first][:_COLUMNS_JUDGED])
    if not any(sum(min(share, other.get(value, 0)) for value, share in own.items()) > _ALIKE for other in others):
        raise InputError(
            f"{table.origin} has no header, and its label may be in column {first} or in the last. "
            f"Set data.label = {first} or data.label = -1; sweeps curriculum takes it as --label."
        )


def _names_label(spec: DataSpec) -> bool:
    return spec.label is not None or spec.one_hot_labels is not None


def _label_columns(table: RawTable, spec: DataSpec) -> list[int]:
    width = len(table.columns)
    if isinstance(spec.one_hot_labels, int):
        if spec.one_hot_labels >= width:
            raise InputError(f"data.one_hot_labels is {spec.one_hot_labels}, but {table.origin} has {width} columns.")
        labels = list(range(width - spec.one_hot_labels, width))
    elif spec.one_hot_labels:
        labels = [table.find_one(wanted, "data.one_hot_labels") for wanted in spec.one_hot_labels]
    elif spec.label is not None:
        labels = [table.find_one(spec.label, "data.label")]
    else:
        labels = [width - 1 if table.label is None else table.label]
    if table.fixed_label and table.label not in labels:
        raise InputError(f"{table.origin} keeps its labels apart from its features. Remove data.label.")
    return labels


def _count_one_hot(table: RawTable) -> int:
    """How many last columns have exactly one 1 in each row between them; 0 if there is no such run."""
    total = np.zeros(table.n_rows, np.int64)
    for count in range(1, len(table.columns)):
        try:
            total += _flags(table, len(table.columns) - count)
        except (InputError, pa.ArrowException):
            break
        if total.max() > 1:
            break
        if total.min() == 1:
            return count
    return 0


def _flags(table: RawTable, index: int) -> np.ndarray:
    column = table.columns[index]
    if not isinstance(column, np.ndarray):
        coded = Coded.of(column)
        words = {"true": "1", "false": "0"}
        names = [words.get(name.lower(), name.replace(",", ".")) for name in coded.names]
        column = parse_numbers(pa.array([*names, ""], pa.large_string()), ".", [])[0][coded.codes]
    if (wrong := (column != 0) & (column != 1)).any():
        raise InputError(f"{table.place(int(wrong.argmax()), index)}: a column of data.one_hot_labels must be 0 or 1.")
    return column == 1
