"""Which order should one use? Curricula and fixed orders among the random ones: the paper's experiment 3."""

from collections.abc import Sequence
from functools import partial

from matplotlib.figure import Figure

from sweeps.analysis import drawing, style
from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.confirmation import BEST, WORST
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import Analysis, Cell
from sweeps.analysis.tabulation import tabulate
from sweeps.analysis.wording import CLASSES_IN_SENTENCE, capitalised, class_list, percent, share, step_list
from sweeps.store.trial import AS_GIVEN

TABLES = ("curves",)
_SIGNIFICANT = 0.05


def answer(study: Study) -> Analysis:
    with_named = [cohort for cohort in study.originals if cohort.named]
    # Where a search has run, its confirmation alone says which order to use.
    searched = {each.cohort for each in study.confirmations if each.order.name == BEST}
    findings = [
        _verdict(study, cohort)
        for cohort in study.featured
        if cohort not in searched and _candidates(cohort) and _orders_differ(cohort)
    ]
    leader = study.rankings[0][0] if study.rankings else None
    if leader and leader.is_random and leader.extremes and leader not in searched:
        findings.append(_luckiest(study, leader))

    named = tabulate(
        "named_orders",
        "Curricula and fixed orders",
        [_row(study, cohort, order, order.name) for cohort in with_named for order in cohort.named],
        "The percentile is the share of random orders from the same start that do worse. A tie counts half.",
        in_terminal=True,
    )
    notable = tabulate(
        "notable_orders",
        "The best, the worst and the named orders",
        [
            {
                **_row(study, cohort, order, order.order_id),
                "Role": order.role,
                "Domains" if study.domains else "Classes": _units(order),
            }
            for cohort in study.originals
            for order in (*cohort.extremes, *cohort.named)
        ],
        "The best and the worst were picked by their test scores, so they will be less extreme on new data.",
    )
    plots = drawing.paged(
        "named_orders",
        "Curricula and fixed orders among random orders",
        f"Grey: random orders from the same start. Each panel has its own scale. {drawing.CUT_NOTE}",
        with_named,
        partial(_draw, study),
    )
    return Analysis(findings, named + notable, plots)


def _orders_differ(cohort: Cohort) -> bool:
    scores = [*cohort.orders["score"].agg(["min", "max"]), *(order.score for order in cohort.named)]
    return max(scores) - min(scores) > TIE


def _candidates(cohort: Cohort) -> list[NamedOrder]:
    return [order for order in cohort.named if order.name not in (WORST, AS_GIVEN)]


def _verdict(study: Study, cohort: Cohort) -> str:
    best = min(_candidates(cohort), key=lambda order: round(order.score, 12))
    name = f"{best.name}{_spelt_out(study, best)}"
    result = f"its {study.score_name} is {percent(best.score)}"
    if not cohort.is_random:
        return f"The best of {cohort.orders_in_words} for {cohort.label} is {name}: {result}."
    result += (
        f", against a mean of {percent(cohort.mean('score'))} for {cohort.orders_in_words}, "
        f"of which it beats {'all' if best.beats == 1 else share(best.beats) if best.beats else 'none'}"
    )
    if cohort.is_population:  # which names the best order itself
        return f"For {cohort.label}, the best named order is {name}: {result}."
    # The rank test: how often a random order would place as high.
    luck = (1 + (cohort.orders["score"] <= best.score + TIE).sum()) / (1 + cohort.n_orders)
    if luck <= _SIGNIFICANT:
        own, usual = best.measures["final_error"], cohort.mean("final_error")
        final = f" Its final error is {percent(own)}, against {percent(usual)}." if abs(own - usual) > TIE else ""
        return f"For {cohort.label}, use the order {name} for a low {study.score_name}: {result}.{final}"
    if best.beats > 0.5:
        return (
            f"For {cohort.label}, the best named order is {name}: {result}. That could be luck: "
            f"a random order places as high {share(luck)} of the time."
        )
    return (
        f"No named order does better for {cohort.label} than a typical random one. The best is {best.name}: {result}."
    )


def _luckiest(study: Study, cohort: Cohort) -> str:
    best, worst = cohort.extremes
    which = f"of {cohort.orders_in_words}" if cohort.is_population else "random order"
    return (
        f"The best {which} for {cohort.label} is {best.name}{_spelt_out(study, best)}, with {percent(best.score)} "
        f"{study.score_name}; the worst is {worst.name}, with {percent(worst.score)}. They were picked by these very "
        "scores, so expect a smaller gap on new data."
    )


def _units(order: NamedOrder) -> str | None:
    return class_list(order.units) or None


def _spelt_out(study: Study, order: NamedOrder) -> str:
    if study.tasks:
        return f", {step_list(order.units, order.task_sizes, CLASSES_IN_SENTENCE)}"
    return f" ({class_list(order.units, CLASSES_IN_SENTENCE)})" if order.units else ""


def _row(study: Study, cohort: Cohort, order: NamedOrder, name: str) -> dict[str, Cell]:
    return {
        "Configuration": cohort.label,
        "Order": name,
        capitalised(study.score_name): order.score,
        "Final error": order.measures["final_error"],
        "Percentile": order.beats,
    }


def _draw(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    figure, panels = drawing.cohort_panels(cohorts, *study.axis_names)
    names = list(dict.fromkeys(order.name for cohort in cohorts for order in cohort.named))
    handles = {}
    for panel, cohort in zip(panels, cohorts, strict=True):
        curves = study.curves[cohort]
        if cohort.is_random:
            handles["random orders"] = drawing.draw_grey(panel, curves)
        lines = [curves.of_order[order.order_id] for order in cohort.named]
        for position, (order, line) in enumerate(zip(cohort.named, lines, strict=True)):
            look = style.series(names.index(order.name))
            # Curricula often coincide, so dashes let the one underneath show.
            if any(order.units and order.units == other.units for other in cohort.named[:position]):
                look["linestyle"] = (2 * position, (3, 4))
            handles[order.name] = drawing.draw_line(panel, line, linewidth=1.2, **look)
        drawing.fit_curves(panel, [*curves.grey, *lines])
    style.legend_below(figure, list(handles.values()), list(handles))
    return figure
