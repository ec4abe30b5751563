"""A `stages` sweep in sentences, the most important first."""

import math
from collections.abc import Sequence

import numpy as np

from sweeps.analysis.stages.scores import MEANINGS, Config, Scores
from sweeps.analysis.statistics import TIE, spread
from sweeps.analysis.wording import percent, points

_MOST_NAMED = 4
_WEAK_CLASS = 0.15  # below the accuracy on all classes
_OUT_VOTED = 0.2  # below the ceiling, on a stage's new classes


def findings(scores: Scores) -> list[str]:
    ranked = scores.ranked
    if not ranked:
        return ["No learner has finished a draw: there are results only for the references."]
    best = ranked[0]
    sentences = [
        _leader(ranked, scores.n_stages),
        _lead_over(best, ranked[1]) if len(ranked) > 1 else None,
        _field(ranked),
        _references(scores, best),
        _new_classes(scores),
        _members(ranked),
        _weakest_class(best, scores.classes),
        *(_tuned(config) for config in [config for config in ranked if len(config.tuning)][:_MOST_NAMED]),
    ]
    return [sentence for sentence in sentences if sentence]


def _leader(ranked: Sequence[Config], n_stages: int) -> str:
    best, verb = ranked[0], "reaches"
    if len(ranked) > 1:
        place = "is" if best.final - ranked[1].final > TIE else "ties as"
        verb = f"{place} the most accurate of {len(ranked)} learners, with"
    final = best.accuracy[:, -1]
    if len(final) == 1:
        basis = "in a single draw, which gives no interval"
    else:
        basis = f"on average over {len(final):,} draws (standard deviation {points(spread(final))})"
    return f"After stage {n_stages}, {best.name} {verb} {percent(best.final)} on all test rows, {basis}."


def _lead_over(best: Config, second: Config) -> str:
    difference, n_ahead = best.compare(second)
    opening = f"Next is {second.name}, with {percent(second.final)}."
    if difference.n_pairs < 2:
        return f"{opening} The two share too few finished draws to be compared."
    if n_ahead == 0 and abs(difference.mean) <= TIE:
        return f"{opening} The two end equal in all {difference.n_pairs:,} draws."
    side = "ahead" if difference.mean >= 0 else "behind"
    low, high = sorted(math.copysign(1, difference.mean) * end for end in (difference.low, difference.high))
    verdict = "" if difference.is_clear else " These draws cannot tell the two apart."
    return (
        f"{opening} On the same draws, {best.name} is {side} by {points(abs(difference.mean), low, high)}, "
        f"and wins {n_ahead:,} of {difference.n_pairs:,}.{verdict}"
    )


def _field(ranked: Sequence[Config]) -> str | None:
    return f"Last is {ranked[-1].name}, with {percent(ranked[-1].final)}." if len(ranked) > 2 else None


def _references(scores: Scores, best: Config) -> str | None:
    return " ".join(
        f"The {config.variant} ({MEANINGS[config.variant]}) ends at {percent(config.final)}{_gap(best, config)}."
        for config in scores.references
    )


def _gap(best: Config, reference: Config) -> str:
    difference = best.compare(reference).difference
    if difference.n_pairs < 2:
        return ""
    if not difference.is_clear:
        return f", which these draws cannot tell from {best.name}"
    return f", {points(abs(difference.mean))} {'below' if difference.mean > 0 else 'above'} {best.name}"


def _new_classes(scores: Scores) -> str | None:
    known = [(config, accuracy) for config in scores.ranked if (accuracy := config.on_arrival) is not None]
    if not known:
        return None
    known.sort(key=lambda pair: -pair[1])
    named = known if len(known) <= _MOST_NAMED else [known[0], known[-1]]
    listed = (", " if named is known else " down to ").join(f"{percent(value)} for {c.name}" for c, value in named)
    sentence = f"Just after a later stage brings new classes, the accuracy on them is {listed}."
    possible = (scores.ceiling.on_arrival if scores.ceiling else None) or known[0][1]
    out_voted = [config for config, value in known if config.members is not None and value < possible - _OUT_VOTED]
    if not out_voted:
        return sentence
    who = " and ".join(config.name for config in out_voted) if len(out_voted) < 3 else f"{len(out_voted)} ensembles"
    return (
        f"{sentence} That points to out-voting in {who}: earlier members, which never saw the new classes, "
        "overrule those that did."
    )


def _members(ranked: Sequence[Config]) -> str | None:
    sizes = [(float(config.members[:, -1].mean()), config.name) for config in ranked if config.members is not None]
    if len({size for size, _ in sizes}) < 2:
        return None
    named = sorted(sizes) if len(sizes) <= _MOST_NAMED else [min(sizes), max(sizes)]
    listed = (", " if len(named) == len(sizes) else " up to ").join(f"{round(n, 1):g} for {name}" for n, name in named)
    return f"The mean number of members at the end is {listed}."


def _weakest_class(best: Config, classes: Sequence[str]) -> str | None:
    final = np.where(best.arrival < len(best.class_accuracy), best.class_accuracy[-1], np.nan)
    if not np.any(final < best.final - _WEAK_CLASS):
        return None
    weakest = int(np.nanargmin(final))
    return f"The weakest class of {best.name} is {classes[weakest]}, which ends at {percent(final[weakest])}."


def _tuned(config: Config) -> str:
    choice = config.choices().iloc[0]
    return (
        f"For {config.name}, cross-validation chose C = {choice['C']:.4g} and σ = {choice['sigma']:.4g} "
        f"(gamma = {choice['gamma']:.4g}) in {int(choice['count']):,} of {len(config.trials):,} draws."
    )
