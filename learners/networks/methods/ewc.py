"""Online elastic weight consolidation (Schwarz and colleagues 2018, after Kirkpatrick and colleagues 2017).

Weights are held near their values at the last task's end, each as firmly as earlier tasks needed it. As in the code of
Buzzega and colleagues (2020), that importance is the Fisher information's term for each row's own label: the squared
gradient times the label's probability. The penalty has no factor of one half.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from learners.networks.estimator import NeuralNetwork

if TYPE_CHECKING:
    from torch import Tensor

    from learners.networks.batches import Batch
    from learners.networks.network import Network
    from learners.networks.state import State, Task


class OnlineEWC(NeuralNetwork):
    """In a spec, it is the type `ewc`.

    Parameters
    ----------
    alpha
        The weight of the penalty, the paper's λ.
    gamma
        The factor by which earlier importances fade at each task's end.
    """

    alpha: float = 10.0
    gamma: float = 1.0

    needs_tasks = True

    def loss(self, network: Network, batch: Batch, state: State) -> Tensor:
        loss = batch.cross_entropy(network(batch.x))
        if state.task:
            for weight, anchor, importance in zip(
                network.weights(), state.own.anchors, state.own.importances, strict=True
            ):
                loss = loss + self.alpha * (importance * (weight - anchor).square()).reshape(len(loss), -1).sum(1)
        return loss

    def end_task(self, network: Network, task: Task, state: State) -> None:
        importances = network.squared_gradients(task.batches(), by_likelihood=True)
        if state.task:
            importances = [new + self.gamma * old for new, old in zip(importances, state.own.importances, strict=True)]
        state.own.importances = importances
        state.own.anchors = [weight.clone() for weight in network.weights()]
