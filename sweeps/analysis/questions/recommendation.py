"""A verdict on which order to use, in one line."""

import math

from sweeps.analysis.questions import as_given
from sweeps.analysis.significance import Difference
from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.candidates import Basis, Candidate
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.rows_saved import rows_needed
from sweeps.analysis.study.study import Study
from sweeps.analysis.study.verdicts import Verdict
from sweeps.analysis.wording import CLASSES_IN_SENTENCE, COULD_BE_CHANCE, ordinal, percent, points, share, step_list


def line(study: Study, verdict: Verdict) -> str:
    cohort = verdict.cohort
    given = as_given.sentence(study, cohort) if cohort else None
    ends = _best_of_all(study, verdict, cohort) if cohort and cohort.is_population else None
    if verdict.recommended:
        sentences = [_use(study, verdict, verdict.recommended), ends, given]
    elif given and not verdict.candidates:
        sentences = [given]
    else:
        sentences = [given, _none(study, verdict), ends]
    return " ".join(filter(None, sentences))


def change(gain: Difference) -> str:
    """To follow the name of an order."""
    if gain.mean == 0:
        return "gains nothing"
    return f"{'gains' if gain.mean > 0 else 'loses'} {points(*gain.size)}"


def steps(order: NamedOrder) -> str:
    return step_list(order.units, order.task_sizes, CLASSES_IN_SENTENCE)


def _use(study: Study, verdict: Verdict, chosen: Candidate) -> str:
    order = chosen.order
    if not order.units:
        return _use_rows(study, verdict, chosen)
    names = {Basis.SEARCH: "the searched order", Basis.NAMED: f"the order {order.name}", Basis.RUN: order.name}
    name = names.get(chosen.basis)
    name = f"{name}, {steps(order)}" if name else steps(order)
    sentence = f"For {verdict.label}, use {name}: it {change(chosen.gain)} in {study.objective_name(chosen.objective)}"
    if chosen.basis is Basis.SEARCH and verdict.config in study.stored.manifest.own_training:
        sentence += ", on the very scores that it was chosen by"
    elif verdict.n_parts == 1:
        sentence += ", on these test rows"
    for measure, gain in ((study.score_name, chosen.gain_on_the_way), ("final accuracy", chosen.gain_in_the_end)):
        if gain.is_behind:
            sentence += f", but loses {points(-gain.mean)} in {measure}"
    return f"{sentence}."


def _use_rows(study: Study, verdict: Verdict, chosen: Candidate) -> str:
    name = "the searched order" if chosen.basis is Basis.SEARCH else f"the order {chosen.order.name}"
    sentence = f"For {verdict.label}, use {name}: it {change(chosen.gain_on_the_way)} in {study.score_name}"
    final = chosen.gain_in_the_end
    if final.is_clear:
        sentence += f", {'and' if final.mean > 0 else 'but'} {change(final)} in final error"
    elif final.mean == 0:
        sentence += ", and ends at the same final error"
    elif not math.isnan(final.mean):  # a stream may have no test rows
        sentence += ", and is not shown to change the final error"
    if verdict.n_parts == 1:
        sentence += ", on these test rows"
    needed = None
    if verdict.cohort and verdict.cohort.is_random and study.score_column == "mean_error":
        needed = rows_needed(study.curves[verdict.cohort], chosen.order.order_id)
    if needed is None:
        return f"{sentence}."
    return (
        f"{sentence}. Here it reaches the random orders' final error after {share(needed.of_order)} of the rows, where "
        f"a random order takes {share(needed.of_random)}."
    )


def _none(study: Study, verdict: Verdict) -> str:
    label, cohort = verdict.label, verdict.cohort
    if not study.judge.may_choose:
        return f"None is recommended for {label}, since its rows come in the order of their time."
    if verdict.candidates and verdict.candidates[0].basis is Basis.SEARCH:
        return _unconfirmed_search(study, label, verdict.candidates[0])
    if cohort and _all_tie(cohort):
        return f"Any: all orders that ran give {label} the same {study.score_name}."
    if verdict.candidates:
        return _unconfirmed(study, verdict, verdict.candidates[0])
    if cohort is None:
        return f"None is recommended for {label}: the best of all orders on these test rows could be luck."
    if cohort.n_orders < 2:
        return f"Only one order has finished for {label}, so there is none to choose from."
    if not cohort.is_sample:
        return f"None is recommended for {label}: to see where the chosen orders stand, raise orders.count."
    if cohort.named:
        return f"A random one: none of the named orders is meant to help {label}."
    return f'A random one: no curriculum was tried for {label}, and orders.sample_curricula = ["herding"] adds one.'


def _all_tie(cohort: Cohort) -> bool:
    scores = [*cohort.orders["score"], *(order.score for order in cohort.named)]
    n_orders = cohort.n_orders + (len(cohort.named) if cohort.is_random else 0)
    return n_orders > 1 and max(scores) - min(scores) <= TIE


def _unconfirmed_search(study: Study, label: str, search: Candidate) -> str:
    if not search.gain.low <= search.gain.high:
        return f"The searched order for {label} is not confirmed yet: too few of its runs have finished."
    aim = study.objective_name(search.objective)
    return f"For {label}, no order was found to be better than chance in {aim}, so none is recommended."


def _unconfirmed(study: Study, verdict: Verdict, candidate: Candidate) -> str:
    label, cohort = verdict.label, verdict.cohort
    if candidate.basis is Basis.NAMED:
        name = candidate.order.name
        if candidate.n_competing > 1:
            name = f"the best of {candidate.n_competing} named ones, {name},"
        gain = f"{name} {change(candidate.gain)} in {study.score_name}"
        if candidate.gain.is_ahead:
            gain += COULD_BE_CHANCE
        return f"No order is shown to be better than a random one for {label}: {gain}."
    if candidate.basis is Basis.ALL_ORDERS or cohort is None:
        return f"None is recommended for {label}: the best of all {candidate.n_competing:,} orders could be luck."
    advice = "" if cohort.is_population else ', and orders.curricula = ["searched"] looks for one'
    return f"None is recommended for {label}: the best of {cohort.orders_in_words} could be luck{advice}."


def _best_of_all(study: Study, verdict: Verdict, cohort: Cohort) -> str | None:
    """The order that does best on the way need not be the one that ends best."""
    if not cohort.extremes:
        return None
    finals = cohort.of_orders("final_accuracy")
    finisher = cohort.order_at(int(finals.round(12).argmax()))
    leader = verdict.recommended.order if verdict.recommended else cohort.extremes[0]
    place = 1 + int((finals > leader.measures["final_accuracy"] + TIE).sum())
    subject = "it" if verdict.recommended else f"{steps(leader)} has the best {study.score_name}, and"
    if place == 1:
        return None if verdict.recommended else f"On these test rows, {subject} no order ends higher."
    return (
        f"On these test rows, {subject} ends {ordinal(place)} of {cohort.n_orders:,}, at "
        f"{percent(leader.measures['final_accuracy'])}; {steps(finisher)} ends best, at {percent(finals.max())}."
    )
