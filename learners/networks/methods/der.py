"""Dark experience replay, DER++ (Buzzega, Boschini, Porrello, Abati and Calderara 2020).

The reservoir keeps each row with the outputs that the network gave it. All three batches go through the network
together, which shows only in batch normalisation.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from learners.networks.methods.er import ExperienceReplay

if TYPE_CHECKING:
    from torch import Tensor

    from learners.networks.batches import Batch
    from learners.networks.network import Network
    from learners.networks.state import State


class DERPlusPlus(ExperienceReplay):
    """In a spec, it is the type `der++`.

    Parameters
    ----------
    alpha
        The weight of the squared error between the buffered rows' present and stored outputs.
    beta
        The weight of the cross-entropy on the buffered rows' labels.
    """

    alpha: float = 0.3
    beta: float = 2.0

    draws_per_update = 2

    def loss(self, network: Network, batch: Batch, state: State) -> Tensor:
        state.buffer.keep_outputs()
        echoed = state.buffer.draw()
        labelled = state.buffer.draw()
        outputs = network((batch + echoed + labelled).x)
        of_new, of_echoed, of_labelled = outputs.split([len(batch), len(echoed), len(labelled)], 1)
        state.buffer.note(of_new)
        drift = echoed.mean((of_echoed - echoed.outputs).square().mean(2))
        return batch.cross_entropy(of_new) + self.alpha * drift + self.beta * labelled.cross_entropy(of_labelled)
