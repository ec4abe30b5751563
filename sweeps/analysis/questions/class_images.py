"""What do the classes look like? The mean image of each, as in figure 1.1 of Wenzel and Förstner (2009)."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from sweeps.analysis.study.study import Study
from sweeps.analysis.style import NARROW_INCHES, ShownFigure, most_inches, short_labels
from sweeps.analysis.summary import Analysis, Plot
from sweeps.common.arrays import Floats
from sweeps.store.reader import read_class_images

TABLES = ()
_MOST = 120
_PER_ROW = 10
_INCHES = 0.9  # of a class's cell
_FILL = 0.9


def answer(study: Study) -> Analysis:
    if (images := read_class_images(study.stored.folder)) is None:
        return Analysis()
    classes = study.classes
    which = "each class" if len(classes) <= _MOST else f"the first {_MOST} of {len(classes):,} classes"
    caption = f"The mean training image of {which}, all on one scale of brightness."
    plot = Plot("class_images", "Mean image of each class", caption, partial(_draw, images[:_MOST], classes[:_MOST]))
    return Analysis(plots=[plot]).under("What do the classes look like?")


def _draw(images: Floats, classes: Sequence[str]) -> Figure:
    """All in one axes, measured in cells: an axes for each of 100 classes would take seconds."""
    images = (images - images.min()) / (np.ptp(images) or 1)
    inches = NARROW_INCHES if len(images) <= _PER_ROW else most_inches()
    columns = int(min(len(images), _PER_ROW, inches / _INCHES))
    width, height = (_FILL * side / max(images.shape[1:3]) for side in (images.shape[2], images.shape[1]))
    pitch = height + 0.3
    total_height = pitch * math.ceil(len(images) / columns)
    figure = ShownFigure(figsize=(_INCHES * columns, _INCHES * total_height))
    axes = figure.add_axes((0, 0, 1, 1))
    for position, (image, label) in enumerate(zip(images, short_labels(classes, 11), strict=True)):
        row, column = divmod(position, columns)
        middle, top = column + 0.5, row * pitch + 0.25
        extent = (middle - width / 2, middle + width / 2, top + height, top)
        axes.imshow(image, cmap="gray", vmin=0, vmax=1, extent=extent, interpolation="none")
        axes.text(middle, top - 0.03, label, ha="center", va="bottom")
    axes.set(xlim=(0, columns), ylim=(total_height, 0))
    axes.set_axis_off()
    return figure
