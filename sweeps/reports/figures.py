"""Plots drawn and turned into PNG and PDF."""

import io
from collections.abc import Iterable
from dataclasses import dataclass

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from sweeps.analysis.style import figure_style
from sweeps.analysis.summary import Plot
from sweeps.store.manifest import Manifest


@dataclass(frozen=True)
class Picture:
    """A plot as it is saved."""

    plot: Plot
    png: bytes
    pdf: bytes
    inches: float  # wide


def render(plots: Iterable[Plot], manifest: Manifest) -> list[Picture]:
    with figure_style(_labels(manifest)):
        return [_picture(plot) for plot in plots]


def drawn(plot: Plot, manifest: Manifest) -> Figure:
    """The figure as the report has it, for a user to show or change."""
    with figure_style(_labels(manifest)):
        figure = plot.draw()
        figure.draw_without_rendering()  # ticks take the style under which they are first drawn
    return figure


def _labels(manifest: Manifest) -> str:
    return "".join([*manifest.classes, *manifest.domains, *manifest.configs])


def _picture(plot: Plot) -> Picture:
    figure = plot.draw()
    # `savefig` would lay the figure out and draw it twice for each format.
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    figure.set_layout_engine(None)
    png, pdf = io.BytesIO(), io.BytesIO()
    image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
    image.save(png, "png", dpi=(figure.dpi, figure.dpi), compress_level=4)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(plot, png.getvalue(), pdf.getvalue(), figure.get_figwidth())
