"""How each searched order did on the test rows, under fresh seeds and shuffles, beside random orders."""

import math
from dataclasses import dataclass

import pandas as pd

from sweeps.analysis.significance import Difference, difference, doubt_of_mean
from sweeps.analysis.study.aims import Aim
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.part_scores import PartScores, alike
from sweeps.common.arrays import Floats
from sweeps.common.objectives import OBJECTIVES
from sweeps.common.parts import usual_variance
from sweeps.store.trial import CONFIRMATION

BEST = "searched"
WORST = "searched-worst"
SEARCHED = (BEST, WORST)


@dataclass(frozen=True, eq=False)
class Confirmation:
    """`found` and `fresh` are rows of the table of trials.

    If it `is_paired`, the runs in the same place of both share their seed and shuffle. Else `fresh` holds the sweep's
    own random orders, and every run has a seed of its own.
    """

    cohort: Cohort
    order: NamedOrder
    found: pd.DataFrame
    fresh: pd.DataFrame
    parts: PartScores
    aim: Aim  # that the search had
    is_paired: bool

    def gain(self, objective: str, aim: Aim | None = None) -> Difference:
        """In the search's own measure, or in another."""
        aim = aim or self.aim
        if self.found.empty or self.fresh.empty:
            return Difference(math.nan)
        found, fresh = alike(self._scores(self.found, objective, aim), self._scores(self.fresh, objective, aim))
        gains = found.mean(axis=0) - fresh.mean(axis=0)
        by_run = [found - fresh] if self.is_paired else [found, fresh]
        of_an_order = usual_variance(fresh) - usual_variance(found)  # the runs' own noise is in both
        measure = aim.final if objective == "final" else aim.score
        doubts = [doubt_of_mean(each.mean(axis=1)) for each in by_run] + self.parts.doubts(gains, measure, of_an_order)
        return difference(float(gains.mean()), doubts, self.parts.one_row(measure))

    def _scores(self, runs: pd.DataFrame, objective: str, aim: Aim) -> Floats:
        during, final = alike(*(self.parts.of_trials(runs.index, measure) for measure in (aim.score, aim.final)))
        weight = OBJECTIVES[objective].of_final
        return (1 - weight) * during + weight * final


def find_confirmations(
    trials: pd.DataFrame, cohorts: list[Cohort], parts: PartScores, aim: Aim, *, is_paired: bool
) -> list[Confirmation]:
    searched = [(cohort, order) for cohort in cohorts for order in cohort.named if order.name in SEARCHED]
    runs = trials[(trials["order_source"] == CONFIRMATION) & (trials["status"] == "ok")].sort_values("repeat")
    confirmations = []
    for cohort, order in searched:
        own = runs[runs["config"] == cohort.config]
        own = own if cohort.start is None else own[own["start"] == cohort.start]
        # A search that is resumed under other libraries may end elsewhere. Runs of another order prove nothing.
        same = pd.Series([units is None or list(units) == order.units for units in own["units"]], own.index, bool)
        found = own[(own["order_id"] == order.order_id) & same]
        if is_paired:
            fresh = own[own["order_id"].str.contains("fresh-")]
            found = found[found["repeat"].isin(fresh["repeat"])]
            fresh = fresh[fresh["repeat"].isin(found["repeat"])]
        else:
            found = pd.concat([trials.loc[order.rows], found])
            fresh = trials.loc[cohort.trials.index if cohort.is_random else []]
        confirmations.append(Confirmation(cohort, order, found, fresh, parts, aim, is_paired))
    return confirmations
