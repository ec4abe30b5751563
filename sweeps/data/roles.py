"""Which columns are the label and the features, and which describe a row in another way."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sweeps.data.cells import is_number, parse_numbers
from sweeps.data.labels import Coded
from sweeps.data.table import RawTable, folded
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

ASIDE = ("group", "domain", "time")  # the keys that name a column which is neither label nor feature
_LABEL_NAMES = {"label", "labels", "class", "target", "y", "category", "species"}


@dataclass(frozen=True)
class Roles:
    """Column indices by role. Several label columns are one-hot."""

    labels: list[int]
    aside: dict[str, int]  # by their keys in `ASIDE`
    features: list[int]
    text: set[int]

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
        features = sorted(chosen - dropped - {*labels, *aside.values()})
        if not features:
            raise InputError(f"{table.origin} has no feature columns left. Check data.columns and data.drop.")
        return cls(labels, aside, features, listed("text_columns"))

    def read_labels(self, table: RawTable) -> Coded:
        """A table's labels. One-hot columns give their names, or their positions where there is no header."""
        if len(self.labels) == 1:
            return Coded.of(table.columns[self.labels[0]])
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
        if _names_label(spec) or table.label is not None or _LABEL_NAMES.intersection(names[-1:]):
            return []
        if len(classes) == 2 and (count := _count_one_hot(table)):
            return [f"The last {count} columns look like one-hot labels. If so, set data.one_hot_labels = {count}."]
        likely = [index for index in self.features if names and names[index] in _LABEL_NAMES]
        if 0 in self.features and all(map(is_number, classes)):
            start = Coded.of(table.columns[0][:100]).names
            likely += [0] if start and not any(map(is_number, start)) else []
        return [
            f"The label is the last column, but {table.title(index)} looks more like one. Set data.label to settle it."
            for index in likely[:1]
        ]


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
