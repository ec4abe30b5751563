"""Which learner is better, and how sure is that? Means with intervals, and comparisons over the same orders."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from sweeps.analysis import statistics
from sweeps.analysis.significance import difference
from sweeps.analysis.study.aims import MEASURE_NAMES
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.leads import Comparison, by_learner
from sweeps.analysis.study.study import MAX_FEATURED, Study
from sweeps.analysis.summary import WHICH_LEARNER, Analysis, Cell
from sweeps.analysis.tabulation import tabulate, with_interval
from sweeps.analysis.wording import COULD_BE_CHANCE, capitalised, class_list, learner_list, percent, points, share
from sweeps.common.measures import BALANCED
from sweeps.common.wording import counted

TABLES = ("class_scores",)
_HOW_WELL = "How well does the learner do?"  # where there is no other to compare it with
_MAX_FOR_ALL_PAIRS = 6
_MOST_RANKED = 12


def answer(study: Study) -> Analysis:
    if not study.rankings:
        return Analysis()
    learning = [[cohort for cohort in ranking if cohort not in study.guessers] for ranking in study.rankings]
    contested = [ranking for ranking in learning if len(ranking) > 1]
    unit = study.unit
    means = tabulate(
        "means",
        "Means" if study.may_drift else "Means, with 95% intervals",
        [row for ranking in study.rankings for row in _mean_rows(study, ranking)],
        "A stream may drift, so these means say nothing of later rows."
        if study.may_drift
        else f"The intervals count the {study.scored_rows}, the {unit}s and the seeds as samples.",
        notes={
            "Wins": f"Wins: the share of {unit}s on which it has the best {study.score_name}.",
            "Orders needed": f"Orders needed: how many give that mean on these {study.scored_rows} to within "
            f"±{100 * _wanted_precision(study):g} points (orders.precision).",
        },
    )
    comparisons = [
        study.leads.compare(first, second, measure)
        for ranking in study.rankings
        for first, second in _pairs(ranking)
        for measure in study.leads.measures
    ]
    pairs = tabulate(
        "comparisons",
        "Paired comparisons",
        [_pair_row(study, each) for each in comparisons if each.n_orders],
        f"The lead is that of the first over the second, on the same {unit}s, with its own 95% interval. One is called "
        f"better only if that holds with all the other comparisons allowed for. Flips: the share of {unit}s that go "
        "the other way.",
        unfolded=True,
    )
    if not any(learning):
        return Analysis([], pairs + means).under(WHICH_LEARNER)
    if not contested:
        [only] = next(filter(None, learning))
        analysis = Analysis(_precision(study, only), pairs + means)
        if study.guessers:
            return analysis.under(WHICH_LEARNER, f"{only.label}: no other is shown to do better than guessing.")
        return analysis.under(_HOW_WELL)
    first, *other_starts = (_lines(study, ranking) for ranking in contested[:MAX_FEATURED])
    findings = [
        *(line for lines in other_starts for line in lines),
        *_of_settings(study, contested[0]),
        *_reshuffles(study, contested[0]),
        *_precision(study, contested[0][0]),
    ]
    return Analysis(findings, pairs + means).under(WHICH_LEARNER, *first)


def _lines(study: Study, ranking: Sequence[Cohort]) -> list[str]:
    """Learners meet in their best settings. Settings meet only where there is no other learner."""
    are_settings = len(by_learner(ranking)) == 1
    if are_settings:
        lines = [f"Only {ranking[0].learner} ran. {_among_settings(study, ranking)}"]
    else:
        rivals = study.leads.best_settings(ranking, study.score_column)
        lines = [_in_words(study, rivals, study.score_column), *_ranking(study, rivals)]
    if BALANCED.final in study.leads.measures and study.aim.final != BALANCED.final:
        rivals = list(ranking) if are_settings else study.leads.best_settings(ranking, BALANCED.final)
        verdict = _in_words(study, rivals, BALANCED.final)
        lines.append(f"The classes are skewed, so balanced accuracy counts too: {verdict}")
    return lines


def _ranking(study: Study, rivals: Sequence[Cohort]) -> list[str]:
    """For three or more: their order, and for each the first place from which it is ahead of all."""
    if len(rivals) < 3:
        return []
    names = [cohort.label for cohort in rivals]
    ranked = rivals[:_MOST_RANKED]
    leaders: dict[int, list[str]] = {}
    for place, cohort in enumerate(ranked):
        beaten = len(ranked)
        while beaten > place + 1 and study.leads.compare(cohort, ranked[beaten - 1], study.score_column).lead.is_ahead:
            beaten -= 1
        if beaten < len(ranked):
            leaders.setdefault(beaten, []).append(cohort.label)
    sentence = f"The ranking is {class_list(names, _MOST_RANKED)}"
    if all(leaders.get(place + 1) == [name] for place, name in enumerate(names[:-1])):
        return [f"{sentence}, and each lead holds."]
    leads = []
    for beaten, own in sorted(leaders.items()):
        behind = names[beaten : len(ranked)]
        named = behind if len(behind) < 3 else [behind[0], "all after it"]
        leads.append(f"{learner_list(own)} over {learner_list(named)}")
    return [f"{sentence}. These leads hold: {'; '.join(leads)}." if leads else f"{sentence}, and may be chance."]


def _of_settings(study: Study, ranking: Sequence[Cohort]) -> list[str]:
    learners = by_learner(ranking)
    grids = [settings for settings in learners if len(settings) > 1 and len(learners) > 1]
    return [_among_settings(study, settings) for settings in grids[:MAX_FEATURED]]


def _among_settings(study: Study, settings: Sequence[Cohort]) -> str:
    return (
        f"Among the {len(settings):,} settings of {settings[0].learner}, "
        f"{_in_words(study, settings, study.score_column, 'neither')}"
    )


def _in_words(study: Study, cohorts: Sequence[Cohort], measure: str, neither: str = "Neither") -> str:
    contest = study.leads.contest(cohorts, measure)
    decisive = contest.decisive
    first, rival = decisive.first, decisive.second
    name = MEASURE_NAMES[measure]
    if not decisive.n_orders:
        return (
            f"{first.label} and {rival.label} have finished no {study.unit} in common, so they cannot be compared yet."
        )
    if not decisive.n_won + decisive.n_lost:
        return (
            f"{first.label} and {rival.label} tie in {name} on every {study.unit}, at {percent(first.mean(measure))}."
        )
    basis = first.orders_in_words
    if study.by_draw or first.n_orders != decisive.n_orders:
        basis = counted(decisive.n_orders, f"shared {study.unit}")
    lead = f"{points(*decisive.lead.estimate)} in {name}"
    if measure != study.score_column:
        lead = (
            f"{points(*decisive.lead.estimate)}, at {percent(first.mean(measure))} against "
            f"{percent(rival.mean(measure))}"
        )
        neither = neither.lower()
    if not contest.has_winner:
        if 0 < decisive.lead.mean < study.parts.one_row(measure):
            lead += ", which is less than one test row"
        elif decisive.lead.low > 0:
            lead += COULD_BE_CHANCE
        return (
            f"{neither} {first.label} nor {rival.label} is shown to be better: over {basis}, the first leads by {lead}."
        )
    rank = "better than" if len(cohorts) == 2 else "best, ahead of"
    if measure != study.score_column:
        return f"{first.label} is {rank} {rival.label} by {lead}."
    scope = (
        ""
        if study.by_draw or study.is_prequential or study.stored.manifest.own_training
        else ", for these training rows"
    )
    losses = f", and loses on {decisive.n_lost:,} of {basis.replace('all ', 'the ')}" if decisive.n_lost else ""
    return f"{first.label} is {rank} {rival.label} by {lead}{scope}{losses}{_but(study, contest.ranking)}."


def _but(study: Study, ranking: Sequence[Cohort]) -> str:
    """What a reader must know about the winner."""
    first = ranking[0]
    finisher = study.leads.ranked(ranking, study.aim.final)[0]
    if finisher is not first:
        lead = study.leads.compare(finisher, first, study.aim.final).lead
        if lead.is_ahead:
            return f", but {finisher.label} ends {points(lead.mean)} better in {study.aim.final_name}"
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
    return 0 if study.has_plain_scores else study.spec.get("orders", {}).get("precision", 0)


def _precision(study: Study, leader: Cohort) -> list[str]:
    """What would narrow the interval of the best configuration's mean."""
    of_rows, of_runs = study.leads.mean_doubts(leader, study.score_column)
    reach = difference(0.0, of_rows + of_runs).high
    if study.may_drift or not (of_rows and reach > 0):
        return []
    known = f"On new data, the {study.score_name} of {leader.label} is known to within ±{points(reach)}."
    if leader.is_population:
        return [known]
    if of_rows[0].variance > sum(doubt.variance for doubt in of_runs):
        cause = f"Most of that uncertainty comes from the {study.scored_rows}"
        return [f"{known} {cause}, so more {study.unit}s would hardly narrow it."]
    more = "draws" if study.by_draw else "orders and reruns"
    return [f"{known} More {more} would narrow that."]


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
            **_mean_cells(study, cohort, study.aim.score),
            **_mean_cells(study, cohort, study.aim.final),
            "Wins": won,
            "Orders needed": _orders_needed(study, cohort),
        }
        for cohort, won in zip(ranking, wins, strict=True)
    ]


