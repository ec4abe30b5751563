"""How far an order's score moves when only the seed, and the shuffle within its steps, change."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweeps.analysis.significance import Doubt, p_of_spread
from sweeps.analysis.statistics import TIE, spread
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.part_scores import PartScores, alike
from sweeps.common.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Chance:
    """A cohort's orders that were run again, with the positions of their first trials and of their reruns."""

    cohort: Cohort
    parts: PartScores
    order_ids: list[str]
    trials: Ints
    reruns: Ints

    def changes(self, measure: str) -> Floats:
        """A row for each of those orders, and a column for each part."""
        again, first = alike(self.parts.of_reruns(self.reruns, measure), self.parts.of_trials(self.trials, measure))
        return again - first

    def seed_changes(self, measure: str) -> pd.DataFrame:
        """By order and part: its score under the rerun's seed, less that under the seeds that all orders share."""
        positions = self.cohort.orders.index.get_indexer(pd.Index(self.order_ids))
        again, usual = alike(self.parts.of_reruns(self.reruns, measure), self.parts.of_orders(self.cohort, measure))
        return pd.DataFrame(again - usual[positions], self.order_ids)

    def deviation(self, measure: str) -> float:
        """The standard deviation of one run's score. The difference of two runs has twice its variance."""
        deviation = float(np.sqrt(np.square(self.changes(measure).mean(axis=1)).mean() / 2))
        return 0.0 if deviation <= TIE else deviation

    def doubt(self, measure: str) -> Doubt:
        """Of one run's score."""
        return Doubt(self.deviation(measure) ** 2, len(self.reruns))

    def p_of_spread(self, measure: str) -> float:
        """How often chance and the luck of the test rows would spread the cohort's orders this far."""
        first = self.cohort.trials.index[self.cohort.trials["repeat"] == 0]
        scores, changes = alike(self.parts.of_trials(first, measure), self.changes(measure))
        if np.ptp(scores.mean(axis=1)) <= self.parts.copied_share or not np.isfinite(changes).all():
            return 1.0
        return p_of_spread(scores, changes, first.get_indexer(pd.Index(self.trials)), may_drift=self.parts.may_drift)


class ChanceOfOneOrder(Chance):
    """The same from several trials of one other order, whose positions stand in `reruns`."""

    @classmethod
    def of(cls, cohort: Cohort, parts: PartScores, trials: pd.Index) -> Chance:
        return cls(cohort, parts, [], np.empty(0, np.int64), trials.to_numpy())

    def changes(self, measure: str) -> Floats:
        """Each run's distance from their mean, scaled like the difference of two runs."""
        scores = self.parts.of_trials(self.reruns, measure)
        return np.sqrt(2) * (scores - scores.mean(axis=0))

    def deviation(self, measure: str) -> float:
        return spread(self.parts.of_trials(self.reruns, measure).mean(axis=1))

    def doubt(self, measure: str) -> Doubt:
        return Doubt(self.deviation(measure) ** 2, len(self.reruns) - 1)


def measure_chance(
    trials: pd.DataFrame, reruns: pd.DataFrame, cohorts: Sequence[Cohort], parts: PartScores, measure: str
) -> dict[Cohort, Chance]:
    """Of the cohorts whose reruns have this measure."""
    keys = ["config", "order_id"]
    first = trials.loc[trials["repeat"] == 0, keys].reset_index(names="trial")
    again = reruns.loc[(reruns["status"] == "ok") & reruns[measure].notna(), keys].reset_index(names="rerun")
    pairs = first.merge(again, on=keys)
    order_ids, trial_rows, rerun_rows = (pairs[column].to_numpy() for column in ("order_id", "trial", "rerun"))
    chances = {}
    for cohort in cohorts:
        own = np.isin(trial_rows, cohort.trials.index)
        if own.any():
            chances[cohort] = Chance(cohort, parts, order_ids[own].tolist(), trial_rows[own], rerun_rows[own])
    return chances
