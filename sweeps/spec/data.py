"""The spec's `[data]` and `[features]` tables."""

import codecs
import itertools
import json
import math
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    InstanceOf,
    ValidationError,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from sweeps.common.nested import flattened
from sweeps.common.uris import bare_location, is_uri
from sweeps.spec.section import Label, Section, listed

PATH_KEYS = ("source", "test", "label_file", "test_label_file")
DEFAULT_TEST = 0.4
MAX_SETTINGS = 1000
MAX_CLASSES = 10_000
_REPLACED_BY_A_NETWORK = ("hog", "ngrams")


def is_named_source(place: str) -> bool:
    """Whether the text is `digits` or `openml:ID`, and so no path."""
    return place.casefold() == "digits" or place.casefold().startswith("openml:")


def _whole(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _column(value: Any) -> Any:
    if isinstance(value, str) or _whole(value):
        return value
    raise ValueError(f"must be a column's name or its index from 0, not {value!r}")


def _sides(value: Any) -> Any:
    sides = [value, value] if _whole(value) else listed(value)
    if isinstance(sides, list) and len(sides) == 2 and all(_whole(side) and side > 0 for side in sides):
        return sides
    raise ValueError(f"must be [height, width], or one positive whole number for both, not {value!r}")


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
ColumnKeys = Annotated[list[ColumnKey], BeforeValidator(listed)]
Sides = Annotated[list[int], BeforeValidator(_sides)]
Format = Literal[
    "text", "xlsx", "parquet", "arrow", "jsonl", "arff", "libsvm", "npz", "npy", "mat", "hdf5", "safetensors", "idx"
]
Count = Annotated[int, Field(ge=1)]
Share = Literal["none", "some", "only"]


def share_of(flags: list[bool]) -> Share:
    if not any(flags):
        return "none"
    return "only" if all(flags) else "some"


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
    """Where the rows come from, how to read them and how to split them."""

    source: Any = None
    label: ColumnKey | None = None
    one_hot_labels: int | list[str | int] | None = None
    label_file: str | list[str] | None = None
    class_names: list[Label] | None = None
    classes: Annotated[list[Label], BeforeValidator(listed)] | None = None

    test: float | str | list[str] | InstanceOf[InMemory] = DEFAULT_TEST
    split: Literal["latest", "random"] | None = None
    test_label_file: str | list[str] | None = None
    train_per_class: Count | None = None
    test_per_class: Count | None = None
    group: ColumnKey | None = None
    group_pattern: str | None = None

    domain: ColumnKey | None = None
    domain_by_file: bool = False
    domains: list[Label] | None = None
    time: ColumnKey | None = None

    columns: ColumnKeys | None = None
    drop: ColumnKeys = []
    text: ColumnKeys = []
    text_columns: ColumnKeys = []
    missing: Literal["impute", "drop"] = "impute"
    missing_values: Annotated[list[Label], BeforeValidator(listed)] = []

    format: Format | None = None
    sheet: str | None = None
    header: bool | None = None
    skip_rows: Annotated[int, Field(ge=0)] | None = None
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"

    image_shape: Sides | None = None
    channels: Literal["first", "last"] | None = None
    color: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _count_classes(cls, values: Any) -> Any:
        """Without a source, a number of classes stands for their indices."""
        if isinstance(values, dict) and values.get("source") is None and _whole(values.get("classes")):
            if (count := values["classes"]) > MAX_CLASSES:
                raise ValueError(f"classes is {count:,}; the limit is {MAX_CLASSES:,}")
            return values | {"classes": list(range(count))}
        return values

    @field_validator("source")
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
        if (_whole(value) or isinstance(value, float)) and 0 <= value < 1:
            return float(value)
        raise ValueError(f"must be a fraction below 1 (such as 0.4), a file, a list of files or 0, not {value!r:.80}")

    @field_validator("one_hot_labels", mode="before")
    @classmethod
    def _check_one_hot(cls, value: Any) -> Any:
        if isinstance(value, list | tuple | range) and len(value) > 1:
            return [_column(column) for column in value]
        if value is None or (_whole(value) and value > 1):
            return value
        raise ValueError(f"must be a list of two or more columns, or how many last columns they are, not {value!r}")

    @field_validator("separator", mode="before")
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


class HogSpec(Section):
    """Histograms of oriented gradients. `cell` is in pixels, `block` in cells."""

    orientations: Annotated[int, Field(ge=1, le=360)] = 9
    cell: Sides = [4, 4]
    block: Sides = [2, 2]


class FeatureSpec(Section):
    """The steps from rows to features, in the order in which they apply."""

    divide: Annotated[float, Field(gt=0)] | None = None
    resize: Sides | None = None
    hog: HogSpec | None = None
    ngrams: Annotated[int, Field(ge=2)] | None = None
    network: Annotated[str, Field(min_length=1)] | None = None
    scale: Literal["none", "standard", "minmax"] | None = None
    pca: Count | None = None
    fit: Literal["so-far", "all"] = "so-far"
    grid: dict[str, list[Any]] = {}

    @field_validator("divide", "resize", "hog", "ngrams", "network", "pca", mode="before")
    @classmethod
    def _read_switches(cls, value: Any, info: ValidationInfo) -> Any:
        """TOML has no null, so `false` turns a step off."""
        if value is False or (info.field_name == "pca" and _whole(value) and value == 0):
            return 1.0 if info.field_name == "divide" else None
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return {} if value is True and info.field_name == "hog" else value

    @field_validator("grid", mode="before")
    @classmethod
    def _flatten_grid(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if "grid" in value:
            raise ValueError("cannot hold another grid")
        for key, values in (grid := flattened(value)).items():
            if not (isinstance(values, list | tuple | range) and values):
                raise ValueError(f"{key} must be a list of values to try, not {values!r}")
        return {key: list(values) for key, values in grid.items()}

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        for key in _REPLACED_BY_A_NETWORK:
            if getattr(self, key) and self.network and "network" not in self.grid:
                raise ValueError(
                    f'set only one of {key} and network. To compare them, set grid.network = [false, "MODEL"]'
                )
        if (size := math.prod(map(len, self.grid.values()))) > MAX_SETTINGS:
            raise ValueError(f"grid has {size:,} settings; the limit is {MAX_SETTINGS:,}")
        seen: dict[str, str] = {}
        for name, setting in self.settings() if self.grid else ():
            if (key := setting.model_dump_json()) in seen:
                raise ValueError(f"grid repeats a setting: {seen[key]} and {name}")
            seen[key] = name
        return self

    def settings(self) -> list[tuple[str, "FeatureSpec"]]:
        """Each point of the grid, with a short name.

        >>> [name for name, _ in FeatureSpec(grid={"hog": {"cell": [4, [8, 6]]}, "pca": [20]}).settings()]
        ['hog.cell=4, pca=20', 'hog.cell=8x6, pca=20']
        """
        if not self.grid:
            return [("", self)]
        return [self._setting(point) for point in self.grid_points()]

    def grid_points(self) -> list[dict[str, Any]]:
        """Each setting's value of each key of the grid."""
        points = [dict(zip(self.grid, values, strict=True)) for values in itertools.product(*self.grid.values())]
        if any(self.grid.get("network", ())):  # it runs once for all settings of the steps that it replaces
            points = list({repr(point): point for point in map(_without_replaced_steps, points)}.values())
        return points

    @property
    def networks(self) -> Share:
        """How many of the settings have one."""
        return share_of([bool(name) for name in self.grid.get("network", [self.network])])

    @property
    def uses_pixels(self) -> bool:
        """Whether some setting takes images as they are, with neither HOG nor a network."""
        return any(not (setting.hog or setting.network) for _, setting in self.settings())

    def _setting(self, point: dict[str, Any]) -> tuple[str, "FeatureSpec"]:
        name = ", ".join(f"{key}={_short(value)}" for key, value in point.items())
        values = self.model_dump(exclude={"grid"})
        for key, value in sorted(point.items()):
            if key.startswith("hog."):
                base = values["hog"] if isinstance(values["hog"], dict) else {}
                values["hog"] = {**base, key.removeprefix("hog."): value}
            else:
                values[key] = value
        if point.get("network"):
            values |= dict.fromkeys(_REPLACED_BY_A_NETWORK)
        try:
            return name, FeatureSpec.model_validate(values)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise ValueError(f"grid: {name}: {reason}") from None


def _without_replaced_steps(point: dict[str, Any]) -> dict[str, Any]:
    replaced = _REPLACED_BY_A_NETWORK if point["network"] else ()
    return {key: value for key, value in point.items() if key.partition(".")[0] not in replaced}


def _short(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "x".join(map(str, value))
    if isinstance(value, dict):
        return "(" + " ".join(f"{key}={_short(item)}" for key, item in value.items()) + ")"
    return value if isinstance(value, str) else json.dumps(value, default=str)
