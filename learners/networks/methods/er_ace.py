"""Experience replay with an asymmetric cross-entropy (Caccia and colleagues 2022).

New rows do not push down the taught classes that their minibatch lacks, so old classes keep their place. As in the
authors' code, the first task is plain fine-tuning. Their last layer is a cosine classifier, and ours is the network's
own. New and replayed rows go through the network together, which shows only in batch normalisation.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from learners.networks.methods.er import ExperienceReplay

if TYPE_CHECKING:
    from torch import Tensor

    from learners.networks.batches import Batch
    from learners.networks.network import Network
    from learners.networks.state import State


class ERACE(ExperienceReplay):
    """In a spec, it is the type `er-ace`. Each step after the first needs at least two classes."""

    needs_mixed_batches = True

    def loss(self, network: Network, batch: Batch, state: State) -> Tensor:
        if not state.task:
            return batch.cross_entropy(network(batch.x))
        replayed = state.buffer.draw()
        of_new, of_replayed = network((batch + replayed).x).split([len(batch), len(replayed)], 1)
        competing = batch.one_hot(of_new.shape[2]).any(1)
        if self.outputs == "all":
            competing |= ~state.taught
        return batch.cross_entropy(of_new, competing) + replayed.cross_entropy(of_replayed)
