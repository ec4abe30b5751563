"""A `bounds` sweep in sentences."""

import math

from sweeps.analysis.order_files import file_name
from sweeps.analysis.questions.bounds.estimates import ConfigBounds, Estimates, StoredCurriculum
from sweeps.analysis.statistics import TIE
from sweeps.analysis.ties import tie_warning
from sweeps.analysis.wording import CLASSES_IN_SENTENCE, percent, step_list

_NEAR_CHANCE = 0.9
_STILL_FALLING = 0.9
_Z = 1.96


def how_much(estimates: Estimates) -> str | None:
    best, worst = estimates.lead.best, estimates.lead.worst
    if not best or not worst:
        return None
    if len(best.step_bounds) < 2:
        return "Not at all: all classes arrive in one step."
    return (
        f"The lower bound on the Bayes error, as a mean over the steps, runs from {_per_step(best)} for the best class "
        f"order to {_per_step(worst)} for the worst{estimates.scope}."
    )


def best_order(estimates: Estimates) -> str | None:
    best = estimates.lead.best
    if not best or len(best.step_bounds) < 2:
        return None
    proof = (
        "is proven to have the lowest mean bound" if best.proven else "has the lowest mean bound that a search found"
    )
    whole = (
        f", in full in orders/{file_name(estimates.lead.name)}.csv"
        if len(best.classes) > CLASSES_IN_SENTENCE + 1
        else ""
    )
    return (
        f"This order {proof}: {_listed(best)}{whole}. That favours the average incremental accuracy of a learner "
        "that does not forget, and can lower the final accuracy of others."
    )


def best_setting(estimates: Estimates) -> str | None:
    ranking = [(config, bounds.upper) for config, bounds in estimates.ranking if config.k == estimates.lead.k]
    if len(ranking) < 2:
        return None
    (best, lowest), (rival, next_lowest) = ranking[:2]
    if ranking[-1][1] - lowest <= TIE:
        return f"All {len(ranking)} feature settings give the same {best.k}-NN error, {percent(lowest)}."
    errors = (
        f"{best.k}-NN error is {percent(lowest)}{_on_rows(best)}, against {percent(next_lowest)} for {rival.setting}"
    )
    # As if the two had been scored on different rows, which overstates the doubt.
    variance = sum(error * (1 - error) for error in (lowest, next_lowest)) / (best.n_rows or 1)
    if next_lowest - lowest > _Z * math.sqrt(variance) + TIE:
        return f"Of {len(ranking)} feature settings, {best.setting} separates the classes best: its {errors}."
    return f"No one of {len(ranking)} feature settings is shown to be best: for {best.setting}, the {errors}."


def how_hard(estimates: Estimates) -> str | None:
    lead = estimates.lead
    if not (bounds := lead.overall):
        return None
    if bounds.upper == 0:
        return f"Leave-one-out {lead.k}-NN makes no error{_on_rows(lead)}, so the Bayes error is estimated at 0."
    return (
        f"The Bayes error of all {len(estimates.classes)} classes, the least that any classifier can reach on these "
        f"features, is estimated by {lead.k}-NN{_on_rows(lead)} to lie between {percent(bounds.lower)} and "
        f"{percent(bounds.upper)}."
    )


def on_orders(estimates: Estimates) -> list[str]:
    return list(filter(None, [_worst_order(estimates.lead), _greedy_order(estimates.lead)]))


def on_classes(estimates: Estimates) -> list[str]:
    return list(filter(None, [_confusion(estimates), _more_rows(estimates.lead)]))


def _on_rows(config: ConfigBounds) -> str:
    return f" on {config.n_rows:,} rows" if config.n_rows else ""


def _per_step(order: StoredCurriculum) -> str:
    return percent(order.total / len(order.step_bounds))


def _listed(order: StoredCurriculum) -> str:
    return step_list(order.classes, order.task_sizes, CLASSES_IN_SENTENCE)


def caution(estimates: Estimates) -> str | None:
    """Why the bounds may say little about the order."""
    lead, n_classes = estimates.lead, len(estimates.classes)
    if lead.overall and lead.overall.upper >= _NEAR_CHANCE * (1 - 1 / n_classes):
        return (
            f"The {lead.k}-NN error, {percent(lead.overall.upper)}, is near that of guessing: "
            "these features hardly separate the classes, so the order means little."
        )
    if not (best := lead.best) or not (worst := lead.worst) or len(best.step_bounds) < 2:
        return None
    return tie_warning(lead.pair_bounds[:, 1], best.total, worst.total)


def _worst_order(lead: ConfigBounds) -> str | None:
    best, worst = lead.best, lead.worst
    if not best or not worst or worst.total - best.total <= TIE:
        return None
    name = "worst order (proven)" if worst.proven else "hardest order found (not proven worst)"
    ratio = f", {worst.total / best.total:.2f} times as much" if best.total > TIE else ""
    return f"The {name} is {_listed(worst)}. Its mean bound is {_per_step(worst)}{ratio}."


def _greedy_order(lead: ConfigBounds) -> str | None:
    best, rivals = lead.best, lead.rivals
    if not best or not rivals or len(best.step_bounds) < 2:
        return None
    greedy = rivals[0]
    gap = greedy.total - best.total
    verdict = (
        "matches the best bound" if gap <= TIE else f"reaches {_per_step(greedy)}, against {_per_step(best)} at best"
    )
    ties = f", from the best of {greedy.n_ties:,} tied starts" if (greedy.n_ties or 0) > 1 else ""
    return f"The greedy search of Wenzel and Förstner (2009) {verdict}{ties}."


def _confusion(estimates: Estimates) -> str | None:
    if len(estimates.classes) < 3 or not (pairs := estimates.confused_pairs(3)):
        return None
    named = "; ".join(f"{first} and {second} ({percent(bounds.upper)})" for first, second, bounds in pairs)
    subject = "pairs are" if len(pairs) > 1 else "pair is"
    return f"By {estimates.lead.k}-NN error, the most confused {subject} {named}."


def _more_rows(lead: ConfigBounds) -> str | None:
    most = max(lead.by_rows, default=0)
    fewer = max((n_rows for n_rows in lead.by_rows if n_rows <= 0.7 * most), default=None)
    if fewer is None:
        return None
    before, after = lead.by_rows[fewer].upper, lead.by_rows[most].upper
    if not 0 < after < _STILL_FALLING * before:
        return None
    return (
        f"The {lead.k}-NN error still falls with more rows, from {percent(before)} on {fewer:,} to {percent(after)} "
        f"on {most:,}, so the true Bayes error may lie below these estimates."
    )
