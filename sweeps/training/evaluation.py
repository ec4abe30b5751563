"""The worker's side of the evaluator: trains candidates, and sums up their predictions on held-out rows."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.execution.cached_map import Arrays, MapItem, MapTask
from sweeps.execution.checkpoints import Checkpoint
from sweeps.store.trial import Ids
from sweeps.training.learner import Learner
from sweeps.training.loop import train, warm_up
from sweeps.training.runs import Run, RunResult, TrainingData


class CandidateRun(NamedTuple):
    """One run of a setting or an order that tuning or a search is trying."""

    learner: Learner
    data: TrainingData
    run: Run
    scored: Ints | None  # the sorted training rows that it is scored on; None for the data's own test rows
    summarise: Callable[[RunResult], Arrays]  # is given the predictions on those rows, but no `hits`


@dataclass(eq=False)
class Evaluation(MapTask):
    """`plan_run` says which run an item stands for. `learner` is any of those that it names, and is warmed up."""

    key: object
    plan_run: Callable[[Any], CandidateRun]
    learner: Learner
    fits_features: bool
    most_together: int
    failures_allowed: int | None = None

    def warm_up(self, item: MapItem) -> None:
        warm_up(self.learner, fits_features=self.fits_features)

    def width(self, item: MapItem) -> int:
        return self.most_together

    def ids_of(self, items: Sequence[MapItem]) -> Ids:
        return tuple(name for name, _ in items)

    def run(self, items: Sequence[MapItem], checkpoint: Checkpoint) -> list[Arrays]:
        summaries = []
        for group in _groups([self.plan_run(item) for _, item in items]):
            learner, data, *_ = group[0]
            # Runs that train together share their test rows, so each is scored on those of all, and picks its own.
            held_out = [each.scored for each in group if each.scored is not None]
            if held_out:
                scored = np.unique(np.concatenate(held_out))
                data = data.tested_on(None if len(scored) == len(data.y_train) else scored)
            for each, result in zip(group, train(learner, data, [each.run for each in group], checkpoint), strict=True):
                if each.scored is not None:
                    result = _on_rows(result, np.searchsorted(scored, each.scored))
                summaries.append(each.summarise(result))
        return summaries


def _groups(runs: Sequence[CandidateRun]) -> list[list[CandidateRun]]:
    """The runs in their order, cut into those that train together."""
    groups = []
    for _, alike in itertools.groupby(runs, lambda each: (id(each.learner), id(each.data))):
        own = list(alike)
        learner, data, *_ = own[0]
        width = learner.adapter.width(learner, data)
        groups += [own[start : start + width] for start in range(0, len(own), width)]
    return groups


def _on_rows(result: RunResult, rows: Ints) -> RunResult:
    predictions = [step[rows] for step in result.predictions]
    after_prefix = {n_rows: predicted[rows] for n_rows, predicted in result.after_prefix.items()}
    times_right = result.times_right[rows]
    return replace(
        result, predictions=predictions, after_prefix=after_prefix, times_right=times_right, hits=result.hits[:0]
    )