def _mean_cells(study: Study, cohort: Cohort, measure: str) -> dict[str, Cell]:
    title = capitalised(MEASURE_NAMES[measure])
    return {title: cohort.mean(measure)} if study.may_drift else with_interval(title, study.leads.mean(cohort, measure))


def _pairs(ranking: Sequence[Cohort]) -> list[tuple[Cohort, Cohort]]:
    if len(ranking) <= _MAX_FOR_ALL_PAIRS:
        return list(combinations(ranking, 2))
    pairs = [(ranking[0], other) for other in ranking[1:]]
    for settings in by_learner(ranking)[1:]:
        pairs += [(settings[0], other) for other in settings[1:2]]
    return pairs


def _pair_row(study: Study, comparison: Comparison) -> dict[str, Cell]:
    n_flips = comparison.n_lost if comparison.lead.mean > 0 else comparison.n_won
    winners = {comparison.first: "first", comparison.second: "second", None: "not shown"}
    return {
        "First": comparison.first.label,
        "Second": comparison.second.label,
        "Measure": capitalised(MEASURE_NAMES[comparison.measure]),
        f"{capitalised(study.unit)}s": comparison.n_orders,
        **with_interval("Lead", comparison.lead.estimate),
        "Flips": n_flips / comparison.n_orders,
        "Better": winners[comparison.better],
    }
