"""Runs a learner's races through the cached map, and gives the winner of each with the table `tuning`."""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sweeps.common.identity import digest
from sweeps.common.version import versions_of
from sweeps.execution.cached_map import Arrays, CachedMap, MapFunction
from sweeps.execution.tasks import Failure
from sweeps.kinds.tuning.race import PartSums, Race
from sweeps.spec.model import ResourceSpec
from sweeps.store.trial import Columns
from sweeps.training import Learner, warm_up
from sweeps.training.building.varying import svm_values
from sweeps.training.learner import Tuning
from sweeps.training.teaching.ensemble import classifier_of

Item = tuple[int, str, int]  # a race's number, a setting's identity, and a run's number


class TuningRuns:
    """How a kind trains and scores a setting. It is sent to the workers."""

    key: object  # JSON values that decide a run, together with the setting and the numbers
    fits_features: bool
    image_shape: tuple[int, ...] | None
    n_folds: int | None = None  # if its runs are a plain cross-validation

    def identity(self, learner: Learner) -> str:
        """Settings that share it share their runs."""
        return learner.key_on(self.image_shape, fits_so_far=self.fits_features)

    def width(self, learner: Learner) -> int:
        """How many runs are best trained at once."""
        return 1

    def scores(self, learner: Learner, race: int, numbers: Sequence[int]) -> list[PartSums]:
        raise NotImplementedError


class Choice(NamedTuple):
    """The winner, and the rows of the table `tuning`."""

    learner: Learner
    table: Columns
    obstacle: str | None = None  # why there is no winner. Its trials then fail, and the next run tunes again


def tune(
    learner: Learner, runs: TuningRuns, numbers: Sequence[int], cached_map: CachedMap, resources: ResourceSpec
) -> dict[int, Choice]:
    """A choice for each of the `numbers`: the one that is stored, or else the winner of a race."""
    assert learner.tuning is not None
    identities = [runs.identity(each) for each in learner.possible]
    keys = {number: digest("tuning", runs.key, identities, number) for number in numbers}
    tables = {number: table for number, key in keys.items() if (table := cached_map.choice(key))}
    undecided = [number for number in numbers if number not in tables]
    for number, race in _races(learner, runs, undecided, cached_map, resources).items():
        tables[number] = _table(learner.tuning, race)
        if race.winner() not in race.failures:
            cached_map.keep_choice(keys[number], tables[number])
    return {number: _choice(learner.tuning, tables[number]) for number in numbers}


def _races(
    learner: Learner, runs: TuningRuns, numbers: Sequence[int], cached_map: CachedMap, resources: ResourceSpec
) -> dict[int, Race]:
    """Their rounds run side by side."""
    tuning = learner.tuning
    assert tuning is not None
    identities = [runs.identity(each) for each in learner.possible]
    together = _Together(runs, dict(zip(identities, learner.possible, strict=True)))
    key = "tuning", runs.key, versions_of(learner.builder.packages)
    warming = partial(warm_up, tuning.settings[-1].learner, fits_features=runs.fits_features)
    races = {number: Race(_places(tuning), runs.n_folds) for number in numbers}
    while any((wanted := {number: race.next_round() for number, race in races.items()}).values()):
        items = [(number, identities[setting], run) for number, pairs in wanted.items() for setting, run in pairs]
        width = min(len({run for _, _, run in items}), max(map(runs.width, learner.possible)))
        function = MapFunction.of_groups(key, together, width, warming, None)
        [outcomes] = cached_map.attempt(f"Tuning, {learner.name}", [(function, items)], resources)
        results = (each.message if isinstance(each, Failure) else PartSums(**each) for each in outcomes)
        for number, pairs in wanted.items():
            if pairs:
                races[number].record(list(itertools.islice(results, len(pairs))))
    return races


@dataclass(frozen=True)
class _Together:
    runs: TuningRuns
    learners: Mapping[str, Learner]

    def __call__(self, items: Sequence[Item]) -> list[Arrays]:
        results = []
        for (race, identity), alike in itertools.groupby(items, key=lambda item: item[:2]):
            results += self.runs.scores(self.learners[identity], race, [run for _, _, run in alike])
        return [each._asdict() for each in results]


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


def _table(tuning: Tuning, race: Race) -> dict[str, Any]:
    winner = race.winner()
    positions = range(len(tuning.settings))
    table = {
        "setting": [_as_json(setting.values) for setting in tuning.settings],
        "is_own": [position == race.own for position in positions],
        "n_runs": list(map(len, race.runs)),
        "accuracy": list(map(race.score, positions)),
        "chosen": [position == winner for position in positions],
        "message": [race.failures.get(position, "") for position in positions],
    }
    return table | (_svm_columns(tuning) if tuning.is_of_svm else {})


def _svm_columns(tuning: Tuning) -> dict[str, list[float]]:
    """A rule, such as a gamma of "scale", is NaN."""
    rows = [svm_values(classifier_of(each.learner.builder.prototype)) | each.values for each in tuning.settings]
    return {name: [math.nan if isinstance(row[name], str) else row[name] for row in rows] for name in rows[0]}


def _as_json(value: object) -> str:
    return json.dumps(value, default=repr)
