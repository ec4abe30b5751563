"""What the figures of an order sweep share: a panel per cohort, and the grey bundle of curves."""

import math
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from sweeps.analysis import style
from sweeps.analysis.lines import Line
from sweeps.analysis.scale import is_plain
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.study import BEST_PICTURED, MOST_PANELS, Study
from sweeps.analysis.summary import Plot
from sweeps.analysis.wording import class_list
from sweeps.common.arrays import Floats

CUT_NOTE = "The axis may leave out the high errors of the first few rows."
_TITLE_LINES = 3
_FEW_POINTS = 30
_WARM_UP = 0.04
_MOST_ANNOTATED = 14
_MOST_TASKS_ANNOTATED = 10
_LETTER_INCHES = 0.08
_LINE_INCHES = 0.15
_CELL_INCHES = 0.32  # that holds a number
_SIGNED_CELL_INCHES = 0.46
_BAR_INCHES = 1.1  # of a colour bar


def of_few(
    study: Study,
    name: str,
    title: str,
    caption: str,
    cohorts: Sequence[Cohort],
    draw: Callable[[Sequence[Cohort]], Figure],
) -> list[Plot]:
    """A figure of these cohorts, or of a chosen few of them; none if there are none."""
    shown = study.few(cohorts)
    return [Plot(name, title, caption + which_few(study, cohorts), partial(draw, shown))] if shown else []


def which_few(study: Study, cohorts: Sequence[Cohort]) -> str:
    """For a caption."""
    if (n_shown := len(study.few(cohorts))) == len(cohorts):
        return ""
    rule = f"the first {MOST_PANELS}" if n_shown == MOST_PANELS else f"the best {BEST_PICTURED} and the worst"
    return f" Of {len(cohorts):,}, only {rule} are drawn; the tables hold all."


def start_title(cohort: Cohort) -> str:
    return f"{cohort.start_name}: {class_list(cohort.initial)}" if cohort.initial else cohort.start_name


def order_look(study: Study, name: str) -> dict[str, Any]:
    """A named order has one colour and one marker in all figures."""
    return style.series(study.marked_names.index(name), marker=True)


def cohort_panels(cohorts: Sequence[Cohort], x_label: str, y_label: str, **shared: bool) -> tuple[Figure, list[Axes]]:
    return titled_panels([(cohort.config, start_title(cohort)) for cohort in cohorts], x_label, y_label, **shared)


