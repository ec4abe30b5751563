"""How much does order matter? Experiments 1 and 2 of Wenzel and Förstner (2009)."""

from collections.abc import Sequence
from functools import partial

from matplotlib.figure import Figure

from sweeps.analysis import drawing, style
from sweeps.analysis.lines import Line
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.curves import MAX_GREY
from sweeps.analysis.study.study import MAX_FEATURED, Study
from sweeps.analysis.summary import Analysis, Cell
from sweeps.analysis.tabulation import tabulate, with_interval
from sweeps.analysis.wording import capitalised, class_list, percent, points

TABLES = ("curves",)


def answer(study: Study) -> Analysis:
    titles = dict.fromkeys(drawing.start_title(cohort) for cohort in study.plain if cohort.initial)
    starts = "".join(f" {capitalised(style.shorten(title, 80))}." for title in titles)
    summary = tabulate(
        "configurations",
        "Errors and ordering sensitivity",
        [_summary_row(study, cohort) for cohort in study.plain],
        "Means over the random orders (the others, if there are none). Sensitivity is the standard deviation over "
        f"orders, averaged along the curve and at its end. Best and worst go by {study.score_name}.{starts}",
        in_terminal=True,
    )
    intervals = tabulate(
        "sensitivity",
        "Ordering sensitivity, with 95% intervals",
        [_interval_row(study, cohort) for cohort in study.cohorts if cohort.n_orders > 1],
        "Intervals need 10 random orders, and all orders need none. They cover the choice of orders, not of test rows.",
    )
    plots = drawing.paged(
        "error_curves",
        "Error along the training sequence",
        f"Grey: single orders, at most {MAX_GREY}. Red: the mean of all orders. Blue: one standard deviation on "
        f"either side. Each panel has its own scale. {drawing.CUT_NOTE}",
        [*study.plain, *(early for _, early in study.variants("early-stop"))],
        partial(_draw, study),
    )
    plots += drawing.paged(
        "mean_curves",
        "Mean error and ordering sensitivity of all configurations",
        f"The mean over orders, and the standard deviation over orders. {drawing.CUT_NOTE}",
        [cohort for cohort in study.plain if len(study.curves[cohort].mean.x) > 1],
        partial(_draw_means, study),
    )
    return Analysis(_findings(study), summary + intervals, plots)


def _findings(study: Study) -> list[str]:
    varied = [cohort for cohort in study.plain if study.curves[cohort].sensitivity.value >= 0]
    varied.sort(key=lambda cohort: -study.curves[cohort].sensitivity.value)
    if len(varied) > MAX_FEATURED:
        most, least = (study.curves[cohort].sensitivity.value for cohort in (varied[0], varied[-1]))
        findings = [
            f"Ordering sensitivity, the standard deviation of the error over orders, runs from {points(least)} for "
            f"{varied[-1].label} to {points(most)} for {varied[0].label}.",
            *(_how_much(study, cohort) for cohort in varied if cohort is varied[0] or cohort is study.featured[0]),
        ]
    else:
        findings = [_how_much(study, cohort) for cohort in varied]
    if single := [cohort.label for cohort in study.plain if cohort not in varied]:
        findings.append(
            f"One order cannot show how much order matters, and no more have finished for "
            f"{class_list(single, 4)}. Raise orders.count, or finish the sweep."
        )
    return findings


def _curve_end(study: Study) -> str:
    return "prequential_error" if study.stored.curve_columns[1] == "error_prequential" else "final_error"


def _how_much(study: Study, cohort: Cohort) -> str:
    end = _curve_end(study)
    curves, final = study.curves[cohort], percent(cohort.mean(end))
    if curves.sensitivity.value == 0 and not cohort.extremes:
        return (
            f"Order makes no difference to {cohort.label} where it was scored: {cohort.orders_in_words} give the same "
            f"errors, ending at {final}."
        )
    scores, at_end = cohort.orders["score"], cohort.spread(end).value
    ending = f"every order ends at {final}" if at_end == 0 else f"{points(at_end)} at its end, around {final}"
    deviation = f"{points(*curves.sensitivity)} along the curve{',' if at_end == 0 else ''} and {ending}"
    if len(curves.mean.x) == 1:
        deviation = points(*curves.sensitivity)
    return (
        f"Order moves the {study.score_name} of {cohort.label} between {percent(scores.min())} and "
        f"{percent(scores.max())} over {cohort.orders_in_words}. The standard deviation over orders is {deviation}."
    )


def _summary_row(study: Study, cohort: Cohort) -> dict[str, Cell]:
    return {
        "Configuration": cohort.label,
        "Final error": cohort.mean("final_error"),
        "Mean error": cohort.mean("mean_error"),
        "Prequential error": cohort.mean("prequential_error"),
        "Avg. incr. accuracy": cohort.mean("avg_incremental_accuracy"),
        "Task-aware accuracy": cohort.mean("task_aware_accuracy"),
        "Sensitivity": study.curves[cohort].sensitivity.value,
        "At the end": cohort.spread(_curve_end(study)).value,
        **{f"{order.role.title()} order": order.name for order in cohort.extremes},
    }


def _interval_row(study: Study, cohort: Cohort) -> dict[str, Cell]:
    curves = study.curves[cohort]
    return {
        "Configuration": cohort.label,
        "Orders": cohort.n_orders,
        "Points": len(curves.mean.x),
        "Lined up by": "step" if curves.by_step else "samples",
        **with_interval("Along the curve", curves.sensitivity),
        **with_interval("At the end", cohort.spread(_curve_end(study))),
    }


def _draw(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    figure, panels = drawing.cohort_panels(cohorts, *study.axis_names)
    for panel, cohort in zip(panels, cohorts, strict=True):
        curves = study.curves[cohort]
        grey = drawing.draw_grey(panel, curves)
        for sign in (-1, 1):
            edge = Line(curves.mean.x, curves.mean.y + sign * curves.spread.y)
            blue = drawing.draw_line(panel, edge, color=style.BLUE, linewidth=0.8)
        red = drawing.draw_line(panel, curves.mean, color=style.RED, linewidth=1.3)
        drawing.fit_curves(panel, [*curves.grey, curves.mean, edge])
    style.legend_below(figure, [grey, red, blue], ["one order", "mean", "mean ± standard deviation"])
    return figure


def _draw_means(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    figure, (errors, spreads) = style.panels(2)
    curves = [study.curves[cohort] for cohort in cohorts]
    for panel, label, lines in (
        (spreads, "Standard deviation over orders", [curve.spread for curve in curves]),
        (errors, study.axis_names[1], [curve.mean for curve in curves]),
    ):
        handles = [drawing.draw_line(panel, line, linewidth=1.1, **style.series(n)) for n, line in enumerate(lines)]
        panel.set(xlabel=study.axis_names[0], ylabel=label)
        drawing.fit_curves(panel, lines)
    style.legend_below(figure, handles, [cohort.label for cohort in cohorts])
    return figure
