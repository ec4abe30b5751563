"""Learning without forgetting (Li and Hoiem 2016): distil the previous model's outputs on the new rows.

We leave out the warm-up of the new outputs. The distillation is not multiplied by the square of the temperature.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from learners.networks.estimator import NeuralNetwork

if TYPE_CHECKING:
    from torch import Tensor

    from learners.networks.batches import Batch
    from learners.networks.network import Network
    from learners.networks.state import State, Task


class LwF(NeuralNetwork):
    """In a spec, it is the type `lwf`.

    Parameters
    ----------
    alpha
        The weight of the distillation loss.
    temperature
        The temperature that softens both models' outputs.
    """

    alpha: float = 1.0
    temperature: float = 2.0

    needs_tasks = True

    def loss(self, network: Network, batch: Batch, state: State) -> Tensor:
        outputs = network(batch.x)
        loss = batch.cross_entropy(outputs)
        if not state.task:
            return loss
        return loss + self.alpha * batch.distillation(outputs, state.own.previous(batch.x), state.old, self.temperature)

    def end_task(self, network: Network, task: Task, state: State) -> None:
        state.own.previous = network.frozen()
