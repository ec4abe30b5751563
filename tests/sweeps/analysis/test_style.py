import itertools

import numpy as np
from matplotlib.colors import TABLEAU_COLORS, to_rgb

from sweeps.analysis import style

# Linear RGB as seen without red or without green cones (Viénot, Brettel and Mollon 1999).
PROTAN = np.array([[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]])
DEUTAN = np.array([[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]])


def least_distance(colours):
    linear = np.array([to_rgb(colour) for colour in colours]) ** 2.2
    views = [(linear @ eye.T).clip(0) ** (1 / 2.2) for eye in (np.eye(3), PROTAN, DEUTAN)]
    return min(np.linalg.norm(a - b) for seen in views for a, b in itertools.combinations(seen, 2))


def test_colour_blind_readers_tell_the_colours_apart_far_better_than_the_default_ones():
    assert least_distance(style.PALETTE) > 2 * least_distance(list(TABLEAU_COLORS)[: len(style.PALETTE)])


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
    assert axes.get_window_extent().height > 2.5 * figure.dpi  # of the panel's 3 inches


def test_ticks_are_plain_text():
    with style.figure_style():
        _, (axes,) = style.panels()
        axes.set(xscale="log", xlim=(10, 1000), ylim=(0, 0.01), yticks=[0, 0.007])
        style.plain_log_ticks(axes.xaxis)
        style.percent_ticks(axes.yaxis)
        assert {"10", "100", "1,000"} <= {label.get_text() for label in axes.get_xticklabels()}
        assert [label.get_text() for label in axes.get_yticklabels()] == ["0%", "0.7%"]
