"""Where do the orders stand among all C! of them? Exact, for learners whose model ignores order."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from sweeps.analysis import drawing, style
from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.all_orders import AllOrders
from sweeps.analysis.study.cohorts import NamedOrder
from sweeps.analysis.study.study import BEST_PICTURED, MOST_PICTURED, Study
from sweeps.analysis.summary import WHICH_ORDER, Analysis, Cell, Plot, Run
from sweeps.analysis.tabulation import tabulate, with_interval
from sweeps.analysis.wording import class_list, percent, points, share, step_list

TABLES = ("subset_scores",)
_MAX_FINDINGS = 2


def answer(study: Study) -> Analysis:
    results = study.all_orders
    title = "Average incremental accuracy over all class orders"
    summary = tabulate(
        "all_orders",
        title,
        map(_summary_row, results),
        "Exact for these test rows. On new ones, the best and the worst order would be less extreme.",
        notes={"Covered": "Covered: the share of the range from best to worst that the random orders span."},
        unfolded=True,
    )
    places = tabulate(
        "all_orders_places",
        "Orders among all class orders",
        [row for result in results for row in _place_rows(result)],
        "Scores on all test rows.",
        notes={
            "Percentile": "Percentile: the share of all orders that do worse; a tie counts half.",
            "Percentile, low": "A sampled percentile has a 95% interval.",
        },
    )
    ranked = sorted(results, key=lambda result: -result.mean)
    shown = results
    caption = "How many of all orders reach each accuracy, from the worst order to the best."
    if any(map(_named, results)):
        caption += " Lines mark the named orders."
    if len(results) > MOST_PICTURED:
        shown = ranked[:BEST_PICTURED] + ranked[-1:]
        caption += f" Only the best {BEST_PICTURED} configurations and the worst are drawn."
    plots = [Plot("all_orders", title, caption, partial(_draw, study, shown))] if shown else []
    runs = [run for result in results for run in _runs(result)]
    findings = [_finding(result) for result in ranked[:_MAX_FINDINGS] if result.cohort not in study.guessers]
    return Analysis(findings, summary + places, plots, runs).under(WHICH_ORDER)


def _named(result: AllOrders) -> list[NamedOrder]:
    return result.cohort.named if result.cohort else []


def _finding(result: AllOrders) -> str:
    scope = f"Over all {result.n_orders:,} class orders, the average incremental accuracy of {result.label}"
    if result.width <= TIE:
        return f"{scope} is always {percent(result.mean)}."
    finding = (
        f"{scope} on these test rows runs from exactly {percent(result.accuracy(result.worst))} to "
        f"{percent(result.accuracy(result.best))}, with a mean of {percent(result.mean)} and a standard deviation of "
        f"{points(result.std)}."
    )
    if _named(result):
        best = max(_named(result), key=lambda order: round(result.accuracy(order), 12))
        beaten = share(result.percentile(best).value)
        finding += f" The best named order, {best.name}, beats {beaten} of them ({result.method})."
    return finding


def _summary_row(result: AllOrders) -> dict[str, Cell]:
    return {
        "Configuration": result.label,
        "Orders": result.n_orders if result.n_orders < 10**12 else f"{result.n_orders:.2e}",
        "Best": result.accuracy(result.best),
        "Mean": result.mean,
        "Worst": result.accuracy(result.worst),
        "Standard deviation": result.std,
        "Covered": result.covered,
    }


def _place_rows(result: AllOrders) -> Iterator[dict[str, Cell]]:
    for order in _named(result):
        yield {
            "Configuration": result.label,
            "Order": order.name,
            "Average incremental accuracy": result.accuracy(order),
            **with_interval("Percentile", result.percentile(order)),
            "Method": result.method,
        }
    for order in filter(None, (result.pick, result.best, result.worst)):
        yield {
            "Configuration": result.label,
            "Order": order.name,
            "Average incremental accuracy": result.accuracy(order),
            "Method": "exact",
            "Steps": step_list(order.units, order.task_sizes),
        }


def _runs(result: AllOrders) -> Iterator[Run]:
    for order in (result.best, result.worst):
        yield Run(
            name=f"{result.label}: {order.role} of all orders",
            config=result.config,
            role=order.role,
            params={"order_id": order.order_id, "class_order": class_list(order.units)},
            metrics={"avg_incremental_accuracy": result.accuracy(order)},
        )


def _draw(study: Study, results: Sequence[AllOrders]) -> Figure:
    titles = [(result.config, drawing.start_title(result.cohort) if result.cohort else "") for result in results]
    figure, panels = drawing.titled_panels(titles, "Average incremental accuracy", "Share of orders", sharex=True)
    handles: dict[str, Any] = {}
    for panel, result in zip(panels, results, strict=True):
        handles[f"all orders ({result.method})"] = panel.stairs(*result.histogram(), fill=True, color=style.GREY)
        marked = [order for order in _named(result) if order.name in study.marked_names]
        for position, order in enumerate(marked):
            # Lines of different heights all show where two orders tie.
            height = 0.95 - 0.5 * position / len(marked)
            look = drawing.order_look(study, order.name)
            handles[order.name] = panel.axvline(result.accuracy(order), ymax=height, markevery=[1], **look)
        style.percent_ticks(panel.xaxis)
        style.percent_ticks(panel.yaxis)
    style.legend_below(figure, list(handles.values()), list(handles))
    return figure
