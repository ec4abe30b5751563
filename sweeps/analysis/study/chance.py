"""How far an order's score moves when only the seed and the shuffle within its steps change."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweeps.analysis import statistics
from sweeps.analysis.study.cohorts import Cohort


@dataclass(frozen=True, eq=False)
class Chance:
    """`changes` has a row for each order that was run again, and a column for each measure."""

    cohort: Cohort
    changes: pd.DataFrame

    def deviation(self, measure: str) -> float:
        """The standard deviation of one run's score. The difference of two runs has twice its variance."""
        deviation = float(np.sqrt(np.square(self.changes[measure]).mean() / 2))
        return deviation if deviation > statistics.TIE else 0.0

    def is_exceeded(self, measure: str, n_claims: int = 1) -> bool:
        """Whether the cohort's orders spread further than chance would make them."""
        trials = self.cohort.trials
        values = trials[measure][trials["repeat"] == 0]
        return statistics.exceeds_noise(values, self.deviation(measure), len(self.changes), n_claims)

    @property
    def best_stands_out(self) -> bool:
        scores = self.cohort.orders["score"]
        lead = scores.mean() - scores.min()
        return statistics.stands_out(lead, self.deviation("score"), len(self.changes), len(scores))


def measure_chance(trials: pd.DataFrame, reruns: pd.DataFrame, cohorts: Sequence[Cohort]) -> dict[Cohort, Chance]:
    measures, keys = ["score", "shown", "final_accuracy"], ["config", "order_id"]
    first = trials.loc[trials["repeat"] == 0, [*keys, *measures]].reset_index(names="row")
    pairs = first.merge(reruns.loc[reruns["status"] == "ok", [*keys, *measures]], on=keys, suffixes=("", "_again"))
    again = pairs[[f"{name}_again" for name in measures]].to_numpy()
    changes = pd.DataFrame(again - pairs[measures].to_numpy(), pairs["row"], measures).dropna()
    own = ((cohort, changes[changes.index.isin(cohort.trials.index)]) for cohort in cohorts)
    return {cohort: Chance(cohort, rows) for cohort, rows in own if len(rows)}
