"""Does order matter, and which should be used? Sentences, tables, MLflow and `Results` show these verdicts alone."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sweeps.analysis.significance import LEVEL, Difference, discoveries
from sweeps.analysis.statistics import TIE
from sweeps.analysis.study import candidates
from sweeps.analysis.study.aims import Aim
from sweeps.analysis.study.all_orders import AllOrders
from sweeps.analysis.study.candidates import Basis, Candidate, Gains
from sweeps.analysis.study.chance import Chance
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.confirmation import BEST, Confirmation
from sweeps.analysis.study.guessing import Guessing
from sweeps.analysis.study.part_scores import PartScores

# Where order has no effect, a sweep makes any of its claims about order with a chance of `LEVEL` at most.
_LEVEL_OF_SPREADS = LEVEL / 4  # for each of the two measures
_LEVEL_OF_GAINS = LEVEL / 2
_LEVEL_OF_GIVEN = LEVEL / 50  # beside those: a given order that stands this far apart shows that order matters


@dataclass
class Verdict:
    """Of one configuration from one start."""

    label: str
    config: str
    cohort: Cohort | None  # None if only orders.exhaustive ran
    n_parts: int  # of the test rows; 1 if their luck could not be counted
    candidates: list[Candidate] = field(default_factory=list)  # the preferred first
    confirmed: list[Candidate] = field(default_factory=list)
    order_matters: bool = False  # to the kind's score
    order_matters_final: bool = False  # to the final model's
    has_same_model: bool = False  # at the end of every order, as far as the test rows show
    guessing: Guessing | None = None  # if it is not shown to have learnt anything. Nothing else is claimed then
    worst: Candidate | None = None  # from the search for one, if it is confirmed

    @property
    def recommended(self) -> Candidate | None:
        return self.confirmed[0] if self.confirmed else None

    @property
    def searched(self) -> Candidate | None:
        """The search's pick, confirmed or not."""
        return next((each for each in self.candidates if each.basis is Basis.SEARCH), None)

    @property
    def effect(self) -> str | None:
        """What order does to it, as `Results.verdicts` says. None if that is not shown."""
        if self.guessing:
            return "nothing-learnt"
        if self.order_matters_final:
            return "final-model"
        if self.has_same_model:
            return "same-model"
        return "during-training" if self.order_matters else None

    def confirms(self, confirmation: Confirmation) -> bool:
        return any(each and each.order is confirmation.order for each in (*self.confirmed, self.worst))


