"""What the methods share that classify fixed features in closed form: the rows as they are, or a frozen network's.

A pretrained backbone that is set to train is fine-tuned on the first task alone, under a linear head that is then
dropped (Zhou, Ye, Zhan and Liu 2023). The first task then decides the features, so order matters. Their method also
keeps the features from before the fine-tuning, beside the new ones; we do not.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from learners.arrays import Ints
from learners.networks.estimator import NeuralNetwork

if TYPE_CHECKING:
    from torch import Tensor

    from learners.networks.network import Network
    from learners.networks.state import State, Task

_OF_TRAINING = (
    *("augment", "outputs", "epochs", "updates", "minibatch", "schedule"),
    *("optimizer", "learning_rate", "backbone_learning_rate", "momentum", "weight_decay"),
)


class OnFrozenFeatures(NeuralNetwork):
    """A subclass gives `fit_classifier` and `classify`. All rows are kept, since their scale may change."""

    trains_together = False

    def fit_classifier(self, network: Network, task: Task, state: State) -> None:
        """At a task's end. `kept_features` gives what it is fitted on."""
        raise NotImplementedError

    def classify(self, features: Tensor, state: State) -> Tensor:
        """From (rows, features) to (rows, outputs)."""
        raise NotImplementedError

    @property
    def ignored_parameters(self) -> tuple[str, ...]:  # type: ignore[override]
        of_network = ("hidden", "width") if self.is_pretrained else ("hidden", "width", "backbone")
        return of_network if self.tunes_backbone else (*of_network, *_OF_TRAINING)

    @property
    def needs_tasks(self) -> bool:  # type: ignore[override]
        return self.tunes_backbone

    def trains_on_task(self, number: int) -> bool:
        return self.tunes_backbone and number == 0

    def end_task(self, network: Network, task: Task, state: State) -> None:
        import torch

        rows, first_places = np.unique(np.concatenate([state.kept[0], task.rows[0]]), return_index=True)
        if not (self.is_perceptron or task.features_have_changed):  # then no row passes through the network again
            new = [self.features(network, batch.x) for batch in task.batches()]
            features = torch.cat([state.own.features, *new] if state.task else new)
            state.own.features = features[torch.from_numpy(first_places).to(features.device)]
        state.kept = [rows]
        self.fit_classifier(network, task, state)

    def scores(self, network: Network, x: Tensor, state: State) -> Tensor:
        return self.classify(self.features(network, x), state)[None]

    def features(self, network: Network, x: Tensor) -> Tensor:
        """(rows, features). They stay the same from the first task's end."""
        return (x if self.is_perceptron else network.features(x))[0]

    def kept_features(self, network: Network, task: Task, state: State, rows: Ints) -> Iterator[tuple[Tensor, Tensor]]:
        """The features of these rows, in 64 bits, and their labels, a block at a time."""
        for batch in task.batches([rows]):
            is_row = batch.counts[0] > 0
            if hasattr(state.own, "features"):
                features = state.own.features[np.searchsorted(state.kept[0], batch.rows[0].cpu().numpy())]
            else:
                features = self.features(network, batch.x)
            yield features[is_row].double(), batch.y[0, is_row]

    def changed_classes(self, network: Network, task: Task, state: State) -> Iterator[tuple[int, Tensor]]:
        """Each class that has new rows or new features, with the features of all its rows so far."""
        import torch

        labels = task.labels(state.kept[0])
        for label in np.unique(labels if task.features_have_changed else task.labels(task.rows[0])).tolist():
            blocks = self.kept_features(network, task, state, state.kept[0][labels == label])
            yield label, torch.cat([features for features, _ in blocks])
