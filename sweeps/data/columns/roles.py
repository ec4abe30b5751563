"""Which columns are the label and the features, and which describe a row in another way."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sweeps.data.columns.cells import MISSING_NUMBER, is_number, is_text, parse_numbers
from sweeps.data.columns.labels import Coded
from sweeps.data.table import RawTable, folded
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

ASIDE = ("group", "domain", "time")  # the keys that name a column which is neither label nor feature
LABEL_NAMES = {"label", "labels", "class", "target", "y", "category", "species"}
LABEL_WORD = re.compile(r"(?i)(^|[\W_])(labels?|class|target|species)($|[\W_])")  # within a longer name
_NO_NAME = re.compile(r"|Unnamed: [0-9.]+|\.\.\.1")  # the last two as pandas and readr save them a second time
_FEWEST_ROWS, _ROWS_JUDGED, _COLUMNS_JUDGED = 6, 2000, 200
_MOST_CODES = 10  # beyond it, a last column of numbers that follows a column of words may be a score
_ALIKE = 0.75  # the overlap of two columns' histograms


@dataclass(frozen=True)
class Roles:
    """Column indices by role. Several label columns are one-hot."""

    labels: list[int]
    aside: dict[str, int]  # by their keys in `ASIDE`
    features: list[int]
    categories: set[int]  # those of the features that the spec calls so
    sentences: set[int]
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
        sentences, categories = listed("text"), listed("text_columns")
        clashes += ["text"] * bool(sentences.intersection(labels))
        if clashes := clashes + ["drop"] * bool(dropped.intersection(labels) and not _names_label(spec)):
            raise InputError(
                f"data.{clashes[0]} names {table.title(labels[-1])}, which is the label. Set data.label to another."
            )
        chosen = set(range(len(table.columns))) if spec.columns is None else listed("columns")
        chosen -= dropped | {*labels, *aside.values()}
        if twice := sentences & (dropped | categories):
            raise InputError(f"data.text names {table.title(min(twice))}, and so does data.drop or data.text_columns.")
        chosen |= sentences
        unnamed = chosen - categories - sentences
        index = [at for at in range(count_index_columns(table)) if spec.columns is None and at in unnamed]
        features = sorted(chosen.difference(index))
        if not _names_label(spec) and table.label is None and features:
            _refuse_other_label(table, features, set(table.class_names) - dropped - {*labels, *aside.values()})
            if not table.names:
                _refuse_label_first(table, features[0] if index else 0, features)
        if not features:
            raise InputError(f"{table.origin} has no feature columns left. Check data.columns and data.drop.")
        return cls(labels, aside, features, categories, sentences, index)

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


def _refuse_other_label(table: RawTable, features: list[int], declared: set[int]) -> None:
    """The label is the last column by default. Ask for it where another column looks more like one."""
    last = len(table.columns) - 1
    names = [folded(name) for name in table.names or ()]
    rivals = sorted(declared)
    if not rivals and LABEL_NAMES.intersection(names[-1:]):
        return
    if count := _count_one_hot(table):
        raise InputError(
            f"The last {count} columns of {table.origin} look like one-hot labels. If so, set data.one_hot_labels = "
            f"{count}. If the last alone is the label, set data.label = -1."
        )
    label_names = LABEL_NAMES - {"y"} if "x" in names else LABEL_NAMES
    rivals += [index for index in features if names and names[index] in label_names]
    rivals += _words_before_a_score(table, features)
    if rivals:
        keys = [repr(table.names[at]) if table.names else str(at) for at in (rivals[0], last)]
        raise InputError(
            f"The label of {table.origin} may be in {table.title(rivals[0])} or in the last, {table.title(last)}. "
            f"Set data.label = {keys[0]} or data.label = {keys[1]}; sweeps curriculum takes it as --label."
        )


def _words_before_a_score(table: RawTable, features: list[int]) -> list[int]:
    """The columns of a few words that may be the label, if the last column has numbers that may be no classes."""
    last = len(table.columns) - 1
    values = _sampled(table, last).names
    if len(values) < 3 or not all(map(is_number, values)):
        return []
    counts_classes = all(value.isdecimal() for value in values) and min(map(int, values)) <= 1
    if counts_classes and table.names and len(values) <= _MOST_CODES:
        return []
    suspects = [index for index in features if index == last - 1 or not counts_classes]
    return [index for index in suspects[::-1] if is_text(table.columns[index]) and _has_few_words(table, index)]


def _has_few_words(table: RawTable, index: int) -> bool:
    coded = _sampled(table, index)
    words = [name for name in coded.names if name.lower() not in MISSING_NUMBER]
    return 2 <= len(words) <= len(coded.codes) / 2 and not any(map(is_number, words))


def _sampled(table: RawTable, index: int) -> Coded:
    """A column's values in rows from all over the table. A column of lists or images has none."""
    rows = np.unique(np.linspace(0, table.n_rows - 1, _ROWS_JUDGED).astype(int))
    column = table.columns[index]
    if isinstance(column, pa.Array) and pa.types.is_nested(column.type):
        return Coded([], np.full(len(rows), -1))
    return Coded.of(column.take(rows))


def _refuse_label_first(table: RawTable, first: int, features: list[int]) -> None:
    """In a table without a header, a first column may be the label if it has few values, and is unlike all others."""
    n_rows = min(table.n_rows, _ROWS_JUDGED)

    def shares(index: int) -> dict[float | str, float]:
        coded = _sampled(table, index)
        counts = np.bincount(coded.codes + 1, minlength=len(coded.names) + 1)[1:] / n_rows
        values = (float(name) if re.fullmatch(r"[-+]?\d+(\.\d*)?(e[-+]\d+)?", name) else name for name in coded.names)
        return dict(zip(values, counts, strict=True))

    def is_words(values: dict[float | str, float]) -> bool:
        return not any(isinstance(value, float) or is_number(value) for value in values)

    own = shares(first)
    if first not in features or n_rows < _FEWEST_ROWS or not 2 <= len(own) <= n_rows / 2:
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
            return count if count > 1 else 0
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
