"""Which learner is better? Leads that count the test rows, the orders and the seeds as samples."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweeps.analysis.significance import Difference, Doubt, difference, doubt_of_mean
from sweeps.analysis.statistics import TIE, Estimate
from sweeps.analysis.study.chance import Chance
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.part_scores import PartScores, alike, merit
from sweeps.common.arrays import Floats
from sweeps.common.metrics import LOSSES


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


class _OverSeeds(NamedTuple):
    """A mean over orders, in merit. All orders share their seeds, so only the reruns show what other seeds give."""

    of_trials: float
    shift: float  # that the reruns' seeds add to it
    of_rows: list[Doubt]
    of_runs: list[Doubt]

    def difference(self, least: float = 0.0, n_claims: int = 1) -> Difference:
        """Its interval is that over all seeds. Its mean is the trials' own, unless their seeds are too unusual."""
        pooled = difference(self.of_trials + self.shift, self.of_rows + self.of_runs, least, n_claims)
        return (
            replace(pooled, mean=self.of_trials)
            if self.shift and pooled.low <= self.of_trials <= pooled.high
            else pooled
        )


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
        guessers: Collection[Cohort] = (),
    ) -> None:
        self._parts = parts
        self._chances = chances
        self._rankings = rankings
        self._guessers = guessers
        self.measures = measures
        self._n_pairs = max(1, sum(math.comb(len(ranking), 2) for ranking in rankings))
        self._means: dict[tuple[Cohort, str], _OverSeeds] = {}

    def compare(self, first: Cohort, second: Cohort, measure: str) -> Comparison:
        """Two configurations. Its `p` allows for all pairs and, but for the kind's score, for all measures too.

        The leads of one that is shown to be the best need no such allowance.
        """
        if measure != self.measures[0]:
            return self.among_claims(first, second, measure, self._n_pairs * len(self.measures))
        return self.among_claims(
            first, second, measure, self._claims_of_winners.get(frozenset((first, second)), self._n_pairs)
        )

    def of_variant(self, variant: Cohort, baseline: Cohort, measure: str) -> Comparison:
        """A control or a reference, beside the configuration that it was run for."""
        return self.among_claims(variant, baseline, measure, n_claims=1)

    def all_comparisons(self) -> Iterator[Comparison]:
        for ranking in self._rankings:
            for first, second in combinations(ranking, 2):
                comparisons = (self.compare(first, second, measure) for measure in self.measures)
                yield from (each for each in comparisons if each.n_orders)

    def ranked(self, cohorts: Iterable[Cohort], measure: str) -> list[Cohort]:
        """From the best mean over orders and seeds to the worst."""

        def mean_merit(cohort: Cohort) -> float:
            mean = self._mean_over_seeds(cohort, measure)
            return round(mean.of_trials + mean.shift, 12)

        return sorted(cohorts, key=mean_merit, reverse=True)

    def best_settings(self, cohorts: Iterable[Cohort], measure: str) -> list[Cohort]:
        """Each learner's, from the best learner to the worst."""
        return [settings[0] for settings in by_learner(self.ranked(cohorts, measure))]

    def contest(self, cohorts: Sequence[Cohort], measure: str) -> Contest:
        """The leader wins only if it is clearly ahead of every other, and not just of the next."""
        leader, *others = ranking = self.ranked(cohorts, measure)
        comparisons = [self.compare(leader, other, measure) for other in others]
        undecided = [each for each in comparisons if not each.lead.is_ahead]
        return Contest(ranking, (undecided or comparisons)[0])

    def mean_doubts(self, cohort: Cohort, measure: str) -> tuple[list[Doubt], list[Doubt]]:
        """Of a cohort's mean: the doubt from the test rows, and that from the orders and seeds."""
        mean = self._mean_over_seeds(cohort, measure)
        return mean.of_rows, mean.of_runs

    def mean(self, cohort: Cohort, measure: str) -> Estimate:
        """A cohort's mean, with its interval."""
        mean, *ends = merit(measure, self._mean_over_seeds(cohort, measure).difference().estimate)
        limits = (-np.inf, np.inf) if measure in (*LOSSES, *LOSSES.values()) else (0, 1)
        return Estimate(float(mean), *np.clip(np.sort(ends), *limits).tolist())

    def seed_shift(self, cohort: Cohort, measure: str) -> Difference:
        """How much better it does under all seeds than under those that its trials share."""
        mean = self._mean_over_seeds(cohort, measure)
        return difference(mean.shift, mean.of_runs)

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
        over_seeds = self._over_seeds(first, measure, leads, ahead - behind, self._lead_changes(first, second, measure))
        lead = over_seeds.difference(self._parts[first].one_row(measure), n_claims)
        if first in self._guessers and second in self._guessers:
            lead = replace(lead, p=1.0)
        return Comparison(first, second, measure, lead, len(leads), int(np.sum(leads < -TIE)), int(np.sum(leads > TIE)))

    @cached_property
    def _claims_of_winners(self) -> dict[frozenset[Cohort], int]:
        """The pairs of a winner and its rivals, with the number of claims that their tests allow for.

        To be the best, one must beat every rival, so each test can be made at the full level (Berger 1982). But a
        learner's best setting was picked among all its settings that are not clearly worse, and those count.
        """
        measure = self.measures[0]
        claims: dict[frozenset[Cohort], int] = {}
        for ranking in self._rankings:
            learners = by_learner(self.ranked([each for each in ranking if each not in self._guessers], measure))
            contests = [(best, others, 1) for best, *others in learners]
            if len(learners) > 1:
                best, *others = learners[0]
                n_picks = 1 + sum(not self.among_claims(best, each, measure, 1).lead.is_ahead for each in others)
                contests.append((best, [each for settings in learners[1:] for each in settings], n_picks))
            for best, rivals, n_claims in contests:
                if all(self.among_claims(best, rival, measure, n_claims).lead.is_ahead for rival in rivals):
                    claims |= {frozenset((best, rival)): n_claims for rival in rivals}
        return claims

    def _mean_over_seeds(self, cohort: Cohort, measure: str) -> _OverSeeds:
        if (cohort, measure) not in self._means:
            by_order = merit(measure, cohort.of_orders(measure))
            by_part = self._parts[cohort].of_orders(cohort, measure)
            changes = self._chances[cohort].seed_changes(measure) if cohort in self._chances else None
            self._means[cohort, measure] = self._over_seeds(cohort, measure, by_order, by_part, changes)
        return self._means[cohort, measure]

    def _lead_changes(self, first: Cohort, second: Cohort, measure: str) -> pd.DataFrame | None:
        """How the lead changed on each order that was run again. Both learners met the same seed there."""
        of_first, of_second = (
            self._chances[each].seed_changes(measure) if each in self._chances else None for each in (first, second)
        )
        if of_first is None or of_second is None:
            return of_first if of_second is None else -of_second
        shared = of_first.index.intersection(of_second.index)
        ahead, behind = alike(of_first.loc[shared].to_numpy(), of_second.loc[shared].to_numpy())
        return pd.DataFrame(ahead - behind)

    def _over_seeds(
        self, cohort: Cohort, measure: str, by_order: Floats, by_part: Floats, seed_changes: pd.DataFrame | None
    ) -> _OverSeeds:
        """Each seed counts once, whether all orders share it or one rerun has it."""
        parts = self._parts[cohort]
        changes = np.empty((0, 1)) if seed_changes is None else seed_changes.dropna().to_numpy()
        if len(changes) < 2:
            of_rows = parts.doubts(by_part.mean(axis=0), measure)
            return _OverSeeds(float(by_order.mean()), 0.0, of_rows, [doubt_of_mean(by_order)])
        weight = len(changes) / (len(changes) + cohort.trials["repeat"].nunique())
        by_part, changes = alike(by_part, changes)
        of_rows = parts.doubts(by_part.mean(axis=0) + weight * changes.mean(axis=0), measure)
        variance, degrees = doubt_of_mean(changes.mean(axis=1))
        of_runs = [Doubt(weight * variance, degrees)]
        if cohort.is_sample:
            of_runs.append(doubt_of_mean(by_order))
        return _OverSeeds(float(by_order.mean()), weight * float(changes.mean()), of_rows, of_runs)


def by_learner(ranking: Sequence[Cohort]) -> list[list[Cohort]]:
    """The settings of each learner. Both stay in the order of the ranking."""
    settings: dict[str, list[Cohort]] = {}
    for cohort in ranking:
        settings.setdefault(cohort.learner, []).append(cohort)
    return list(settings.values())
