"""How does the score change with each key of a grid?"""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sweeps.analysis import style
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.leads import by_learner
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import WHICH_LEARNER, Analysis, Plot
from sweeps.analysis.wording import capitalised

TABLES = ("class_scores",)
_MOST_FIGURES = 6
_MOST_LINES = 8
_MOST_TICKS = 8
_WIDE_RANGE = 20  # of numbers that get a logarithmic axis


def answer(study: Study) -> Analysis:
    points = study.stored.manifest.grid_points
    cohorts = [cohort for ranking in study.rankings[:1] for cohort in ranking if cohort.config in points]
    plots: list[Plot] = []
    for key in dict.fromkeys(key for point in points.values() for key in point):
        having = [cohort for cohort in cohorts if key in points[cohort.config]]
        values = list({_text(point[key]): point[key] for point in points.values() if key in point}.values())
        if len({_text(points[cohort.config][key]) for cohort in having}) < 2:
            continue
        lines = _lines(study, having, key)
        caption = f"Means over the {study.unit}s, with bars of one standard deviation."
        if len(lines) > _MOST_LINES:
            lines = _best_at_each_value(study, having, key)
            caption += f" Each learner has its best setting at each value, and at most {_MOST_LINES} are drawn."
        title = f"{capitalised(study.score_name)} against {key}"
        plots.append(Plot(f"grid_{len(plots) + 1}", title, caption, partial(_draw, study, key, values, lines)))
    return Analysis(plots=plots[:_MOST_FIGURES]).under(WHICH_LEARNER)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _lines(study: Study, cohorts: Sequence[Cohort], key: str) -> dict[str, list[Cohort]]:
    """A line for each learner and each setting of its other keys, in the spec's order."""
    lines: dict[str, list[Cohort]] = {}
    for cohort in (each for each in study.plain if each in cohorts):
        point = study.stored.manifest.grid_points[cohort.config]
        others = [f"{name}={_text(value)}" for name, value in point.items() if name != key]
        lines.setdefault(" ".join([cohort.learner, *others]), []).append(cohort)
    return lines


def _best_at_each_value(study: Study, ranking: Sequence[Cohort], key: str) -> dict[str, list[Cohort]]:
    points = study.stored.manifest.grid_points
    lines = {}
    for settings in by_learner(ranking)[:_MOST_LINES]:
        best = {_text(points[cohort.config][key]): cohort for cohort in reversed(settings)}
        lines[settings[0].learner] = list(best.values())
    return lines


def _draw(study: Study, key: str, values: Sequence[Any], lines: dict[str, list[Cohort]]) -> Figure:
    measures = {study.aim.score: study.score_name, study.aim.final: study.aim.final_name}
    some_cohort = next(iter(lines.values()))[0]
    measures = {measure: name for measure, name in measures.items() if np.isfinite(some_cohort.mean(measure))}
    figure, panels = style.panels(len(measures))
    points = study.stored.manifest.grid_points
    for panel, (measure, name) in zip(panels, measures.items(), strict=True):
        places = _set_up_axis(panel, values)
        for number, cohorts in enumerate(lines.values()):
            scores = sorted((places[_text(points[each.config][key])], *each.over_trials(measure)) for each in cohorts)
            x, means, deviations = np.array(scores).T
            panel.errorbar(x, means, deviations, **style.series(number, marker=True), capsize=2, elinewidth=0.8)
        panel.set(xlabel=style.shorten(key), ylabel=capitalised(name))
        style.percent_ticks(panel.yaxis)
    handles = [Line2D([], [], **style.series(number, marker=True)) for number in range(len(lines))]
    style.legend_below(figure, handles, list(lines))
    return figure


def _set_up_axis(panel: Axes, values: Sequence[Any]) -> dict[str, float]:
    """Returns each value's place. Numbers stand at their size, and any other values evenly, as they are listed."""
    texts = list(map(_text, values))
    are_numbers = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
    positive = [value for value in values if are_numbers and value > 0]
    is_wide = bool(positive) and max(positive) >= _WIDE_RANGE * min(positive)
    places = np.arange(len(values), dtype=float)
    if are_numbers and is_wide and len(positive) < len(values):  # such as 0, 10 and 1,000, which no scale suits
        places = np.argsort(np.argsort(values)).astype(float)
    elif are_numbers:
        places = np.array(values, float)
        if is_wide:
            panel.set_xscale("log")
            panel.minorticks_off()
    named = np.argsort(places)[:: -(-len(values) // _MOST_TICKS)]
    labels = np.array(style.short_labels(texts, 16))[named].tolist()
    is_crowded = style.widest(labels) * len(labels) > 40
    panel.set_xticks(places[named], labels, rotation=30 if is_crowded else 0, ha="right" if is_crowded else "center")
    return dict(zip(texts, places.tolist(), strict=True))
