"""Which C and σ did cross-validation choose?"""

from typing import Any

import pandas as pd

from sweeps.analysis.study.study import MAX_FEATURED, Study
from sweeps.analysis.summary import Analysis
from sweeps.analysis.tabulation import tabulate

TABLES = ("tuning",)
_TITLES = {"C": "C", "sigma": "σ", "gamma": "gamma", "count": "Draws that chose it", "accuracy": "5-fold accuracy"}
_SETTING = ["C", "sigma", "gamma"]


def answer(study: Study) -> Analysis:
    tried = study.rows("tuning")
    choices = {cohort: _choices(rows) for cohort, rows in tried.items()}
    findings = [
        f"For {cohort.label}, cross-validation {_in_words(usual)} in {usual['count']:,} of {cohort.n_orders:,} draws."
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
        "Each draw chooses on its own first stage, and keeps the learner's own values unless others are clearly "
        "better. The accuracy is the mean over all draws. gamma = 1 / (2 σ²). It is blank where the learner works it "
        "out from the rows.",
        numbers=["C", "σ", "gamma"],
    )
    runs = [
        cohort.run(params={f"chosen_{key}": f"{usual[key]:g}" for key in _SETTING if pd.notna(usual[key])})
        for cohort, (usual, *_) in choices.items()
    ]
    return Analysis(findings[:MAX_FEATURED], table, runs=runs).under("Which settings did tuning choose?")


def _in_words(choice: dict[str, Any]) -> str:
    if pd.isna(choice["gamma"]):
        return "kept the learner's own C and gamma"
    return f"chose C = {choice['C']:.4g} and σ = {choice['sigma']:.4g} (gamma = {choice['gamma']:.4g})"


def _choices(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Each setting that a draw chose, the most frequent first: with its `count` and mean `accuracy`."""
    by_setting = rows.groupby(_SETTING, dropna=False)
    tried = by_setting.agg(count=("chosen", "sum"), accuracy=("accuracy", "mean")).reset_index()
    chosen = tried[tried["count"] > 0].sort_values(["count", "accuracy"], ascending=False, kind="stable")
    return chosen.to_dict("records")
