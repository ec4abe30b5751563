"""Which learner is better, and how sure is that? Means with intervals, and comparisons over the same orders."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sweeps.analysis import drawing, statistics, style
from sweeps.analysis.study.cohorts import Cohort, compare
from sweeps.analysis.study.study import MAX_FEATURED, Study
from sweeps.analysis.summary import Analysis, Cell
from sweeps.analysis.tabulation import tabulate, with_interval
from sweeps.analysis.wording import capitalised, percent, points, share
from sweeps.common.wording import counted

TABLES = ("class_scores",)
_MAX_FOR_ALL_PAIRS = 6


def answer(study: Study) -> Analysis:
    contests = [ranking for ranking in study.rankings if len(ranking) > 1]
    findings = [finding for ranking in contests[:MAX_FEATURED] for finding in _verdict(study, ranking)]
    unit, needed = study.unit, ""
    if precision := _wanted_precision(study):
        needed = f" Orders needed: how many give that mean to within ±{100 * precision:g} points (orders.precision)."
    means = tabulate(
        "means",
        "Mean errors, with 95% intervals",
        [row for ranking in study.rankings for row in _mean_rows(study, ranking)],
        f"Wins: the share of {unit}s on which it has the lowest {study.score_name}.{needed}",
    )
    pairs = tabulate(
        "comparisons",
        f"Paired comparisons by {study.score_name}",
        [_pair_row(study, first, second) for ranking in contests for first, second in _pairs(ranking)],
        f"The difference is the first minus the second over the same {unit}s. Flips: the share of {unit}s on which the "
        "other one wins. Each 95% interval stands alone: among many pairs, one in twenty misleads.",
        in_terminal=study.by_draw,
    )
    plots = drawing.paged(
        "ranking",
        f"{capitalised(study.score_name)} of all configurations",
        f"Grey: the range over {unit}s, with their middle half in darker grey. Red: the mean and its 95% interval.",
        [cohort for ranking in contests for cohort in ranking],
        partial(_draw_ranking, study),
    )
    return Analysis([*findings, *_precision(study)], means + pairs, plots)


def _verdict(study: Study, ranking: Sequence[Cohort]) -> list[str]:
    (first, second), unit = ranking[:2], study.unit
    gap = compare(second, first, "score")
    if not gap.n_pairs:
        return [f"{first.label} and {second.label} have finished no {unit} in common, so they cannot be compared yet."]
    scores = f"{study.score_name} {percent(first.mean('score'))} against {percent(second.mean('score'))}"
    basis = (
        first.orders_in_words
        if first.is_population and second.is_population
        else counted(gap.n_pairs, f"shared {unit}")
    )
    lead = f"a lead of {points(gap.mean, gap.low, gap.high)} over {basis}"
    flips = f"the ranking flips on {share(gap.flips)} of them" if gap.flips else f"no {unit} flips the ranking"
    if gap.mean == 0 and gap.flips == 0:
        verdict = f"{first.label} and {second.label} tie on every {unit}, at {percent(first.mean('score'))} on average."
    elif gap.is_clear and gap.mean > 0:
        rank = "better than" if len(ranking) == 2 else f"the best of {len(ranking)}, ahead of"
        verdict = f"{first.label} is {rank} {second.label}: {scores}, {lead}, and {flips}."
    else:
        verdict = f"These {unit}s do not show whether {first.label} is better than {second.label}: {scores}, {lead}"
        verdict += f", and {flips}." if gap.n_pairs > 1 else "."
    findings = [verdict]

    finisher = min(ranking, key=lambda cohort: cohort.mean("final_error"))
    if finisher is not first and (end := compare(first, finisher, "final_error")).is_clear and end.mean > 0:
        findings.append(
            f"By final error alone, {finisher.label} is best: {percent(finisher.mean('final_error'))}, "
            f"{points(end.mean, end.low, end.high)} below {first.label}."
        )
    table = _scores(ranking)
    if len(ranking) > 2 and len(table) > 1 and (flipped := (np.diff(table) < -statistics.TIE).any(axis=1).mean()):
        findings.append(
            f"A single {unit} would rank the {len(ranking)} configurations differently from their means "
            f"{share(flipped)} of the time."
        )
    return findings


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
            **with_interval(capitalised(study.score_name), cohort.mean_estimate("score")),
            **with_interval("Final error", cohort.mean_estimate("final_error")),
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
    gap = compare(first, second, "score")
    return {
        "First": first.label,
        "Second": second.label,
        f"{capitalised(study.unit)}s": gap.n_pairs,
        **with_interval("Difference", gap.estimate),
        "Flips": gap.flips,
        "Better": ("first" if gap.mean < 0 else "second") if gap.is_clear else "not shown",
    }


def _draw_ranking(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    labels = style.short_labels([cohort.label for cohort in cohorts], 80)
    figure, (panel,) = style.panels(size=(5.5 + 0.07 * max(map(len, labels)), 0.9 + 0.27 * len(cohorts)))
    rows = np.arange(len(cohorts))
    quartiles = np.array([np.quantile(cohort.orders["score"], [0, 0.25, 0.75, 1]) for cohort in cohorts]).T
    means, lows, highs = np.array([cohort.mean_estimate("score") for cohort in cohorts]).T
    panel.hlines(rows, quartiles[0], quartiles[3], color="#DDDDDD", linewidth=9)
    panel.hlines(rows, quartiles[1], quartiles[2], color=style.GREY, linewidth=9)
    panel.hlines(rows, lows, highs, color=style.RED, linewidth=1.5)
    panel.plot(means, rows, "o", color=style.RED)
    panel.set_yticks(rows, labels)
    panel.set(xlabel=capitalised(study.score_name), ylim=(len(cohorts) - 0.4, -0.6))
    style.percent_ticks(panel.xaxis)
    return figure
