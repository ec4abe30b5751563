"""Which learner is better? Leads that count the test rows, the orders and the seeds as samples."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from sweeps.analysis.significance import Difference, Doubt, difference, doubt_of_mean
from sweeps.analysis.statistics import TIE, Estimate
from sweeps.analysis.study.chance import Chance
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.part_scores import PartScores, alike, merit


@dataclass(frozen=True)
class Comparison:
    """Of two cohorts, on the orders that both finished. The lead is positive where the first does better."""

    first: Cohort
    second: Cohort
    measure: str
    lead: Difference
    n_orders: int
    n_lost: int  # the orders on which the second does better
    n_won: int

    @property
    def better(self) -> Cohort | None:
        if not self.lead.is_clear:
            return None
        return self.first if self.lead.mean > 0 else self.second


@dataclass(frozen=True)
class Contest:
    """Some configurations of one start, from the best mean to the worst."""

    ranking: Sequence[Cohort]
    decisive: Comparison  # of the first with one that it is not clearly ahead of, or else with the second

    @property
    def has_winner(self) -> bool:
        return self.decisive.lead.is_ahead


class Leads:
    """`rankings` holds the configurations of each start, and `measures` those to compare by, the kind's score first.

    `parts` holds each cohort's scores by part, and `chances` the reruns of those whose learners may use their seed.
    """

    def __init__(
        self,
        parts: Mapping[Cohort, PartScores],
        chances: Mapping[Cohort, Chance],
        rankings: Sequence[Sequence[Cohort]],
        measures: Sequence[str],
    ) -> None:
        self._parts = parts
        self._chances = chances
        self._rankings = rankings
        self.measures = measures
        self._n_pairs = max(1, sum(math.comb(len(ranking), 2) for ranking in rankings))

    def compare(self, first: Cohort, second: Cohort, measure: str) -> Comparison:
        """Two configurations. Its `p` allows for all pairs and, but for the kind's score, for all measures too."""
        is_score = measure == self.measures[0]
        return self.among_claims(first, second, measure, self._n_pairs * (1 if is_score else len(self.measures)))

    def of_variant(self, variant: Cohort, baseline: Cohort, measure: str) -> Comparison:
        """A control or a reference, beside the configuration that it was run for."""
        return self.among_claims(variant, baseline, measure, n_claims=1)

    def all_comparisons(self) -> Iterator[Comparison]:
        for ranking in self._rankings:
            for first, second in combinations(ranking, 2):
                comparisons = (self.compare(first, second, measure) for measure in self.measures)
                yield from (each for each in comparisons if each.n_orders)

    def contest(self, cohorts: Sequence[Cohort], measure: str) -> Contest:
        """The leader wins only if it is clearly ahead of every other, and not just of the next."""
        ranking = sorted(cohorts, key=lambda cohort: -round(float(merit(measure, cohort.mean(measure))), 12))
        comparisons = (self.compare(ranking[0], other, measure) for other in ranking[1:])
        undecided = next((each for each in comparisons if not each.lead.is_ahead), None)
        return Contest(ranking, undecided or self.compare(ranking[0], ranking[1], measure))

    def mean_doubts(self, cohort: Cohort, measure: str) -> tuple[list[Doubt], list[Doubt]]:
        """Of a cohort's mean: the doubt from the test rows, and that from the orders and seeds."""
        parts = self._parts[cohort]
        of_rows = parts.doubts(parts.of_orders(cohort, measure).mean(axis=0), measure)
        changes = self._chances[cohort].seed_changes(measure) if cohort in self._chances else pd.Series()
        return of_rows, _doubts_of_runs(cohort.orders[measure].to_numpy(), changes, cohort.is_sample)

    def mean(self, cohort: Cohort, measure: str) -> Estimate:
        """A cohort's mean, with its interval."""
        of_rows, of_runs = self.mean_doubts(cohort, measure)
        mean, low, high = difference(cohort.mean(measure), of_rows + of_runs).estimate
        return Estimate(mean, float(np.clip(low, 0, 1)), float(np.clip(high, 0, 1)))

    def among_claims(self, first: Cohort, second: Cohort, measure: str, n_claims: int) -> Comparison:
        """Its `p` allows for so many claims that are tested beside each other."""
        in_first, in_second = first.shared_orders(second)
        leads = merit(measure, first.of_orders(measure)[in_first] - second.of_orders(measure)[in_second])
        if not len(leads) or np.isnan(leads).any():
            return Comparison(first, second, measure, Difference(math.nan), 0, 0, 0)
        ahead, behind = alike(
            self._parts[first].of_orders(first, measure)[in_first],
            self._parts[second].of_orders(second, measure)[in_second],
        )
        doubts = self._parts[first].doubts((ahead - behind).mean(axis=0), measure)
        doubts += _doubts_of_runs(leads, self._seed_changes(first, second, measure), first.is_sample)
        lead = difference(leads.mean(), doubts, self._parts[first].one_row(measure), n_claims)
        return Comparison(first, second, measure, lead, len(leads), int(np.sum(leads < -TIE)), int(np.sum(leads > TIE)))

    def _seed_changes(self, first: Cohort, second: Cohort, measure: str) -> pd.Series:
        """How the lead changed on each order that was run again."""
        changes = [self._chances[each].seed_changes(measure) for each in (first, second) if each in self._chances]
        if len(changes) == 2:
            return changes[0] - changes[1]
        return changes[0] if changes else pd.Series()


def _doubts_of_runs(by_order: np.ndarray, seed_changes: pd.Series, is_sample: bool) -> list[Doubt]:
    """Of a mean over orders. All orders share their seeds, so only the reruns show what other seeds would give."""
    changes = seed_changes.to_numpy(float)
    changes = changes[np.isfinite(changes)]
    if len(changes) < 2:
        return [doubt_of_mean(by_order)]
    variance, degrees = doubt_of_mean(changes)
    of_seeds = Doubt(max(variance, changes.mean() ** 2), degrees)
    return [of_seeds, doubt_of_mean(by_order)] if is_sample else [of_seeds]
