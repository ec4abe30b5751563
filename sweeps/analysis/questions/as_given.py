"""Does the order that the data came in hurt? It is placed among the other orders."""

import math

import numpy as np

from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.part_scores import merit
from sweeps.analysis.study.study import MEASURE_NAMES, Study
from sweeps.analysis.wording import ordinal, percent, share
from sweeps.store.trial import AS_GIVEN

_TAIL = 0.025  # of the rank test, on either side
_NOTABLE_REPEATS = 0.25  # above the share that a random order has


def sentence(study: Study, cohort: Cohort) -> str | None:
    """How the given order does on the way and in the end, if the cohort has it."""
    order = next((order for order in cohort.named if order.name == AS_GIVEN), None)
    if order is None:
        return None
    if not cohort.is_random:
        return (
            f"In the given order, the {study.score_name} of {cohort.label} is {percent(order.measures['shown'])}: "
            "to see where that stands, raise orders.count."
        )
    measures = [name for name in (study.score_column, "final_accuracy") if not math.isnan(order.measures[name])]
    if cohort.is_population:
        places = " and ".join(_place(cohort, order, measure) for measure in measures)
        return f"Among {cohort.orders_in_words}, the given order ranks {places} for {cohort.label}."
    effects = [_effect(study, cohort, order, measure) for measure in measures]
    verdict = f"{effects[0]} {cohort.label}"
    if effects[-1] != effects[0] and effects[-1] in ("hurts", "helps"):
        verdict += f" on the way, but {effects[1]} it in the end"
    standings = "; ".join(_standing(cohort, order, measure) for measure in measures)
    return f"Among {cohort.orders_in_words}, the given order {verdict}: {standings}."


def repeated_labels(study: Study) -> str | None:
    """A learner that merely repeats the last label it saw does well on such a stream."""
    facts = study.stored.manifest.data
    has_given = any(order.name == AS_GIVEN for cohort in study.plain for order in cohort.named)
    if facts.label_repeats is None or not has_given or study.score_column != "prequential_error":
        return None
    by_chance = float(np.square(facts.class_counts).sum() / facts.n_rows**2)
    if facts.label_repeats < by_chance + _NOTABLE_REPEATS:
        return None
    return (
        f"In the given order, {share(facts.label_repeats)} of the rows repeat the label before them, against "
        f"{share(by_chance)} in a random one. That flatters the prequential error of a learner that forgets."
    )


def _ranks(cohort: Cohort, order: NamedOrder, measure: str) -> tuple[int, int]:
    """How many orders do better, and how many worse."""
    margins = merit(measure, cohort.of_orders(measure) - order.measures[measure])
    return int((margins > TIE).sum()), int((margins < -TIE).sum())


def _place(cohort: Cohort, order: NamedOrder, measure: str) -> str:
    """The list of all orders holds the given one too, under another shuffle. It takes that one's place."""
    if not any(_ranks(cohort, order, measure)):
        return f"like all others in {MEASURE_NAMES[measure]}"
    n_better = min(_ranks(cohort, order, measure)[0], cohort.n_orders - 1)
    return f"{ordinal(n_better + 1)} in {MEASURE_NAMES[measure]} ({percent(order.measures[measure])})"


def _effect(study: Study, cohort: Cohort, order: NamedOrder, measure: str) -> str:
    """It hurts or helps only if a random order would seldom place so low or so high, and new rows would agree."""
    n_better, n_worse = _ranks(cohort, order, measure)
    n_orders = cohort.n_orders
    if not n_better + n_worse:
        return "makes no difference to"
    if 1 / (1 + n_orders) > _TAIL:
        return "cannot yet be told from chance for"
    gain = study.judge.gains(cohort).gain(order, measure)
    for verb, n_beyond, is_clear in (("hurts", n_better, gain.is_behind), ("helps", n_worse, gain.is_ahead)):
        if is_clear and (1 + n_orders - n_beyond) / (1 + n_orders) <= _TAIL:
            return verb
    return "is not shown to hurt or help"


def _standing(cohort: Cohort, order: NamedOrder, measure: str) -> str:
    n_better, n_worse = _ranks(cohort, order, measure)
    own = f"its {MEASURE_NAMES[measure]} is {percent(order.measures[measure])}"
    if not n_better + n_worse:
        return f"{own}, like theirs"
    usual = percent(cohort.mean(measure))
    if cohort.spread(measure).value > 0:
        usual += f" ± {percent(cohort.spread(measure).value)}"
    how_many = {0: "none", cohort.n_orders: "all"}.get(n_better, f"{n_better:,}")
    return f"{own} against {usual}, and {how_many} of them do better"
