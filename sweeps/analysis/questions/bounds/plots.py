"""The figures of a `bounds` sweep."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sweeps.analysis import drawing, style
from sweeps.analysis.questions.bounds.estimates import ConfigBounds, Estimates, StoredCurriculum
from sweeps.analysis.summary import Plot
from sweeps.analysis.wording import percent

_MOST_SETTINGS = 40
_MOST_BANDS = 4


def by_step(estimates: Estimates) -> list[Plot]:
    if not estimates.lead.best or len(estimates.lead.best.step_bounds) < 2:
        return []
    caption = (
        "The estimated lower bound on the Bayes error of the classes taught so far. All orders end at the bound of all "
        "classes; a good order stays low for longer."
    )
    title = f"Bound after each step{estimates.scope}"
    return [Plot("bounds_by_step", title, caption, partial(_by_step, estimates.lead.notable))]


def by_setting(estimates: Estimates) -> list[Plot]:
    n_settings = len(estimates.settings)
    which = f" These are the best {_MOST_SETTINGS} of {n_settings} settings." if n_settings > _MOST_SETTINGS else ""
    caption = (
        f"Each bar runs from the estimated lower to the upper bound on the Bayes error of all classes.{which} "
        "Further left is better."
    )
    return [Plot("bounds_by_features", "Bounds of each feature setting", caption, partial(_by_setting, estimates))]


def of_classes(estimates: Estimates) -> list[Plot]:
    lead, found = estimates.lead, []
    if len(lead.pair_bounds) > 1:
        caption = "The estimated lower bound on the Bayes error of each two classes, in percent. Darker is harder."
        title = f"Bound of each pair of classes{estimates.scope}"
        found.append(Plot("pair_bounds", title, caption, partial(_heat_map, lead, estimates.classes)))
    if sampled := [config for config in estimates.configs if config.setting == lead.setting and config.by_rows]:
        caption = (
            "The upper bound (the kNN error, solid) and the lower bound (dotted) of all classes on growing samples, as "
            "in figure 1.5b of Wenzel and Förstner (2009). While they still fall, more rows would lower them."
        )
        title = "Bounds against the number of rows" + (f" ({lead.setting})" if lead.setting else "")
        found.append(Plot("bounds_by_rows", title, caption, partial(_by_rows, sampled)))
    return found


def _by_setting(estimates: Estimates) -> Figure:
    settings = estimates.settings[:_MOST_SETTINGS]
    ks = list(dict.fromkeys(config.k for config, _ in estimates.ranking))
    figure, (axes,) = style.panels(size=(7.5, 0.8 + len(settings) * (0.16 + 0.1 * min(len(ks), 5))))
    handles = []
    for number, k in enumerate(ks):
        bars = [
            (settings.index(config.setting) + 0.7 * ((number + 0.5) / len(ks) - 0.5), bounds.lower, bounds.upper)
            for config, bounds in estimates.ranking
            if config.k == k and config.setting in settings
        ]
        # One line for all of a k's bars, broken between them.
        heights = [value for height, _, _ in bars for value in (height, height, np.nan)]
        errors = [value for _, lower, upper in bars for value in (lower, upper, np.nan)]
        handles += axes.plot(errors, heights, **style.series(number, marker=True), linewidth=2, clip_on=False)
    axes.set_yticks(range(len(settings)), style.short_labels(settings, int(6.7 * figure.get_figwidth())))
    axes.set(ylim=(len(settings) - 0.5, -0.5), xlim=(0, None), xlabel="Estimated bounds on the Bayes error")
    axes.grid(False, axis="y")
    style.percent_ticks(axes.xaxis)
    style.legend_below(figure, handles, [f"k = {k}" for k in ks])
    return figure


def _by_step(orders: Sequence[StoredCurriculum]) -> Figure:
    figure, (axes,) = style.panels(size=(style.NARROW_INCHES, 2.8))
    handles = []
    look: dict[str, Any]
    for order in orders:
        if order.method == "greedy":  # often the same line as the best, which must show through
            look = {"color": style.ORANGE, "linestyle": "--", "marker": "x", "markersize": 6}
        elif order.method in ("worst", "hardest"):
            look = {"color": style.BLACK, "marker": "^"}
        else:
            look = {"color": style.BLUE, "marker": "o", "linewidth": 2.2}
        every = 1 + len(order.sizes) // 30
        handles += axes.plot(order.sizes, order.step_bounds, **look, markevery=every, clip_on=False, zorder=3)
    axes.set(xlabel="Classes taught", ylabel="Lower bound", ylim=(0, None))
    style.whole_ticks(axes.xaxis)
    style.percent_ticks(axes.yaxis)
    style.legend_below(
        figure, handles, [f"{order.method} (mean {percent(order.total / len(order.step_bounds))})" for order in orders]
    )
    return figure


def _heat_map(config: ConfigBounds, classes: Sequence[str]) -> Figure:
    n_classes = len(classes)
    lower = np.full((n_classes, n_classes), np.nan)
    first, second = config.pair_classes.T
    lower[first, second] = lower[second, first] = config.pair_bounds[:, 0]
    return drawing.class_heat_map(lower, classes, "Lower bound")


def _by_rows(configs: Sequence[ConfigBounds]) -> Figure:
    figure, (axes,) = style.panels()
    handles: list[Line2D] = []
    for number, config in enumerate(configs):
        counts = list(config.by_rows)
        lower, upper = np.array(list(config.by_rows.values())).T
        look = style.series(number, marker=True)
        handles += axes.plot(counts, upper, **{**look, "linestyle": "-"})
        axes.plot(counts, lower, **{**look, "linestyle": ":"}, markerfacecolor="white")
        if len(configs) <= _MOST_BANDS:
            axes.fill_between(counts, lower, upper, color=look["color"], alpha=0.1, linewidth=0)
    axes.set(xscale="log", xlabel="Rows", ylabel="Estimated bounds on the Bayes error", ylim=(0, None))
    axes.set_xticks(sorted({n_rows for config in configs for n_rows in config.by_rows}))
    axes.minorticks_off()
    style.plain_log_ticks(axes.xaxis)
    style.percent_ticks(axes.yaxis)
    style.legend_below(figure, handles, [f"k = {config.k}" for config in configs])
    return figure