def titled_panels(
    titles: Sequence[tuple[str, str]], x_label: str, y_label: str, sharex: bool = False, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """A panel for each configuration and start."""
    figure, panels = style.panels(len(titles), sharex=sharex, sharey=sharey)
    rows, columns = grid_shape(figure)
    room = int(12 * figure.get_figwidth() / columns) - 4
    configs = list(dict.fromkeys(config for config, _ in titles))
    short = style.short_labels(configs, _TITLE_LINES * room)
    wrapped = {
        config: textwrap.wrap(text, room * len(text) // style.widest([text]), break_on_hyphens=False)
        for config, text in zip(configs, short, strict=True)
    }
    figure.set_figheight(figure.get_figheight() + 0.15 * rows * (max(map(len, wrapped.values())) - 1))
    for position, (panel, (config, start)) in enumerate(zip(panels, titles, strict=True)):
        # Given its height, a title is placed without measuring all the ticks.
        panel.set_title("\n".join([*wrapped[config], style.shorten(start, room)]).rstrip(), y=1)
        panel.locator_params(nbins=5)
        if position >= len(panels) - columns:
            panel.set_xlabel(x_label)
        if position % columns == 0:
            panel.set_ylabel(y_label)
    return figure, panels


def grid_shape(figure: Figure) -> tuple[int, int]:
    grid = figure.axes[0].get_gridspec()
    assert grid is not None
    return grid.nrows, grid.ncols


def draw_grey(panel: Axes, lines: Sequence[Line]) -> Line2D:
    """Draw single orders' curves in grey, and return their legend handle."""
    if all(len(line.x) == 1 for line in lines):
        panel.plot(*np.hstack([np.array(line) for line in lines]), "_", color=style.GREY, markersize=24)
    else:
        alpha = min(1.0, 4 / math.sqrt(len(lines)))
        segments = [np.column_stack(line) for line in lines]
        panel.add_collection(LineCollection(segments, colors=style.GREY, linewidths=0.6, alpha=alpha))
    return Line2D([], [], color=style.GREY, linewidth=0.8)


def draw_line(panel: Axes, line: Line, **look: object) -> Line2D:
    marker = {"marker": "o", "markersize": 3} if len(line.x) <= _FEW_POINTS else {}
    return panel.plot(*line.thinned(), **{**marker, **look})[0]  # type: ignore[arg-type]


def fit_curves(panel: Axes, lines: Sequence[Line]) -> None:
    """Set the axes to these curves, less their first few scores, which would flatten all the rest."""
    end = max(line.x[-1] for line in lines)
    settled = [line.y[line.x >= _WARM_UP * end] if len(line.x) > _FEW_POINTS else line.y for line in lines]
    top = np.nanmax(np.concatenate([[0], *settled]))
    if is_plain():
        panel.autoscale_view()
    else:
        panel.set_ylim(0, min(1.01, 1.08 * top) or 0.01)
    style.percent_ticks(panel.yaxis)
    if all(len(line.x) == 1 for line in lines):
        panel.set(xlim=(0, 2 * end), xticks=[end])
    else:
        panel.set_xlim(0, 1.03 * end)
        style.whole_ticks(panel.xaxis)


def write_cells(panel: Axes, values: Floats, is_dark: NDArray[np.bool_], decimals: int, origin: int = 0) -> None:
    """Write a heat map's finite values into their cells, as percentages unless scores are plain numbers."""
    for row, column in np.argwhere(np.isfinite(values)):
        text = f"{values[row, column] * (1 if is_plain() else 100):z.{decimals}f}"
        ink = "white" if is_dark[row, column] else style.BLACK
        panel.text(column + origin, row + origin, text, ha="center", va="center", color=ink, in_layout=False)


def accuracy_matrices(cohorts: Sequence[Cohort], matrices: Sequence[Floats], x_label: str, y_label: str) -> Figure:
    """A panel for each cohort's square matrix, whose cells count from 1."""
    figure, panels = cohort_panels(cohorts, x_label, y_label)
    figure.set_layout_engine("constrained", hspace=0.06)  # which can give several panels one colour bar
    for panel, matrix in zip(panels, matrices, strict=True):
        edge = len(matrix) + 0.5
        image = panel.imshow(
            matrix, vmin=0, vmax=1, cmap="viridis", aspect="auto", interpolation="none", extent=(0.5, edge, edge, 0.5)
        )
        panel.grid(False)
        style.whole_ticks(panel.xaxis)
        style.whole_ticks(panel.yaxis)
        if len(matrix) <= _MOST_TASKS_ANNOTATED and len(cohorts) <= 4:
            write_cells(panel, matrix, matrix <= 0.55, decimals=0, origin=1)
    bar = figure.colorbar(image, ax=panels, label="Accuracy", shrink=min(1, 3.5 / figure.get_figheight()))
    style.percent_ticks(bar.ax.yaxis)
    return figure


def class_heat_map(
    values: Floats,
    classes: Sequence[str],
    title: str,
    axis_labels: tuple[str, str] = ("", ""),
    *,
    columns: Sequence[str] | None = None,
    is_signed: bool = False,
) -> Figure:
    """A value for each pair of classes, or of a class and one of `columns`; grey where it is NaN."""
    n_classes = max(values.shape)
    highest = np.nanmax(np.abs(values), initial=0) or 0.01
    is_narrow = math.isfinite(style.most_inches())
    row_labels, column_labels = (
        style.short_labels(each, 11 if is_narrow else 22) for each in (classes, columns or classes)
    )
    label_inches = _LETTER_INCHES * style.widest([*row_labels, *column_labels])
    margin = 0.3 + label_inches
    cell_inches = _SIGNED_CELL_INCHES if is_signed else _CELL_INCHES
    side = np.clip(max(cell_inches * min(n_classes, _MOST_ANNOTATED), _LINE_INCHES * n_classes), 2.6, 9.5)
    side = min(side, style.most_inches() - margin - _BAR_INCHES)
    gap = math.ceil(_LINE_INCHES * n_classes / side - 1e-9)
    is_upright = 1.05 * label_inches < side / len(column_labels[::gap])
    figure, (axes,) = style.panels(size=(side + margin + _BAR_INCHES, side + (0.4 if is_upright else margin)))
    axes.set_facecolor(style.GREY)
    colours, lowest = ("RdBu", -highest) if is_signed else ("Blues", 0)
    aspect: Literal["equal", "auto"] = "equal" if len(row_labels) == len(column_labels) else "auto"
    image = axes.imshow(values, cmap=colours, vmin=lowest, vmax=highest, interpolation="none", aspect=aspect)
    axes.set_xticks(range(0, len(column_labels), gap), column_labels[::gap], rotation=0 if is_upright else 90)
    axes.set_yticks(range(0, len(row_labels), gap), row_labels[::gap])
    axes.set(xlabel=axis_labels[0], ylabel=axis_labels[1])
    axes.tick_params(length=0)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    if side >= cell_inches * n_classes:
        decimals = 1 if highest >= 0.01 else 2
        if is_plain():
            decimals = max(0, 1 - math.floor(math.log10(highest)))
        write_cells(axes, np.where(values != 0, values, np.nan), np.abs(values) > 0.6 * highest, decimals)
    bar = figure.colorbar(image, label=title, shrink=0.7)
    style.percent_ticks(bar.ax.yaxis)
    return figure
