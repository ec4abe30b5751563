"""The spec's table `[data]`. The docstrings of its keys are published in the manual and in the JSON Schema."""

import codecs
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    InstanceOf,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from sweeps.common.uris import bare_location, is_uri
from sweeps.spec.section import Count, Label, Labels, Section, Sides, is_whole, listed

PATH_KEYS = ("source", "test", "label_file", "test_label_file")
DEFAULT_TEST = 0.4
MAX_CLASSES = 10_000


def is_named_source(place: str) -> bool:
    """Whether the text is `digits` or `openml:ID`, and so no path."""
    return place.casefold() == "digits" or place.casefold().startswith("openml:")


def _column(value: Any) -> Any:
    if isinstance(value, str) or is_whole(value):
        return value
    raise ValueError(f"must be a column's name or its index from 0, not {value!r}")


def _places(value: Any) -> str | list[str] | None:
    """A path or a list of paths as text; None for anything else."""
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return None
    places = [os.fspath(item) for item in items]
    if not places or not all(place.strip() for place in places):
        raise ValueError("is empty: name a file")
    return places if items is value else places[0]


def locate(place: str, base: Path) -> str:
    if is_uri(place) or is_named_source(place):
        return place
    path = (base / os.path.expanduser(place)).absolute()  # noqa: PTH111 (Path.expanduser raises on "~name.csv")
    is_glob_of_folders = place.endswith("/") and re.search(r"[*?[]", place)
    return f"{path}/" if is_glob_of_folders else str(path)


ColumnKey = Annotated[str | int, BeforeValidator(_column)]
ColumnKeys = Annotated[list[ColumnKey], BeforeValidator(listed, json_schema_input_type=str | int | list[str | int])]
Format = Literal[
    "text", "xlsx", "parquet", "arrow", "jsonl", "arff", "libsvm", "npz", "npy", "mat", "hdf5", "safetensors", "idx"
]


class InMemory:
    """Test rows given from Python. Unlike a DataFrame, this can be compared with a number."""

    def __init__(self, rows: Any) -> None:
        self.rows = rows


def _in_memory(value: Any) -> Any:
    """A DataFrame or (X, y), as such; None for anything else."""
    if hasattr(value, "columns") and hasattr(value, "iloc"):
        return value
    pair = isinstance(value, list | tuple) and len(value) == 2
    return (
        tuple(value)
        if pair and all(hasattr(part, "shape") or isinstance(part, list | tuple) for part in value)
        else None
    )


