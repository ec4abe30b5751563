"""Does the order that the data came in hurt? It is placed among the random ones."""

import math

from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import Analysis
from sweeps.analysis.wording import percent, share
from sweeps.store.trial import AS_GIVEN

TABLES = ("curves",)
_TAIL = 0.025  # of the rank test, on either side


def answer(study: Study) -> Analysis:
    given = [(cohort, order) for cohort in study.featured for order in cohort.named if order.name == AS_GIVEN]
    return Analysis([_finding(study, cohort, order) for cohort, order in given])


def _finding(study: Study, cohort: Cohort, order: NamedOrder) -> str:
    if not cohort.is_random:
        return (
            f"In the given order, the {study.score_name} of {cohort.label} is {percent(order.score)}. "
            "To see where that stands, raise orders.count."
        )
    ending = (
        ""
        if math.isnan(order.measures["final_error"])
        else f" Its final error is {_standing(cohort, order, 'final_error')}."
    )
    return (
        f"Among {cohort.orders_in_words}, the given order {_verdict(*_ranks(cohort, order, 'score'), cohort)} "
        f"{cohort.label}: its {study.score_name} is {_standing(cohort, order, 'score')}.{ending}"
    )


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


def _standing(cohort: Cohort, order: NamedOrder, measure: str) -> str:
    (n_better, n_worse), own = _ranks(cohort, order, measure), percent(order.measures[measure])
    if not n_better + n_worse:
        return f"{own}, like theirs"
    deviation = cohort.spread(measure).value
    usual = percent(cohort.mean(measure)) + (f" ± {percent(deviation)}" if deviation > 0 else "")
    part = "all" if n_better == cohort.n_orders else share(n_better / cohort.n_orders) if n_better else "none"
    return f"{own} against {usual}, and {part} of them do better"
