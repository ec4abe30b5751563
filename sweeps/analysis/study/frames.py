"""The summary, the verdicts and the comparisons as DataFrames, for `Results`."""

import math

import pandas as pd

from sweeps.analysis.statistics import Estimate
from sweeps.analysis.study.aims import stored_name
from sweeps.analysis.study.study import Study
from sweeps.common.measures import BALANCED, MACRO_F1

_SUMMARISED = (
    "avg_accuracy_all_domains",
    "avg_incremental_accuracy",
    "prequential_error",
    "mean_error",
    "final_accuracy",
    "avg_balanced_accuracy",
    "balanced_accuracy",
    "avg_macro_f1",
    "macro_f1",
    "task_aware_accuracy",
    "deployed_accuracy",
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
    "effect": object,
}
_EFFECT_TYPES = {"config": object, "taught": object, "affected": object, "effect": float}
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
    """The balanced accuracy and macro F1 are left out where nothing rests on them."""
    if study.has_plain_scores:
        return list(dict.fromkeys([study.aim.score, study.aim.final]))
    in_use = {*study.leads.measures, study.choosing_aim.final}
    return [name for name in _SUMMARISED if name not in (BALANCED.final, MACRO_F1.final) or name in in_use]


def summary_frame(study: Study) -> pd.DataFrame:
    """Every configuration, with each measure that applies."""
    names = summarised_measures(study)
    columns = [column for name in map(stored_name, names) for column in (name, f"{name}_std")]
    rows = {each.label: [value for name in names for value in each.over_trials(name)] for each in study.cohorts}
    frame = pd.DataFrame(rows.values(), pd.Index(rows, name="config"), columns)
    return frame[[column for column in columns if frame[column.removesuffix("_std")].notna().any()]]


def verdict_frame(study: Study) -> pd.DataFrame:
    rows = []
    for verdict in study.verdicts.values():
        chosen = verdict.recommended
        order_id, gain, measure = None, Estimate(math.nan), None
        if chosen:
            order_id, gain = chosen.order.order_id, chosen.gain.estimate
            columns = {chosen.aim.title("average"): chosen.aim.score, chosen.aim.title("final"): chosen.aim.final}
            measure = stored_name(columns.get(chosen.title, _OBJECTIVE))
        counts_test_rows = verdict.n_parts > 1 and not study.may_drift
        claims = verdict.order_matters, verdict.order_matters_final
        rows.append((*claims, order_id, *gain, measure, counts_test_rows, verdict.effect))
    index = pd.Index(list(study.verdicts), name="config")
    return pd.DataFrame(rows, index, list(_VERDICT_TYPES), object).astype(_VERDICT_TYPES)


def effect_frame(study: Study) -> pd.DataFrame:
    found = ((cohort, study.effects(cohort)) for cohort in study.plain)
    rows = [(cohort.label, *pair) for cohort, effects in found if effects for pair in effects.pairs()]
    return pd.DataFrame(rows, None, list(_EFFECT_TYPES), object).astype(_EFFECT_TYPES)


def comparison_frame(study: Study) -> pd.DataFrame:
    rows = [
        (
            each.first.label,
            each.second.label,
            stored_name(each.measure),
            *each.lead.estimate,
            each.lead.p,
            each.better and each.better.label,
        )
        for each in study.leads.all_comparisons()
    ]
    return pd.DataFrame(rows, None, list(_COMPARISON_TYPES), object).astype(_COMPARISON_TYPES)