class DataSpec(Section):
    """Where the rows come from, how to read them and how to split them.

    A column is given by its name, or by its index from 0; -1 is the last. Paths are relative to the spec file.
    """

    source: Any = None
    """A file, a folder, a URI, `"digits"` or `"openml:ID"`. A list or a glob pools several files. From Python, it may
    be a DataFrame or a pair `(X, y)`. It is required unless every learner is a function in `run` or `step`."""
    label: ColumnKey | None = None
    """The column that holds the label. By default it is the last."""
    one_hot_labels: int | list[str | int] | None = None
    """Label columns of 0 and 1: a list of them, or how many last columns they are. The classes take the columns'
    names, or else 0, 1 and so on."""
    label_file: str | list[str] | None = None
    """A file of labels for each file of rows: text with one label a line, an array, or a table of one column."""
    class_names: list[Label] | None = None
    """New names for the labels, in the labels' sorted order."""
    classes: Labels | None = None
    """The classes to keep, in this order. By default all are kept, in sorted order. Without a `source`, it names the
    classes of your own training code, or gives their number."""

    test: float | str | list[str] | InstanceOf[InMemory] = DEFAULT_TEST
    """The test rows: a fraction of the rows, one or more files, or 0 for none. A source that has its own split keeps
    it unless this key is set."""
    split: Literal["latest", "random"] | None = None
    """Whether the test rows are the latest ones or a random sample. The default is `"latest"` in a `sample-order` sweep
    with `time`, and `"random"` otherwise."""
    test_label_file: str | list[str] | None = None
    """The files of labels for the files in `test`."""
    train_per_class: Count | None = None
    """Training rows for each class, in place of a fraction. Without `test_per_class`, the rest are test rows."""
    test_per_class: Count | None = None
    """Test rows for each class, in place of a fraction. Without `train_per_class`, the rest are training rows."""
    group: ColumnKey | None = None
    """A column, such as a patient's id. Rows with the same value stay on one side of every split."""
    group_pattern: str | None = None
    """The group of an image, as a regular expression on its file name. The first capturing group is the value."""

    domain: ColumnKey | None = None
    """The column that names each row's domain."""
    domain_by_file: bool = False
    """Each file or folder of `source` is one domain. Give one test file for each domain, or one for all."""
    domains: list[Label] | None = None
    """The names of the tasks that your own training code learns. It replaces `source`."""
    time: ColumnKey | None = None
    """A column of numbers or dates by which the rows are sorted. Ties keep the file's order."""

    columns: ColumnKeys | None = None
    """The feature columns. By default they are all columns that no other key names."""
    drop: ColumnKeys = []
    """Columns to leave out."""
    text: ColumnKeys = []
    """Columns of sentences to learn from. By default, sentences are used only if there are no other features."""
    text_columns: ColumnKeys = []
    """Columns that hold categories, even if they look like numbers or ids."""
    missing: Literal["impute", "drop"] = "impute"
    """Whether to impute missing features, or to drop each row that lacks a feature, label, group, domain or time."""
    missing_values: Labels = []
    """More values that mean a missing feature. An empty cell, `?`, `NA`, `N/A`, `#N/A`, `NaN` and `null` always do."""

    format: Format | None = None
    """The file format. By default it follows from the extension."""
    sheet: str | None = None
    """The sheet of a workbook. By default it is the only sheet with content."""
    header: bool | None = None
    """Whether the first row holds the columns' names. By default this is inferred."""
    skip_rows: Annotated[int, Field(ge=0)] | None = None
    """The number of lines above the table. By default it is inferred."""
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    """One character, `"tab"` or `"space"`. By default it is inferred."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. By default it is inferred. The other mark, a space or an apostrophe may separate thousands."""
    encoding: str = "utf-8-sig"
    """The encoding of text files, such as `"cp1252"`. The default reads UTF-8, with or without a byte order mark."""

    image_shape: Sides | None = None
    """`[height, width]`, if each row holds the pixels of an image, line by line. One number means a square."""
    channels: Literal["first", "last"] | None = None
    """How rows of pixels hold their colours: `"first"` for three planes, as in CIFAR, or `"last"` for pixel by pixel.
    By default this is inferred."""
    color: bool | None = None
    """Whether images keep their colours. By default they do, unless `features.hog` is on."""

    @model_validator(mode="before")
    @classmethod
    def _count_classes(cls, values: Any) -> Any:
        """Without a source, a number of classes stands for their indices."""
        if isinstance(values, dict) and values.get("source") is None and is_whole(values.get("classes")):
            if (count := values["classes"]) > MAX_CLASSES:
                raise ValueError(f"classes is {count:,}; the limit is {MAX_CLASSES:,}")
            return values | {"classes": list(range(count))}
        return values

    @field_validator("source", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _check_source(cls, value: Any) -> Any:
        if (rows := _places(value) or _in_memory(value)) is not None or value is None:
            return rows
        raise ValueError("must be a file, a list of files, a folder, 'digits', 'openml:ID', a DataFrame or (X, y)")

    @field_validator("test", "label_file", "test_label_file", mode="before")
    @classmethod
    def _check_files(cls, value: Any, info: ValidationInfo) -> Any:
        if (places := _places(value)) is not None:
            return places
        if info.field_name != "test":
            if value is None:
                return None
            raise ValueError(f"must be a file or a list of files, not {value!r}")
        if (rows := _in_memory(value)) is not None:
            return InMemory(rows)
        if (is_whole(value) or isinstance(value, float)) and 0 <= value < 1:
            return float(value)
        raise ValueError(f"must be a fraction below 1 (such as 0.4), a file, a list of files or 0, not {value!r:.80}")

    @field_validator("one_hot_labels", mode="before")
    @classmethod
    def _check_one_hot(cls, value: Any) -> Any:
        if isinstance(value, list | tuple | range) and len(value) > 1:
            return [_column(column) for column in value]
        if value is None or (is_whole(value) and value > 1):
            return value
        raise ValueError(f"must be a list of two or more columns, or how many last columns they are, not {value!r}")

    @field_validator("separator", mode="before", json_schema_input_type=str | None)
    @classmethod
    def _spell_separator(cls, value: Any) -> Any:
        spellings = {"tab": "\t", "\\t": "\t", "space": " "}
        if isinstance(value, str) and value in {'"', "\n", "\r"}:
            raise ValueError(f"cannot be {value!r}")
        return spellings.get(value.casefold(), value) if isinstance(value, str) else value

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, value: str) -> str:
        try:
            "".encode(value)
        except LookupError:
            raise ValueError(f"{value!r} is no text encoding. Common ones: utf-8, cp1252, utf-16") from None
        return "utf-8-sig" if codecs.lookup(value).name == "utf-8" else value

    @field_validator("group_pattern")
    @classmethod
    def _check_pattern(cls, value: str | None) -> str | None:
        try:
            re.compile(value or "")
        except re.error as error:
            raise ValueError(f"is no regular expression: {error}") from None
        return value

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        for keys in (("label", "one_hot_labels", "label_file"), ("group", "group_pattern")):
            if len(given := [key for key in keys if getattr(self, key) is not None]) > 1:
                raise ValueError(f"set only one of {' and '.join(given)}")
        if self.domain is not None and self.domain_by_file:
            raise ValueError("set only one of domain and domain_by_file")
        if self.domains is not None and self.source is not None:
            raise ValueError("domains takes the place of source. For the domains of your rows, set domain")
        if self.classes is not None and len(self.classes) < 2:
            raise ValueError("classes must name at least two classes")
        if self.test == 0 and self.test_per_class:
            raise ValueError("test_per_class asks for test rows, but test = 0 asks for none")
        if (
            (self.train_per_class or self.test_per_class)
            and not self.has_own_test
            and self.test not in (0, DEFAULT_TEST)
        ):
            raise ValueError("split either by a fraction (test) or by rows (train_per_class, test_per_class)")
        if self.test_label_file and not (self.test_files and self.label_file):
            raise ValueError("test_label_file needs label_file, and a file in test")
        return self

    @field_serializer(*PATH_KEYS, when_used="json")
    def _describe(self, value: Any) -> Any:
        value = value.rows if isinstance(value, InMemory) else value
        if isinstance(value, str):
            return bare_location(value)
        if isinstance(value, list):
            return [bare_location(place) for place in value]
        if isinstance(value, tuple):
            return "arrays in memory"
        return "a DataFrame in memory" if hasattr(value, "iloc") else value

    @property
    def in_memory(self) -> bool:
        """Whether the source is a DataFrame or a pair of arrays."""
        return not isinstance(self.source, str | list | None)

    @property
    def test_files(self) -> list[str]:
        """The files in `test`; none where it is a fraction, or in memory."""
        return [] if isinstance(self.test, float | InMemory) else listed(self.test)

    @property
    def has_own_test(self) -> bool:
        """Whether the test rows come apart from the source, and are not split from it."""
        return not isinstance(self.test, float)

    def located(self, base: Path) -> Self:
        """The same spec with every relative path made absolute against `base`."""
        changes: dict[str, Any] = {}
        for key in PATH_KEYS:
            if isinstance(value := getattr(self, key), str):
                changes[key] = locate(value, base)
            elif isinstance(value, list):
                changes[key] = [locate(place, base) for place in value]
        return self.model_copy(update=changes)
