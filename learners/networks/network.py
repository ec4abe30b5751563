"""What a method may do with the networks of its runs, whether those are perceptrons or one torch module."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Self

from torch import Tensor, nn

from learners.networks.batches import Batch


class Network(ABC):
    """One network for each run. Every tensor that it takes or gives has a leading axis of runs."""

    @abstractmethod
    def __call__(self, x: Tensor) -> Tensor:
        """The outputs for rows of features: (runs, rows, outputs)."""

    @abstractmethod
    def features(self, x: Tensor) -> Tensor:
        """What the last linear layer is given."""

    @abstractmethod
    def weights(self) -> list[Tensor]:
        """All that is trained. A loss may depend on them."""

    @abstractmethod
    def frozen(self) -> Self:
        """A copy as it is now, whose outputs have no gradient."""

    @abstractmethod
    def squared_gradients(self, batches: Iterable[Batch]) -> list[Tensor]:
        """For each of the `weights`: the mean over the rows of the squared gradient of a row's log-likelihood."""

    # The rest is for the loop.

    @abstractmethod
    def module(self) -> nn.Module:
        """The first run's network, as plain torch."""

    @abstractmethod
    def set_training(self, is_training: bool) -> None: ...

    @abstractmethod
    def gradients(self, loss: Tensor) -> Sequence[Sequence[tuple[Tensor, Tensor | None]]]:
        """For each run: each of its weights, with the gradient of its loss if it has one."""
