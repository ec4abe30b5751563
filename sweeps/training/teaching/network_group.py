"""Teaches a group of runs of one network in lockstep, step by step, and scores each at the ends of its steps."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from learners.networks import NeuralNetwork
from learners.networks.batches import Source
from learners.networks.estimator import seed_of
from learners.networks.loop import Lockstep
from learners.networks.state import ROWS_PER_PASS
from sweeps.common.arrays import Ints
from sweeps.common.logbook import Recording
from sweeps.features.fitting.so_far import FeaturesSoFar
from sweeps.training.learner import Learner
from sweeps.training.runs import Answers, Run, TaughtModel, TrainingData
from sweeps.training.teaching.network_rows import DeviceRows, Scaling
from sweeps.training.teaching.replay import BalancedBuffer

_DIVERGED = "Its scores are NaN, so its answers mean nothing. A network that diverges needs a lower learning rate."
_VALUES_PER_PASS = 2**19  # of one run's test rows


class NetworkGroup:
    """Its runs have the same number of steps."""

    def __init__(self, learner: Learner, method: NeuralNetwork, data: TrainingData, runs: Sequence[Run]) -> None:
        rows = data.rows
        self._runs = runs
        self._rows = rows
        self._y_test = rows.y_test
        self._n_classes = rows.n_classes
        n_features = data.fitting.n_features if data.fitting else rows.X_train.shape[1]
        self._rows_per_pass = int(np.clip(_VALUES_PER_PASS // rows.X_train.shape[1], 32, ROWS_PER_PASS))
        has_own_seed = learner.builder.prototype.random_state is not None
        seeds = [seed_of(method.random_state if has_own_seed else run.seed) for run in runs]
        self.lockstep = Lockstep(method, seeds, n_features, rows.n_classes)
        uploaded: dict[int, Tensor] = {}
        self._training_rows = DeviceRows(rows.X_train, self.lockstep.device, uploaded)
        self._test_rows = DeviceRows(rows.X_test, self.lockstep.device, uploaded)
        self._labels = torch.tensor(rows.y_train, device=self.lockstep.device)
        self._so_far: list[FeaturesSoFar] = []
        if data.fitting:
            self._so_far = [FeaturesSoFar(data.fitting, rows.X_train, run.sequence.step_ends.tolist()) for run in runs]
        self._buffers = [BalancedBuffer(rows.y_train, learner.replay, run.seed) for run in runs if learner.replay]

    def teach(self, logged: Recording) -> list[Answers]:
        runs = self._runs
        logged.runs_at_work = lambda: self.lockstep.at_work.tolist()
        answers = [Answers(run.sequence, run.sequence.step_ends, timed_points=run.sequence.step_ends) for run in runs]
        steps = zip(*(np.split(run.sequence.rows, run.sequence.step_ends[:-1]) for run in runs), strict=True)
        for rows in steps:
            start = time.perf_counter()
            scaling = self._learn(rows)
            given, scores = self._test(partial(self._test_rows.features, scaling))
            seconds = (time.perf_counter() - start) / len(runs)
            for position, each in enumerate(answers):
                each.at_step_ends.append(given[position])
                each.seconds_per_row.append(seconds / max(1, len(rows[position])))
                each.class_scores = None if scores is None else scores[position]
        for each, logbook in zip(answers, logged.logbooks, strict=True):
            self._count_hits(each)
            each.logbook = logbook
        if any(run.keeps_model for run in runs):
            [only] = answers
            only.model = self._taught_model()
        return answers

    def _taught_model(self) -> TaughtModel:
        prepare = self._so_far[0].present() if self._so_far else np.array
        in_use = self.lockstep.rows_in_use()
        method = self.lockstep.method
        method.go_on_from(self.lockstep, prepare(self._rows.X_train[in_use]), self._rows.y_train[in_use])
        return TaughtModel(method, prepare, method.predict)

    def _learn(self, rows: Sequence[Ints]) -> Scaling | None:
        scaling = None
        if self._so_far:
            for so_far, own in zip(self._so_far, rows, strict=True):
                so_far.add(own)
            scaling = Scaling.of([so_far.present() for so_far in self._so_far], self.lockstep.device)
        if self._buffers:
            rows = [buffer.with_replayed(own) for buffer, own in zip(self._buffers, rows, strict=True)]
        source = Source(partial(self._training_rows.features, scaling), self._labels, scaling)
        self.lockstep.learn(source, rows)
        return scaling

    def _test(self, features: Callable[[Tensor], Tensor]) -> tuple[np.ndarray, np.ndarray | None]:
        """Each run's answers, and its scores if they are wanted."""
        keeps_scores = any(run.keeps_class_scores for run in self._runs)
        untaught = ~self.lockstep.state.taught[:, None, :]
        answers, scores, is_lost = [], [], []
        for rows in torch.arange(len(self._y_test), device=self.lockstep.device).split(self._rows_per_pass):
            block = self.lockstep.scores(features(rows.expand(len(self._runs), -1))).masked_fill(untaught, -torch.inf)
            best, classes = block.max(2)
            answers.append(classes.to(torch.int16))
            is_lost.append(best.isnan().all(1))
            if keeps_scores:
                scores.append(block)
        if len(self._y_test) and torch.stack(is_lost).all(0).any():
            raise ValueError(_DIVERGED)
        return torch.cat(answers, 1).cpu().numpy(), torch.cat(scores, 1).cpu().double().numpy() if scores else None

    def _count_hits(self, answers: Answers) -> None:
        is_right = np.array(answers.at_step_ends) == self._y_test
        answers.class_hits = np.array([np.bincount(self._y_test[step], minlength=self._n_classes) for step in is_right])
        answers.hits = is_right.sum(axis=1)
        answers.times_right = is_right.sum(axis=0)
