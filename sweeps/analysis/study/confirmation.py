"""How each searched order did on the test rows, beside random orders under the same fresh seeds and shuffles."""

from dataclasses import dataclass

import pandas as pd

from sweeps.analysis import statistics
from sweeps.analysis.statistics import Difference
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.common.objectives import OBJECTIVES
from sweeps.store.trial import CONFIRMATION

BEST = "searched"
WORST = "searched-worst"
SEARCHED = (BEST, WORST)


@dataclass(frozen=True, eq=False)
class Confirmation:
    """`found` and `fresh` hold accuracies, with a row for each pair of runs and a column for each objective."""

    cohort: Cohort
    order: NamedOrder
    objective: str
    found: pd.DataFrame
    fresh: pd.DataFrame
    n_claims: int  # the searches in this direction, any of which could be confirmed by chance

    def gain(self, objective: str) -> Difference:
        return statistics.paired_difference(self.found[objective], self.fresh[objective])

    @property
    def is_confirmed(self) -> bool:
        """Whether it is clearly better than random orders or, for the worst order, clearly worse."""
        gains = self.found[self.objective] - self.fresh[self.objective]
        return statistics.clearly_positive(gains if self.order.name == BEST else -gains, self.n_claims)


def accuracies(trials: pd.DataFrame) -> pd.DataFrame:
    average, final = trials["avg_incremental_accuracy"], 1 - trials["final_error"]
    return pd.DataFrame({name: average + aim.of_final * (final - average) for name, aim in OBJECTIVES.items()})


def find_confirmations(trials: pd.DataFrame, cohorts: list[Cohort], objective: str) -> list[Confirmation]:
    searched = [(cohort, order) for cohort in cohorts for order in cohort.named if order.name in SEARCHED]
    runs = trials[(trials["order_source"] == CONFIRMATION) & (trials["status"] == "ok")].set_index("repeat")
    confirmations = []
    for cohort, order in searched:
        own = runs[runs["config"] == cohort.config]
        own = own if cohort.start is None else own[own["start"] == cohort.start]
        # A search that is resumed under other libraries may end elsewhere. Runs of another order prove nothing.
        same = pd.Series([list(units) == order.units for units in own["units"]], own.index, bool)
        found, fresh = accuracies(own[(own["order_id"] == order.order_id) & same]).align(
            accuracies(own[own["order_id"].str.contains("fresh-")]), join="inner"
        )
        n_claims = sum(other.name == order.name for _, other in searched)
        confirmations.append(Confirmation(cohort, order, objective, found, fresh, n_claims))
    return confirmations
