"""Where along the sequence does order matter? Experiments 1 and 2 of Wenzel and Förstner (2009)."""

from collections.abc import Sequence
from functools import partial

from matplotlib.figure import Figure

from sweeps.analysis import drawing, style
from sweeps.analysis.lines import Line
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.curves import MAX_GREY
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import HOW_MUCH, Analysis, Cell
from sweeps.analysis.tabulation import tabulate, with_interval

TABLES = ("curves",)


def answer(study: Study) -> Analysis:
    shared = ", over the scoring points that all learners share" if study.shared_points else ""
    noun, note = ("score", "") if study.has_plain_scores else ("error", f" {drawing.CUT_NOTE}")
    table = tabulate(
        "sensitivity",
        "Ordering sensitivity",
        [_row(study, cohort) for cohort in study.cohorts if cohort.n_orders > 1],
        f"The standard deviation of the {noun} over orders: averaged along the curve{shared}, and at its end. "
        f"It describes these {study.scored_rows}, and includes their luck.",
        notes={"Along the curve, low": "The 95% intervals cover the choice of orders alone."},
    )
    plots = drawing.of_few(
        study,
        "error_curves",
        f"{noun.title()} along the training sequence",
        f"{study.axis_names[1]} as training goes on. Each grey line is one order, of at most {MAX_GREY}. The red line "
        f"is the mean over all orders, and the blue ones lie a standard deviation from it.{note}",
        [*study.plain, *(early for _, early in study.variants("early-stop"))],
        partial(_draw, study),
    )
    plots += drawing.of_few(
        study,
        "mean_curves",
        f"{noun.title()} and ordering sensitivity of all configurations",
        f"The first panel has each configuration's {noun} as training goes on, averaged over orders. The second has "
        f"the standard deviation over orders: where it is high, orders differ most.{note}",
        [cohort for cohort in study.plain if len(study.curves[cohort].mean.x) > 1 and len(study.plain) > 1],
        partial(_draw_means, study),
    )
    return Analysis([], table, plots).under(HOW_MUCH)


def _row(study: Study, cohort: Cohort) -> dict[str, Cell]:
    curves = study.curves[cohort]
    at_the_end = (
        "final_score" if study.has_plain_scores else "prequential_error" if study.is_prequential else "final_error"
    )
    return {
        "Configuration": cohort.label,
        "Orders": cohort.n_orders,
        "Points": len(curves.mean.x),
        "Lined up by": "step" if curves.by_step else "samples",
        **with_interval("Along the curve", study.sensitivities[cohort]),
        **with_interval("At the end", cohort.spread(at_the_end)),
    }


def _draw(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    figure, panels = drawing.cohort_panels(cohorts, *study.axis_names, sharex=True, sharey=True)
    drawn = []
    for panel, cohort in zip(panels, cohorts, strict=True):
        curves = study.curves[cohort]
        grey = drawing.draw_grey(panel, curves.grey)
        for sign in (-1, 1):
            edge = Line(curves.mean.x, curves.mean.y + sign * curves.spread.y)
            blue = drawing.draw_line(panel, edge, color=style.BLUE, linewidth=0.8)
        red = drawing.draw_line(panel, curves.mean, color=style.RED, linewidth=1.3)
        drawn += [*curves.grey, curves.mean, edge]
    drawing.fit_curves(panels[0], drawn)
    style.legend_below(figure, [grey, red, blue], ["one order", "mean", "mean ± standard deviation"])
    return figure


def _draw_means(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    figure, (errors, spreads) = style.panels(2)
    curves = [study.curves[cohort] for cohort in cohorts]
    looks = [style.series(study.series_of(cohort)) for cohort in cohorts]
    for panel, label, lines in (
        (spreads, "Standard deviation over orders", [curve.spread for curve in curves]),
        (errors, study.axis_names[1], [curve.mean for curve in curves]),
    ):
        handles = [
            drawing.draw_line(panel, line, linewidth=1.1, **look) for line, look in zip(lines, looks, strict=True)
        ]
        panel.set(xlabel=study.axis_names[0], ylabel=label)
        drawing.fit_curves(panel, lines)
    style.legend_below(figure, handles, [cohort.label for cohort in cohorts])
    return figure
