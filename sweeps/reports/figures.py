"""Plots drawn and turned into PNG and PDF."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from sweeps.analysis.style import figure_style
from sweeps.analysis.summary import Plot
from sweeps.common.progress import with_progress
from sweeps.reports.painting import Painters


@dataclass(frozen=True)
class Picture:
    """A plot as it is saved."""

    plot: Plot
    png: bytes
    pdf: bytes
    inches: float  # wide


def render(plots: Sequence[Plot], painters: Painters | None = None) -> list[Picture]:
    widths = []

    def figures() -> Iterator[Figure]:
        for figure in (plot.draw() for plot in plots):
            widths.append(figure.get_figwidth())
            yield figure

    with figure_style():
        files = dict(with_progress("Figures", (painters or Painters()).paint(figures()), len(plots)))
    return [Picture(plot, *files[position], widths[position]) for position, plot in enumerate(plots)]


def drawn(plot: Plot) -> Figure:
    """The figure as the report has it, for a user to show or change."""
    with figure_style():
        figure = plot.draw()
        figure.draw_without_rendering()  # ticks take the style under which they are first drawn
    return figure
