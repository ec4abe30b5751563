"""A table in LaTeX, to `\\input` into a paper: a float as wide as the line at most, or one for each page."""

import re

import numpy as np
import pandas as pd

from sweeps.analysis.summary import Table
from sweeps.reports.cells import printable, shown_columns, text_rows

_NEEDS = r"% Needs \usepackage{booktabs,graphicx}; for non-Latin labels also XeLaTeX or LuaLaTeX, and a font."
_FLOAT = r"""\begin{table}\centering\small
%s\smallskip
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
%s}
\end{table}
"""
_CONTINUED = r"\addtocounter{table}{-1}\caption[]{Continued.}"
_WRAP_ABOVE = 40
_LINES_ON_A_PAGE = 40
_ESCAPES = str.maketrans(
    {
        **{char: f"\\{char}" for char in "&%$#_{}"},
        # At the start of a row, these would be read as arguments of the line break before it.
        **{char: f"{{{char}}}" for char in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
        # pdfLaTeX does not know these by itself.
        "σ": r"$\sigma$",
        "−": "$-$",
        "±": r"$\pm$",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
    }
)


def as_latex(table: Table) -> bytes:
    columns, rows = shown_columns(table), text_rows(table)
    is_text = [column.style == "text" for column in columns]
    is_long = [any(len(row[at]) > _WRAP_ABOVE for row in rows) for at in range(len(is_text))]
    wrapped = f"p{{{0.55 / max(1, sum(is_long)):.2f}\\linewidth}}"
    layout = "".join(wrapped if long else "l" if text else "r" for text, long in zip(is_text, is_long, strict=True))
    cells = [[_cell(cell, text) for cell, text in zip(row, is_text, strict=True)] for row in rows]
    frame = pd.DataFrame(cells, columns=[escape(printable(column.title)) for column in columns])
    words, label = escape(printable(f"{table.title}. {table.caption}".strip())), f"tab:{table.name}"
    n_lines = np.cumsum([1 + max(map(len, row)) * sum(is_long) // _WRAP_ABOVE for row in rows], dtype=int)
    pages = [page for _, page in frame.groupby((n_lines - 1) // _LINES_ON_A_PAGE)] or [frame]
    captions = [f"\\caption{{{words}}}\\label{{{label}}}", *[_CONTINUED] * (len(pages) - 1)]
    floats = [
        _FLOAT % (caption, page.to_latex(index=False, column_format=layout))
        for caption, page in zip(captions, pages, strict=True)
    ]
    return (f"{_NEEDS}\n" + "\\clearpage\n".join(floats)).encode()


def escape(text: str) -> str:
    r"""Text that LaTeX shows as it is. pandas' own escaping misses several signs.

    >>> print(escape("[$x_1$] 50% a--b"))
    {[}\$x\_1\${]} 50\% a-{}-b
    """
    return re.sub(r"([-',])(?=\1)", r"\1{}", text.translate(_ESCAPES))  # doubled, these would merge into one sign


def _cell(cell: str, is_text: bool) -> str:
    return escape(cell if is_text else re.sub(r"^-(?=\d)", "−", cell))
