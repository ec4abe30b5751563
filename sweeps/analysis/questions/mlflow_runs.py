"""The lines of MLflow's runs table: each cohort, its named orders, and its best and worst order."""

import math

from sweeps.analysis.questions.retention import disparity
from sweeps.analysis.questions.timing import seconds_per_sample
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import Analysis, Run
from sweeps.analysis.wording import class_list
from sweeps.common.metrics import METRICS

TABLES = ("class_scores",)


def answer(study: Study) -> Analysis:
    runs = []
    for cohort in study.cohorts:
        metrics = {
            **{metric: cohort.mean(metric) for metric in METRICS},
            **{f"{metric}_std": cohort.over_trials(metric)[1] for metric in METRICS},
            "final_accuracy": cohort.mean("final_accuracy"),
            "seconds_per_sample": seconds_per_sample(cohort),
            **cohort.counts,
        }
        runs.append(cohort.run(metrics=metrics))
        if study.has("curves"):
            runs.append(_effect_of_order(study, cohort))
            if cohort.variant is None:
                runs.append(_verdict_run(study, cohort))
                runs += [_order_run(study, cohort, order) for order in cohort.listed_orders]
    return Analysis(runs=runs)


def _effect_of_order(study: Study, cohort: Cohort) -> Run:
    curves = study.curves[cohort]
    metrics = {
        **dict(zip(("order_disparity_max", "order_disparity_mean"), disparity(study, cohort), strict=True)),
        **dict(zip(("order_std", "seed_std"), cohort.split_spread("score"), strict=True)),
        "sensitivity": study.sensitivities[cohort].value,
        "chance_std": study.chance[cohort].deviation(study.score_column) if cohort in study.chance else math.nan,
        "sensitivity_final": cohort.spread("final_score" if study.has_plain_scores else "final_error").value,
    }
    name = _curve_name(study)
    params = {"n_orders": str(cohort.n_orders), **_start(cohort)}
    return cohort.run(params=params, metrics=metrics, curves={name: curves.mean, f"{name}_std": curves.spread})


def _verdict_run(study: Study, cohort: Cohort) -> Run:
    """Without reruns, that order is not shown to matter says nothing, and is not logged."""
    verdict = study.verdicts[cohort.label]
    claims = {"order_matters": verdict.order_matters, "order_matters_final": verdict.order_matters_final}
    metrics = {name: float(holds) for name, holds in claims.items() if holds or cohort in study.chance}
    params = {"effect": verdict.effect} if verdict.effect else {}
    if not (chosen := verdict.recommended):
        return cohort.run(params=params | {"recommended": "none"}, metrics=metrics)
    metrics |= dict(zip(("gain", "gain_low", "gain_high"), chosen.gain.estimate, strict=True))
    params |= {"recommended": chosen.order.order_id, "gain_measure": chosen.title}
    return cohort.run(params=params, metrics=metrics)


def _order_run(study: Study, cohort: Cohort, order: NamedOrder) -> Run:
    params = {"order_id": order.order_id, **_start(cohort)}
    if order.units:
        params["domain_order" if study.domains else "class_order"] = class_list(order.units)
    metrics = {metric: order.measures[metric] for metric in (*METRICS, "final_accuracy")}
    for confirmation in (each for each in study.confirmations if each.order is order):
        metrics["confirmed"] = float(study.verdicts[cohort.label].confirms(confirmation))
        for name in ("average", "final"):
            keys = (f"gain_{name}{end}" for end in ("", "_low", "_high"))
            metrics |= dict(zip(keys, confirmation.gain(name).estimate, strict=True))
    return Run(
        # The curriculum `worst` is not the worst of the random orders.
        name=f"{cohort.label}: {f'{order.role} order' if order in cohort.extremes else order.name}",
        config=cohort.config,
        role=order.role,
        params=params,
        metrics={**metrics, "percentile": 100 * order.beats, "n_trials": len(order.rows)},
        curves={_curve_name(study): study.curves[cohort].of_order[order.order_id].as_curve()},
    )


def _curve_name(study: Study) -> str:
    return "score" if study.has_plain_scores else "error"


def _start(cohort: Cohort) -> dict[str, str]:
    return {"initial": class_list(cohort.initial)} if cohort.initial else {}
