"""How many rows of a chosen order do nearly as well as all rows in a random one."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sweeps.analysis.significance import difference, doubt_of_mean
from sweeps.analysis.study.candidates import Gains
from sweeps.analysis.study.part_scores import alike
from sweeps.common.parts import MEASURING, PICKING

_NEAR = 0.01  # of the random orders' final score
_WIDEST_MARGIN = 0.05
_MOST_SHARE = 0.8
_FEWEST_PARTS = 8


class RowsNeeded(NamedTuple):
    """After so many rows, the score on new rows is at most `margin` below the random orders' mean final score."""

    n_rows: int
    share: float  # of all training rows
    margin: float


def rows_needed(prefixes: pd.DataFrame, gains: Gains) -> RowsNeeded | None:
    """From an order's rows of the table `prefix_scores`. None if it saves few rows, or the margin would be wide.

    The number is picked on half of the test rows, and its margin is measured on the other half.
    """
    measure = gains.aim.final
    by_prefix = prefixes.groupby("n_samples")["score_by_part"].apply(lambda rows: np.mean(list(rows), axis=0))
    scores, finals = alike(np.stack(by_prefix.to_list()), gains.parts.of_orders(gains.cohort, measure))
    if scores.shape[1] < _FEWEST_PARTS:
        return None
    shortfalls = finals.mean(axis=0) - scores
    is_near = shortfalls[:, PICKING].mean(axis=1) <= _NEAR
    stays_near = np.logical_and.accumulate(is_near[::-1])[::-1]
    if not stays_near.any():
        return None
    first = stays_near.argmax()
    measured = shortfalls[first, MEASURING]
    doubts = [*gains.parts.doubts(measured, measure), doubt_of_mean(finals.mean(axis=1))]
    if gains.chance:
        doubts.append(gains.chance.doubt(measure))
    margin = max(_NEAR, difference(measured.mean(), doubts).high)
    n_rows = int(by_prefix.index[first])
    share = n_rows / by_prefix.index[-1]
    return RowsNeeded(n_rows, share, margin) if share <= _MOST_SHARE and margin <= _WIDEST_MARGIN else None
