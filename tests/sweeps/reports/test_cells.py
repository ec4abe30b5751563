import math

import pytest

from sweeps.analysis.summary import Column, Table
from sweeps.reports.cells import text_rows


@pytest.mark.parametrize(
    ("style", "cells", "shown"),
    [
        ("percent", [0.9654, 0.6, None, math.nan], ["96.5%", "60.0%", "-", "-"]),
        ("percent", [0.0431, 0.0435, -1e-17, -1e-7], ["4.31%", "4.35%", "0.00%", "0.00%"]),
        ("percent", [0.00004, 0], ["0.004%", "0.000%"]),
        ("percent", [0.9997, 1], ["99.97%", "100.00%"]),
        ("number", [0.13921, 0.14063, 0.0], ["0.1392", "0.1406", "0.0000"]),
        ("number", [2.6413, 1e-6], ["2.6413", "1.0e-06"]),
        ("number", [9.123e-6, 3.7e-4], ["9.12e-06", "0.00037"]),
        ("number", [0.1, 3, 100], ["0.1", "3.0", "100.0"]),
        ("number", [0, 0.03, 0.01 + 0.06], ["0.00", "0.03", "0.07"]),
        ("number", [7.0, 21.0, math.inf], ["7", "21", "inf"]),
        ("number", [None, "n/a"], ["-", "n/a"]),
        ("integer", [3628800, 7.0, 25 * 10**21], ["3,628,800", "7", "25,000,000,000,000,000,000,000"]),
        ("text", ["0.10", 1993, "a\tb"], ["0.10", "1993", r"a\tb"]),
    ],
)
def test_a_column_shows_the_digits_that_matter(style, cells, shown):
    table = Table(name="t", title="T", columns=[Column(title="c", style=style)], rows=[[cell] for cell in cells])
    assert [row[0] for row in text_rows(table)] == shown
