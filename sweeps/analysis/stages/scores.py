"""The stored stages, gathered into arrays by configuration. Stages count from 0 here."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.analysis.statistics import TIE, Difference, mean_interval, paired_difference
from sweeps.common.arrays import Floats
from sweeps.store.reader import Stored

MEANINGS: dict[str | None, str] = {
    "ceiling": "the first learner's classifier refitted on all rows so far",
    "floor": "the first learner's classifier trained on the latest stage alone",
}


class Comparison(NamedTuple):
    """Of two configurations' accuracy, over the draws that both finished."""

    difference: Difference
    n_ahead: int


@dataclass(frozen=True)
class Config:
    name: str
    variant: str | None  # "ceiling", "floor", or None for a learner
    trials: pd.DataFrame  # the finished ones, one for each draw
    accuracy: Floats  # by draw and stage
    members: Floats | None  # so far, by draw and stage
    class_accuracy: Floats  # mean over draws, by stage and class; NaN without test rows
    arrival: NDArray[np.intp]  # the stage that first teaches each class, or the number of stages if none does
    growth: list[Floats]  # for each stage: accuracy by draw and added member, NaN past a draw's last
    tuning: pd.DataFrame

    @property
    def features(self) -> str:
        return self.trials["features"].iloc[0]

    @property
    def final(self) -> float:
        return float(self.accuracy[:, -1].mean())

    @cached_property
    def intervals(self) -> Floats:
        """Of each stage's mean accuracy: low, high."""
        return np.array([mean_interval(stage) for stage in self.accuracy.T]).clip(0, 1)

    @property
    def added(self) -> Floats | None:
        """The mean number of members that each stage adds."""
        return None if self.members is None else np.diff(self.members.mean(axis=0), prepend=0)

    @property
    def on_arrival(self) -> float | None:
        """The mean accuracy on the classes that come after the first stage, each just after its own stage."""
        late = np.flatnonzero((self.arrival > 0) & (self.arrival < self.accuracy.shape[1]))
        return _mean(self.class_accuracy[self.arrival[late], late])

    def mean_of(self, column: str) -> float | None:
        return _mean(self.trials[column].to_numpy(dtype=float))

    def compare(self, other: "Config", stage: int = -1) -> Comparison:
        draws = [config.trials["order_id"].to_numpy(dtype=str) for config in (self, other)]
        _, mine, theirs = np.intersect1d(draws[0], draws[1], return_indices=True)
        a, b = self.accuracy[mine, stage], other.accuracy[theirs, stage]
        return Comparison(paired_difference(a, b), int(np.sum(a - b > TIE)))

    def choices(self) -> pd.DataFrame:
        """Each setting that tuning chose, the most frequent first: with its `count` and mean `accuracy`."""
        settings = self.tuning.groupby(["C", "sigma", "gamma"], dropna=False)
        tried = settings.agg(count=("chosen", "sum"), accuracy=("accuracy", "mean")).reset_index()
        return tried[tried["count"] > 0].sort_values(["count", "accuracy"], ascending=False, kind="stable")


@dataclass(frozen=True)
class Scores:
    classes: list[str]
    configs: list[Config]  # in the spec's order

    @property
    def n_stages(self) -> int:
        return self.configs[0].accuracy.shape[1]

    @property
    def learners(self) -> list[Config]:
        return [config for config in self.configs if config.variant is None]

    @property
    def ranked(self) -> list[Config]:
        """The learners, from the highest final accuracy to the lowest."""
        return sorted(self.learners, key=lambda config: -config.final)

    @property
    def ensembles(self) -> list[Config]:
        return [config for config in self.learners if config.growth]

    @property
    def references(self) -> list[Config]:
        """The ceiling and the floor. A grid has them for each feature setting: these share the best learner's."""
        features = (self.ranked or self.configs)[0].features
        return [config for config in self.configs if config.variant and config.features == features]

    @property
    def ceiling(self) -> Config | None:
        return next((config for config in self.references if config.variant == "ceiling"), None)


def read_scores(stored: Stored) -> Scores:
    done = stored.trials[stored.trials["status"] == "ok"]
    classes = pd.Index(stored.manifest.classes)
    tables = {name: _by_config(stored, name, done) for name in ("stages", "class_scores", "members", "tuning")}
    configs = [
        _config(trials, classes, **{table: groups.get(name, groups[None]) for table, groups in tables.items()})
        for name, trials in done.groupby("config", sort=False)
    ]
    return Scores(stored.manifest.classes, configs)


def carried_on(curves: Floats) -> Floats:
    """Rows that end early, continued at their last value: a draw that stops adding members keeps its accuracy."""
    return pd.DataFrame(curves).ffill(axis=1).to_numpy()


def _by_config(stored: Stored, table: str, done: pd.DataFrame) -> dict[str | None, pd.DataFrame]:
    """A table's rows by configuration, with the number of each one's `draw` there. Under None: no rows."""
    rows = stored.frame(table)
    trials = pd.Index(done["trial_id"]).get_indexer(rows.pop("trial_id"))
    rows["draw"] = done.groupby("config").cumcount().to_numpy()[trials]
    rows["config"] = pd.Categorical(done["config"]).take(trials)
    # Sums then do not depend on the sequence in which the trials finished.
    rows = rows.sort_values("draw", kind="stable")
    return {None: rows.head(0), **dict(iter(rows.groupby("config", observed=True)))}


def _config(
    trials: pd.DataFrame,
    classes: pd.Index,
    stages: pd.DataFrame,
    class_scores: pd.DataFrame,
    members: pd.DataFrame,
    tuning: pd.DataFrame,
) -> Config:
    first = trials.iloc[0]
    accuracy, counts = (
        stages.pivot(index="draw", columns="stage", values=column).to_numpy(dtype=float)
        for column in ("accuracy", "n_estimators")
    )
    n_stages = accuracy.shape[1]
    by_class = class_scores.groupby(["step", "label"])["accuracy"].mean().unstack()
    arrival = np.full(len(classes), n_stages)
    arrival[classes.get_indexer(first["class_order"])] = np.repeat(np.arange(n_stages), first["task_sizes"])
    is_ensemble = not np.isnan(counts).any()
    return Config(
        name=first["config"],
        variant=None if pd.isna(first["variant"]) else first["variant"],
        trials=trials,
        accuracy=accuracy,
        members=counts if is_ensemble else None,
        class_accuracy=by_class.reindex(index=range(1, n_stages + 1), columns=classes).to_numpy(dtype=float),
        arrival=arrival,
        growth=_growth(members, counts.astype(int), accuracy) if is_ensemble and len(members) else [],
        tuning=tuning,
    )


def _growth(members: pd.DataFrame, counts: NDArray[np.intp], accuracy: Floats) -> list[NDArray]:
    """Column 0 is the accuracy that the stage starts from, which the first stage lacks."""
    added = np.diff(counts, prepend=0, axis=1)
    curves = []
    for stage in range(counts.shape[1]):
        rows = members[members["stage"] == stage + 1]
        draws = rows["draw"].to_numpy()
        places = rows["n_estimators"].to_numpy() - (counts - added)[draws, stage]
        curve = np.full((len(counts), 1 + added[:, stage].max()), np.nan)
        curve[draws, places] = rows["accuracy"]
        if stage:
            curve[:, 0] = accuracy[:, stage - 1]
        curves.append(curve)
    return curves


def _mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
