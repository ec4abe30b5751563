import itertools

import numpy as np
import pytest
from matplotlib.colors import to_rgb

from sweeps.analysis import style

# Linear RGB as seen without red or without green cones (Viénot, Brettel and Mollon 1999).
PROTAN = np.array([[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]])
DEUTAN = np.array([[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]])


@pytest.mark.parametrize("eye", [np.eye(3), PROTAN, DEUTAN])
def test_colour_blind_readers_can_tell_the_colours_apart(eye):
    seen = [(eye @ np.array(to_rgb(colour)) ** 2.2).clip(0) ** (1 / 2.2) for colour in style.PALETTE]
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(seen, 2)) > 0.15


def test_a_short_last_row_leaves_no_empty_panel_and_every_column_its_ticks():
    figure, axes = style.panels(5, sharex=True)
    assert figure.axes == axes
    assert [bool(panel.get_xticklabels()) for panel in axes] == [False, False, True, True, True]


def test_a_legend_of_twenty_long_names_fits_and_keeps_them_all():
    names = [f"_sklearn.linear_model.SGDClassifier alpha=0.{number}" for number in range(20)]
    with style.figure_style():
        figure, (axes,) = style.panels()
        style.legend_below(figure, [axes.plot([0, 1], **style.series(at))[0] for at in range(20)], names)
        figure.draw_without_rendering()
    (legend,) = figure.legends
    assert [text.get_text() for text in legend.texts] == names
    assert figure.bbox.fully_contains(*legend.get_window_extent().min)
    assert axes.get_window_extent().height > 3 * figure.dpi


def test_ticks_are_plain_text():
    with style.figure_style():
        _, (axes,) = style.panels()
        axes.set(xscale="log", xlim=(10, 1000), ylim=(0, 0.01), yticks=[0, 0.007])
        style.plain_log_ticks(axes.xaxis)
        style.percent_ticks(axes.yaxis)
        assert {"10", "100", "1,000"} <= {label.get_text() for label in axes.get_xticklabels()}
        assert [label.get_text() for label in axes.get_yticklabels()] == ["0%", "0.7%"]
