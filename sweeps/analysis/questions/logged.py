"""What did the learners record with `sweeps.log`?"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sweeps.analysis import drawing, statistics, style
from sweeps.analysis.lines import Line
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.study import MOST_LINES, Study
from sweeps.analysis.summary import Analysis, Cell, Plot
from sweeps.analysis.tabulation import tabulate
from sweeps.analysis.wording import first_lines

TABLES = ("logged",)
_MOST_FIGURES = 8
_MOST_GREY = 50
_NUMBERS = ("Last value", "Standard deviation", "Lowest", "Highest")


@dataclass
class _Values:
    """Of one name in one cohort. Trials go by their positions, so that nothing depends on when they finished."""

    totals: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["sum", "count"], dtype=float))
    last: dict[int, float] = field(default_factory=dict)
    grey: dict[int, Line] = field(default_factory=dict)

    def add(self, rows: pd.DataFrame) -> None:
        """Values at one step of one trial are averaged. Those that are not finite count only as a last value."""
        at_last_step = rows[rows["step"] == rows.groupby("trial")["step"].transform("max")]
        self.last |= {trial: sum(own) / len(own) for trial, own in at_last_step.groupby("trial")["value"]}
        values = rows[np.isfinite(rows["value"])].groupby(["trial", "step"])["value"].mean()
        self.totals = self.totals.add(values.groupby("step").agg(["sum", "count"]), fill_value=0)
        for trial in values.index.unique("trial")[:_MOST_GREY]:
            self.grey[trial] = Line(values[trial].index.to_numpy(), values[trial].to_numpy()).thinned()
        self.grey = dict(sorted(self.grey.items())[:_MOST_GREY])

    @property
    def mean(self) -> Line:
        means = self.totals["sum"] / self.totals["count"]
        return Line(means.index.to_numpy(np.int64), np.array([float(f"{mean:.12g}") for mean in means]))


def answer(study: Study) -> Analysis:
    logged = _read(study)
    if not logged:
        return Analysis()
    rows = [_row(cohort, name, values) for name, own in logged.items() for cohort, values in own.items()]
    caption = f"Each trial's value at its last step: the mean over the {study.unit}s, and how they differ."
    drawn = {name: own for name, values in logged.items() if (own := _with_finite_values(values))}
    if len(drawn) > _MOST_FIGURES:
        caption += f" Only the first {_MOST_FIGURES} names are drawn."
    notes = {
        "Diverged": "A trial has diverged if its last value is infinite or NaN. The numbers leave those trials out."
    }
    table = tabulate("logged", "Logged values", rows, caption, notes=notes, numbers=_NUMBERS, unfolded=True)
    plots: list[Plot] = []
    for number, (name, own) in enumerate(list(drawn.items())[:_MOST_FIGURES], 1):
        caption = (
            f"The values that were logged as {name}. Grey shows single {study.unit}s, up to {_MOST_GREY}, and red the "
            "mean over all that have a value at that step."
        )
        plots += drawing.of_few(
            study, f"logged_{number}", f"Logged: {name}", caption, list(own), partial(_draw, study, name, own)
        )
    runs = [
        cohort.run(curves={f"logged.{name}": values.mean})
        for name, own in drawn.items()
        for cohort, values in own.items()
    ]
    cautions = [
        f"{row['Name']} ended infinite or NaN in {row['Diverged']:,} of {row['Trials']:,} trials of "
        f"{row['Configuration']}."
        for row in rows
        if row["Diverged"]
    ]
    cautions = first_lines(cautions, MOST_LINES, "logged")
    return Analysis([], table, plots, runs, cautions=cautions).under("What did the learners log?")


def _with_finite_values(logged: dict[Cohort, _Values]) -> dict[Cohort, _Values]:
    return {cohort: values for cohort, values in logged.items() if values.grey}


def _read(study: Study) -> dict[str, dict[Cohort, _Values]]:
    """By name and cohort."""
    logged: dict[str, dict[Cohort, _Values]] = {}
    for chunk in study.reader.stream("logged", ["step", "name", "value"]):
        for cohort, share in study.reader.by_cohort(chunk):
            rows = pd.DataFrame({"trial": share.trials[share.owners], **share.columns})
            for name, own in rows.groupby("name"):
                logged.setdefault(name, {}).setdefault(cohort, _Values()).add(own)
    return {
        name: {each: logged[name][each] for each in study.cohorts if each in logged[name]} for name in sorted(logged)
    }


def _row(cohort: Cohort, name: str, values: _Values) -> dict[str, Cell]:
    last = np.array([value for _, value in sorted(values.last.items())])
    finite = last[np.isfinite(last)]
    row: dict[str, Cell] = {"Configuration": cohort.label, "Name": name, "Trials": len(last)}
    row["Diverged"] = len(last) - len(finite) or None
    if len(finite):
        row |= zip(_NUMBERS, (finite.mean(), statistics.spread(finite), finite.min(), finite.max()), strict=True)
    return row


def _draw(study: Study, name: str, logged: dict[Cohort, _Values], cohorts: Sequence[Cohort]) -> Figure:
    figure, panels = drawing.cohort_panels(cohorts, "Logged step", style.shorten(name, 28), sharey=True)
    for panel, cohort in zip(panels, cohorts, strict=True):
        mean = logged[cohort].mean
        grey = drawing.draw_grey(panel, list(logged[cohort].grey.values()))
        red = drawing.draw_line(panel, mean, color=style.RED)
        panel.autoscale_view()
        style.whole_ticks(panel.xaxis)
    style.legend_below(figure, [grey, red], [f"one {study.unit}", "mean"])
    return figure
