"""RanPAC (McDonnell, Gong, Parvaneh, Abbasnejad and van den Hengel 2023): ridge regression on random ReLU features.

The authors choose the ridge anew for each task. Ours is a fixed share of a row's mean squared length, so the final
model ignores order unless the first task adapts a backbone. We keep the rows as well as their sums. While the rows
are fewer than the features, the dual form gives the same solution faster. It is solved again when the scaling changes.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from learners.arrays import Ints
from learners.networks.methods.frozen_features import OnFrozenFeatures

if TYPE_CHECKING:
    from torch import Tensor

    from learners.networks.network import Network
    from learners.networks.state import State, Task

_TINY = 1e-30  # for rows that are all zero


class RanPAC(OnFrozenFeatures):
    """In a spec, it is the type `ranpac`. It takes no gradient step unless it adapts a backbone.

    Parameters
    ----------
    n_random_features
        The number of random ReLU features.
    ridge
        The ridge, as a share of the rows' mean squared length in those features.
    learning_rate
        The head's learning rate while a backbone is adapted.
    """

    n_random_features: int = 10_000
    ridge: float = 0.3
    learning_rate: float = 1e-3  # of the first task's head

    def fit_classifier(self, network: Network, task: Task, state: State) -> None:
        import torch

        own = state.own
        n_rows = len(state.kept[0])
        if n_rows <= self.n_random_features:
            features, targets = map(torch.cat, zip(*self._blocks(network, task, state, state.kept[0]), strict=True))
            own.products = self._products(features, task, state)
            own.weights = features.T @ self._solved(own.products.clone(), targets, n_rows)
            return
        own.products = None
        has_sums = hasattr(own, "gram") and not task.features_have_changed
        if not has_sums:
            own.gram = state.taught.new_zeros((self.n_random_features,) * 2, dtype=torch.float64)
            own.sums = own.gram.new_zeros((self.n_random_features, state.taught.shape[1]))
        for features, targets in self._blocks(network, task, state, (task.rows if has_sums else state.kept)[0]):
            own.gram.addmm_(features.T, features)
            own.sums.addmm_(features.T, targets)
        own.weights = self._solved(own.gram.clone(), own.sums, n_rows)

    def classify(self, features: Tensor, state: State) -> Tensor:
        return self._random_features(features.double(), state) @ state.own.weights

    def _products(self, features: Tensor, task: Task, state: State) -> Tensor:
        """Of each kept row with each other. Those among earlier rows are known, unless their features have changed."""
        import torch

        is_new = np.isin(state.kept[0], task.rows[0])
        if not state.task or task.features_have_changed or len(state.own.products) != np.count_nonzero(~is_new):
            return features @ features.T
        old, new = (torch.from_numpy(np.flatnonzero(each)).to(features.device) for each in (~is_new, is_new))
        products = features.new_empty((len(features),) * 2)
        products[old[:, None], old] = state.own.products
        with_new = features @ features[new].T
        products[:, new] = with_new
        products[new] = with_new.T
        return products

    def _blocks(self, network: Network, task: Task, state: State, rows: Ints) -> Iterator[tuple[Tensor, Tensor]]:
        """Random features and one-hot targets."""
        for features, labels in self.kept_features(network, task, state, rows):
            targets = features.new_zeros((len(labels), state.taught.shape[1])).scatter_(1, labels[:, None], 1)
            yield self._random_features(features, state), targets

    def _random_features(self, inputs: Tensor, state: State) -> Tensor:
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
