import io
import re
import subprocess
import sys

import pytest

from sweeps.analysis.summary import Analysis, Column, Table
from sweeps.reports.terminal import print_summary, print_table
from tests.sweeps.reports.folders import AWKWARD

WIDE = Table(
    name="wide",
    title="Wide",
    columns=[Column(title="Learner"), *(Column(title=f"class {at}", style="percent") for at in range(30))],
    rows=[[f"online-logistic l2=0.{row}", *(0.1 + row / 10 + at / 1000 for at in range(30))] for row in range(3)],
)


def in_a_window(monkeypatch, width):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", str(width))


def printed(capsys):
    return re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out)


def test_a_summary_shows_its_text_as_written(awkward_analysis, capsys):
    awkward_analysis.tables.append(WIDE)
    print_summary(awkward_analysis.summary("", []))
    output = capsys.readouterr()
    for text in [*AWKWARD, awkward_analysis.findings[0], "! <b>Beware.", "[bold]", "50% of [red]", "-1.25%", "1,009"]:
        assert text in output.out
    assert "Wide" not in output.out
    assert "\x1b" not in output.out
    assert not output.err


@pytest.mark.parametrize("width", [8, 40, 80, 300])
def test_no_window_is_so_narrow_that_a_number_is_cut(monkeypatch, capsys, width):
    in_a_window(monkeypatch, width)
    print_table(WIDE)
    output = printed(capsys)
    assert sorted(re.findall(r"\S+%", output)) == sorted(f"{cell:.1%}" for row in WIDE.rows for cell in row[1:])
    assert output.count("l2=0.2") == output.count("Learner")


def test_long_text_wraps_and_loses_nothing(monkeypatch, capsys):
    in_a_window(monkeypatch, 50)
    order = [f"class{at}" for at in range(40)]
    columns = [Column(title="Order"), Column(title="Total", style="number")]
    print_table(Table(name="t", title="T", columns=columns, rows=[[" ".join(order), 2.641]]))
    output = printed(capsys)
    assert re.findall(r"class\d+", output) == order
    assert max(map(len, output.splitlines())) <= 50


def test_an_answer_is_one_line_in_a_pipe_and_wraps_in_a_window(monkeypatch, capsys):
    summary = Analysis(answers={"Which?": "word " * 99 + "end"}).summary("", [])
    print_summary(summary)
    assert f"  {summary.answers['Which?']}" in printed(capsys).splitlines()
    in_a_window(monkeypatch, 60)
    print_summary(summary)
    output = printed(capsys)
    assert output.count("word") == 99
    assert max(map(len, output.splitlines())) <= 60


def test_a_label_cannot_steer_the_terminal(capsys):
    print_table(Table(name="t", title="\x1b[2J", columns=[Column(title="c")], rows=[["\x1b]0;x\x07"]]))
    assert "\x1b" not in capsys.readouterr().out


def test_an_ascii_stream_gets_escapes(monkeypatch, awkward_table):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", stream)
    print_table(awkward_table)
    stream.flush()
    assert rb"\u732b" in stream.buffer.getvalue()


def test_a_table_without_rows_prints_its_header(capsys):
    print_table(WIDE.model_copy(update={"rows": []}))
    assert "Learner" in capsys.readouterr().out


def test_showing_a_saved_summary_needs_no_heavy_import():
    code = "import sys, sweeps.reports.saved, sweeps.reports.terminal; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"matplotlib", "pandas", "jinja2", "numpy"} & set(modules)
