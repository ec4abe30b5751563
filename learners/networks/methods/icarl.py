"""iCaRL (Rebuffi, Kolesnikov, Sperl and Lampert 2017): distil old classes, herd exemplars, predict their nearest mean.

The loss is a mean over rows and taught classes, as in the authors' code and that of Buzzega and colleagues (2020).
An old class that a task has rows of is learnt from its labels and herded anew, so that domains can be learnt too.
Class means are of the exemplars as they are, without their mirror images.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from learners.arrays import Floats, Ints
from learners.networks.alignment import product
from learners.networks.estimator import NeuralNetwork

if TYPE_CHECKING:
    from torch import Tensor

    from learners.networks.batches import Batch
    from learners.networks.network import Network
    from learners.networks.state import State, Task

_TINY = 1e-12


class ICaRL(NeuralNetwork):
    """In a spec, it is the type `icarl`.

    Parameters
    ----------
    replay
        The number of exemplars, which the taught classes share equally. It must be at least the number of classes.
    replay_per_class
        The exemplars of each class, in place of `replay`.
    """

    replay: int = 500
    replay_per_class: int | None = None

    needs_tasks = True
    ignored_parameters = ("outputs",)

    def refuse_size(self, n_classes: int, n_features: int) -> None:
        if self.replay < n_classes and not self.replay_per_class:
            raise ValueError(
                f"iCaRL needs at least one exemplar of each class, and replay = {self.replay} is too few for "
                f"{n_classes:,} classes."
            )

    def count_rows(self, n_new: int, n_earlier: int, n_classes: int) -> int:
        return n_new + min(n_earlier, self.replay_per_class * n_classes if self.replay_per_class else self.replay)

    def rows_to_learn(self, task: Task, state: State) -> list[Ints]:
        return [np.concatenate(rows) for rows in zip(task.rows, state.kept, strict=True)]

    def loss(self, network: Network, batch: Batch, state: State) -> Tensor:
        outputs = network(batch.x)
        targets = batch.one_hot(outputs.shape[2])
        if state.task:
            targets = targets.where(state.new[:, None, :], batch.sigmoid(state.own.previous(batch.x)))
        return batch.sigmoid_loss(outputs, targets, state.taught)

    def end_task(self, network: Network, task: Task, state: State) -> None:
        candidates = self.rows_to_learn(task, state)
        blocks = [_unit_features(network, batch.x) for batch in task.batches(candidates)]
        features = np.concatenate([block.cpu().double().numpy() for block in blocks], axis=1)
        means = np.zeros((len(candidates), features.shape[2], state.taught.shape[1]))
        for run, rows in enumerate(candidates):
            labels = task.labels(rows)
            classes = np.unique(labels)
            share = self.replay_per_class or self.replay // len(classes)
            kept = []
            for label in classes:
                own = np.flatnonzero(labels == label)
                own = own[_herded(features[run, own], share)] if own[0] < len(task.rows[run]) else own[:share]
                mean = features[run, own].mean(axis=0)
                means[run, :, label] = mean / max(float(np.linalg.norm(mean)), _TINY)
                kept.append(rows[own])
            state.kept[run] = np.concatenate(kept)
        state.own.means = blocks[0].new_tensor(means)
        state.own.previous = network.frozen()

    def scores(self, network: Network, x: Tensor, state: State) -> Tensor:
        return product(_unit_features(network, x), state.own.means)


def _unit_features(network: Network, x: Tensor) -> Tensor:
    features = network.features(x)
    return features / features.square().sum(2, keepdim=True).sqrt().clamp(min=_TINY)


def _herded(features: Floats, count: int) -> list[int]:
    """Take next the row that brings the mean of those taken nearest to the mean of all."""
    deviations = features - features.mean(axis=0)
    lengths = np.vecdot(deviations, deviations)
    total = np.zeros(features.shape[1])
    chosen = []
    for _ in range(min(count, len(features))):
        row = int((2 * (deviations @ total) + lengths).argmin())
        chosen.append(row)
        total += deviations[row]
        lengths[row] = np.inf
    return chosen
