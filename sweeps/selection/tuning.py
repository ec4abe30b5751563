"""A learner's `tune`: chooses among its settings on held-out training rows, and gives the table `tuning`."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sweeps.common.identity import digest
from sweeps.common.version import versions_of
from sweeps.orders.training_set import TrainingSet
from sweeps.selection.evaluator import Evaluator
from sweeps.selection.halving import successive_halving
from sweeps.selection.tuning_rounds import PartSums, TuningRule
from sweeps.store.trial import Columns
from sweeps.training.adapters.ensemble import classifier_of
from sweeps.training.building.varying import svm_values
from sweeps.training.evaluation import CandidateRun, Evaluation
from sweeps.training.learner import Learner, Tuning


@dataclass(frozen=True)
class TuningRuns:
    """The runs by which a scenario compares a learner's settings."""

    key: object  # JSON values that decide a run, together with its setting, split and draw
    setting_keys: Sequence[str]  # settings that share one share their runs
    plan_run: Callable[[Learner, int, int], CandidateRun]  # from a setting, a split and a draw, on a worker
    width: int = 1  # how many runs of a setting are best trained at once
    n_folds: int | None = None  # if the runs are a plain cross-validation


class Choice(NamedTuple):
    """The winner, and the rows of the table `tuning`."""

    learner: Learner
    table: Columns
    obstacle: str | None = None  # why there is no winner. Its trials then fail, and the next run tunes again


def tune(learner: Learner, runs: TuningRuns, splits: Sequence[int], training: TrainingSet) -> dict[int, Choice]:
    """A choice for each split: the one that is stored, or else a new one."""
    tuning = learner.tuning
    assert tuning is not None
    keys = {split: digest("tuning", runs.key, runs.setting_keys, split) for split in splits}
    tables = {split: table for split, key in keys.items() if (table := training.cached_map.choice(key))}
    undecided = [split for split in splits if split not in tables]
    rules = [TuningRule(_places(tuning), runs.n_folds) for _ in undecided]

    def evaluate(wanted: list[tuple[int, int, int]]) -> list[PartSums | str]:
        items = [(undecided[position], runs.setting_keys[setting], draw) for position, setting, draw in wanted]
        n_draws = len({draw for _, _, draw in wanted})
        return _evaluator(learner, runs, min(n_draws, runs.width), training)(items)

    successive_halving(rules, evaluate)
    for split, rule in zip(undecided, rules, strict=True):
        tables[split] = _table(tuning, rule)
        if rule.winner() not in rule.failures:
            training.cached_map.keep_choice(keys[split], tables[split])
    return {split: _choice(tuning, tables[split]) for split in splits}


def _evaluator(learner: Learner, runs: TuningRuns, width: int, training: TrainingSet) -> Evaluator[PartSums]:
    settings = dict(zip(runs.setting_keys, learner.possible, strict=True))

    def plan_run(item: tuple[int, str, int]) -> CandidateRun:
        split, setting_key, draw = item
        return runs.plan_run(settings[setting_key], split, draw)

    key = "tuning", runs.key, versions_of(learner.builder.packages)
    evaluation = Evaluation(key, plan_run, learner.possible[-1], bool(training.data.fitting), width)
    title = f"Tuning, {learner.name}"
    return Evaluator(title, evaluation, lambda arrays: PartSums(**arrays), training.cached_map, training.resources)


def _places(tuning: Tuning) -> np.ndarray:
    """Each listed setting's positions in the lists."""
    texts = {name: list(map(_as_json, values)) for name, values in tuning.lists.items()}
    places = [[texts[name].index(_as_json(each.values[name])) for name in texts] for each in tuning.settings[:-1]]
    return np.array(places, float).reshape(-1, len(texts))


def _choice(tuning: Tuning, table: Columns) -> Choice:
    winner = table["chosen"].index(True)
    failure = table["message"][winner]
    obstacle = f"Tuning has no setting, since its runs failed: {failure}" if failure else None
    return Choice(tuning.settings[winner].learner, table, obstacle)


def _table(tuning: Tuning, rule: TuningRule) -> dict[str, Any]:
    winner = rule.winner()
    positions = range(len(tuning.settings))
    table = {
        "setting": [_as_json(setting.values) for setting in tuning.settings],
        "is_own": [position == rule.own for position in positions],
        "n_runs": list(map(len, rule.runs)),
        "accuracy": list(map(rule.score, positions)),
        "chosen": [position == winner for position in positions],
        "message": [rule.failures.get(position, "") for position in positions],
    }
    return table | (_svm_columns(tuning) if tuning.is_of_svm else {})


def _svm_columns(tuning: Tuning) -> dict[str, list[float]]:
    """A rule, such as a gamma of "scale", is NaN."""
    rows = [svm_values(classifier_of(each.learner.builder.prototype)) | each.values for each in tuning.settings]
    return {name: [math.nan if isinstance(row[name], str) else row[name] for row in rows] for name in rows[0]}


def _as_json(value: object) -> str:
    return json.dumps(value, default=repr)
