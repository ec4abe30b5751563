"""A `bounds` sweep as lines of MLflow's runs table."""

from typing import Any

import numpy as np
import pandas as pd

from sweeps.analysis.lines import Line
from sweeps.analysis.questions.bounds.estimates import ConfigBounds, Estimates, StoredCurriculum
from sweeps.analysis.study.cohorts import trial_counts
from sweeps.analysis.summary import Run
from sweeps.analysis.wording import class_list

_SETTINGS_WITH_CURRICULA = 10  # the best of a grid; the rest would bury the configurations


def runs(estimates: Estimates, trials: pd.DataFrame) -> list[Run]:
    skipped = set(estimates.settings[_SETTINGS_WITH_CURRICULA:])
    found = []
    for config in estimates.configs:
        run = _run(config, config.best, name=config.name, role="configuration")
        run.metrics |= trial_counts(trials[trials["config"] == config.name])
        if bounds := config.overall:
            run.metrics |= {"knn_error": bounds.upper, "bayes_lower": bounds.lower, "bayes_upper": bounds.upper}
        found.append(run)
        for order in config.notable if config.setting not in skipped else ():
            params = {"order_id": order.method, "class_order": class_list(order.classes)}
            params["proven"] = str(order.proven).lower()
            found.append(_run(config, order, name=f"{config.name}: {order.method}", role="curriculum", params=params))
    return found


def _run(config: ConfigBounds, order: StoredCurriculum | None, **fields: Any) -> Run:
    if order is None:
        return Run(config=config.name, **fields)
    curve = Line(np.array(order.sizes), np.array(order.step_bounds)).as_curve()
    return Run(config=config.name, metrics={"curriculum_total": order.total}, curves={"bound": curve}, **fields)
