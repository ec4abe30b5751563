"""Which C and σ did cross-validation choose?"""

from dataclasses import replace
from typing import Any

import pandas as pd

from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.study import MAX_FEATURED, Study
from sweeps.analysis.summary import Analysis
from sweeps.analysis.tabulation import tabulate
from sweeps.common.wording import counted

TABLES = ("tuning",)
_TITLES = {"C": "C", "sigma": "σ", "gamma": "gamma", "count": "Draws that chose it", "accuracy": "5-fold accuracy"}
_SETTING = ["C", "sigma", "gamma"]


def answer(study: Study) -> Analysis:
    tried = study.rows("tuning")
    choices = {cohort: _choices(rows) for cohort, rows in tried.items()}
    findings = [
        f"For {cohort.label}, cross-validation chose C = {usual['C']:.4g} and σ = {usual['sigma']:.4g} "
        f"(gamma = {usual['gamma']:.4g}) in {usual['count']:,} of {cohort.n_orders:,} draws."
        for cohort, (usual, *_) in choices.items()
        if cohort.variant is None
    ]
    rows = [
        {"Learner": cohort.label, **{title: choice[key] for key, title in _TITLES.items()}}
        for cohort in choices
        for choice in choices[cohort]
    ]
    table = tabulate(
        "tuning",
        "C and σ chosen by cross-validation",
        rows,
        "Each draw chooses on its own first stage; the accuracy is the mean over all draws. gamma = 1 / (2 σ²).",
        numbers=["C", "σ", "gamma"],
    )
    runs = [
        cohort.run(params={f"chosen_{key}": f"{choices[cohort][0][key]:g}" for key in _SETTING}) for cohort in choices
    ]
    tied = next(filter(None, (_ties(cohort, rows) for cohort, rows in tried.items() if not cohort.variant)), None)
    analysis = Analysis(findings[:MAX_FEATURED], table, runs=runs).under("Which settings did tuning choose?")
    return replace(analysis, cautions=[tied] if tied else [])


def _ties(cohort: Cohort, rows: pd.DataFrame) -> str | None:
    best = rows.groupby("order_id")["accuracy"].transform("max")
    n_best = (rows["accuracy"] >= best - TIE).groupby(rows["order_id"]).sum()
    if not (n_tied := int((n_best > 1).sum())):
        return None
    return (
        f"In {n_tied:,} of {counted(len(n_best), 'draw')}, up to {n_best.max()} of the {len(rows) // len(n_best)} "
        f"settings that were tuned for {cohort.label} tied on the first stage. The lowest C and gamma were taken, "
        "which may underfit later stages: compare with a run without tune."
    )


def _choices(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Each setting that a draw chose, the most frequent first: with its `count` and mean `accuracy`."""
    tried = rows.groupby(_SETTING).agg(count=("chosen", "sum"), accuracy=("accuracy", "mean")).reset_index()
    chosen = tried[tried["count"] > 0].sort_values(["count", "accuracy"], ascending=False, kind="stable")
    return chosen.to_dict("records")
