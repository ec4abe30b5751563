"""Tuning's rule for successive halving. The learner's own setting stays unless another is clearly better."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from sweeps.common.arrays import Floats
from sweeps.selection.halving import HalvingRule, successive_halving

_RUNS_IN_A_ROUND = 2
_RUNS_IN_THE_FINAL = 4
_RUNS_IN_THE_PAIRED_TEST = 8
_FINALISTS = 3
_KEPT_SHARE = 1 / 4
_HOPELESS = 0.1  # behind the leader, in every run
_LEVEL = 0.05


class PartSums(NamedTuple):
    """One run's scores on its held-out rows, summed over each part of the training rows; and those rows' number."""

    sums: Floats
    counts: Floats


class TuningRule(HalvingRule[int, PartSums]):
    """Settings go by their numbers. The learner's own is the last, and runs in every round.

    Short rounds leave a few finalists, and a paired test on fresh runs sets the best of those against the own setting.
    With `n_folds`, there is only a plain cross-validation, which every setting runs in full.
    """

    def __init__(self, places: Floats, n_folds: int | None = None) -> None:
        """`places` has a row for each setting but the learner's own: its positions in the lists of values."""
        self._places = places
        self._n_folds = n_folds
        self.own = len(places)
        self.runs: list[list[PartSums]] = [[] for _ in range(self.own + 1)]
        self.failures: dict[int, str] = {}
        self._rivals = list(range(self.own))
        self._n_draws = 0
        self._has_had_final = False
        self._is_last_round = n_folds is not None

    def next_round(self, results: Mapping[int, list[PartSums | str]]) -> tuple[Sequence[int], range]:
        for setting, own in results.items():
            self.runs[setting] = [result for result in own if not isinstance(result, str)]
            if messages := [result for result in own if isinstance(result, str)]:
                self.failures[setting] = messages[0]
        self._rivals = [each for each in self._rivals if each not in self.failures]
        count = self._count_next_draws()
        settings = [each for each in (*self._rivals, self.own) if each not in self.failures]
        self._n_draws += count
        return settings if count else [], range(self._n_draws - count, self._n_draws)

    def score(self, setting: int) -> float:
        """The setting's mean score, over all rows of all its runs."""
        if setting in self.failures:
            return math.nan
        sums, counts = self._tallies(setting)
        return float(sums.sum() / counts.sum())

    def winner(self) -> int:
        if not self._rivals:
            return self.own
        best = self._ranked()[0]
        return best if self.own in self.failures or self._is_clearly_better(best) else self.own

    def _count_next_draws(self) -> int:
        """Drop the rivals that are out, and return the runs that the others get."""
        if not self._n_draws:
            return self._n_folds or _RUNS_IN_A_ROUND
        if self._is_last_round or not self._rivals:
            return 0
        self._drop_poor_rivals()
        if len(self._rivals) > _FINALISTS:
            return _RUNS_IN_A_ROUND
        if len(self._rivals) > 1 and not self._has_had_final:
            self._has_had_final = True
            return _RUNS_IN_THE_FINAL
        if not self._rivals or self.own in self.failures:
            return 0
        self._rivals = self._ranked()[:1]
        self._is_last_round = True
        return _RUNS_IN_THE_PAIRED_TEST

    def _drop_poor_rivals(self) -> None:
        leader = max((each for each in (*self._rivals, self.own) if each not in self.failures), key=self.score)
        hopeful = [each for each in self._ranked() if (self._by_run(leader) - self._by_run(each)).min() <= _HOPELESS]
        self._rivals = sorted(hopeful[: max(_FINALISTS, math.ceil(_KEPT_SHARE * len(self._rivals)))])

    def _ranked(self) -> list[int]:
        """Among tied rivals, prefer the one in the middle of the tied range: it is furthest from the worse ones."""
        scores = np.round([self.score(each) for each in self._rivals], 12)
        places = self._places[self._rivals]
        middle = places[scores == scores.max()].mean(axis=0)
        distances = np.square(places - middle).sum(axis=1).round(9)
        return [self._rivals[at] for at in np.lexsort((distances, -scores))]

    def _is_clearly_better(self, setting: int) -> bool:
        """The lead must hold over the parts of the rows and, where orders and seeds vary, over fresh runs too."""
        sums, counts = self._tallies(setting)
        leads = sums - self._tallies(self.own)[0]
        n_competing = min(self.own, _FINALISTS)
        holds_on_rows = _p_of_lead(leads.sum(axis=0), counts.sum(axis=0)) < _LEVEL / n_competing
        if self._n_folds:
            return holds_on_rows
        fresh = slice(-_RUNS_IN_THE_PAIRED_TEST, None)
        return holds_on_rows and _p_of_lead(leads[fresh].sum(axis=1), counts[fresh].sum(axis=1)) < _LEVEL

    def _tallies(self, setting: int) -> tuple[Floats, Floats]:
        """Sums and counts, by run and part."""
        runs = self.runs[setting]
        return np.array([run.sums for run in runs]), np.array([run.counts for run in runs])

    def _by_run(self, setting: int) -> Floats:
        sums, counts = self._tallies(setting)
        return sums.sum(axis=1) / counts.sum(axis=1)


def most_runs(n_settings: int) -> int:
    """The most training runs that tuning needs for so many settings, the learner's own included.

    >>> most_runs(13)
    58
    """
    rule = TuningRule(np.zeros((n_settings - 1, 1)))
    successive_halving([rule], lambda runs: [PartSums(np.ones(1), np.ones(1))] * len(runs))
    return sum(map(len, rule.runs))


def _p_of_lead(leads: Floats, counts: Floats) -> float:
    """Student's one-sided test, from the summed leads of independent sets of rows, and their sizes."""
    n_sets = np.count_nonzero(counts)
    lead = leads.sum() / counts.sum()
    if n_sets < 2 or round(lead, 12) <= 0:
        return 1.0
    variance = np.square(leads - lead * counts).sum() * n_sets / (n_sets - 1) / counts.sum() ** 2
    return float(stdtr(n_sets - 1, -lead / math.sqrt(variance))) if variance else 0.0
