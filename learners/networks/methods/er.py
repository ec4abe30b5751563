"""Experience replay (Chaudhry and colleagues 2019): one cross-entropy over new rows and rows from a reservoir.

As in the code of Buzzega and colleagues (2020), a row is offered to the reservoir each time it is trained on. We draw
from it with replacement, and they draw without.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from learners.networks.estimator import NeuralNetwork

if TYPE_CHECKING:
    from torch import Tensor

    from learners.networks.batches import Batch
    from learners.networks.network import Network
    from learners.networks.state import State


class ExperienceReplay(NeuralNetwork):
    """In a spec, it is the type `er`.

    Parameters
    ----------
    replay
        The rows that the buffer holds.
    replay_per_class
        The rows that it holds of each class, in place of `replay`. The buffer then grows with the classes.
    replay_minibatch
        The buffered rows in each update; by default as many as `minibatch`.
    """

    replay: int = 500
    replay_per_class: int | None = None
    replay_minibatch: int | None = None

    draws_per_update = 1

    def reservoir(self) -> tuple[int, int]:
        return self.replay_per_class or self.replay, self.replay_minibatch or self.minibatch

    @property
    def is_sized_by_class(self) -> bool:
        return self.replay_per_class is not None

    def loss(self, network: Network, batch: Batch, state: State) -> Tensor:
        both = batch + state.buffer.draw()
        return both.cross_entropy(network(both.x))
