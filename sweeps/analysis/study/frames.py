"""The summary, the verdicts and the comparisons as DataFrames, for `Results`."""

import math

import pandas as pd

from sweeps.analysis.statistics import Estimate
from sweeps.analysis.study.study import Study

_SUMMARISED = (
    "avg_accuracy_all_domains",
    "avg_incremental_accuracy",
    "prequential_error",
    "mean_error",
    "final_accuracy",
    "balanced_accuracy",
    "task_aware_accuracy",
    "forgetting",
)
_OBJECTIVE = "objective"
_VERDICT_TYPES = {
    "order_matters": bool,
    "order_matters_final": bool,
    "recommended": object,
    "gain": float,
    "gain_low": float,
    "gain_high": float,
    "gain_measure": object,
    "counts_test_rows": bool,
}
_COMPARISON_TYPES = {
    "first": object,
    "second": object,
    "measure": object,
    "lead": float,
    "low": float,
    "high": float,
    "p": float,
    "better": object,
}


def summarised_measures(study: Study) -> list[str]:
    return [name for name in _SUMMARISED if name != "balanced_accuracy" or study.parts.is_skewed]


def summary_frame(study: Study) -> pd.DataFrame:
    """Every configuration, with each measure that applies."""
    names = summarised_measures(study)
    columns = [column for name in names for column in (name, f"{name}_std")]
    rows = {each.label: [value for name in names for value in each.over_trials(name)] for each in study.cohorts}
    frame = pd.DataFrame(rows.values(), pd.Index(rows, name="config"), columns)
    return frame[[column for column in columns if frame[column.removesuffix("_std")].notna().any()]]


def verdict_frame(study: Study) -> pd.DataFrame:
    rows = []
    measures = {"average": study.score_column, "final": "final_accuracy"}
    for verdict in study.verdicts.values():
        chosen = verdict.recommended
        order_id = chosen.order.order_id if chosen else None
        gain = chosen.gain.estimate if chosen else Estimate(math.nan)
        measure = measures.get(chosen.objective, _OBJECTIVE) if chosen else None
        rows.append((verdict.order_matters, verdict.order_matters_final, order_id, *gain, measure, verdict.n_parts > 1))
    index = pd.Index(list(study.verdicts), name="config")
    return pd.DataFrame(rows, index, list(_VERDICT_TYPES), object).astype(_VERDICT_TYPES)


def comparison_frame(study: Study) -> pd.DataFrame:
    rows = [
        (
            each.first.label,
            each.second.label,
            each.measure,
            *each.lead.estimate,
            each.lead.p,
            each.better and each.better.label,
        )
        for each in study.leads.all_comparisons()
    ]
    return pd.DataFrame(rows, None, list(_COMPARISON_TYPES), object).astype(_COMPARISON_TYPES)
