"""A `bounds` sweep in sentences, the most important first."""

from sweeps.analysis.questions.bounds.estimates import ConfigBounds, Estimates, StoredCurriculum
from sweeps.analysis.statistics import TIE
from sweeps.analysis.ties import tie_warning
from sweeps.analysis.wording import class_list, percent

_MOST_CLASSES = 30
_ENDS_SHOWN = 8
_NEAR_CHANCE = 0.9
_STILL_FALLING = 0.9


def findings(estimates: Estimates) -> list[str]:
    lead = estimates.lead
    sentences = [
        _settings(estimates),
        _best_order(estimates),
        _caution(lead, len(estimates.classes)),
        _worst_order(lead),
        _greedy_order(lead),
        _overall(estimates),
        _confusion(estimates),
        _more_rows(lead),
    ]
    return [sentence for sentence in sentences if sentence]


def _settings(estimates: Estimates) -> str | None:
    ranking = [(config, bounds) for config, bounds in estimates.ranking if config.k == estimates.lead.k]
    if len(ranking) < 2:
        return None
    (best, lowest), (worst, highest) = ranking[0], ranking[-1]
    if highest.upper - lowest.upper <= TIE:
        return f"All {len(ranking)} feature settings give the same {best.k}-NN error, {percent(lowest.upper)}."
    n_tied = sum(bounds.upper - lowest.upper <= TIE for _, bounds in ranking) - 1
    tied = f" (tied with {n_tied} more)" if n_tied else ""
    return (
        f"Of {len(ranking)} feature settings, {best.setting} separates the classes best{tied}: its {best.k}-NN error "
        f"is {percent(lowest.upper)}, against {percent(highest.upper)} for the worst, {worst.setting}."
    )


def _listed(order: StoredCurriculum) -> str:
    if len(order.classes) <= _MOST_CLASSES:
        return class_list(order.classes)
    return f"{class_list(order.classes, _ENDS_SHOWN)}, listed in full in tables/best_and_worst.csv"


def _best_order(estimates: Estimates) -> str | None:
    best = estimates.lead.best
    if not best or len(best.step_bounds) < 2:
        return None
    steps = f"{best.n_initial} at first, then {best.increment} at a time"
    if best.proven:
        name, proof = "best class order", "It is proven that no order in these steps has a lower one."
    else:
        name, proof = "easiest class order found", "It comes from a search, and is not proven best."
    return (
        f"The {name}{estimates.scope} is {_listed(best)} ({steps}). "
        f"The sum of its estimated lower bounds is {best.total:.4f}. {proof} That favours the average incremental "
        "accuracy of a learner that does not forget, and can lower the final accuracy of others."
    )


def _caution(lead: ConfigBounds, n_classes: int) -> str | None:
    """Why the bounds may say little about the order."""
    if lead.overall and lead.overall.upper >= _NEAR_CHANCE * (1 - 1 / n_classes):
        return (
            f"Warning: the {lead.k}-NN error, {percent(lead.overall.upper)}, is near that of guessing. "
            "These features hardly separate the classes, so the order means little."
        )
    if not (best := lead.best) or not (worst := lead.worst) or len(best.step_bounds) < 2:
        return None
    warning = tie_warning(lead.pair_bounds[:, 1], best.total, worst.total)
    return warning and f"Warning: {warning[0].lower()}{warning[1:]}"


def _worst_order(lead: ConfigBounds) -> str | None:
    best, worst = lead.best, lead.worst
    if not best or not worst or worst.total - best.total <= TIE:
        return None
    name = "worst order (proven)" if worst.proven else "hardest order found (not proven worst)"
    ratio = f", {worst.total / best.total:.2f} times as much" if best.total > TIE else ""
    return f"The {name} is {_listed(worst)}. Its sum is {worst.total:.4f}{ratio}."


def _greedy_order(lead: ConfigBounds) -> str | None:
    best, rivals = lead.best, lead.rivals
    if not best or not rivals or len(best.step_bounds) < 2:
        return None
    greedy = rivals[0]
    gap = greedy.total - best.total
    verdict = "matches the best sum" if gap <= TIE else f"reaches {greedy.total:.4f}, which is {gap:.2g} above the best"
    ties = f", from the best of {greedy.n_ties:,} tied starts" if (greedy.n_ties or 0) > 1 else ""
    return f"The greedy search of Wenzel and Förstner (2009) {verdict}{ties}."


def _overall(estimates: Estimates) -> str | None:
    if not (bounds := estimates.lead.overall):
        return None
    if bounds.upper == 0:
        return f"Leave-one-out {estimates.lead.k}-NN makes no error here, so the Bayes error is estimated at 0."
    return (
        f"The Bayes error of all {len(estimates.classes)} classes, the least that any classifier can reach on these "
        f"features, is estimated to lie between {percent(bounds.lower)} and {percent(bounds.upper)}. The bounds come "
        f"from the leave-one-out {estimates.lead.k}-NN error and hold only in the limit of many rows."
    )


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
