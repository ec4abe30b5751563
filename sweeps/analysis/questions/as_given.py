"""Does the order that the data came in hurt? It is placed among the random ones."""

import math
from collections.abc import Iterator

from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.study import Study
from sweeps.analysis.wording import percent, share
from sweeps.store.trial import AS_GIVEN

_TAIL = 0.025  # of the rank test, on either side


def findings(study: Study, cohort: Cohort) -> list[str]:
    """If the cohort has the given order: the verdict, then how it ends."""
    return [each for order in cohort.named if order.name == AS_GIVEN for each in _sentences(study, cohort, order)]


def _sentences(study: Study, cohort: Cohort, order: NamedOrder) -> Iterator[str]:
    if not cohort.is_random:
        yield (
            f"In the given order, the {study.score_name} of {cohort.label} is {percent(order.measures['shown'])}: "
            "to see where that stands, raise orders.count."
        )
        return
    yield (
        f"Among {cohort.orders_in_words}, the given order {_verdict(*_ranks(cohort, order, 'score'), cohort)} "
        f"{cohort.label}: its {study.score_name} is {_standing(cohort, order, 'score', 'shown')}."
    )
    if not math.isnan(order.measures["final_error"]):  # a stream may have no test rows
        ending = _standing(cohort, order, "final_error", "final_accuracy")
        yield f"Beside the other orders, the given one leaves {cohort.label} a final accuracy of {ending}."


def _ranks(cohort: Cohort, order: NamedOrder, measure: str) -> tuple[int, int]:
    """How many orders do better, and how many worse."""
    margins = cohort.orders[measure] - order.measures[measure]
    return int((margins < -TIE).sum()), int((margins > TIE).sum())


def _verdict(n_better: int, n_worse: int, cohort: Cohort) -> str:
    """It hurts or helps only if a random order would seldom place so low or so high."""
    n_orders = cohort.n_orders
    if not n_better + n_worse:
        return "makes no difference to"
    for verb, n_beyond in (("hurts", n_better), ("helps", n_worse)):
        if (1 + n_orders - n_beyond) / (1 + n_orders) <= _TAIL:
            return verb
    if 1 / (1 + n_orders) > _TAIL:
        return "cannot yet be told from chance for"
    return "is not shown to hurt or help"


def _standing(cohort: Cohort, order: NamedOrder, error: str, measure: str) -> str:
    (n_better, n_worse), own = _ranks(cohort, order, error), percent(order.measures[measure])
    if not n_better + n_worse:
        return f"{own}, like theirs"
    deviation = cohort.spread(measure).value
    usual = percent(cohort.mean(measure)) + (f" ± {percent(deviation)}" if deviation > 0 else "")
    part = "all" if n_better == cohort.n_orders else share(n_better / cohort.n_orders) if n_better else "none"
    return f"{own} against {usual}, and {part} of them do better"
