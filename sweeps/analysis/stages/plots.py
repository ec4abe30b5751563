"""The figures of a `stages` sweep."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sweeps.analysis import style
from sweeps.analysis.stages.scores import Scores, carried_on
from sweeps.analysis.summary import Plot
from sweeps.common.arrays import Floats

_MOST_PANELS = 12
_MOST_BANDS = 6
_REFERENCE_LOOKS: dict[str, dict[str, Any]] = {
    "ceiling": {"color": "#808080", "linestyle": "--", "linewidth": 1.1, "zorder": 1.9},
    "floor": {"color": "#808080", "linestyle": ":", "linewidth": 1.3, "zorder": 1.9},
}


def plots(scores: Scores) -> list[Plot]:
    bands = " Bands are 95% intervals of the mean." if len(scores.learners) <= _MOST_BANDS else ""
    caption = f"Mean accuracy on all test rows, those of untaught classes too.{bands}"
    found = [Plot("accuracy_by_stage", "Accuracy after each stage", caption, partial(_by_stage, scores))]
    if scores.ensembles:
        caption = (
            "Mean accuracy on all test rows as each stage adds members. Out-voting shows as a line that stays flat "
            "until the new members outweigh the earlier ones. A marker is the stage's end: mean members, mean accuracy."
        )
        if any(np.isnan(stage[:, 1:]).any() for config in scores.ensembles for stage in config.growth):
            caption += " A draw that has stopped adding keeps its last accuracy, and lines fade past the mean count."
        if scores.n_stages > _MOST_PANELS:
            caption += f" These are the first {_MOST_PANELS} of {scores.n_stages} stages."
        found.append(Plot("accuracy_by_members", "Accuracy against members", caption, partial(_by_members, scores)))
    return found


def _looks(scores: Scores) -> dict[str, dict[str, Any]]:
    """A configuration looks the same in every figure."""
    return {
        config.name: _REFERENCE_LOOKS.get(config.variant or "") or style.series(number, marker=True)
        for number, config in enumerate([*scores.learners, *scores.references])
    }


def _by_stage(scores: Scores) -> Figure:
    figure, (axes,) = style.panels()
    stages, looks = np.arange(1, scores.n_stages + 1), _looks(scores)
    handles: list[Line2D] = []
    shown = [*scores.learners, *scores.references]
    for config in shown:
        look = looks[config.name] if len(stages) > 1 else {"marker": "_", "markersize": 12, **looks[config.name]}
        handles += axes.plot(stages, config.accuracy.mean(axis=0), **look)
        if config.variant is None and len(scores.learners) <= _MOST_BANDS:
            axes.fill_between(stages, *config.intervals.T, color=look["color"], alpha=0.18, linewidth=0)
    axes.set(xlabel="Stage", ylabel="Accuracy")
    style.whole_ticks(axes.xaxis)
    style.percent_ticks(axes.yaxis)
    style.legend_below(figure, handles, [config.name for config in shown])
    return figure


def _by_members(scores: Scores) -> Figure:
    n_panels, looks = min(scores.n_stages, _MOST_PANELS), _looks(scores)
    columns = n_panels if n_panels <= 4 else 3 if n_panels <= 6 else 4
    size = (max(2.6, 7 / columns), 3.4 if n_panels <= 4 else 2.4)
    figure, all_axes = style.panels(n_panels, columns=columns, size=size, sharey=True)
    ceiling = scores.ceiling
    for stage, axes in enumerate(all_axes):
        for config in scores.ensembles:
            _draw_growth(axes, config.growth[stage], looks[config.name])
        if ceiling:
            axes.axhline(ceiling.accuracy[:, stage].mean(), **looks[ceiling.name])
        n_new = int(np.sum(scores.configs[0].arrival == stage))
        axes.set_title(f"Stage {stage + 1}: {n_new or 'no'} new class{'' if n_new == 1 else 'es'}")
        axes.set_xlabel("Members added")
        axes.set_xlim(left=0)
        style.whole_ticks(axes.xaxis)
    style.percent_ticks(all_axes[0].yaxis)
    figure.supylabel("Accuracy")
    names = [config.name for config in [*scores.ensembles, ceiling] if config]
    style.legend_below(figure, [Line2D([], [], **looks[name]) for name in names], names)
    return figure


def _draw_growth(axes: Axes, growth: Floats, look: dict[str, Any]) -> None:
    curve = carried_on(growth).mean(axis=0)
    n_added = float(np.isfinite(growth[:, 1:]).sum(axis=1).mean())
    usual, line = round(n_added), {**look, "marker": ""}
    axes.plot(curve[: usual + 1], **line)
    axes.plot(range(usual, len(curve)), curve[usual:], **line, alpha=0.35)
    axes.plot(n_added, curve[-1], **look, markersize=6, zorder=3)
