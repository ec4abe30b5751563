"""The nearest class mean, on a pretrained backbone that the first task may adapt (Zhou, Ye, Zhan and Liu 2023).

The distance is Euclidean, as for `NearestClassMean`, where the authors take the cosine.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from learners.networks.methods.frozen_features import OnFrozenFeatures

if TYPE_CHECKING:
    from torch import Tensor

    from learners.networks.network import Network
    from learners.networks.state import State, Task


class BackboneNearestMean(OnFrozenFeatures):
    """In a spec, it is the type `nearest-mean` with the parameter `backbone`."""

    def fit_classifier(self, network: Network, task: Task, state: State) -> None:
        for label, features in self.changed_classes(network, task, state):
            if not hasattr(state.own, "means"):
                state.own.means = features.new_zeros((state.taught.shape[1], features.shape[1]))
            state.own.means[label] = features.mean(0)

    def classify(self, features: Tensor, state: State) -> Tensor:
        means = state.own.means
        return features.double() @ means.T - means.square().sum(1) / 2
