"""The three answers as data. Sentences, tables, MLflow and `Results` show these, and decide nothing themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from sweeps.analysis import statistics
from sweeps.analysis.statistics import TIE, Difference
from sweeps.analysis.study.chance import Chance
from sweeps.analysis.study.cohorts import Cohort, NamedOrder, compare
from sweeps.analysis.study.confirmation import BEST, WORST, Confirmation
from sweeps.store.trial import AS_GIVEN

_SIGNIFICANT = 0.05
_NOT_MEANT_TO_WIN = ("worst", "worst-cv", WORST, AS_GIVEN)


class Basis(Enum):
    """How the order was picked that may be recommended."""

    SEARCH = auto()  # where one has run, its confirmation alone decides
    ALL_TIE = auto()
    BEST_NAMED = auto()  # among the curricula and the fixed orders
    BEST_RUN = auto()  # among all the orders that ran
    NO_CHOICE = auto()


@dataclass(frozen=True)
class Choice:
    """Which order a cohort should use."""

    basis: Basis
    candidate: NamedOrder | None = None
    is_recommended: bool = False
    n_competing: int = 1  # the different named orders among which the candidate was picked


@dataclass(frozen=True)
class Verdict:
    """Of one cohort."""

    order_matters: bool  # to the kind's score
    order_matters_final: bool  # to the final accuracy
    choice: Choice
    confirmed_worst: NamedOrder | None

    @property
    def recommended(self) -> NamedOrder | None:
        return self.choice.candidate if self.choice.is_recommended else None


@dataclass(frozen=True)
class Contest:
    """The configurations of one start, from the best mean score to the worst."""

    ranking: Sequence[Cohort]
    rival: Cohort  # one that the leader is not clearly ahead of, or else the second
    lead: Difference  # of the leader over the rival

    @property
    def has_winner(self) -> bool:
        return _is_ahead(self.lead)


def judge(cohort: Cohort, chances: Mapping[Cohort, Chance], confirmations: Sequence[Confirmation]) -> Verdict:
    chance = chances.get(cohort)
    searches = {each.order.name: each for each in confirmations if each.cohort is cohort}
    worst = searches.get(WORST)
    return Verdict(
        order_matters=bool(chance and chance.is_exceeded("shown", len(chances))),
        order_matters_final=bool(chance and chance.is_exceeded("final_accuracy", len(chances))),
        choice=_choice(cohort, chance, searches.get(BEST)),
        confirmed_worst=worst.order if worst and worst.is_confirmed else None,
    )


def contest(ranking: Sequence[Cohort]) -> Contest:
    """The leader wins only if it is clearly ahead of every other, and not just of the next."""
    leads = [(other, compare(other, ranking[0], "score")) for other in ranking[1:]]
    rival, lead = min(leads, key=lambda pair: _is_ahead(pair[1]))
    return Contest(ranking, rival, lead)


def _is_ahead(lead: Difference) -> bool:
    return lead.is_clear and lead.mean > 0


def _choice(cohort: Cohort, chance: Chance | None, search: Confirmation | None) -> Choice:
    if search:
        return Choice(Basis.SEARCH, search.order, search.is_confirmed)
    scores = [*cohort.orders["score"], *(order.score for order in cohort.named)]
    if len(scores) > 1 and max(scores) - min(scores) <= TIE:
        return Choice(Basis.ALL_TIE)
    named = [order for order in cohort.named if order.name not in _NOT_MEANT_TO_WIN]
    if named and cohort.is_sample:
        best = min(named, key=lambda order: round(order.score, 12))
        n_competing = len({tuple(order.units) or order.name for order in named})
        n_as_good = (cohort.orders["score"] <= best.score + TIE).sum()
        luck = statistics.luck(n_as_good, cohort.n_orders, n_competing)
        return Choice(Basis.BEST_NAMED, best, luck <= _SIGNIFICANT, n_competing)
    if cohort.n_orders < 2 or not cohort.task_sizes:
        return Choice(Basis.NO_CHOICE)
    candidate = cohort.extremes[0] if cohort.extremes else None
    return Choice(Basis.BEST_RUN, candidate, bool(candidate and chance and chance.best_stands_out))
