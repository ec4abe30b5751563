"""Figures come after the answers, show a chosen few, and are the same whoever paints them."""

import io

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import sweeps
from sweeps.analysis.questions import analyse
from sweeps.analysis.style import figure_style
from sweeps.driver.reporting import rebuild_report
from sweeps.reports import painting
from tests.sweeps.running import spec_of, store


def grid(n_points, out):
    learners = [{"type": "online-logistic", "grid": {"l2": np.geomspace(1e-4, 1, n_points).tolist()}}]
    return store(spec_of("class-order", learners, orders={"count": 3, "reruns": 0}, scoring={"every": "step"}), out)


def test_figures_stop_growing_with_the_configurations_and_tables_hold_all(tmp_path):
    def panels(results):
        with figure_style():
            return {plot.name: len(plot.draw().axes) for plot in analyse(results._stored).plots}

    many = grid(40, tmp_path / "many")
    assert panels(grid(20, tmp_path / "some")) == panels(many)
    captions = [plot.caption for plot in analyse(many._stored).plots]
    assert any("Of 40, only the best 5 and the worst are drawn" in caption for caption in captions)
    assert len(sweeps.load(tmp_path / "many").summary) == 40


def test_the_answers_await_no_figure(tmp_path):
    seen = []
    stored = store(spec_of("bounds"), tmp_path)._stored
    summary = rebuild_report(stored, lambda early: seen.extend([early.findings, (tmp_path / "figures").exists()]))
    assert seen == [summary.findings, False]


def test_helpers_paint_what_this_process_would(monkeypatch):
    def figures():
        for number in range(3):
            (figure := Figure(layout="constrained")).subplots().plot([0, number], label=f"$line {number}")
            figure.legend()
            yield painting.Sheet(figure, with_pdf=False)

    def pixels(painters):
        files = dict(painters.paint(figures()))
        return [np.asarray(Image.open(io.BytesIO(files[position][0]))) for position in range(3)]

    monkeypatch.setattr(painting, "MOST_HELPERS", 1)
    monkeypatch.setattr(painting, "_is_left", lambda job: False)
    with figure_style(), painting.Painters(1) as helped:
        np.testing.assert_array_equal(pixels(helped), pixels(painting.Painters()))
