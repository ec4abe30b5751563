"""Runs one order: as it is, as its shuffled control, or with early stopping."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.common.identity import learner_seed, random_stream
from sweeps.data import Domains
from sweeps.kinds.ordered.scoring import OnAllRows
from sweeps.kinds.trial_runner import Runner
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import OrderSource
from sweeps.spec.model import ScoringSpec
from sweeps.store.trial import RERUN, Rows, Trial
from sweeps.training import Answers, Learner, Run, TrainingData, train, warm_up
from sweeps.training.runs import TrainingSequence
from sweeps.training.teaching.own_training import ByOwnFunction

CONTROL = "shuffled"
EARLY_STOP = "early-stop"


@dataclass(frozen=True, slots=True)
class OrderTrial(Trial):
    """A trial on an order. Before it runs, it gets its schedule or an obstacle."""

    source: OrderSource
    schedule: Schedule | None = None


@dataclass(frozen=True)
class EarlyStop:
    patience: int
    held_out: Ints  # positions among the training rows


@dataclass(eq=False)
class OrderRunner(Runner):
    """What a worker holds for the trials of one feature setting."""

    data: TrainingData
    learners: Sequence[Learner]
    scoring: OnAllRows
    scoring_spec: ScoringSpec
    seed: int
    domains: Domains | None  # of the training rows, if the steps bring those
    early_stop: EarlyStop | None
    _warm: set[int] = field(default_factory=set)

    def warm_up(self, trial: OrderTrial) -> None:
        position = trial.config.learner_index
        learner = self.learners[position]
        warm_up(learner, fits_features=bool(self.data.fitting))
        if learner.blueprint and position not in self._warm:  # compiles, and computes what all its trials share
            self._warm.add(position)
            every = self.scoring_spec.every
            n_rows = min(len(self.data.rows.y_train), 3 if isinstance(every, str) else 8 * every)
            start = TrainingSequence(np.arange(n_rows), np.array([n_rows]))
            train(learner, self.data, [Run(start, 0, every, is_stream=not self.scoring.has_steps)])

    def width(self, trial: OrderTrial) -> int:
        learner = self.learners[trial.config.learner_index]
        return 1 if trial.config.variant else learner.teacher.width(learner, self.data)

    def run(self, trial: OrderTrial) -> Rows:
        learner = self.learners[trial.config.learner_index]
        schedule = _schedule_of(trial)
        run = self._run_of(trial)
        if trial.config.variant == CONTROL:
            return self._rows(trial, self._control(learner, run, schedule.shuffle or 0))
        if trial.config.variant == EARLY_STOP:
            run = replace(run, sequence=self._stopped_early(learner, run, schedule.by_class))
        return self._rows(trial, train(learner, self.data, [run])[0])

    def run_together(self, trials: Sequence[OrderTrial]) -> list[Rows]:
        """They are of one configuration, which is no variant."""
        learner = self.learners[trials[0].config.learner_index]
        return list(map(self._rows, trials, train(learner, self.data, list(map(self._run_of, trials)))))

    def _rows(self, trial: OrderTrial, answers: Answers) -> Rows:
        rows = self.scoring.rows(answers, _schedule_of(trial))
        rows.model = answers.model
        return rows

    def _run_of(self, trial: OrderTrial) -> Run:
        schedule = _schedule_of(trial)
        seed = learner_seed(self.seed, trial.repeat)
        if isinstance(self.learners[trial.config.learner_index].teacher, ByOwnFunction):
            return schedule.run_of_function(seed, self.domains)
        return Run(
            schedule.sequence(self.data.rows.y_train, self.seed, self.domains),
            seed,
            every="step" if trial.order_source == RERUN and self.scoring.has_steps else self.scoring_spec.every,
            is_stream=schedule.by_class or not self.scoring.has_steps,
            keeps_class_scores=self.scoring_spec.task_aware,
            keeps_model=trial.keeps_model,
            tests_before_learning=self.scoring_spec.prequential,
        )

    @cached_property
    def _validation(self) -> TrainingData:
        assert self.early_stop is not None
        return self.data.tested_on(self.early_stop.held_out)

    def _stopped_early(self, learner: Learner, run: Run, by_class: bool) -> TrainingSequence:
        assert self.early_stop is not None
        trying = Run(
            run.sequence.without(self.early_stop.held_out),
            run.seed,
            is_stream=run.is_stream,
            early_stop_patience=self.early_stop.patience,
            early_stop_by_class=by_class,
        )
        return train(learner, self._validation, [trying])[0].sequence

    def _control(self, learner: Learner, run: Run, shuffle: int) -> Answers:
        """At each step, a fresh learner that is taught the rows so far in a random order."""
        step_ends = run.sequence.step_ends
        runs = []
        for step, end in enumerate(step_ends):
            rows = random_stream(self.seed, "control", shuffle, step).permutation(run.sequence.rows[:end])
            runs.append(replace(run, sequence=TrainingSequence.of_steps([rows]), every="step", is_stream=False))
        steps = train(learner, self.data, runs)
        return Answers(
            run.sequence,
            points=step_ends,
            hits=np.concatenate([each.hits for each in steps]),
            class_hits=np.concatenate([each.class_hits for each in steps]),
            timed_points=step_ends,
            seconds_per_row=[each.seconds_per_row[-1] for each in steps],
            at_step_ends=[given for each in steps for given in each.at_step_ends],
            class_scores=steps[-1].class_scores,
            model=steps[-1].model,
        )


def _schedule_of(trial: OrderTrial) -> Schedule:
    trial.raise_obstacle()
    assert trial.schedule is not None
    return trial.schedule
