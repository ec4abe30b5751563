"""What every table of a spec has in common."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from sweeps.errors import did_you_mean


class Section(BaseModel):
    """A table whose unknown keys are errors, and whose values are never coerced (`true` is no count)."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {key!r}. {did_you_mean(str(key), cls.model_fields)}")
        return values


def listed(value: Any) -> Any:
    """One item stands for a list of one."""
    if isinstance(value, tuple | range):
        return list(value)
    return [value] if isinstance(value, str | int | float) else value


def is_whole(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _sides(value: Any) -> Any:
    sides = [value, value] if is_whole(value) else listed(value)
    if isinstance(sides, list) and len(sides) == 2 and all(is_whole(side) and side > 0 for side in sides):
        return sides
    raise ValueError(f"must be [height, width], or one positive whole number for both, not {value!r}")


Count = Annotated[int, Field(ge=1)]
Label = str | int | float
Labels = Annotated[list[Label], BeforeValidator(listed, json_schema_input_type=Label | list[Label])]
Sides = Annotated[list[int], BeforeValidator(_sides, json_schema_input_type=Count | list[Count])]
