"""Plots drawn and turned into PNG and PDF."""

import io
import logging
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from sweeps.analysis.style import figure_style
from sweeps.analysis.summary import Plot

_MISSING_GLYPH = r"Glyph \d+ .* missing from|Matplotlib currently does not support"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Picture:
    """A plot as it is saved."""

    plot: Plot
    png: bytes
    pdf: bytes
    inches: float  # wide


def render(plots: Iterable[Plot]) -> list[Picture]:
    with figure_style(), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _MISSING_GLYPH)
        pictures = [_picture(plot) for plot in plots]
    _pass_on(caught)
    return pictures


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


def _pass_on(caught: list[warnings.WarningMessage]) -> None:
    """Matplotlib warns once for each letter that no font has, in each figure. Say it once."""
    others = [item for item in caught if not re.match(_MISSING_GLYPH, str(item.message))]
    if len(others) < len(caught):
        log.warning(
            "Some labels have letters that no installed font covers, so figures show boxes for them. "
            "Install the Noto Sans font of their script, delete %s/fontlist*.json, and run `sweeps report`.",
            matplotlib.get_cachedir(),
        )
    for item in others:
        warnings.warn_explicit(item.message, item.category, item.filename, item.lineno)
