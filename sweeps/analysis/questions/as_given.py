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
            f"In the given order, {cohort.label} has a {study.score_name} of {percent(order.score)}. "
            "To see where that stands, raise orders.count."
        )
    scores, final = cohort.orders["score"], order.measures["final_error"]
    n_better, n_worse = int((scores < order.score - TIE).sum()), int((scores > order.score + TIE).sum())
    standing = (
        f"its {study.score_name} is {percent(order.score)}, against {_usual(cohort, 'score')} over "
        f"{cohort.orders_in_words}, of which {_part(n_better, len(scores))} do better"
    )
    ending = (
        "" if math.isnan(final) else f" Its final error is {percent(final)}, against {_usual(cohort, 'final_error')}."
    )
    return f"The given order {_verdict(n_better, n_worse, cohort)} {cohort.label}: {standing}.{ending}"


def _verdict(n_better: int, n_worse: int, cohort: Cohort) -> str:
    """It hurts or helps only if a random order would seldom place so low or so high."""
    n_orders = cohort.n_orders
    if not n_better + n_worse:
        return "makes no difference to"
    for verb, n_beyond in (("hurts", n_better), ("helps", n_worse)):
        if (1 + n_orders - n_beyond) / (1 + n_orders) <= _TAIL:
            return verb
    if 1 / (1 + n_orders) > _TAIL:
        return "cannot be told from chance, with so few orders, for"
    return "is not shown to hurt or help"


def _usual(cohort: Cohort, measure: str) -> str:
    deviation = cohort.spread(measure).value
    return percent(cohort.mean(measure)) + (f" ± {percent(deviation)}" if deviation > 0 else "")


def _part(count: int, total: int) -> str:
    return "all" if count == total else share(count / total) if count else "none"
