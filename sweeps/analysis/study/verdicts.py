"""Does order matter, and which should be used? Sentences, tables, MLflow and `Results` show these verdicts alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sweeps.analysis.significance import LEVEL, Difference, discoveries
from sweeps.analysis.study import candidates
from sweeps.analysis.study.all_orders import AllOrders
from sweeps.analysis.study.candidates import Candidate, Gains
from sweeps.analysis.study.chance import Chance
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.confirmation import BEST, Confirmation
from sweeps.analysis.study.part_scores import PartScores

# Where order has no effect, a sweep makes any of its claims about order with a chance of `LEVEL` at most.
_LEVEL_OF_SPREADS = LEVEL / 4  # for each of the two measures
_LEVEL_OF_GAINS = LEVEL / 2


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
    order_matters_final: bool = False  # to the final accuracy
    worst: Candidate | None = None  # from the search for one, if it is confirmed

    @property
    def recommended(self) -> Candidate | None:
        return self.confirmed[0] if self.confirmed else None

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
    score: str
    objective: str  # of the search
    may_choose: bool  # false for a stream whose order is its time

    def verdicts(self) -> list[Verdict]:
        verdicts = [*map(self._with_candidates, self.cohorts), *self._of_all_orders_alone()]
        self._confirm(verdicts)
        self._test_spreads(verdicts)
        self._confirm_worst(verdicts)
        return verdicts

    def gains(self, cohort: Cohort) -> Gains:
        return Gains(cohort, self.parts, self.chances.get(cohort), self.score)

    def _with_candidates(self, cohort: Cohort) -> Verdict:
        verdict = Verdict(cohort.label, cohort.config, cohort, self.parts.of_orders(cohort, self.score).shape[1])
        if not self.may_choose:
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
                yield Verdict(each.label, each.config, None, max(1, len(each.gain_by_part)), picks)

    def _confirm(self, verdicts: Sequence[Verdict]) -> None:
        claims = [(verdict, candidate) for verdict in verdicts for candidate in verdict.candidates]
        p_values = [_p_of_sign(candidate.gain, 1) for _, candidate in claims]
        for (verdict, candidate), holds in zip(claims, discoveries(p_values, _LEVEL_OF_GAINS), strict=True):
            if holds:
                verdict.confirmed.append(candidate)

    def _test_spreads(self, verdicts: Sequence[Verdict]) -> None:
        by_cohort = {verdict.cohort: verdict for verdict in verdicts}
        tested = [(by_cohort[cohort], chance) for cohort, chance in self.chances.items() if cohort in by_cohort]
        on_the_way, in_the_end = (
            discoveries([chance.p_of_spread(measure) for _, chance in tested], _LEVEL_OF_SPREADS)
            for measure in (self.score, "final_accuracy")
        )
        for (verdict, _), matters, matters_final in zip(tested, on_the_way, in_the_end, strict=True):
            verdict.order_matters = matters
            verdict.order_matters_final = matters_final
        for verdict in verdicts:  # an order that is shown to beat the others' mean shows that order matters
            verdict.order_matters |= any(each.gain_on_the_way.is_clear for each in verdict.confirmed)
            verdict.order_matters_final |= any(each.gain_in_the_end.is_clear for each in verdict.confirmed)

    def _confirm_worst(self, verdicts: Sequence[Verdict]) -> None:
        searches = [each for each in self.confirmations if each.order.name != BEST]
        worst = [candidates.of_search(each, self.objective) for each in searches]
        holding = discoveries([_p_of_sign(candidate.gain, -1) for candidate in worst], _LEVEL_OF_GAINS)
        by_cohort = {verdict.cohort: verdict for verdict in verdicts}
        for search, candidate, holds in zip(searches, worst, holding, strict=True):
            if holds:
                by_cohort[search.cohort].worst = candidate


def _p_of_sign(gain: Difference, sign: int) -> float:
    """The one-sided p of the claim that the gain has this sign."""
    return gain.p / 2 if gain.mean * sign > 0 and gain.p <= 1 else 1.0
