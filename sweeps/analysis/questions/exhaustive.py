"""Where do the orders stand among all C! of them? Exact, for learners whose model ignores order."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sweeps.analysis import drawing, style
from sweeps.analysis.statistics import TIE, Estimate
from sweeps.analysis.study.cohorts import Cohort, Role
from sweeps.analysis.study.study import BEST_PICTURED, MOST_PICTURED, Study
from sweeps.analysis.summary import WHICH_ORDER, Analysis, Cell, Plot, Run
from sweeps.analysis.tabulation import tabulate, with_interval
from sweeps.analysis.wording import CLASSES_IN_SENTENCE, class_list, percent, points, share, step_list
from sweeps.common.arrays import Floats

TABLES = ("subset_scores",)
_BINS = 50
_MAX_FINDINGS = 2


class _AllOrders:
    """The average incremental accuracy of one configuration from one start. Percentiles and bins may be sampled."""

    def __init__(self, study: Study, errors: Floats, trial: Any, cohort: Cohort | None) -> None:
        from bounds.distribution import order_distribution  # loads the compiler

        initial = [*map(study.classes.index, cohort.initial)] if cohort and cohort.initial else None
        sizes = (cohort or trial).task_sizes
        steps = int(sizes[0]), int(sizes[min(1, len(sizes) - 1)])
        totals = order_distribution(errors, *steps, initial=initial, seed=study.spec["seed"])
        self.config, self.label = trial.config, cohort.label if cohort else trial.config
        self.start_title = drawing.start_title(cohort) if cohort else ""
        self.n_orders, self.method = totals.n_orders, "exact" if totals.exact else "sampled"
        self.mean, self.std = 1 - totals.mean / totals.n_steps, totals.std / totals.n_steps
        self.sizes = [int(size) for size in sizes]
        self.ends: dict[Role, tuple[float, list[str]]] = {
            "best": (1 - totals.best.total / totals.n_steps, [study.classes[at] for at in totals.best.order]),
            "worst": (1 - totals.worst.total / totals.n_steps, [study.classes[at] for at in totals.worst.order]),
        }
        self.best, self.worst = self.ends["best"][0], self.ends["worst"][0]
        self.shares, edges = totals.histogram(_BINS)
        self.edges = 1 - edges / totals.n_steps
        self.covered = np.nan  # the share of the range that the random orders span
        if cohort and cohort.is_random and self.best - self.worst > TIE:
            self.covered = np.ptp(cohort.orders["score"]) / (self.best - self.worst)
        self.named: dict[str, tuple[float, Estimate]] = {}  # each one's accuracy and percentile
        for order in cohort.named if cohort else ():
            place = totals.percentile(indices := [*map(study.classes.index, order.units)])
            limits = [place.beats] if totals.exact else [place.beats, place.low, place.high]
            percentile = Estimate(*(min(1.0, limit + place.ties / 2) for limit in limits))
            self.named[order.name] = 1 - totals.total(indices) / totals.n_steps, percentile


def answer(study: Study) -> Analysis:
    results = list(_results(study))
    summary = tabulate(
        "all_orders",
        "Average incremental accuracy over all class orders",
        map(_summary_row, results),
        "Exact. Covered: the share of the range from best to worst that the random orders span.",
        unfolded=True,
    )
    places = tabulate(
        "all_orders_places",
        "Orders among all class orders",
        [row for result in results for row in _place_rows(result)],
        "The percentile is the share of all orders that do worse; a tie counts half. A sampled one has a 95% interval.",
    )
    ranked = sorted(results, key=lambda result: -result.mean)
    shown = results if len(results) <= MOST_PICTURED else ranked[:BEST_PICTURED] + ranked[-1:]
    caption = "Each histogram runs from the worst order to the best. Lines mark the named orders."
    caption += f" Only the best {BEST_PICTURED} configurations and the worst are drawn." * (shown is not results)
    title = "Average incremental accuracy over all class orders"
    plots = [Plot("all_orders", title, caption, partial(_draw, study, shown))] if shown else []
    leaders = ranked[:_MAX_FINDINGS]
    runs = [run for result in results for run in _runs(result)]
    analysis = Analysis([_finding(result) for result in leaders], summary + places, plots, runs)
    leading = [result for result in results if not study.leader or result.label == study.leader.label]
    return analysis.under(WHICH_ORDER, _answer(leading[0]) if leading else None)


def _answer(result: _AllOrders) -> str | None:
    if result.best - result.worst <= TIE:
        return None
    return (
        f"For {result.label}, use {step_list(result.ends['best'][1], result.sizes, CLASSES_IN_SENTENCE)}, the best of "
        f"all {result.n_orders:,} orders on these test rows: its average incremental accuracy is "
        f"{percent(result.best)}, against a mean of {percent(result.mean)}."
    )


def _results(study: Study) -> Iterator[_AllOrders]:
    trials = study.stored.trials
    for trial in trials[(trials["order_source"] == "all") & (trials["status"] == "ok")].itertuples():
        errors = np.zeros(1 << len(study.classes))
        for chunk in study.reader.stream("subset_scores", ["bitmask", "error"]):
            own = chunk.of_trials(chunk.trials == trial.Index)
            errors[own.columns["bitmask"]] = own.columns["error"]
        cohorts: list[Any] = [cohort for cohort in study.originals if cohort.config == trial.config]
        yield from (_AllOrders(study, errors, trial, cohort) for cohort in cohorts or [None])


def _finding(result: _AllOrders) -> str:
    scope = f"Over all {result.n_orders:,} class orders, the average incremental accuracy of {result.label}"
    if result.best - result.worst <= TIE:
        return f"{scope} is always {percent(result.mean)}."
    finding = (
        f"{scope} runs from exactly {percent(result.worst)} "
        f"to {percent(result.best)}, with a mean of {percent(result.mean)} and a standard deviation of "
        f"{points(result.std)}."
    )
    if result.named:
        name = max(result.named, key=lambda name: round(result.named[name][0], 12))
        beaten = share(result.named[name][1].value)
        finding += f" The best named order, {name}, beats {beaten} of them ({result.method})."
    return finding


def _summary_row(result: _AllOrders) -> dict[str, Cell]:
    return {
        "Configuration": result.label,
        "Orders": result.n_orders if result.n_orders < 10**12 else f"{result.n_orders:.2e}",
        "Best": result.best,
        "Mean": result.mean,
        "Worst": result.worst,
        "Standard deviation": result.std,
        "Covered": result.covered,
    }


def _place_rows(result: _AllOrders) -> Iterator[dict[str, Cell]]:
    for name, (accuracy, percentile) in result.named.items():
        yield {
            "Configuration": result.label,
            "Order": name,
            "Average incremental accuracy": accuracy,
            **with_interval("Percentile", percentile),
            "Method": result.method,
        }
    for end, (accuracy, order) in result.ends.items():
        yield {
            "Configuration": result.label,
            "Order": f"{end} of all",
            "Average incremental accuracy": accuracy,
            "Method": "exact",
            "Steps": step_list(order, result.sizes),
        }


def _runs(result: _AllOrders) -> Iterator[Run]:
    for end, (accuracy, order) in result.ends.items():
        yield Run(
            name=f"{result.label}: {end} of all orders",
            config=result.config,
            role=end,
            params={"order_id": "all", "class_order": class_list(order)},
            metrics={"avg_incremental_accuracy": accuracy},
        )


def _draw(study: Study, results: Sequence[_AllOrders]) -> Figure:
    titles = [(result.config, result.start_title) for result in results]
    figure, panels = drawing.titled_panels(titles, "Average incremental accuracy", "Share of orders", sharex=True)
    handles: dict[str, Any] = {}
    for panel, result in zip(panels, results, strict=True):
        handles[f"all orders ({result.method})"] = panel.stairs(
            result.shares, result.edges, fill=True, color=style.GREY
        )
        marked = {name: place for name, place in result.named.items() if name in study.marked_names}
        for position, (name, (accuracy, _)) in enumerate(marked.items()):
            # Lines of different heights all show where two orders tie.
            height = 0.95 - 0.5 * position / len(marked)
            look = drawing.order_look(study, name)
            handles[name] = panel.axvline(accuracy, ymax=height, markevery=[1], **look)
        style.percent_ticks(panel.xaxis)
        style.percent_ticks(panel.yaxis)
    style.legend_below(figure, list(handles.values()), list(handles))
    return figure
