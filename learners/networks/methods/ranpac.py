"""RanPAC (McDonnell, Gong, Parvaneh, Abbasnejad and van den Hengel 2023): ridge regression on random ReLU features.

It takes the rows as they are, or the features of a frozen `module`; nothing is adapted to the first task. The authors
choose the ridge anew for each task. Ours is a fixed share of a row's mean squared length, so the final model ignores
order. The authors keep only sums, and we keep the rows too: while those are fewer than the features, the same solution
comes quicker from their own products, and it is made anew whenever they are scaled anew.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from learners.arrays import Ints
from learners.networks.estimator import NeuralNetwork

if TYPE_CHECKING:
    from torch import Tensor

    from learners.networks.network import Network
    from learners.networks.state import State, Task

_TINY = 1e-30  # for rows that are all zero


class RanPAC(NeuralNetwork):
    """It has `n_random_features`, and takes no gradient step."""

    n_random_features: int = 10_000
    ridge: float = 0.3
    learning_rate: float = 1e-3  # ignored. It is fixed here, so that the other methods' default stays out of its ids

    trains_together = False
    fewest_updates = 0
    ignored_parameters = (
        *("hidden", "backbone", "width", "augment", "outputs"),
        *("epochs", "updates", "minibatch", "optimizer", "learning_rate", "momentum", "weight_decay", "schedule"),
    )

    def count_rows(self, n_new: int, n_earlier: int) -> int:
        return 0

    def rows_to_learn(self, task: Task, state: State) -> list[Ints]:
        state.kept = [np.union1d(state.kept[0], task.rows[0])]
        return []

    def end_task(self, network: Network, task: Task, state: State) -> None:
        import torch

        own = state.own
        n_rows = len(state.kept[0])
        if n_rows <= self.n_random_features:
            features, targets = map(torch.cat, zip(*self._blocks(network, task, state, state.kept), strict=True))
            own.weights = features.T @ self._solved(features @ features.T, targets, n_rows)
            return
        has_sums = hasattr(own, "gram") and not task.features_have_changed
        if not has_sums:
            own.gram = state.taught.new_zeros((self.n_random_features,) * 2, dtype=torch.float64)
            own.sums = own.gram.new_zeros((self.n_random_features, state.taught.shape[1]))
        for features, targets in self._blocks(network, task, state, task.rows if has_sums else state.kept):
            own.gram.addmm_(features.T, features)
            own.sums.addmm_(features.T, targets)
        own.weights = self._solved(own.gram.clone(), own.sums, n_rows)

    def scores(self, network: Network, x: Tensor, state: State) -> Tensor:
        return (self._random_features(network, x, state) @ state.own.weights)[None]

    def _blocks(
        self, network: Network, task: Task, state: State, rows: Sequence[Ints]
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Features and one-hot targets."""
        for batch in task.batches(rows):
            is_row = batch.counts[0] > 0
            targets = batch.one_hot(state.taught.shape[1])[0, is_row].double()
            yield self._random_features(network, batch.x[:, is_row], state), targets

    def _random_features(self, network: Network, x: Tensor, state: State) -> Tensor:
        inputs = (x if self.is_perceptron else network.features(x))[0].double()
        if not hasattr(state.own, "projection"):
            state.own.projection = inputs.new_tensor(
                state.randoms[0].normal(size=(inputs.shape[1], self.n_random_features))
            )
        return (inputs @ state.own.projection).relu_()

    def _solved(self, products: Tensor, targets: Tensor, n_rows: int) -> Tensor:
        """It changes `products`."""
        import torch

        products.diagonal().add_(self.ridge * products.trace() / n_rows + _TINY)
        return torch.cholesky_solve(targets, torch.linalg.cholesky(products))
