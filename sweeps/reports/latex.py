"""A table in LaTeX, to `\\input` into a paper: a float, or a longtable where one page cannot hold it."""

import re

import pandas as pd

from sweeps.analysis.summary import Table
from sweeps.reports.cells import printable, shown_columns, text_rows

_NEEDS = r"% Needs \usepackage{booktabs,graphicx,longtable}; for non-Latin labels also XeLaTeX or LuaLaTeX, and a font."
_FLOAT = r"""%s
\begin{table}\centering\small
\caption{%s}\label{%s}\smallskip
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
%s}
\end{table}
"""
_WRAP_ABOVE = 40
_LINES_ON_A_PAGE = 45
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
    if sum(1 + max(map(len, row)) * sum(is_long) // _WRAP_ABOVE for row in rows) > _LINES_ON_A_PAGE:
        body = frame.to_latex(index=False, column_format=layout, longtable=True, caption=words, label=label)
        return f"{_NEEDS}\n{{\\small\n{body}}}\n".encode()
    return (_FLOAT % (_NEEDS, words, label, frame.to_latex(index=False, column_format=layout))).encode()


def escape(text: str) -> str:
    r"""Text that LaTeX shows as it is. pandas' own escaping misses several signs.

    >>> print(escape("[$x_1$] 50% a--b"))
    {[}\$x\_1\${]} 50\% a-{}-b
    """
    return re.sub(r"([-',])(?=\1)", r"\1{}", text.translate(_ESCAPES))  # doubled, these would merge into one sign


def _cell(cell: str, is_text: bool) -> str:
    return escape(cell if is_text else re.sub(r"^-(?=\d)", "−", cell))
