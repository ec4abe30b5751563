"""Which learner is better, and how sure is that? Means with intervals, and comparisons over the same orders."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from sweeps.analysis import statistics
from sweeps.analysis.study.cohorts import Cohort, compare
from sweeps.analysis.study.study import MAX_FEATURED, Study
from sweeps.analysis.study.verdicts import Contest
from sweeps.analysis.summary import WHICH_LEARNER, Analysis, Cell
from sweeps.analysis.tabulation import tabulate, with_interval
from sweeps.analysis.wording import capitalised, percent, points, share
from sweeps.common.wording import counted

TABLES = ("class_scores",)
_MAX_FOR_ALL_PAIRS = 6


def answer(study: Study) -> Analysis:
    if not study.rankings:
        return Analysis()
    contests = [each.ranking for each in study.contests]
    unit = study.unit
    needed = ""
    if precision := _wanted_precision(study):
        needed = f" Orders needed: how many give that mean to within ±{100 * precision:g} points (orders.precision)."
    means = tabulate(
        "means",
        "Means, with 95% intervals",
        [row for ranking in study.rankings for row in _mean_rows(study, ranking)],
        f"Wins: the share of {unit}s on which it has the best {study.score_name}.{needed}",
    )
    pairs = tabulate(
        "comparisons",
        f"Paired comparisons by {study.score_name}",
        [_pair_row(study, first, second) for ranking in contests for first, second in _pairs(ranking)],
        f"The lead is that of the first over the second, on the same {unit}s. Flips: the share of {unit}s on which the "
        "second wins. Each 95% interval stands alone: among many pairs, one in twenty misleads.",
        unfolded=True,
    )
    alone = f"Only {study.rankings[0][0].label} has results, so there is nothing to compare."
    first, *others = [_in_words(study, contest) for contest in study.contests[:MAX_FEATURED]] or [alone]
    findings = [
        *others,
        *(each for ranking in contests[:1] for each in _reshuffles(study, ranking)),
        *_precision(study),
    ]
    return Analysis(findings, pairs + means).under(WHICH_LEARNER, first)


def _in_words(study: Study, contest: Contest) -> str:
    ranking, rival, gap = contest.ranking, contest.rival, contest.lead
    first = ranking[0]
    unit = study.unit
    if not gap.n_pairs:
        return f"{first.label} and {rival.label} have finished no {unit} in common, so they cannot be compared yet."
    basis = (
        counted(gap.n_pairs, f"shared {unit}")
        if study.by_draw or first.n_orders != gap.n_pairs
        else first.orders_in_words
    )
    lead = f"{points(gap.mean, gap.low, gap.high)} in {study.score_name}"
    if gap.mean == 0 and gap.flips == 0:
        score = percent(first.mean("shown"))
        return f"{first.label} and {rival.label} tie in {study.score_name} on every {unit}, at {score}."
    if contest.has_winner:
        rank = "better than" if len(ranking) == 2 else f"the best of {len(ranking)}, ahead of"
        flips = f"loses on {share(gap.flips)} of" if gap.flips else "loses on none of"
        return f"{first.label} is {rank} {rival.label} by {lead}, and {flips} {basis}{_but(study, ranking)}."
    if gap.is_unanimous and gap.mean > 0:
        return f"{first.label} is ahead of {rival.label} on each of only {basis}, by {lead}; more would settle it."
    return f"Neither {first.label} nor {rival.label} is shown to be better: over {basis}, the first leads by {lead}."


def _but(study: Study, ranking: Sequence[Cohort]) -> str:
    """What a reader must know about the winner."""
    first, finisher = ranking[0], min(ranking, key=lambda cohort: cohort.mean("final_error"))
    if finisher is not first and (end := compare(first, finisher, "final_error")).is_clear and end.mean > 0:
        return f", but {finisher.label} ends {points(end.mean)} higher in final accuracy"
    if first.config in study.stored.manifest.refitted:
        return ", but it is refitted on all rows so far, and so is no incremental learner"
    return ""


def _reshuffles(study: Study, ranking: Sequence[Cohort]) -> Iterator[str]:
    table = _scores(ranking)
    if len(ranking) > 2 and len(table) > 1 and (flipped := (np.diff(table) < -statistics.TIE).any(axis=1).mean()):
        yield (
            f"A single {study.unit} would rank the {len(ranking)} configurations differently from their means "
            f"{share(flipped)} of the time."
        )


def _wanted_precision(study: Study) -> float:
    return study.spec.get("orders", {}).get("precision", 0)


def _precision(study: Study) -> list[str]:
    needs = {cohort: needed for cohort in study.plain if (needed := _orders_needed(study, cohort))}
    short = [cohort for cohort in needs if needs[cohort] > cohort.n_orders]
    goal = f"the mean over orders to within ±{100 * _wanted_precision(study):g} points"
    if not short:
        return [f"There are enough orders to know {goal}."] if needs and len(needs) == len(study.plain) else []
    cohort = max(short, key=needs.__getitem__)
    return [f"Knowing {goal} takes about {needs[cohort]:,} orders for {cohort.label}, which has {cohort.n_orders:,}."]


def _orders_needed(study: Study, cohort: Cohort) -> int | None:
    if not (cohort.is_sample and cohort.n_orders > 1 and (precision := _wanted_precision(study))):
        return None
    return statistics.orders_needed(statistics.spread(cohort.orders["score"]), precision)


def _scores(ranking: Sequence[Cohort]) -> np.ndarray:
    """A row for each order that all have finished."""
    return pd.concat([cohort.orders["score"] for cohort in ranking], axis=1, join="inner").to_numpy()


def _mean_rows(study: Study, ranking: Sequence[Cohort]) -> list[dict[str, Cell]]:
    table = _scores(ranking)
    wins = np.full(len(ranking), math.nan)
    if len(ranking) > 1 and len(table):
        is_lowest = table <= table.min(axis=1, keepdims=True) + statistics.TIE
        wins = (is_lowest / is_lowest.sum(axis=1, keepdims=True)).mean(axis=0)
    return [
        {
            "Configuration": cohort.label,
            f"{capitalised(study.unit)}s": cohort.n_orders,
            **with_interval(capitalised(study.score_name), cohort.mean_estimate("shown")),
            **with_interval("Final accuracy", cohort.mean_estimate("final_accuracy")),
            "Wins": won,
            "Orders needed": _orders_needed(study, cohort),
        }
        for cohort, won in zip(ranking, wins, strict=True)
    ]


def _pairs(ranking: Sequence[Cohort]) -> list[tuple[Cohort, Cohort]]:
    if len(ranking) <= _MAX_FOR_ALL_PAIRS:
        return list(combinations(ranking, 2))
    return [(ranking[0], other) for other in ranking[1:]]


def _pair_row(study: Study, first: Cohort, second: Cohort) -> dict[str, Cell]:
    gap = compare(second, first, "score")
    return {
        "First": first.label,
        "Second": second.label,
        f"{capitalised(study.unit)}s": gap.n_pairs,
        **with_interval("Lead", gap.estimate),
        "Flips": gap.flips,
        "Better": ("first" if gap.mean > 0 else "second") if gap.is_clear else "not shown",
    }
