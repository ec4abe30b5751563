"""What is concluded from a sweep's tables. The terminal, the report and MLflow each show this, and nothing else."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, field_validator

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Cell = str | int | float | None


class Column(BaseModel):
    """`percent` cells hold fractions: they are shown as percentages, and exported to CSV as they are."""

    title: str
    style: Literal["text", "integer", "number", "percent"] = "text"


class Table(BaseModel):
    name: str  # a file name: never a user's text
    title: str
    columns: list[Column]
    rows: list[list[Cell]]
    caption: str = ""
    in_terminal: bool = False


class Curve(BaseModel):
    steps: list[int]
    values: list[float]


class Run(BaseModel):
    """One line of MLflow's runs table: a configuration, or one of its notable orders."""

    name: str  # unique within the sweep
    config: str
    role: Literal["configuration", "curriculum", "fixed", "best", "worst", "trial"]
    params: dict[str, str] = {}
    metrics: dict[str, float] = {}
    curves: dict[str, Curve] = {}

    @field_validator("metrics")
    @classmethod
    def _drop_unknown(cls, metrics: dict[str, float]) -> dict[str, float]:
        return {name: value for name, value in metrics.items() if math.isfinite(value)}


class Summary(BaseModel):
    """An analysis as it is kept in summary.json, so that a rerun need not repeat it."""

    state: str  # of the results that it describes
    findings: list[str]
    tables: list[Table]
    runs: list[Run]
    files: list[str]  # the report, figures and tables, relative to the results folder


@dataclass(frozen=True)
class Plot:
    name: str  # a file name: never a user's text
    title: str
    caption: str
    draw: Callable[[], "Figure"]  # called under the report's style, one figure at a time


@dataclass
class Analysis:
    """The answer to one question, or to all."""

    findings: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)

    def extend(self, other: "Analysis") -> None:
        """Append another answer. Runs of one name become one."""
        self.findings += other.findings
        self.tables += other.tables
        self.plots += other.plots
        runs = {run.name: run for run in self.runs}
        for run in other.runs:
            if (known := runs.setdefault(run.name, run)) is not run:
                known.params |= run.params
                known.metrics |= run.metrics
                known.curves |= run.curves
        self.runs = list(runs.values())
