"""Does the order that the data came in hurt? It is placed among the other orders."""

import math

import numpy as np

from sweeps.analysis.significance import Difference
from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.aims import MEASURE_NAMES
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.part_scores import merit
from sweeps.analysis.study.study import MOST_LINES, Study
from sweeps.analysis.summary import GIVEN_ORDER, Analysis
from sweeps.analysis.wording import first_lines, ordinal, percent, points, share

TABLES = ("curves",)
_TAIL = 0.025  # of the rank test, on either side
_NOTABLE_REPEATS = 0.25  # above the share that a random order has


def answer(study: Study) -> Analysis:
    given = [cohort for cohort in study.learners if cohort.given_order and cohort not in study.guessers]
    if not given:
        return Analysis()
    lines = first_lines([sentence(study, cohort) for cohort in given], MOST_LINES, "named_orders")
    others = [sentence(study, cohort) for cohort in study.featured if cohort.given_order and cohort not in given]
    return Analysis(others).under(GIVEN_ORDER, *lines, _repeated_labels(study))


def sentence(study: Study, cohort: Cohort) -> str:
    """How the given order does during training and in the end."""
    order = cohort.given_order
    assert order is not None
    if not cohort.is_random:
        return (
            f"In the given order, the {study.score_name} of {cohort.label} is {percent(order.measures['shown'])}: "
            "to see where that stands, raise orders.count."
        )
    measures = [name for name in (study.aim.score, study.aim.final) if not math.isnan(order.measures[name])]
    if cohort.is_population:
        places = " and ".join(_place(cohort, order, measure) for measure in measures)
        return f"Among {cohort.orders_in_words}, the given order ranks {places} for {cohort.label}."
    gains = {measure: study.judge.gains(cohort).gain(order, measure) for measure in measures}
    effects = [_effect(cohort, order, measure, gain) for measure, gain in gains.items()]
    verdict = f"{effects[0]} {cohort.label}"
    if effects[-1] != effects[0] and effects[-1] in ("hurts", "helps"):
        verdict += f" during training, but {effects[1]} it in the end"
    standings = " ".join(_standing(cohort, order, measure, gain) for measure, gain in gains.items())
    return f"Against {cohort.orders_in_words}, the given order {verdict}. {standings}"


def _repeated_labels(study: Study) -> str | None:
    """A learner that merely repeats the last label it saw does well on such a stream."""
    facts = study.stored.manifest.data
    if facts.label_repeats is None or not study.is_prequential:
        return None
    by_chance = float(np.square(facts.class_counts).sum() / facts.n_rows**2)
    if facts.label_repeats < by_chance + _NOTABLE_REPEATS:
        return None
    return (
        f"In the given order, {share(facts.label_repeats)} of the rows repeat the label before them, against "
        f"{share(by_chance)} in a random one. That flatters the prequential error of a learner that forgets."
    )


def _ranks(cohort: Cohort, order: NamedOrder, measure: str) -> tuple[int, int]:
    """How many other orders do better, and how many worse. The list of all orders holds the given one too."""
    margins = merit(measure, cohort.of_orders(measure) - order.measures[measure])
    if (twin := cohort.twin_of(order)) is not None:
        margins = np.delete(margins, twin)
    return int((margins > TIE).sum()), int((margins < -TIE).sum())


def _place(cohort: Cohort, order: NamedOrder, measure: str) -> str:
    n_better, n_worse = _ranks(cohort, order, measure)
    if not n_better + n_worse:
        return f"like all others in {MEASURE_NAMES[measure]}"
    return f"{ordinal(n_better + 1)} in {MEASURE_NAMES[measure]} ({percent(order.measures[measure])})"


def _effect(cohort: Cohort, order: NamedOrder, measure: str, gain: Difference) -> str:
    """It hurts or helps only if a random order would seldom place so low or so high, and new rows would agree."""
    n_better, n_worse = _ranks(cohort, order, measure)
    n_orders = cohort.n_orders
    if not n_better + n_worse:
        return "makes no difference to"
    if 1 / (1 + n_orders) > _TAIL:
        return "cannot yet be told from chance for"
    for verb, n_beyond, is_clear in (("hurts", n_better, gain.is_behind), ("helps", n_worse, gain.is_ahead)):
        if is_clear and (1 + n_orders - n_beyond) / (1 + n_orders) <= _TAIL:
            return verb
    return "is not shown to hurt or help"


def _standing(cohort: Cohort, order: NamedOrder, measure: str, gain: Difference) -> str:
    n_better, n_worse = _ranks(cohort, order, measure)
    own = f"Its {MEASURE_NAMES[measure]} is {percent(order.measures[measure])}"
    if not n_better + n_worse:
        return f"{own}, like theirs."
    side = "higher" if order.measures[measure] >= cohort.mean(measure) else "lower"
    how_many = {0: "none", cohort.n_orders: "all"}.get(n_better, f"{n_better:,}")
    return (
        f"{own} against {percent(cohort.mean(measure))}, so {side} by {points(*gain.size)}, and {how_many} of them "
        "do better."
    )
