"""Runs one schedule: as it is, as its shuffled control, or with early stopping."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from learners.curves import ScoredStream, Workload
from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import learner_seed, random_stream
from sweeps.kinds.runner import Runner
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import NoOrderError, OrderSource
from sweeps.spec.model import EarlyStopSpec
from sweeps.store.trial import Columns, Rows, Trial
from sweeps.training.early_stop import shortened
from sweeps.training.learner import Learner
from sweeps.training.scoring import Hits, TrainingSequence, curve_rows, scoring_points, teach
from sweeps.training.streams import Observations, open_stream

_UNRESOLVED = Schedule(())


@dataclass(frozen=True, slots=True)
class OrderTrial(Trial):
    """A trial on an order. Its schedule, and its source's rows on how that was found, are filled in before it runs."""

    source: OrderSource
    schedule: Schedule = _UNRESOLVED
    tables: Mapping[str, Columns] | None = None
    error: NoOrderError | None = None


@dataclass(eq=False)
class OrderRunner(Runner):
    """What a worker holds for the trials of one feature setting."""

    data: Workload
    classes: Sequence[str]
    learners: Sequence[Learner]
    seed: int
    every: int | str
    has_tasks: bool  # the steps are tasks, and the metrics count taught classes only
    image_shape: tuple[int, ...] | None
    margins: Floats | None = None
    early_stop: tuple[EarlyStopSpec, Ints] | None = None  # with the held-out positions among the training rows
    _warm: set[int] = field(default_factory=set)

    def warm_up(self, trial: OrderTrial) -> None:
        position, labels = trial.config.learner_index, self.data.y_train
        self.learners[position].warm_up()
        if position not in self._warm and self.learners[position].capabilities.compiled:
            self._warm.add(position)
            rows = np.unique(labels, return_index=True)[1][:3]
            gap = len(labels) if isinstance(self.every, str) else self.every
            with self._stream(trial, self.data, gap, Observations()) as stream:
                stream.advance(rows, np.arange(1, len(rows) + 1))

    def run(self, trial: OrderTrial) -> Rows:
        if trial.error:
            raise trial.error
        schedule, variant, seen = trial.schedule, trial.config.variant, Observations()
        sequence = schedule.sequence(self.data.y_train, self.seed, self.margins)
        if variant == "early-stop":
            sequence = self._stopped_early(trial, sequence)
        if variant == "shuffled":
            hits = self._control(trial, sequence, seen)
        else:
            hits = self._teach(trial, sequence, self.every, seen)
        rows = curve_rows(hits, sequence, self.data, self.classes, schedule.step_of_unit() if self.has_tasks else None)
        rows.trial["message"] = seen.warning
        if self.has_tasks:
            rows.trial |= {"class_order": [self.classes[unit] for unit in schedule.units], "task_sizes": schedule.sizes}
        if variant is None:
            rows.tables |= trial.tables or {}
        return rows

    @contextmanager
    def _stream(self, trial: Trial, data: Workload, gap: float, seen: Observations) -> Iterator[ScoredStream]:
        learner, seed = self.learners[trial.config.learner_index], learner_seed(self.seed, trial.repeat)
        with learner.built(seed) as estimator:
            yield open_stream(learner, estimator, data, seed, gap, seen, self.image_shape)

    def _teach(self, trial: Trial, sequence: TrainingSequence, every: int | str, seen: Observations) -> Hits:
        points = scoring_points(sequence.step_ends, every, self.learners[trial.config.learner_index].batch_size)
        with self._stream(trial, self.data, len(sequence.rows) / len(points), seen) as stream:
            return teach(stream, sequence, points)

    @cached_property
    def _validation(self) -> Workload:
        assert self.early_stop is not None
        X, y, held = self.data.X_train, self.data.y_train, self.early_stop[1]
        return Workload(X, y, X[held], y[held], len(self.classes))

    def _stopped_early(self, trial: OrderTrial, sequence: TrainingSequence) -> TrainingSequence:
        assert self.early_stop is not None
        spec, held_out = self.early_stop
        by_class = trial.schedule.within_step.by_class
        with self._stream(trial, self._validation, 1, Observations()) as judge:
            return shortened(judge, sequence.without(held_out), self.data.y_train, spec.patience, by_class=by_class)

    def _control(self, trial: OrderTrial, sequence: TrainingSequence, seen: Observations) -> Hits:
        """At each step, a fresh learner that is taught the rows so far in a random order."""
        steps = []
        for step, end in enumerate(sequence.step_ends):
            rows = random_stream(self.seed, "control", trial.schedule.shuffle, step).permutation(sequence.rows[:end])
            steps.append(self._teach(trial, TrainingSequence(rows, np.array([end])), "step", seen))
        by_class = np.concatenate([hits.by_class for hits in steps])
        seconds = [hits.timings["seconds_per_sample"][-1] for hits in steps]
        timings = {"n_samples": sequence.step_ends, "seconds_per_sample": seconds}
        return Hits(sequence.step_ends, by_class.sum(axis=1), by_class, timings)
