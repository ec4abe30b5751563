"""What every table of a spec has in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from sweeps.errors import did_you_mean

Label = str | int | float


class Section(BaseModel):
    """A table whose unknown keys are errors, and whose values are never coerced (`true` is no count)."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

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
