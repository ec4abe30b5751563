"""FeCAM (Goswami, Liu, Twardowski and van de Weijer 2023): the class at the least Mahalanobis distance wins.

Each class has a covariance of its own, which is shrunk and then scaled to a correlation matrix. The authors have two
shrinkage weights, which they set equal; we have one. We leave out their Tukey transform, which needs features that are
not negative, and do not scale features to unit length.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from learners.networks.methods.frozen_features import OnFrozenFeatures

if TYPE_CHECKING:
    from torch import Tensor

    from learners.networks.network import Network
    from learners.networks.state import State, Task

_MOST_VALUES = 2**29  # of all classes' matrices together: 2 GB
_JITTER = 1e-6  # on a correlation matrix's diagonal, for classes whose rows span too little even after shrinking


class FeCAM(OnFrozenFeatures):
    """In a spec, it is the type `fecam`. It takes no gradient step unless it adapts a backbone.

    Classes × features² may be at most 537 million.

    Parameters
    ----------
    shrinkage
        This multiple of a covariance's mean diagonal entry is added to its diagonal. The other entries are treated
        likewise.
    """

    shrinkage: float = 1.0

    def refuse_size(self, n_classes: int, n_features: int) -> None:
        if n_classes * n_features**2 > _MOST_VALUES:
            raise ValueError(
                f"FeCAM keeps a matrix of {n_features:,} × {n_features:,} numbers for each of {n_classes:,} classes, "
                f"and its limit is {_MOST_VALUES:,} numbers. Give it fewer features, as with features.pca."
            )

    def fit_classifier(self, network: Network, task: Task, state: State) -> None:
        if not state.task:
            state.own.classes = {}
        for label, features in self.changed_classes(network, task, state):
            mean = features.mean(0)
            state.own.classes[label] = mean.float(), self._whitening(features - mean).float()

    def classify(self, features: Tensor, state: State) -> Tensor:
        scores = features.new_zeros((len(features), state.taught.shape[1]))
        for label, (mean, whitening) in state.own.classes.items():
            scores[:, label] = -((features - mean) @ whitening).square_().sum(1)
        return scores

    def _whitening(self, deviations: Tensor) -> Tensor:
        """The matrix after which a deviation's squared length is its squared Mahalanobis distance."""
        import torch

        scatter = deviations.T @ deviations  # its scale drops out of the correlations
        size = len(scatter)
        identity = torch.eye(size, dtype=scatter.dtype, device=scatter.device)
        on_diagonal = scatter.trace() / size
        if not on_diagonal:  # a lone row
            return identity
        off_diagonal = (scatter.sum() - scatter.trace()) / max(1, size * (size - 1))
        shrunk = scatter + self.shrinkage * (on_diagonal * identity + off_diagonal * (1 - identity))
        spreads = shrunk.diagonal().sqrt()
        factor = torch.linalg.cholesky(shrunk / spreads / spreads[:, None] + _JITTER * identity)
        return torch.linalg.solve_triangular(factor, identity, upper=False).T.contiguous()
