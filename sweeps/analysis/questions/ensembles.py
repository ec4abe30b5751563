"""How many members does an ensemble need, and when do the new ones outweigh the old?"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sweeps.analysis import drawing, style
from sweeps.analysis.lines import Line
from sweeps.analysis.questions.stages import NEW_CLASSES, look, references
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.study import MAX_FEATURED, Study
from sweeps.analysis.summary import Analysis

TABLES = ("members", "stages")
_MOST_PANELS = 12


def answer(study: Study) -> Analysis:
    if not (members := study.rows("members")):
        return Analysis()
    sizes = {cohort: study.stages[cohort]["n_estimators"].iloc[:, -1].mean() for cohort in members}
    named = [f"{round(sizes[cohort], 1):g} for {cohort.label}" for cohort in sorted(sizes, key=sizes.__getitem__)]
    listed = ", ".join(named) if len(named) <= MAX_FEATURED else f"{named[0]} up to {named[-1]}"
    findings = [f"The mean number of members at the end is {listed}."] if len(set(sizes.values())) > 1 else []
    caption = (
        "Mean accuracy on all test rows as each stage adds members. Out-voting shows as a line that stays flat until "
        "the new members outweigh the earlier ones. A marker is the stage's end: mean members, mean accuracy. A draw "
        f"that has stopped adding keeps its last accuracy. At most {_MOST_PANELS} stages are shown."
    )
    runs = [
        cohort.run(metrics={"n_estimators": sizes[cohort]}, curves={"accuracy_by_members": _growth(rows)})
        for cohort, rows in members.items()
    ]
    draw = partial(_draw, study, members)
    plots = drawing.of_few(study, "accuracy_by_members", "Accuracy against members", caption, list(members), draw)
    return Analysis(findings, [], plots, runs).under(NEW_CLASSES)


def _growth(members: pd.DataFrame) -> Line:
    """The mean accuracy after the first, the second, ... of these members of each draw."""
    counted = members.assign(n=members.groupby("order_id").cumcount() + 1)
    mean = counted.pivot(index="order_id", columns="n", values="accuracy").ffill(axis=1).mean()
    return Line(mean.index.to_numpy(), mean.to_numpy())


def _draw(study: Study, members: dict[Cohort, pd.DataFrame], cohorts: Sequence[Cohort]) -> Figure:
    members = {cohort: members[cohort] for cohort in cohorts}
    new_classes = study.plain[0].task_sizes[:_MOST_PANELS]
    columns = len(new_classes) if len(new_classes) <= 4 else 3 if len(new_classes) <= 6 else 4
    size = (max(2.6, style.NARROW_INCHES / columns), 3.4 if len(new_classes) <= 4 else 2.4)
    figure, panels = style.panels(len(new_classes), columns=columns, size=size, sharey=True)
    ceiling = references(study).get("ceiling")
    for stage, (axes, n_new) in enumerate(zip(panels, new_classes, strict=True), 1):
        for cohort, rows in members.items():
            added, means = rows[rows["stage"] == stage], study.stages[cohort]["accuracy"].mean()
            curve = np.append(means.get(stage - 1, np.nan), _growth(added).y)
            n_added, line = len(added) / cohort.n_orders, {**look(study, cohort), "marker": ""}
            axes.plot(curve[: round(n_added) + 1], **line)
            axes.plot(range(round(n_added), len(curve)), curve[round(n_added) :], **line, alpha=0.35)
            axes.plot(n_added, means[stage], **look(study, cohort), markersize=6, zorder=3)
        if ceiling:
            axes.axhline(study.stages[ceiling]["accuracy", stage].mean(), **look(study, ceiling))
        axes.set_title(f"Stage {stage}: {n_new or 'no'} new class{'' if n_new == 1 else 'es'}")
        axes.set(xlabel="Members added", xlim=(0, None))
        style.whole_ticks(axes.xaxis)
    style.percent_ticks(panels[0].yaxis)
    figure.supylabel("Accuracy")
    shown = [cohort for cohort in (*members, ceiling) if cohort]
    style.legend_below(figure, [Line2D([], [], **look(study, c)) for c in shown], [cohort.label for cohort in shown])
    return figure
