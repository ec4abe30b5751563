"""Plots drawn and turned into PNG and PDF."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from sweeps.analysis.style import NARROW_INCHES, figure_style, narrow
from sweeps.analysis.summary import Plot
from sweeps.common.processes import collecting_rarely
from sweeps.common.progress import with_progress
from sweeps.reports.painting import Painters, Sheet


@dataclass
class Picture:
    """A plot as it is saved."""

    plot: Plot
    inches: float  # wide
    png: bytes = b""
    pdf: bytes = b""
    narrow_png: bytes = b""  # laid out for a narrow screen, if the figure is too wide for one


def render(plots: Sequence[Plot], painters: Painters | None = None) -> list[Picture]:
    pictures: list[Picture] = []
    painted: list[Picture] = []  # the one that each sheet belongs to

    def sheets() -> Iterator[Sheet]:
        for plot in plots:
            figure = plot.figure()
            pictures.append(Picture(plot, figure.get_figwidth()))
            painted.append(pictures[-1])
            yield Sheet(figure, with_pdf=True)
            if pictures[-1].inches > NARROW_INCHES:
                with narrow():
                    figure = plot.figure()
                painted.append(pictures[-1])
                yield Sheet(figure, with_pdf=False)

    with figure_style(), collecting_rarely():
        files = (painters or Painters()).paint(sheets())
        for position, (png, pdf) in with_progress("Figures", files, 2 * len(plots)):
            if pdf:
                painted[position].png = png
                painted[position].pdf = pdf
            else:
                painted[position].narrow_png = png
    return pictures


def drawn(plot: Plot) -> Figure:
    """The figure as the report has it, for a user to show or change."""
    with figure_style():
        figure = plot.figure()
        figure.draw_without_rendering()  # ticks take the style under which they are first drawn
    return figure
