"""Trains a group of runs of one network in lockstep, a step or a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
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
from sweeps.features.fitting.transform import Transform
from sweeps.training.adapters.network_rows import DeviceData, Scaling
from sweeps.training.adapters.run_features import RunFeatures
from sweeps.training.learner import Adapter, Learner
from sweeps.training.runs import Run, RunResult, TrainedModel, TrainingData

_DIVERGED = "Its scores are NaN, so its answers mean nothing. A network that diverges needs a lower learning rate."
_VALUES_PER_PASS = 2**19  # of one run's test rows
_ROWS_PER_PASS_ON_CPU = 128  # with more, a group's values fall out of the caches


class LockstepAdapter(Adapter):
    """`NetworkAdapter` starts it, for runs that have the same number of steps or the same batches."""

    @classmethod
    def suits(cls, estimator: Any) -> bool:
        return isinstance(estimator, NeuralNetwork)

    def __init__(self, learner: Learner, estimator: NeuralNetwork, data: TrainingData, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._data = data
        self._estimator = estimator
        has_own_seed = learner.builder.prototype.random_state is not None
        seeds = [seed_of(estimator.random_state if has_own_seed else run.seed) for run in runs]
        self._lockstep = Lockstep(estimator, seeds, data.n_features, data.n_classes)
        most_rows = _ROWS_PER_PASS_ON_CPU if self._lockstep.device.type == "cpu" else ROWS_PER_PASS
        self._rows_per_pass = int(np.clip(_VALUES_PER_PASS // data.X_train.shape[1], 32, most_rows))
        self._batch_size = learner.batch_size and learner.batch_size * learner.rows_per_sample
        self._features = [RunFeatures(data, run, learner.rows_per_sample) for run in runs if data.fitting]
        self._n_steps = 0  # that have begun
        self._class_scores: np.ndarray | None = None  # at the latest prediction, if a run wants them
        self._frozen_features: Tensor | None = None  # of the test rows, from a network that trains no more

    @cached_property
    def _on_device(self) -> DeviceData:
        return DeviceData.of(self._data, self._lockstep.device)

    def __getstate__(self) -> dict[str, Any]:
        """The data's tensors are made again on demand, and the next step has class scores of its own."""
        return {name: value for name, value in vars(self).items() if name != "_on_device"} | {"_class_scores": None}

    def begin_step(self, rows: Sequence[Ints]) -> None:
        self._n_steps += 1
        for features, own in zip(self._features, rows, strict=False):
            features.begin_step(own)

    def learn(self, rows: Sequence[Ints]) -> None:
        size = self._batch_size
        batches = [[own[at : at + size] for own in rows] for at in range(0, len(rows[0]), size)] if size else [rows]
        for batch in batches:
            for features, own in zip(self._features, batch, strict=False):
                features.note(own)
            scaling = self._scaling(FeaturesSoFar.present)
            of_rows = partial(self._on_device.training_rows.features, scaling)
            self._lockstep.learn(Source(of_rows, self._on_device.labels, scaling), batch)

    def is_wrong(self, rows: Sequence[Ints]) -> list[np.ndarray]:
        numbers = torch.from_numpy(np.array(rows)).to(self._lockstep.device)
        features = partial(self._on_device.training_rows.features, self._scaling(FeaturesSoFar.present))
        scores = [self._lockstep.scores(features(block)) for block in numbers.split(self._rows_per_pass, 1)]
        answers = self._among_taught(torch.cat(scores, 1)).argmax(2)
        return list((answers != self._on_device.labels[numbers]).cpu().numpy())

    def predict(self) -> Ints:
        rows = self._rows_to_predict()
        predictions = np.full((len(self._runs), len(self._data.y_test)), -1, np.int64)
        if not len(rows):
            return predictions
        keeps_scores = any(run.keeps_class_scores for run in self._runs)
        answers: list[Tensor] = []
        scores: list[Tensor] = []
        is_lost: list[Tensor] = []
        for block in map(self._among_taught, self._scores(torch.from_numpy(rows).to(self._lockstep.device))):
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
        if is_dear and brings_classes and not run.early_stop_patience and self._n_steps < len(run.sequence.step_ends):
            return np.flatnonzero(state.taught[0].cpu().numpy()[self._data.y_test])
        return np.arange(len(self._data.y_test))

    def _scores(self, rows: Tensor) -> Iterator[Tensor]:
        """For these test rows, a block at a time. A frozen network is run on them once."""
        method, lockstep = self._estimator, self._lockstep
        scaling = self._scaling(FeaturesSoFar.for_scores)
        test_rows = self._on_device.test_rows
        blocks = rows[None].split(self._rows_per_pass, 1)
        inputs = (test_rows.features(scaling, block).expand(len(self._runs), -1, -1) for block in blocks)
        if not isinstance(method, OnFrozenFeatures) or method.is_perceptron or scaling:
            return map(lockstep.scores, inputs)
        if self._frozen_features is None:
            with torch.no_grad():
                self._frozen_features = torch.cat([method.features(lockstep.network, x) for x in inputs])
        return (method.classify(block, lockstep.state)[None] for block in self._frozen_features.split(ROWS_PER_PASS))

    def _among_taught(self, scores: Tensor) -> Tensor:
        return scores.masked_fill(~self._lockstep.state.taught[:, None, :], -torch.inf)

    def _scaling(self, transform_of: Callable[[FeaturesSoFar], Transform]) -> Scaling | None:
        """Each run's, where features are fitted on its rows so far."""
        transforms = [transform_of(each.so_far) for each in self._features if each.so_far]
        return Scaling.of(transforms, self._lockstep.device) if transforms else None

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
        prepare = self._features[0].present() if self._features else np.array
        in_use = self._lockstep.rows_in_use()
        method = self._estimator
        method.go_on_from(self._lockstep, prepare(self._data.X_train[in_use]), self._data.y_train[in_use])
        return TrainedModel(method, prepare, method.predict)
