"""Experience replay (Chaudhry and colleagues 2019): one cross-entropy over new rows and rows from a reservoir.

As in the code of Buzzega and colleagues (2020), a row is offered to the reservoir each time that it is met. We draw
from it with replacement, where they draw without.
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
    """`replay` is the rows of the buffer, and `replay_minibatch` those of one draw: by default as many as are new.

    With `replay_per_class` in place of `replay`, each class has a reservoir of so many rows.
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
