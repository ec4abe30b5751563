"""The look that all figures share: colours, panels, axes, legends, and labels cut to fit."""

import io
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager, get_font
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.random import Generator
from rich.cells import cell_len, set_cell_size

from sweeps.analysis.scale import is_plain
from sweeps.common.arrays import Floats

# Okabe and Ito's colours for colour-blind readers, less their yellow, which is faint on white.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY, BLACK = PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#222222",
)
GREY = "#B0B0B0"
FONT_POINTS = 9  # no letter is smaller
NARROW_INCHES = 4.9  # a figure so wide has letters of over 9 pixels on a screen of 390

_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)))
_MOST_STACKED = 4  # panels, one below the other
_PADS: dict[str, Any] = {"pad": 0.5, "h_pad": 1.2, "w_pad": 0.8}
_MARKERS = "os^DvPX<>"
# Matplotlib takes each letter from the first of these that is installed and has it.
_FONTS = (
    "DejaVu Sans",
    "Noto Sans",
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
)
_RC = {
    "text.parse_math": False,  # a class named $x_1$ is text
    "font.size": FONT_POINTS,
    "axes.titlesize": 9.5,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#EBEBEB",
    "grid.linewidth": 0.6,
    "figure.labelsize": FONT_POINTS,
    "figure.dpi": 130,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}
_MOST_INCHES = ContextVar("the widest that a figure may be", default=math.inf)


class ShownFigure(Figure):
    """A figure that a notebook shows, which a plain one leaves to pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png", dpi=100)
        return png.getvalue()


@contextmanager
def figure_style() -> Iterator[None]:
    """The settings under which every figure is drawn and saved, whatever the user's own matplotlibrc says."""
    with matplotlib.style.context(["default", {**_RC, "font.family": _installed_fonts()}]):
        yield


@contextmanager
def narrow() -> Iterator[None]:
    """Within this context, figures are laid out for a narrow screen."""
    token = _MOST_INCHES.set(NARROW_INCHES)
    try:
        yield
    finally:
        _MOST_INCHES.reset(token)


def most_inches() -> float:
    """The widest that a figure may be."""
    return _MOST_INCHES.get()


@cache
def _installed_fonts() -> list[str]:
    installed = set(fontManager.get_font_names())
    return [family for family in _FONTS if family in installed]


@cache
def _drawable_letters() -> frozenset[int]:
    fonts = (get_font(fontManager.findfont(FontProperties(family=[family]))) for family in _installed_fonts())
    return frozenset(code for font in fonts for code in font.get_charmap())


def lacks_letters(labels: Iterable[str]) -> bool:
    """Whether any of these has a letter that no installed font can draw."""
    letters = {letter for label in labels for letter in label if letter.isprintable() and not letter.isascii()}
    return any(ord(letter) not in _drawable_letters() for letter in letters)


def series(index: int, *, marker: bool = False) -> dict[str, Any]:
    """Arguments for `Axes.plot`. The first 28 series differ in colour or in dashes.

    >>> len({str(series(index)) for index in range(28)})
    28
    """
    lap, position = divmod(index, len(PALETTE))
    look = {"color": PALETTE[position], "linestyle": _DASHES[lap % len(_DASHES)]}
    return {**look, "marker": _MARKERS[index % len(_MARKERS)]} if marker else look


