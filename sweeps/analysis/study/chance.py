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
        """Of one run. A change holds the noise of two."""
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


def measure_chance(reruns: pd.DataFrame, cohorts: Sequence[Cohort]) -> dict[Cohort, Chance]:
    measures, found = ["score", "shown", "final_accuracy"], {}
    by_config = dict(iter(reruns[reruns["status"] == "ok"].set_index("order_id").groupby("config")))
    for cohort in cohorts:
        if cohort.config in by_config:
            first = cohort.trials[cohort.trials["repeat"] == 0].set_index("order_id")
            if len(changes := (by_config[cohort.config][measures] - first[measures]).dropna()):
                found[cohort] = Chance(cohort, changes)
    return found