@dataclass(frozen=True)
class Judge:
    """All verdicts are given together, since any of them could be a false alarm."""

    cohorts: Sequence[Cohort]
    parts: PartScores
    chances: Mapping[Cohort, Chance]
    confirmations: Sequence[Confirmation]
    all_orders: Sequence[AllOrders]
    aim: Aim  # that the spreads are judged by
    choosing_aim: Aim  # and that orders are chosen by
    objective: str  # of the search
    guessers: Mapping[Cohort, Guessing]
    order_free: Collection[str]  # configurations
    may_choose: bool  # false for a stream whose order is its time
    guards_rare_classes: bool  # the classes are skewed, and the spec names no measure

    def verdicts(self) -> list[Verdict]:
        verdicts = [*map(self._with_candidates, self.cohorts), *self._of_all_orders_alone()]
        learning = [verdict for verdict in verdicts if not verdict.guessing]
        self._confirm(learning)
        self._test_spreads(learning)
        self._confirm_worst(learning)
        for verdict in learning:
            self._test_given_order(verdict)
        return verdicts

    def gains(self, cohort: Cohort) -> Gains:
        return Gains(cohort, self.parts, self.chances.get(cohort), self.choosing_aim)

    def _has_same_model(self, cohort: Cohort) -> bool:
        if cohort.config in self.order_free:
            return True
        finals = self.parts.of_trials(cohort.rows, self.aim.final)
        return cohort.n_orders > 1 and bool(np.ptp(finals, axis=0).max() <= TIE)

    def _with_candidates(self, cohort: Cohort) -> Verdict:
        verdict = Verdict(cohort.label, cohort.config, cohort, self.parts.of_orders(cohort, self.aim.score).shape[1])
        verdict.guessing = self.guessers.get(cohort)
        verdict.has_same_model = self._has_same_model(cohort)
        if verdict.guessing or not self.may_choose:
            return verdict
        searches = (each for each in self.confirmations if each.cohort is cohort and each.order.name == BEST)
        verdict.candidates += (candidates.of_search(each, self.objective) for each in searches)
        picks = (candidates.of_all_orders(each, self.parts) for each in self.all_orders if each.cohort is cohort)
        verdict.candidates += filter(None, [*picks, self.gains(cohort).best_named()])
        if not verdict.candidates:
            verdict.candidates += filter(None, [self.gains(cohort).best_run()])
        return verdict

    def _of_all_orders_alone(self) -> Iterator[Verdict]:
        for each in self.all_orders:
            if each.cohort is None:
                picks = list(filter(None, [candidates.of_all_orders(each, self.parts)]))
                yield Verdict(each.label, each.config, None, max(1, len(each.gain_by_part)), picks, has_same_model=True)

    def _confirm(self, verdicts: Sequence[Verdict]) -> None:
        claims = [(verdict, candidate) for verdict in verdicts for candidate in verdict.candidates]
        p_values = [_p_of_sign(candidate.gain, 1) for _, candidate in claims]
        for (verdict, candidate), holds in zip(claims, discoveries(p_values, _LEVEL_OF_GAINS), strict=True):
            if holds and not (self.guards_rare_classes and candidate.gives_up_rare_classes()):
                verdict.confirmed.append(candidate)

    def _test_spreads(self, verdicts: Sequence[Verdict]) -> None:
        by_cohort = {verdict.cohort: verdict for verdict in verdicts}
        tested = [(by_cohort[cohort], chance) for cohort, chance in self.chances.items() if cohort in by_cohort]
        during_training, in_the_end = (
            discoveries([chance.p_of_spread(measure) for _, chance in tested], _LEVEL_OF_SPREADS)
            for measure in (self.aim.score, self.aim.final)
        )
        for (verdict, _), matters, matters_final in zip(tested, during_training, in_the_end, strict=True):
            verdict.order_matters = matters
            verdict.order_matters_final = matters_final
        for verdict in verdicts:  # an order that is shown to beat the others' mean shows that order matters
            verdict.order_matters |= any(each.gain_during_training.is_clear for each in verdict.confirmed)
            verdict.order_matters_final |= any(each.gain_in_the_end.is_clear for each in verdict.confirmed)

    def _test_given_order(self, verdict: Verdict) -> None:
        cohort = verdict.cohort
        if cohort and cohort.given_order and cohort.is_sample:
            during, final = (
                self.gains(cohort).gain(cohort.given_order, each) for each in (self.aim.score, self.aim.final)
            )
            verdict.order_matters |= during.p <= _LEVEL_OF_GIVEN
            verdict.order_matters_final |= final.p <= _LEVEL_OF_GIVEN

    def _confirm_worst(self, verdicts: Sequence[Verdict]) -> None:
        by_cohort = {verdict.cohort: verdict for verdict in verdicts}
        searches = [each for each in self.confirmations if each.order.name != BEST and each.cohort in by_cohort]
        worst = [candidates.of_search(each, self.objective) for each in searches]
        holding = discoveries([_p_of_sign(candidate.gain, -1) for candidate in worst], _LEVEL_OF_GAINS)
        for search, candidate, holds in zip(searches, worst, holding, strict=True):
            if holds:
                by_cohort[search.cohort].worst = candidate


def _p_of_sign(gain: Difference, sign: int) -> float:
    """The one-sided p of the claim that the gain has this sign."""
    return gain.p / 2 if gain.mean * sign > 0 and gain.p <= 1 else 1.0
