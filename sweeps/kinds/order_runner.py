"""Runs one schedule: as it is, as its shuffled control, with early stopping, or through the user's own function."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from learners.curves import ScoredStream, Workload
from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import learner_seed, random_stream
from sweeps.common.metrics import TrialScores, measure
from sweeps.data import Domains
from sweeps.kinds.runner import Runner
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import NoOrderError, OrderSource
from sweeps.spec.model import EarlyStopSpec
from sweeps.store.trial import RERUN, Columns, Rows, Trial
from sweeps.training.early_stop import shortened
from sweeps.training.learner import Learner
from sweeps.training.own_training import own_rows
from sweeps.training.probes import Extras, Probe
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
    has_tasks: bool  # the steps bring new classes, and the metrics count taught classes only
    image_shape: tuple[int, ...] | None
    domains: Domains | None  # of the training rows, if the steps bring those
    extras: Extras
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
            seen = Observations(on_score=None if len(self.data.y_test) else lambda *_: None)
            with self._stream(trial, self.data, gap, seen) as stream:
                stream.advance(rows, np.arange(1, len(rows) + 1))

    def run(self, trial: OrderTrial) -> Rows:
        if trial.error:
            raise trial.error
        schedule, learner = trial.schedule, self.learners[trial.config.learner_index]
        if learner.capabilities.own_training:
            with learner.built(seed := learner_seed(self.seed, trial.repeat)) as training:
                rows, scores = own_rows(training(schedule.steps, seed), schedule.steps, self.classes)
        else:
            rows, scores = self._taught(trial)
        rows.trial |= measure(scores)
        if self.domains:
            rows.trial["domain_order"] = [self.domains.names[unit] for unit in schedule.units]
        elif self.has_tasks:
            rows.trial |= {"class_order": [self.classes[unit] for unit in schedule.units], "task_sizes": schedule.sizes}
        if trial.config.variant is None:
            rows.tables |= trial.tables or {}
        return rows

    def _taught(self, trial: OrderTrial) -> tuple[Rows, TrialScores]:
        schedule, variant, seen = trial.schedule, trial.config.variant, Observations()
        sequence = schedule.sequence(self.data.y_train, self.seed, self.margins, self.domains)
        probe = Probe(self.extras, self.data, step_of := schedule.step_of_unit())
        if variant == "early-stop":
            sequence = self._stopped_early(trial, sequence)
        if variant == "shuffled":
            hits = self._control(trial, sequence, seen, probe)
        else:
            hits = self._teach(trial, sequence, "step" if trial.order_source == RERUN else self.every, seen, probe)
        rows, scores = curve_rows(hits, sequence, self.data, self.classes, step_of if self.has_tasks else None)
        return rows, probe.completed(rows, scores)

    @contextmanager
    def _stream(self, trial: Trial, data: Workload, gap: float, seen: Observations) -> Iterator[ScoredStream]:
        learner, seed = self.learners[trial.config.learner_index], learner_seed(self.seed, trial.repeat)
        with learner.built(seed) as estimator:
            yield open_stream(learner, estimator, data, seed, gap, seen, self.image_shape)

    def _teach(
        self, trial: Trial, sequence: TrainingSequence, every: int | str, seen: Observations, probe: Probe
    ) -> Hits:
        def one_pass(data: Workload, points: Ints, *, watched: bool) -> Hits:
            seen.on_score = probe.watching(sequence, points) if watched else None
            with self._stream(trial, data, len(sequence.rows) / len(points), seen) as stream:
                return teach(stream, sequence, points)

        learner, data = self.learners[trial.config.learner_index], self.data
        points = scoring_points(sequence.step_ends, every, learner.batch_size)
        is_dense = learner.capabilities.compiled and len(points) > len(sequence.step_ends) and len(data.y_test)
        if not (self.extras and is_dense):
            return one_pass(data, points, watched=bool(self.extras))
        # Learning twice costs less than scoring the test rows at every point without the compiled stream.
        if self.extras.prequential:
            untested = Workload(data.X_train, data.y_train, data.X_test[:0], data.y_test[:0], data.n_classes)
            one_pass(untested, points, watched=True)
        else:
            one_pass(data, sequence.step_ends, watched=True)
        return one_pass(data, points, watched=False)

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

    def _control(self, trial: OrderTrial, sequence: TrainingSequence, seen: Observations, probe: Probe) -> Hits:
        """At each step, a fresh learner that is taught the rows so far in a random order."""
        steps = []
        for step, end in enumerate(sequence.step_ends):
            rows = random_stream(self.seed, "control", trial.schedule.shuffle or 0, step).permutation(
                sequence.rows[:end]
            )
            steps.append(self._teach(trial, TrainingSequence(rows, np.array([end])), "step", seen, probe))
        by_class = np.concatenate([hits.by_class for hits in steps])
        seconds = [hits.timings["seconds_per_sample"][-1] for hits in steps]
        timings = {"n_samples": sequence.step_ends, "seconds_per_sample": seconds}
        return Hits(sequence.step_ends, by_class.sum(axis=1), by_class, timings)
