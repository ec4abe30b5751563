"""Trains a group of runs of one network in lockstep, a whole step at a time."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from learners.networks import NeuralNetwork
from learners.networks.batches import Source
from learners.networks.estimator import seed_of
from learners.networks.loop import Lockstep
from learners.networks.methods.frozen_features import OnFrozenFeatures
from learners.networks.state import ROWS_PER_PASS
from sweeps.common.arrays import Ints
from sweeps.features.fitting.so_far import FeaturesSoFar
from sweeps.training.adapters.network_rows import DeviceData, Scaling
from sweeps.training.learner import Adapter, Learner
from sweeps.training.runs import Run, RunResult, TrainedModel, TrainingData

_DIVERGED = "Its scores are NaN, so its answers mean nothing. A network that diverges needs a lower learning rate."
_VALUES_PER_PASS = 2**19  # of one run's test rows


class LockstepAdapter(Adapter):
    """`NetworkAdapter` starts it, for runs that have the same number of steps."""

    @classmethod
    def suits(cls, estimator: Any) -> bool:
        return isinstance(estimator, NeuralNetwork)

    def __init__(self, learner: Learner, estimator: NeuralNetwork, data: TrainingData, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._data = data
        self._estimator = estimator
        self._rows_per_pass = int(np.clip(_VALUES_PER_PASS // data.X_train.shape[1], 32, ROWS_PER_PASS))
        has_own_seed = learner.builder.prototype.random_state is not None
        seeds = [seed_of(estimator.random_state if has_own_seed else run.seed) for run in runs]
        self._lockstep = Lockstep(estimator, seeds, data.n_features, data.n_classes)
        self._so_far: list[FeaturesSoFar] = []
        if data.fitting:
            self._so_far = [FeaturesSoFar(data.fitting, data.X_train, run.sequence.step_ends.tolist()) for run in runs]
        self._scaling: Scaling | None = None
        self._class_scores: np.ndarray | None = None  # at the latest prediction, if a run wants them
        self._frozen_features: Tensor | None = None  # of the test rows, from a network that trains no more

    @cached_property
    def _on_device(self) -> DeviceData:
        return DeviceData.of(self._data, self._lockstep.device)

    def __getstate__(self) -> dict[str, Any]:
        """The data's tensors are made again on demand, and the next step has class scores of its own."""
        return {name: value for name, value in vars(self).items() if name != "_on_device"} | {"_class_scores": None}

    def begin_step(self, rows: Sequence[Ints]) -> None:
        if self._so_far:
            for so_far, own in zip(self._so_far, rows, strict=True):
                so_far.add(own)
            self._scaling = Scaling.of([so_far.present() for so_far in self._so_far], self._lockstep.device)

    def learn(self, rows: Sequence[Ints]) -> None:
        features = partial(self._on_device.training_rows.features, self._scaling)
        self._lockstep.learn(Source(features, self._on_device.labels, self._scaling), rows)

    def predict(self) -> Ints:
        rows = self._rows_to_predict()
        predictions = np.full((len(self._runs), len(self._data.y_test)), -1, np.int64)
        if not len(rows):
            return predictions
        keeps_scores = any(run.keeps_class_scores for run in self._runs)
        untaught = ~self._lockstep.state.taught[:, None, :]
        answers: list[Tensor] = []
        scores: list[Tensor] = []
        is_lost: list[Tensor] = []
        for block in self._scores(torch.from_numpy(rows).to(self._lockstep.device)):
            block = block.masked_fill(untaught, -torch.inf)
            best, classes = block.max(2)
            answers.append(classes.to(torch.int16))
            is_lost.append(best.isnan().all(1))
            if keeps_scores:
                scores.append(block)
        if torch.stack(is_lost).all(0).any():
            raise ValueError(_DIVERGED)
        if scores:
            self._class_scores = torch.cat(scores, 1).cpu().double().numpy()
        predictions[:, rows] = torch.cat(answers, 1).cpu().numpy()
        return predictions

    def _rows_to_predict(self) -> Ints:
        """Before its last step, a class order counts the test rows of taught classes alone. A module skips the rest."""
        run, state = self._runs[0], self._lockstep.state
        brings_classes = len(run.units) > 0 and self._data.unit_of_row is None
        is_dear = not self._estimator.is_perceptron and not isinstance(self._estimator, OnFrozenFeatures)
        if is_dear and brings_classes and state.task < len(run.sequence.step_ends):
            return np.flatnonzero(state.taught[0].cpu().numpy()[self._data.y_test])
        return np.arange(len(self._data.y_test))

    def _scores(self, rows: Tensor) -> Iterator[Tensor]:
        """For these test rows, a block at a time. A frozen network is run on them once."""
        method, lockstep = self._estimator, self._lockstep
        inputs = (
            self._on_device.test_rows.features(self._scaling, block.expand(len(self._runs), -1))
            for block in rows.split(self._rows_per_pass)
        )
        if not isinstance(method, OnFrozenFeatures) or method.is_perceptron or self._scaling:
            return map(lockstep.scores, inputs)
        if self._frozen_features is None:
            with torch.no_grad():
                self._frozen_features = torch.cat([method.features(lockstep.network, x) for x in inputs])
        return (method.classify(block, lockstep.state)[None] for block in self._frozen_features.split(ROWS_PER_PASS))

    def add_to(self, results: Sequence[RunResult]) -> None:
        if self._class_scores is not None:
            for result, scores in zip(results, self._class_scores, strict=True):
                result.class_scores = scores
        if self._runs[0].keeps_model:
            [only] = results
            only.model = self._trained_model()

    def runs_at_work(self) -> list[bool]:
        return self._lockstep.at_work.tolist()

    def _trained_model(self) -> TrainedModel:
        prepare = self._so_far[0].present() if self._so_far else np.array
        in_use = self._lockstep.rows_in_use()
        method = self._estimator
        method.go_on_from(self._lockstep, prepare(self._data.X_train[in_use]), self._data.y_train[in_use])
        return TrainedModel(method, prepare, method.predict)
