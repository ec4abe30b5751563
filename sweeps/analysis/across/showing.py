"""A comparison as tables and as a figure."""

import itertools
import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweeps.analysis import style
from sweeps.analysis.across.scoreboard import AHEAD, BEHIND, BEST, Score, Scoreboard
from sweeps.analysis.summary import Cell, Column, Plot, Table
from sweeps.analysis.wording import capitalised
from sweeps.common.wording import counted

_SIGNS = {AHEAD: "↑", BEHIND: "↓", BEST: "*"}
_MOST_DRAWN_METHODS = 16
_MOST_PANELS = 12
_MOST_DOTS = 500
_ROW_INCHES = 0.42


def shown_table(board: Scoreboard) -> Table:
    """For the terminal, the page and LaTeX."""
    boards = _side_by_side(board)
    titles = [column.name for column in board.columns]
    if board.final:
        during = board.measure_name if board.measure_name.endswith("error") else "average"
        titles = [f"{name}, {which}" for name in titles for which in (during, "final")]
    rows: list[list[Cell]] = []
    for method in board.methods:
        rank = board.mean_ranks[method]
        cells = [
            _cell(each.scores[column].get(method), board.has_plain_scores)
            for column in board.columns
            for each in boards
        ]
        rows.append([method, *cells, "" if math.isnan(rank) else f"{rank:.2f}"])
    names = board.measure_name
    if board.final:
        names += f" and final {board.final.measure_name.removeprefix('final ')}"
    return Table(
        name="comparison",
        title=capitalised(names) if board.has_plain_scores else f"{capitalised(names)}, in percent",
        columns=[Column(title="Method"), *(Column(title=title, style="number") for title in (*titles, "Mean rank"))],
        rows=rows,
        caption=_caption(board),
        in_terminal=True,
    )


def exact_table(board: Scoreboard) -> Table:
    """For CSV: a column for each number, in full."""
    boards = _side_by_side(board)
    endings = ("", ", standard deviation", f", worst {board.unit}", f", {board.unit}s", ", mark")
    names = [column.name + (", final" if each is board.final else "") for column in board.columns for each in boards]
    titles = ["Method", *(name + ending for name in names for ending in endings), "Mean rank"]
    rows: list[list[Cell]] = []
    for method in board.methods:
        row: list[Cell] = [method]
        for column, each in itertools.product(board.columns, boards):
            score = each.scores[column].get(method)
            if score is None:
                row += [None] * len(endings)
            else:
                row += [score.mean, _known(score.deviation), score.worst, len(score.by_order), score.mark]
        rows.append([*row, _known(board.mean_ranks[method])])
    return Table(name="comparison", title="", columns=[Column(title=title) for title in titles], rows=rows)


def _side_by_side(board: Scoreboard) -> list[Scoreboard]:
    return [board, board.final] if board.final else [board]


def plot(board: Scoreboard) -> Plot:
    caption = (
        f"A panel for each dataset, and a band for each method. The red ring is the worst {board.unit}, and each dot "
        "another, moved up or down so that it shows. The black bar is the mean. Each panel has its own scale."
    )
    if len(board.methods) > _MOST_DRAWN_METHODS or len(board.columns) > _MOST_PANELS:
        caption += f" Only the first {_MOST_DRAWN_METHODS} methods and {_MOST_PANELS} datasets are drawn."
    return Plot(
        "comparison",
        f"{capitalised(board.measure_name)} of every {board.unit}",
        caption,
        partial(_draw, board),
        board.has_plain_scores,
    )


def _known(number: float) -> float | None:
    return None if math.isnan(number) else number


def _cell(score: Score | None, is_plain: bool) -> str:
    def digits(number: float) -> str:
        return (f"{number:z.4g}" if is_plain else f"{100 * number:z.1f}").replace("-", "−")

    if score is None:
        return ""
    text = digits(score.mean)
    if len(score.by_order) > 1:
        text += f" ± {digits(score.deviation)} ({digits(score.worst)})"
    return f"{_SIGNS[score.mark]} {text}" if score.mark else text


def _caption(board: Scoreboard) -> str:
    scores = [score for each in _side_by_side(board) for own in each.scores.values() for score in own.values()]
    counts = {len(score.by_order) for score in scores}
    basis = (
        counted(min(counts), board.unit) if len(counts) == 1 else f"{min(counts):,} to {max(counts):,} {board.unit}s"
    )
    marks = f"{_SIGNS[BEST]} is better than every other method, and {_SIGNS[BEHIND]} worse than the best"
    if board.reference is not None:
        marks = f"{_SIGNS[AHEAD]} is better than {board.reference}, and {_SIGNS[BEHIND]} worse"
    if not any(score.mark for score in scores):
        marks = f"No method is shown to differ from {board.reference or 'the best'}"
    scope = "each measure. Ranks are by the first measure, and" if board.final else "the whole table. Rank"
    return (
        f"Mean ± standard deviation over {basis}, with the worst {board.unit} in brackets. {marks}, by a paired test "
        f"that counts test rows, {board.unit}s and seeds as samples, at 5% for {scope} 1 is the best."
    )


def _draw(board: Scoreboard) -> Figure:
    columns = board.columns[:_MOST_PANELS]
    methods = board.methods[:_MOST_DRAWN_METHODS]
    height = 0.9 + _ROW_INCHES * len(methods)
    n_across = 1 if math.isfinite(style.most_inches()) else min(len(columns), 2 if len(columns) in (2, 4) else 3)
    figure, panels = style.panels(
        len(columns), columns=n_across, size=(style.NARROW_INCHES if n_across < 3 else 3.6, height)
    )
    room = 50 if n_across < 3 else 36
    titles = style.short_labels([column.name for column in columns], room)
    for panel, column, title in zip(panels, columns, titles, strict=True):
        _draw_bands(panel, style.short_labels(methods, room), [board.scores[column].get(method) for method in methods])
        panel.set_title(title, y=1)
        panel.set_xlabel(capitalised(board.measure_name))
    return figure


def _draw_bands(panel: Axes, labels: Sequence[str], scores: Sequence[Score | None]) -> None:
    random = np.random.default_rng(0)
    for row, (label, score) in enumerate(zip(labels, scores, strict=True)):
        style.band(panel, row, label if score else f"{label}: no result")
        if score:
            others = score.by_order[score.by_order != score.worst]
            style.dots_in_band(panel, row, others[:_MOST_DOTS], random)
            panel.plot(score.worst, row, "o", color=style.RED, fillstyle="none", markersize=8)
            panel.plot(score.mean, row, "|", color=style.BLACK, markersize=13, markeredgewidth=1.8, zorder=4)
    style.finish_bands(panel, len(labels))
