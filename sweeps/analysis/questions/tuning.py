"""Which settings did tuning choose?"""

import json
import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from sweeps.analysis.study.study import MOST_LINES, Study
from sweeps.analysis.summary import Analysis, Cell, Run
from sweeps.analysis.tabulation import tabulate
from sweeps.analysis.wording import first_lines
from sweeps.common.measures import ACCURACY
from sweeps.common.wording import counted

TABLES = ("tuning",)
_QUESTION = "Which settings did tuning choose?"
_SVM_COLUMNS = ("C", "sigma", "gamma")
_RULE = "The learner's own values stay unless others are clearly better."


def answer(study: Study) -> Analysis:
    trials = study.trials.loc[study.trials["variant"].isna(), ["trial_id", "config", "params"]]
    tried = trials.merge(study.stored.frame("tuning"))
    if tried.empty:
        return Analysis()
    tried["message"] = tried["message"].fillna("")
    tried["values"] = [json.dumps(_values(row)) for row in tried.to_dict("records")]
    lines: list[str] = []
    cautions: list[str] = []
    rows: list[dict[str, Cell]] = []
    runs: list[Run] = []
    for config, own in tried.groupby("config", sort=False):
        settings = _settings(own)
        usual = settings[0]
        lines.append(_choice(study, config, usual, own["trial_id"].nunique()))
        cautions += _failures(config, settings)
        cautions += _edges(config, usual, json.loads(own["params"].iloc[0]).get("tune", {}))
        rows += [_row(study, config, each) for each in settings if each["count"] or not study.by_draw]
        params = {f"chosen_{name}": _shown(value) for name, value in json.loads(usual["values"]).items()}
        params["tuned"] = _in_words(usual)
        runs += [cohort.run(params=params) for cohort in study.originals if cohort.config == config]
    table = tabulate("tuning", "The settings that were tried", rows, _caption(study))
    analysis = Analysis([], table, runs=runs, cautions=first_lines(cautions, MOST_LINES, "tuning"))
    return analysis.under(_QUESTION, *first_lines(lines, MOST_LINES, "tuning"))


def _values(row: dict[str, Any]) -> dict[str, Any]:
    """An SVM's width is given both ways. Older folders have only its columns."""
    listed = json.loads(row["setting"]) if isinstance(row["setting"], str) else {}
    return {name: row[name] for name in _SVM_COLUMNS if pd.notna(row[name])} | listed


def _settings(tried: pd.DataFrame) -> list[dict[str, Any]]:
    """The settings, with the most often chosen first, and then those that had the most runs."""
    settings = tried.groupby("values", sort=False).agg(
        count=("chosen", "sum"),
        n_runs=("n_runs", "max"),
        accuracy=("accuracy", "mean"),
        is_own=("is_own", "any"),
        message=("message", "max"),
    )
    ranked = settings.reset_index().sort_values(["count", "n_runs", "accuracy"], ascending=False, kind="stable")
    return ranked.to_dict("records")


def _choice(study: Study, config: str, setting: dict[str, Any], n_draws: int) -> str:
    how_often = f" in {setting['count']:,} of {n_draws:,} draws" if study.by_draw else ""
    noun = study.choosing_aim.noun
    by_measure = "" if noun == ACCURACY.noun else f", by {noun}"
    if setting["is_own"]:
        kept = f"For {config}, tuning kept its own {_in_words(setting)}{how_often}"
        return f"{kept}: no other was clearly better{by_measure}."
    return f"For {config}, tuning chose {_in_words(setting)}{how_often}{by_measure}."


def _failures(config: str, settings: list[dict[str, Any]]) -> Iterator[str]:
    failed = [each for each in settings if each["message"]]
    if failed:
        others = f", and so did {counted(len(failed) - 1, 'other setting')}" if len(failed) > 1 else ""
        yield (
            f"For {config}, {_in_words(failed[0])} failed in tuning{others}, and could not be chosen: "
            f"{failed[0]['message'].rstrip('.')}. The choice is kept. If the fault was temporary, --rerun tunes anew."
        )


def _edges(config: str, setting: dict[str, Any], lists: dict[str, list[Any]]) -> Iterator[str]:
    """Nothing lies beyond a value of 0."""
    chosen = {} if setting["is_own"] else json.loads(setting["values"])
    for name, values in lists.items():
        value = chosen.get(name)
        numbers = [each for each in values if _is_number(each)]
        if len(numbers) > 1 and _is_number(value) and value and value in (min(numbers), max(numbers)):
            end, further = ("highest", "higher") if value == max(numbers) else ("lowest", "lower")
            yield (
                f"For {config}, {name} = {_shown(value)} lies at the edge of its list: it is the {end}. "
                f"A {further} value may be better."
            )


def _row(study: Study, config: str, setting: dict[str, Any]) -> dict[str, Cell]:
    row: dict[str, Cell] = {"Learner": config, "Setting": _in_words(setting) + " (its own)" * bool(setting["is_own"])}
    if study.by_draw:
        return row | {"Draws that chose it": int(setting["count"]), "Held-out score": setting["accuracy"]}
    return row | {
        "Chosen": "yes" if setting["count"] else "no",
        "Runs": int(setting["n_runs"]),
        "Held-out score": setting["accuracy"],
        "Failure": setting["message"] or None,
    }


def _caption(study: Study) -> str:
    if study.by_draw:
        return f"Each draw chooses on its own training rows. {_RULE} The score is the mean over all draws."
    return (
        f"The score is the mean of the {study.choosing_aim.noun} during training and the final one, on "
        "training rows that a run did not learn. "
        f"Poor settings drop out early, so scores compare only at equal runs. {_RULE}"
    )


def _in_words(setting: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {_shown(value)}" for name, value in json.loads(setting["values"]).items())


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) else json.dumps(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
