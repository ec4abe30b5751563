import io
import shutil
import subprocess

import pandas as pd
import pytest

from sweeps.analysis.summary import Column, Table
from sweeps.reports.latex import as_latex
from sweeps.reports.spreadsheet import as_csv
from tests.sweeps.reports.folders import AWKWARD


def test_csv_keeps_numbers_whole_and_text_inert(awkward_table):
    frame = pd.read_csv(io.BytesIO(as_csv(awkward_table)))
    assert list(frame) == ["'=class", "[bold]", "n"]
    assert list(frame["'=class"]) == ["'=1+1" if label == "=1+1" else label for label in AWKWARD]
    assert list(frame["[bold]"]) == pytest.approx([row[1] for row in awkward_table.rows], rel=1e-12)
    assert frame["n"].dtype == "int64"


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "\r=1"])
def test_csv_disarms_each_start_of_a_formula(text):
    table = Table(name="t", title="T", columns=[Column(title="c")], rows=[[text]])
    assert as_csv(table).decode("utf-8-sig") == f'"c"\r\n"\'{text}"\r\n'


def test_csv_leaves_missing_numbers_empty():
    columns = [Column(title="label"), Column(title="x", style="number")]
    table = Table(name="t", title="T", columns=columns, rows=[["-1", None], ["1", float("nan")], ["2", 0.5]])
    frame = pd.read_csv(io.BytesIO(as_csv(table)))
    assert list(frame["label"]) == [-1, 1, 2]
    assert list(frame["x"].isna()) == [True, True, False]


def test_latex_escapes_every_label(awkward_table):
    lines = as_latex(awkward_table).decode().splitlines()
    assert r"\caption{Scores of \textless{}b\textgreater{} \& \$x\_1\$. 50\% of {[}red{]}}" in "".join(lines)
    assert r"\begin{tabular}{lrr}" in lines
    assert r"{[}red{]} & $-$5.00\% & 1,004 \\" in lines
    assert r"\$\textbackslash{}oops\{\$ & $-$8.75\% & 1,007 \\" in lines


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_latex_compiles(awkward_table, tmp_path):
    signs = [chr(code) for code in range(33, 127)] + list("σ−≤≥±×…–é") + ["a\nb", "long text " * 9]
    awkward_table.rows = [row for row in awkward_table.rows if row[0].isascii()] + [[sign, 0, 0] for sign in signs]
    wide = Table(name="w", title="W", columns=[Column(title="class", style="percent")] * 15, rows=[[0.5] * 15])
    long = wide.model_copy(update={"name": "l", "rows": [[0.5] * 15] * 900})
    (tmp_path / "table.tex").write_bytes(as_latex(awkward_table) + as_latex(wide) + as_latex(long))
    paper = (
        r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}\begin{document}\input{table}\end{document}"
    )
    (tmp_path / "paper.tex").write_text(paper)
    command = ["pdflatex", "-halt-on-error", "-draftmode", "-interaction=nonstopmode", "paper"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout
    assert "Overfull \\hbox" not in result.stdout
    assert "Float too large" not in result.stdout
