"""How soon an order of rows gets as good as random orders are at their end."""

from typing import NamedTuple

import numpy as np

from sweeps.analysis.lines import Line
from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.curves import Curves

_FEWEST_SCORES = 10


class RowsNeeded(NamedTuple):
    """Shares of all training rows."""

    of_order: float
    of_random: float  # the median over random orders


def rows_needed(curves: Curves, order_id: str) -> RowsNeeded | None:
    """Until the test error first falls to the random orders' mean final error. None if that saves no rows."""
    if len(curves.mean.x) < _FEWEST_SCORES:
        return None
    final_error = curves.mean.y[-1]
    of_order = _share_until(curves.of_order[order_id], final_error)
    of_random = float(np.median([_share_until(line, final_error) for line in curves.grey]))
    return RowsNeeded(of_order, of_random) if of_order < of_random else None


def _share_until(line: Line, error: float) -> float:
    reached = line.x[line.y <= error + TIE]
    return float(reached[0] / line.x[-1]) if len(reached) else 1.0
