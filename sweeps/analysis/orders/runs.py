"""The lines of MLflow's runs table: each cohort, its named orders, and its best and worst order."""

import numpy as np

from sweeps.analysis import statistics, style
from sweeps.analysis.measures import finite, thinned, trial_counts
from sweeps.analysis.orders.cohorts import Cohort, Order
from sweeps.analysis.orders.curves import Line
from sweeps.analysis.orders.retention import disparity
from sweeps.analysis.orders.study import Study
from sweeps.analysis.orders.timing import seconds_per_sample
from sweeps.analysis.summary import Analysis, Curve, Run

_WITH_STD = ("final_error", "mean_error", "avg_incremental_accuracy")
_MEASURES = (*_WITH_STD, "balanced_accuracy", "forgetting", "backward_transfer")


def answer(study: Study) -> Analysis:
    trials = study.stored.trials
    planned = trials.loc[trials["order_source"] != "all", ["config", "start", "status"]].fillna({"start": -1})
    counts = {key: trial_counts(group) for key, group in planned.groupby(["config", "start"])}
    runs = []
    for cohort in study.cohorts:
        runs.append(_cohort_run(study, cohort, counts[cohort.config, -1 if cohort.start is None else cohort.start]))
        if cohort.variant is None:
            runs += [_order_run(study, cohort, order) for order in (*cohort.named, *cohort.extremes)]
    return Analysis(runs=runs)


def _cohort_run(study: Study, cohort: Cohort, counts: dict[str, float]) -> Run:
    curves = study.curves[cohort]
    metrics = {
        **{measure: cohort.mean(measure) for measure in _MEASURES},
        **{f"{measure}_std": statistics.spread(cohort.trials[measure]) for measure in _WITH_STD},
        **dict(zip(("order_disparity_max", "order_disparity_mean"), disparity(study, cohort), strict=True)),
        **dict(zip(("order_std", "seed_std"), cohort.split_spread("score"), strict=True)),
        "sensitivity": curves.sensitivity.value,
        "sensitivity_final": cohort.spread("final_error").value,
        "seconds_per_sample": seconds_per_sample(cohort),
        **counts,
    }
    lines = {"error": curves.mean, "error_std": curves.spread}
    return Run(
        name=cohort.label,
        config=cohort.config,
        role="configuration",
        params={"n_orders": str(cohort.n_orders), **_start(cohort)},
        metrics=finite(metrics),
        curves={name: _curve(line) for name, line in lines.items() if np.isfinite(line.y).all()},
    )


def _order_run(study: Study, cohort: Cohort, order: Order) -> Run:
    params = {"order_id": order.order_id, **_start(cohort)}
    if order.classes:
        params["class_order"] = style.class_list(order.classes)
    metrics = {measure: order.measures[measure] for measure in _MEASURES}
    return Run(
        # The curriculum `worst` is not the worst of the random orders.
        name=f"{cohort.label}: {f'{order.role} order' if order in cohort.extremes else order.name}",
        config=cohort.config,
        role=order.role,
        params=params,
        metrics=finite({**metrics, "percentile": 100 * order.beats, "n_trials": len(order.rows)}),
        curves={"error": _curve(study.curves[cohort].of_order[order.order_id])},
    )


def _start(cohort: Cohort) -> dict[str, str]:
    return {"initial": style.class_list(cohort.initial)} if cohort.initial else {}


def _curve(line: Line) -> Curve:
    x, y = line.thinned()
    return thinned(np.rint(x).astype(int), y)
