"""Runs a trial on its worker: as it is planned, as a baseline that starts anew at each step, or with early stopping."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.common.identity import learner_seed, random_stream
from sweeps.common.measures import MACRO_F1
from sweeps.execution.checkpoints import Checkpoint
from sweeps.experiment.scenarios.base import CEILING, CONTROL, EARLY_STOP, FLOOR, RETRAINED, Splits
from sweeps.experiment.scoring import Scoring
from sweeps.experiment.tables import Runner
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import OrderSource
from sweeps.spec.model import ScoringSpec
from sweeps.store.trial import Ids, Rows, Trial
from sweeps.training.learner import Learner
from sweeps.training.loop import train, warm_up
from sweeps.training.runs import Run, RunResult, TrainingData, TrainingSequence


@dataclass(frozen=True, slots=True)
class OrderTrial(Trial):
    """A trial on an order. Before it runs, it gets its schedule or an obstacle."""

    source: OrderSource
    every: int | str  # as scoring.every
    schedule: Schedule | None = None


@dataclass(eq=False)
class TrialRunner(Runner):
    """What a worker holds for the trials of one feature setting."""

    splits: Splits
    learners: dict[tuple[int, int], Learner]  # by their position and the split that they are tuned for
    scoring: Scoring
    scoring_spec: ScoringSpec
    seed: int
    early_stop: tuple[int, Ints] | None  # its patience, and the training rows that it holds out
    _warm: set[int] = field(default_factory=set)

    def warm_up(self, trial: OrderTrial) -> None:
        learner = self._learner(trial)
        warm_up(learner, fits_features=self.splits.fits_features)
        data = self.splits.shared
        if data and learner.blueprint and trial.config.learner_index not in self._warm:
            # A short run compiles, and computes what all the learner's trials share.
            self._warm.add(trial.config.learner_index)
            every = self.scoring_spec.every
            n_rows = min(len(data.y_train), 3 if isinstance(every, str) else 8 * every)
            start = TrainingSequence(np.arange(n_rows), np.array([n_rows]))
            is_stream = not trial.source.plan.has_steps
            train(learner, data, [Run(start, 0, every, is_stream, tests_before_learning=self.scoring_spec.prequential)])

    def width(self, trial: OrderTrial) -> int:
        if trial.config.variant or not self.splits.shared:
            return 1
        learner = self._learner(trial)
        return learner.adapter.width(learner, self.splits.shared)

    def ids_of(self, trials: Sequence[OrderTrial]) -> Ids:
        return tuple(trial.id for trial in trials)

    def run(self, trials: Sequence[OrderTrial], checkpoint: Checkpoint) -> list[Rows]:
        """Several trials are of one configuration, which is no variant."""
        schedules = list(map(_schedule_of, trials))
        variant = trials[0].config.variant
        learner = self._learner(trials[0])
        data = self.splits.data(schedules[0].split)
        runs = [self._run(trial, schedule, data) for trial, schedule in zip(trials, schedules, strict=True)]
        if variant == EARLY_STOP:
            runs = [self._stopped_early(learner, runs[0], schedules[0], checkpoint)]
        if variant in RETRAINED:
            alone = learner if variant == CONTROL else learner.adapter.classifier_alone(learner)
            steps = train(alone, data, self._retraining_runs(variant, runs[0], schedules[0]), checkpoint)
            results = [_joined(runs[0].sequence, steps)]
        else:
            results = train(learner, data, runs, checkpoint)
        all_rows = list(map(self.scoring.rows, results, schedules))
        for rows, result in zip(all_rows, results, strict=True):
            rows.model = result.model
        return all_rows

    def _learner(self, trial: OrderTrial) -> Learner:
        return self.learners[trial.config.learner_index, trial.source.split]

    def _run(self, trial: OrderTrial, schedule: Schedule, data: TrainingData) -> Run:
        # A chosen order of rows is asked how many of them would do.
        needs_prefixes = schedule.ranks is not None or self.scoring.measure == MACRO_F1
        return schedule.run(
            data,
            self.seed,
            learner_seed(self.seed, trial.source.seed_number(trial.repeat)),
            every=trial.every,
            keeps_class_scores=self.scoring_spec.task_aware,
            keeps_model=trial.keeps_model,
            keeps_prefixes=needs_prefixes and not trial.source.plan.has_steps,
            tests_before_learning=self.scoring_spec.prequential,
        )

    @cached_property
    def _early_stop_data(self) -> TrainingData:
        assert self.early_stop is not None
        return self.splits.data(0).tested_on(self.early_stop[1])

    def _stopped_early(self, learner: Learner, run: Run, schedule: Schedule, checkpoint: Checkpoint) -> Run:
        """The run with only those rows that a first one needed, which was scored on held-out rows."""
        assert self.early_stop is not None
        patience, held_out = self.early_stop
        trying = Run(
            run.sequence.without(held_out),
            run.seed,
            is_stream=run.is_stream,
            early_stop_patience=patience,
            early_stop_by_class=schedule.by_class,
        )
        [result] = train(learner, self._early_stop_data, [trying], checkpoint)
        return replace(run, sequence=result.sequence)

    def _retraining_runs(self, variant: str, run: Run, schedule: Schedule) -> list[Run]:
        """A run for each step: on its own rows for the floor, and else on all rows so far in a random order."""
        purpose, number = ("ceiling", schedule.split) if variant == CEILING else ("control", schedule.shuffle or 0)
        runs = []
        for step, end in enumerate(run.sequence.step_ends):
            if variant == FLOOR:
                rows = run.sequence.step(step)
            else:
                rows = random_stream(self.seed, purpose, number, step).permutation(run.sequence.rows[:end])
            runs.append(replace(run, sequence=TrainingSequence.of_steps([rows]), every="step", is_stream=False))
        return runs


def _joined(sequence: TrainingSequence, steps: Sequence[RunResult]) -> RunResult:
    """The runs of one step each, as if they were one run through the sequence."""
    return RunResult(
        sequence,
        predictions=[each.predictions[-1] for each in steps],
        points=sequence.step_ends,
        hits=np.concatenate([each.hits for each in steps]),
        timed_points=sequence.step_ends,
        seconds_per_row=[each.seconds_per_row[-1] for each in steps],
        class_scores=steps[-1].class_scores,
        model=steps[-1].model,
    )


def _schedule_of(trial: OrderTrial) -> Schedule:
    trial.raise_obstacle()
    assert trial.schedule is not None
    return trial.schedule
