"""An ordered kind's tuned learners: each is tuned once for each feature setting, before its orders are found."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from sweeps.common.identity import digest
from sweeps.kinds.ordered.tuning_runs import OrderTuningRuns, every_of_runs, held_out_rows
from sweeps.kinds.timing import RunShape, Stopwatch, Work
from sweeps.kinds.tuning.race import most_runs
from sweeps.kinds.tuning.tuner import tune
from sweeps.orders.training_set import TrainingSet
from sweeps.store.trial import Rows, Trial
from sweeps.training import Learner

if TYPE_CHECKING:
    from sweeps.kinds.ordered.kind import OrderedKind

T = TypeVar("T", bound=Trial)


class TunedLearners:
    """Constructing it refuses training rows of which none can be held out."""

    def __init__(self, kind: "OrderedKind") -> None:
        self._kind = kind
        self._tuned = {position: learner for position, learner in enumerate(kind.learners) if learner.tuning}
        self._table_holders: set[str] = set()
        if self._tuned:
            self._held_out = held_out_rows(kind.spec, kind.dataset, kind.split.train)

    def with_table_holder(self, trials: list[T]) -> list[T]:
        """A configuration's first trial stores the table `tuning`. Its id says so, in case another becomes first."""
        if not (trials and trials[0].config.learner_index in self._tuned):
            return trials
        holder = replace(trials[0], id=digest(trials[0].id, "tuning"))
        self._table_holders.add(holder.id)
        return [holder, *trials[1:]]

    def chosen(self, trials: Sequence[T], training: TrainingSet) -> tuple[list[Learner], Sequence[T]]:
        """The learners as tuned, and the trials of one feature setting with their rows on that."""
        kind = self._kind
        learners = list(kind.learners)
        positions = sorted(self._tuned.keys() & {trial.config.learner_index for trial in trials})
        if not positions:
            return learners, trials
        runs = OrderTuningRuns(kind.spec, training, kind.usual_plan, self._held_out, has_steps=kind.scoring.has_steps)
        known: dict[tuple[int, bool], Rows] = {}  # by the learner, and by whether the trial holds the table
        obstacles: dict[int, str | None] = {}
        for position in positions:
            [choice] = tune(learners[position], runs, [0], training.cached_map, training.resources).values()
            lists = json.loads(learners[position].params)["tune"]
            params = json.dumps(json.loads(choice.learner.params) | {"tune": lists}, sort_keys=True)
            known[position, False] = Rows({"params": params})
            known[position, True] = Rows({"params": params}, {"tuning": choice.table})
            learners[position] = choice.learner
            obstacles[position] = choice.obstacle
        keys = ((trial.config.learner_index, trial.id in self._table_holders) for trial in trials)
        return learners, [
            replace(trial, known=known.get(key), obstacle=obstacles.get(key[0]))
            for trial, key in zip(trials, keys, strict=True)
        ]

    def work_of(self, trials: Sequence[Trial], stopwatch: Stopwatch) -> Iterator[Work]:
        kind = self._kind
        n_rows = len(kind.split.train)
        has_steps = kind.scoring.has_steps
        every = every_of_runs(kind.spec, n_rows, has_steps=has_steps)
        shape = RunShape(n_rows * 3 // 4, n_rows // 4, len(kind.usual_plan.sizes), every, is_stream=not has_steps)
        for position in self._tuned.keys() & {trial.config.learner_index for trial in trials}:
            learner = self._tuned[position]
            yield stopwatch.tuning_work(most_runs(len(learner.possible)), learner, shape)

    def describe(self) -> list[str]:
        n_runs = sum(most_runs(len(learner.possible)) for learner in self._tuned.values()) * len(self._kind.settings)
        return [f"Tuning: at most {n_runs:,} training runs besides the trials, on held-out rows"] if n_runs else []