def panels(
    count: int = 1,
    *,
    columns: int | None = None,
    size: tuple[float, float] | None = None,
    sharex: bool = False,
    sharey: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels in reading order, each of `size` inches. It needs no pyplot and no closing."""
    columns = min(count, columns or (2 if count in (2, 4) else 3 if count <= 9 else 4))
    width, height = size or {1: (NARROW_INCHES, 3.0), 2: (4.4, 3.2), 3: (3.4, 2.6)}.get(columns, (2.8, 2.2))
    if width * columns > most_inches():
        columns = 1 if count <= _MOST_STACKED else 2
        width = most_inches() / columns
        height = height if count == 1 else min(height, 2.6 if columns == 1 else 2.1)
    rows = math.ceil(count / columns)
    figure = ShownFigure(figsize=(width * columns, height * rows))
    figure.set_layout_engine("tight", **_PADS)  # which takes half the time of "constrained"
    axes = list(figure.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False).flat)
    for position in range(count, len(axes)):
        axes[position].remove()
        axes[position - columns].tick_params(labelbottom=True)
    return figure, axes[:count]


def legend_below(figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """One legend under all panels. The figure grows to hold it, and a label that starts with `_` stays in."""
    if not handles:
        return
    width, height = figure.get_size_inches()
    labels = short_labels(labels, min(60, int(11 * width)))
    entry_width = 0.75 + 0.07 * widest(labels)
    columns = max(1, min(len(labels), int(width / entry_width)))
    added = 0.1 + 0.2 * math.ceil(len(labels) / columns)
    figure.set_size_inches(width, height + added)
    figure.set_layout_engine("tight", **_PADS, rect=(0, added / (height + added), 1, 1))
    legend = figure.legend(handles, [""] * len(labels), loc="lower center", ncols=columns, borderaxespad=0.1)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def band(panel: Axes, row: int, label: str) -> None:
    """A grey stripe across the panel. Its name stands within it, so that it needs no margin."""
    panel.axhspan(row - 0.6, row + 0.3, color="#F1F3F5", linewidth=0, zorder=0)
    panel.text(0.01, row - 0.27, label, transform=panel.get_yaxis_transform(), va="bottom", in_layout=False)


def dots_in_band(panel: Axes, row: int, scores: Floats, random: Generator) -> Artist:
    heights = row + random.uniform(-0.17, 0.17, len(scores))
    return panel.plot(scores, heights, "o", color="#808080", alpha=0.6, markersize=3.5, markeredgewidth=0)[0]


def finish_bands(panel: Axes, count: int) -> None:
    panel.set(ylim=(count - 0.65, -0.62), yticks=[])
    panel.grid(color="white")
    panel.spines["left"].set_visible(False)
    panel.locator_params("x", nbins=6)
    percent_ticks(panel.xaxis)


def percent_ticks(axis: Axis) -> None:
    """Show fractions as percentages, unless scores are plain numbers."""
    if is_plain():
        return
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(100 * value, 8) + 0:g}%"))


def whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def plain_log_ticks(axis: Axis) -> None:
    """Call this on every logarithmic axis: its default labels are mathtext, which would show as source."""
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_formatter("")


def widest(labels: Sequence[str]) -> int:
    """In Latin letters, of which a Chinese one takes two."""
    return max(map(cell_len, labels), default=0)


def shorten(text: str, limit: int = 40) -> str:
    """One line, at most `limit` Latin letters wide. The middle goes, since the names of a grid differ at the end.

    A letter that no font has is given by its number, which tells labels apart as a box would not.

    >>> shorten("online-logistic learning_rate=0.01", 20)
    'online-log…rate=0.01'
    """
    line = "".join(
        f"<{ord(letter):X}>" if ord(letter) not in _drawable_letters() or not letter.isprintable() else letter
        for letter in " ".join(text.split())
    )
    if cell_len(line) <= limit:
        return line
    return f"{set_cell_size(line, limit // 2).rstrip()}…{set_cell_size(line[::-1], (limit - 1) // 2).rstrip()[::-1]}"


def short_labels(labels: Sequence[str], limit: int = 40) -> list[str]:
    """Each label shortened, with its position added where two would read the same.

    >>> short_labels(["left-a-right", "left-b-right", "c"], 7)
    ['lef…ght #1', 'lef…ght #2', 'c']
    """
    short = [shorten(label, limit) for label in labels]
    uses = Counter(short)
    return [f"{text} #{position}" if uses[text] > 1 else text for position, text in enumerate(short, 1)]
