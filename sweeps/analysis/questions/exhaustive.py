"""Where do the orders stand among all C! of them? Exact, for learners whose model ignores order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sweeps.analysis import drawing, style
from sweeps.analysis.statistics import TIE, Estimate
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import Analysis, Cell, Run
from sweeps.analysis.tabulation import tabulate, with_interval
from sweeps.analysis.wording import CLASSES_IN_SENTENCE, percent, points, share
from sweeps.common.arrays import Floats

TABLES = ("subset_scores",)
_BINS = 50
_MAX_FINDINGS = 2


@dataclass(frozen=True)
class _Placed:
    error: float
    percentile: Estimate  # with an interval only if it is sampled


@dataclass(frozen=True)
class _AllOrders:
    """The average incremental error of one configuration from one start."""

    config: str
    label: str
    start_title: str
    n_orders: int
    exact: bool  # the percentiles and the histogram; the rest always is
    mean: float
    std: float
    best: float
    worst: float
    best_order: list[str]
    worst_order: list[str]
    shares: Floats
    edges: Floats
    named: dict[str, _Placed]
    covered: float  # the share of the range that the random orders span

    @property
    def method(self) -> str:
        return "exact" if self.exact else "sampled"


def answer(study: Study) -> Analysis:
    results = list(_results(study))
    summary = tabulate(
        "all_orders",
        "Average incremental error over all class orders",
        map(_summary_row, results),
        "Exact. Covered: the share of the range from best to worst that the random orders span.",
        in_terminal=True,
    )
    places = tabulate(
        "all_orders_places",
        "Orders among all class orders",
        [row for result in results for row in _place_rows(result)],
        "The percentile is the share of all orders that do worse; a tie counts half. A sampled one has a 95% interval.",
    )
    plots = drawing.paged(
        "all_orders",
        "Average incremental error over all class orders",
        "Each histogram runs from the best order to the worst. Lines mark the named orders.",
        results,
        partial(_draw, list(dict.fromkeys(name for result in results for name in result.named))),
    )
    leaders = sorted(results, key=lambda result: result.mean)[:_MAX_FINDINGS]
    runs = [run for result in results for run in _runs(result)]
    return Analysis([_finding(result) for result in leaders], summary + places, plots, runs)


def _results(study: Study) -> Iterator[_AllOrders]:
    trials = study.stored.trials
    for trial in trials[(trials["order_source"] == "all") & (trials["status"] == "ok")].itertuples():
        errors = np.zeros(1 << len(study.classes))
        for chunk in study.reader.stream("subset_scores", ["bitmask", "error"]):
            own = chunk.of_trials(chunk.trials == trial.Index)
            errors[own.columns["bitmask"]] = own.columns["error"]
        cohorts = [cohort for cohort in study.originals if cohort.config == trial.config]
        for cohort in cohorts:
            yield _result(study, errors, trial, cohort)
        if not cohorts:
            yield _result(study, errors, trial, None)


def _result(study: Study, errors: Floats, trial: Any, cohort: Cohort | None) -> _AllOrders:
    from bounds.distribution import order_distribution  # loads the compiler

    spec = study.spec
    index = {label: position for position, label in enumerate(study.classes)}
    initial = [index[label] for label in cohort.initial] if cohort and cohort.initial else None
    n_initial = int((cohort or trial).task_sizes[0])
    totals = order_distribution(errors, n_initial, spec["orders"]["increment"], initial=initial, seed=spec["seed"])
    best, worst = totals.best.total / totals.n_steps, totals.worst.total / totals.n_steps
    shares, edges = totals.histogram(_BINS)

    named = {}
    for order in cohort.named if cohort else ():
        indices = [index[label] for label in order.classes]
        place = totals.percentile(indices)
        limits = [place.beats] if totals.exact else [place.beats, place.low, place.high]
        percentile = Estimate(*(min(1.0, limit + place.ties / 2) for limit in limits))
        named[order.name] = _Placed(totals.total(indices) / totals.n_steps, percentile)
    has_range = cohort and cohort.is_random and worst - best > TIE
    return _AllOrders(
        config=trial.config,
        label=cohort.label if cohort else trial.config,
        start_title=drawing.start_title(cohort) if cohort else "",
        n_orders=totals.n_orders,
        exact=totals.exact,
        mean=totals.mean / totals.n_steps,
        std=totals.std / totals.n_steps,
        best=best,
        worst=worst,
        best_order=[study.classes[position] for position in totals.best.order],
        worst_order=[study.classes[position] for position in totals.worst.order],
        shares=shares,
        edges=edges / totals.n_steps,
        named=named,
        covered=np.ptp(cohort.orders["score"]) / (worst - best) if cohort and has_range else np.nan,
    )


def _finding(result: _AllOrders) -> str:
    scope = f"Over all {result.n_orders:,} class orders, the average incremental error of {result.label}"
    if result.worst - result.best <= TIE:
        return f"{scope} is always {percent(result.mean)}."
    finding = (
        f"{scope} runs from exactly {percent(result.best)} ({style.class_list(result.best_order, CLASSES_IN_SENTENCE)})"
        f" to {percent(result.worst)}, with a mean of {percent(result.mean)} and a standard deviation of "
        f"{points(result.std)}."
    )
    if result.named:
        name = min(result.named, key=lambda name: round(result.named[name].error, 12))
        beaten = share(result.named[name].percentile.value)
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


def _ends(result: _AllOrders) -> list[tuple[Any, float, list[str]]]:
    return [("best", result.best, result.best_order), ("worst", result.worst, result.worst_order)]


def _place_rows(result: _AllOrders) -> Iterator[dict[str, Cell]]:
    for name, placed in result.named.items():
        yield {
            "Configuration": result.label,
            "Order": name,
            "Average incremental error": placed.error,
            **with_interval("Percentile", placed.percentile),
            "Method": result.method,
        }
    for end, error, order in _ends(result):
        yield {
            "Configuration": result.label,
            "Order": f"{end} of all",
            "Average incremental error": error,
            "Method": "exact",
            "Classes": style.class_list(order),
        }


def _runs(result: _AllOrders) -> Iterator[Run]:
    for end, error, order in _ends(result):
        yield Run(
            name=f"{result.label}: {end} of all orders",
            config=result.config,
            role=end,
            params={"order_id": "all", "class_order": style.class_list(order)},
            metrics={"avg_incremental_accuracy": 1 - error},
        )


def _draw(names: list[str], results: Sequence[_AllOrders]) -> Figure:
    titles = [(result.config, result.start_title) for result in results]
    figure, panels = drawing.titled_panels(titles, "Average incremental error", "Share of orders")
    handles: dict[str, Any] = {}
    for panel, result in zip(panels, results, strict=True):
        handles[f"all orders ({result.method})"] = panel.stairs(
            result.shares, result.edges, fill=True, color=style.GREY
        )
        for position, (name, placed) in enumerate(result.named.items()):
            # Lines of different heights all show where two orders tie.
            height = 0.95 - 0.5 * position / len(result.named)
            look = style.series(names.index(name), marker=True)
            handles[name] = panel.axvline(placed.error, ymax=height, markevery=[1], **look)
        style.percent_ticks(panel.xaxis)
        style.percent_ticks(panel.yaxis)
    style.legend_below(figure, list(handles.values()), list(handles))
    return figure
