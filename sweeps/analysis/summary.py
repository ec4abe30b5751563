"""What is concluded from a sweep's tables. The terminal, the report and MLflow each show this, and nothing else."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, field_validator

from sweeps.analysis.scale import is_plain, showing_scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Cell = str | int | float | None
Style = Literal["text", "integer", "number", "percent", "deviation"]
GIVEN_ORDER = "Does the given order hurt?"
HOW_MUCH = "How much does order matter?"
WHICH_ORDER = "Which order should I use?"
WHICH_LEARNER = "Which learner is better?"
WHAT_IS_KEPT = "What is learnt, and what is forgotten?"
WHAT_IT_COSTS = "What does it cost?"
RULES = 4  # raise it when the same trials would get other verdicts, so that saved summaries are made anew


class Column(BaseModel):
    """`percent` cells hold fractions: they are shown as percentages, and exported to CSV as they are.

    A `deviation` belongs to the column before it, and is shown within that, behind a ±.
    """

    title: str
    style: Style = "text"


class Table(BaseModel):
    name: str  # a file name: never a user's text as it is
    title: str
    columns: list[Column]
    rows: list[list[Cell]]
    caption: str = ""
    in_terminal: bool = False  # and on the page's first screen
    unfolded: bool = False  # further down the page


class Curve(BaseModel):
    steps: list[int]
    values: list[float]


class Outcome(BaseModel):
    """What became of the planned trials of a sweep or a configuration."""

    n_planned: int = 0
    n_failed: int = 0
    n_missing: int = 0  # that have not run
    first_failure: str = ""

    @property
    def status(self) -> str:
        """In MLflow's words."""
        return "FAILED" if self.n_failed else "KILLED" if self.n_missing else "FINISHED"

    @property
    def sentences(self) -> list[str]:
        """What a reader must know, if some trials did not finish."""
        sentences = []
        if self.n_failed:
            sentences.append(f"{self.n_failed:,} of {self.n_planned:,} trials failed. The first: {self.first_failure}")
        if self.n_missing:
            sentences.append(f"{self.n_missing:,} of {self.n_planned:,} trials have not run.")
        if sentences:
            sentences.append("The numbers count finished trials only. The same command runs the rest.")
        return sentences


class Run(BaseModel):
    """One line of MLflow's runs table: a configuration, or one of its notable orders."""

    name: str  # unique within the sweep
    config: str
    role: Literal["configuration", "curriculum", "fixed", "best", "worst", "trial"]
    params: dict[str, str] = {}
    metrics: dict[str, float] = {}
    curves: dict[str, Curve] = {}
    outcome: Outcome = Outcome()
    rank: int | None = None  # among the configurations, from 1

    @field_validator("metrics")
    @classmethod
    def _drop_unknown(cls, metrics: dict[str, float]) -> dict[str, float]:
        return {name: value for name, value in metrics.items() if math.isfinite(value)}


class Summary(BaseModel):
    """An analysis as it is kept in summary.json, so that a rerun need not repeat it."""

    state: str  # of the results that it describes
    rules: int = 1
    answers: dict[str, str] = {}  # by question, with a line for each learner
    cautions: list[str] = []
    findings: list[str]  # the answers, the cautions, and then all else that was found
    tables: list[Table]
    runs: list[Run]
    outcome: Outcome = Outcome()
    files: list[str]  # the report, figures and tables, relative to the results folder
    orders: dict[str, str] = {}  # the file of each recommended order, with the name of its configuration


@dataclass(frozen=True)
class OrderFile:
    """A recommended order."""

    config: str
    table: Table

    @property
    def path(self) -> str:
        return f"orders/{self.table.name}.csv"


@dataclass(frozen=True)
class Plot:
    name: str  # a file name: never a user's text
    title: str
    caption: str
    draw: Callable[[], "Figure"]  # called under the report's style, one figure at a time
    has_plain_scores: bool = field(default_factory=is_plain)

    def figure(self) -> "Figure":
        with showing_scores(plainly=self.has_plain_scores):
            return self.draw()


@dataclass
class Analysis:
    """What is found on one question, or on all. A plot that is in no section opens the report."""

    findings: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    answers: dict[str, str] = field(default_factory=dict)  # to the main questions, each in one or more lines
    cautions: list[str] = field(default_factory=list)  # that the answers must be read with
    sections: dict[str, "Analysis"] = field(default_factory=dict)  # all else, by the question that it bears on
    outcome: Outcome | None = None
    orders: list[OrderFile] = field(default_factory=list)

    @property
    def opening_plots(self) -> list[Plot]:
        return [plot for plot in self.plots if all(plot not in section.plots for section in self.sections.values())]

    def summary(self, state: str, files: list[str]) -> Summary:
        kept = {name: getattr(self, name) for name in ("answers", "cautions", "findings", "tables", "runs")}
        orders = {order.path: order.config for order in self.orders}
        return Summary(state=state, rules=RULES, files=files, outcome=self.outcome or Outcome(), orders=orders, **kept)

    def under(self, question: str, *lines: str | None) -> "Analysis":
        """The same as a section of the report, with the lines of the question's answer if this has it."""
        answer = "\n".join(line.replace("\n", "\\n") for line in lines if line)  # a label may hold a line break
        section = Analysis(list(self.findings), list(self.tables), list(self.plots))
        return replace(self, answers={question: answer} if answer else {}, sections={question: section})

    def extend(self, other: "Analysis") -> None:
        """Append another. Runs of one name become one."""
        for question, section in other.sections.items():
            self.sections.setdefault(question, Analysis()).extend(section)
        self.outcome = other.outcome or self.outcome
        self.answers |= other.answers
        self.cautions += other.cautions
        self.findings += other.findings
        self.tables += other.tables
        self.plots += other.plots
        self.orders += other.orders
        runs = {run.name: run for run in self.runs}
        for run in other.runs:
            if (known := runs.setdefault(run.name, run)) is not run:
                known.params |= run.params
                known.metrics |= run.metrics
                known.curves |= run.curves
                if run.rank:
                    known.rank = run.rank
                    known.outcome = run.outcome
        self.runs = list(runs.values())
