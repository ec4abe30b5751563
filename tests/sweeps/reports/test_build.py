import io
import warnings
from functools import partial

import matplotlib
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from matplotlib import font_manager
from PIL import Image

import sweeps
from sweeps.analysis import style
from sweeps.analysis.questions import analyse
from sweeps.analysis.summary import Analysis, Plot
from sweeps.reports.build import write_report
from sweeps.reports.figures import drawn, render
from sweeps.reports.saved import read_summary, write_summary
from sweeps.store.folder import Folder
from sweeps.store.reader import CLASS_IMAGES
from tests.sweeps.reports.folders import store, trial
from tests.sweeps.running import spec_of


@pytest.fixture
def stored(tmp_path):
    return store(tmp_path, {"trials": [trial("lda", "draw-0")]})


def test_every_file_is_written_and_the_summary_last(stored, awkward_analysis, tmp_path, monkeypatch):
    written, write = [], Folder.write
    monkeypatch.setattr(Folder, "write", lambda self, name, content: (written.append(name), write(self, name, content)))
    summary = write_report(stored, awkward_analysis)
    files = ["report.html", "figures/labels.png", "figures/labels.pdf", "tables/scores.csv", "tables/scores.tex"]
    assert summary.files == files
    assert written == [*files, "summary.json"]
    assert summary.state == stored.state
    assert read_summary(stored.folder) == summary
    assert Image.open(tmp_path / "figures/labels.png").size == (520, 260)
    assert (tmp_path / "figures/labels.pdf").read_bytes().startswith(b"%PDF")


def test_the_same_results_give_the_same_files(stored, awkward_analysis, tmp_path):
    def contents():
        return {name: (tmp_path / name).read_bytes() for name in write_report(stored, awkward_analysis).files}

    assert contents() == contents()


def test_only_outdated_figures_and_tables_are_removed(stored, awkward_analysis, tmp_path):
    summary = write_report(stored, awkward_analysis)
    (tmp_path / "figures/mine.png").touch()
    summary.files += ["sweep.json", "figures/../sweep.json"]
    write_summary(stored.folder, summary)
    write_report(stored, Analysis())
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.png"]
    assert not list((tmp_path / "tables").iterdir())
    assert (tmp_path / "sweep.json").exists()


@pytest.mark.parametrize("content", [None, b"", b'{"state": "x"', b'{"state": "x"}', b"\xff\xfe"])
def test_an_absent_or_damaged_summary_reads_as_none(tmp_path, content):
    if content is not None:
        (tmp_path / "summary.json").write_bytes(content)
    assert read_summary(Folder.at(tmp_path)) is None


@pytest.mark.parametrize("shape", [(2, 8, 6), (2, 4, 4, 3)])
def test_class_images_are_added_where_rows_are_images(tmp_path, shape):
    stored = store(tmp_path, {})
    images = np.stack([np.full(shape[1:], -5.0), np.full(shape[1:], 300.0)])
    pq.write_table(pa.table({"pixels": images.tolist()}), tmp_path / CLASS_IMAGES)
    assert "figures/class_images.pdf" in write_report(stored, analyse(stored)).files
    pixels = np.asarray(Image.open(tmp_path / "figures/class_images.png").convert("L"))
    height, width = pixels.shape
    assert (pixels[height // 2, width // 4], pixels[height // 2, 3 * width // 4]) == (0, 255)


def plot_titled(title, before=lambda: None):
    def draw():
        before()
        figure, (axes,) = style.panels(size=(2, 1))
        axes.set_title(style.shorten(title))
        return figure

    return Plot("p", "P", "", draw)


@pytest.mark.filterwarnings("error")
def test_letters_without_a_font_give_their_numbers():
    label = "\U00018b00\U00018b01"
    figure = drawn(plot_titled(label))
    assert figure.axes[0].get_title() == "<18B00><18B01>"


@pytest.mark.filterwarnings("error")  # Matplotlib warns of each box that it draws
def test_an_installed_font_draws_japanese():
    if not any("CJK" in path for path in font_manager.findSystemFonts()):
        pytest.skip("needs a font for Japanese, such as Noto Sans CJK")
    figure = drawn(plot_titled("猫と犬"))
    assert figure.axes[0].get_title() == "猫と犬"


def test_other_warnings_are_passed_on():
    with pytest.warns(UserWarning, match="look here"):
        render([plot_titled("", lambda: warnings.warn("look here", stacklevel=1))])


def test_the_users_own_matplotlib_settings_neither_apply_nor_change(stored):
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        (picture,) = render([plot_titled("$\\oops{$")])
        assert matplotlib.rcParams["text.usetex"]
    assert Image.open(io.BytesIO(picture.png)).getpixel((0, 0)) == (255, 255, 255)


def test_without_a_report_the_answers_are_the_same_and_no_stale_page_is_left(tmp_path):
    spec = spec_of("class-order", ["nearest-mean"], orders={"count": 3}, scoring={"every": "step"})
    run = partial(sweeps.run, out=tmp_path, executor="serial", tracking=False)

    def files():
        return [file.name for file in tmp_path.rglob("*") if file.suffix in (".html", ".png", ".pdf", ".csv", ".tex")]

    findings = run(spec, report=False).findings
    assert files() == []
    assert run(spec).findings == findings
    run(spec, report=False)
    assert "report.html" in files()
    assert len(run(spec | {"orders": {"count": 4}}, report=False).trials) == 4
    assert files() == []
