"""The spec's table `[features]`. The docstrings of its keys are published in the manual and in the JSON Schema."""

import itertools
import json
import math
import os
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from sweeps.common.nested import flattened
from sweeps.spec.section import Count, Section, Sides

MAX_SETTINGS = 1000
# TOML has no null, so `false` turns a step off. For each step: what may be written, and the value that it stands for.
SWITCHES: dict[str, list[tuple[bool | int, Any]]] = {
    "divide": [(False, 1.0)],
    "resize": [(False, None)],
    "hog": [(True, {}), (False, None)],
    "ngrams": [(False, None)],
    "network": [(False, None)],
    "pca": [(False, None), (0, None)],
}
_REPLACED_BY_A_NETWORK = ("hog", "ngrams")

Share = Literal["none", "some", "only"]


def share_of(flags: list[bool]) -> Share:
    if not any(flags):
        return "none"
    return "only" if all(flags) else "some"


class HogSpec(Section):
    """Histograms of oriented gradients, as scikit-image's `hog` computes them."""

    orientations: Annotated[int, Field(ge=1, le=360)] = 9
    """The number of orientation bins."""
    cell: Sides = [4, 4]
    """The height and width of a cell, in pixels."""
    block: Sides = [2, 2]
    """The height and width of a block, in cells."""


class FeatureSpec(Section):
    """The steps that turn rows into features, in the order in which they apply. `false` turns a step off."""

    divide: Annotated[float, Field(gt=0)] | None = None
    """A constant divisor. The default is 255 for image files and 1 for tables. For rows of pixels, it is the least of
    1, 16, 255, 1023, 4095, 16383 and 65535 that holds their values."""
    resize: Sides | None = None
    """`[height, width]` that images are resized to, bilinearly. The default is 32 × 32 for a folder with mixed sizes
    or with more than 4,096 pixels an image, and the model's own size for a pretrained model."""
    hog: HogSpec | None = None
    """`true` or a table computes HOG features of images."""
    ngrams: Annotated[int, Field(ge=2)] | None = None
    """The number of features that a text's character n-grams are hashed to. The default is 2,048."""
    network: Annotated[str, Field(min_length=1)] | None = None
    """A pretrained model for images or text, whose frozen output becomes the features: its name on Hugging Face, or
    its folder. It replaces `hog` and `ngrams`."""
    scale: Literal["none", "standard", "minmax"] | None = None
    """How features are scaled. The default is `"standard"` for tables, and `"none"` for images and text. One-hot
    columns are never scaled."""
    pca: Count | None = None
    """The number of principal components to keep. By default there is no PCA."""
    fit: Literal["so-far", "all"] = "so-far"
    """The rows that imputing, scaling and PCA are fitted on: those that the learner has been given so far, or all
    training rows."""
    grid: dict[str, list[Any]] = {}
    """Lists of values for the keys above, such as `{ hog.cell = [4, 8], pca = [false, 50] }`. Every combination
    runs."""

    @field_validator(*SWITCHES, mode="before")
    @classmethod
    def _read_switches(cls, value: Any, info: ValidationInfo) -> Any:
        for written, meant in SWITCHES[str(info.field_name)]:
            if type(value) is type(written) and value == written:  # False equals 0
                return meant
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @field_validator("grid", mode="before", json_schema_input_type=dict[str, Any])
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
