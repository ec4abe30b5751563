"""A `bounds` sweep as lines of MLflow's runs table."""

import numpy as np
import pandas as pd

from sweeps.analysis.lines import Line
from sweeps.analysis.questions.bounds.estimates import ConfigBounds, Estimates, StoredCurriculum
from sweeps.analysis.study.cohorts import trial_counts
from sweeps.analysis.style import class_list
from sweeps.analysis.summary import Curve, Run

_SETTINGS_WITH_CURRICULA = 10  # the best of a grid; the rest would bury the configurations


def runs(estimates: Estimates, trials: pd.DataFrame) -> list[Run]:
    by_config = trials.groupby("config")
    skipped = set(estimates.settings[_SETTINGS_WITH_CURRICULA:])
    found = []
    for config in estimates.configs:
        found.append(_configuration(config, by_config.get_group(config.name)))
        if config.setting not in skipped:
            found += [_curriculum(config, order) for order in config.notable]
    return found


def _configuration(config: ConfigBounds, trials: pd.DataFrame) -> Run:
    metrics = trial_counts(trials)
    if bounds := config.overall:
        metrics |= {"knn_error": bounds.knn_error, "bayes_lower": bounds.lower, "bayes_upper": bounds.upper}
    if best := config.best:
        metrics["curriculum_total"] = best.total
    curves = _curves(best) if best else {}
    return Run(name=config.name, config=config.name, role="configuration", metrics=metrics, curves=curves)


def _curriculum(config: ConfigBounds, order: StoredCurriculum) -> Run:
    return Run(
        name=f"{config.name}: {order.method}",
        config=config.name,
        role="curriculum",
        params={
            "order_id": order.method,
            "class_order": class_list(order.classes),
            "proven": str(order.proven).lower(),
        },
        metrics={"curriculum_total": order.total},
        curves=_curves(order),
    )


def _curves(order: StoredCurriculum) -> dict[str, Curve]:
    return {"bound": Line(np.array(order.sizes), np.array(order.step_bounds)).as_curve()}
