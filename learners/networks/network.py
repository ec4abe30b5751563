"""What a method may do with the networks of its runs, whether those are perceptrons or one torch module."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from learners.networks.batches import Batch, FeatureScale


@dataclass
class PresentScale:
    """How the present task's rows are scaled. The loop sets it, and frozen networks read it."""

    value: FeatureScale | None = None


class Network(ABC):
    """The networks of all runs that train together. Calling it on (runs, rows, features) gives the outputs."""

    def __init__(self, present_scale: PresentScale, *, tracks_weights: bool) -> None:
        """With `tracks_weights`, autograd reaches `weights` through the outputs too. That costs some speed."""
        self._present_scale = present_scale
        self._tracks_weights = tracks_weights
        self._own_scale: FeatureScale | None = None  # of a frozen copy
        self._is_frozen = False

    @abstractmethod
    def __call__(self, x: Tensor) -> Tensor:
        """The outputs for rows of features: (runs, rows, outputs)."""

    @abstractmethod
    def features(self, x: Tensor) -> Tensor:
        """The input of the classifying layer, as (runs, rows, features)."""

    @abstractmethod
    def weights(self) -> list[Tensor]:
        """The trained tensors. A loss may depend on them, and `torch.autograd.grad` gives their gradients."""

    def frozen(self) -> Self:
        """A copy of the present network, whose outputs have no gradient.

        It converts later rows to the feature scaling that it was trained with. With PCA, it gets only what the present
        components keep of them.
        """
        other = self._copy()
        other._own_scale = self._own_scale or self._present_scale.value
        other._is_frozen = True
        return other

    @abstractmethod
    def squared_gradients(self, batches: Iterable[Batch], *, by_likelihood: bool = False) -> list[Tensor]:
        """For each of the `weights`: the mean over the rows of the squared gradient of a row's log-likelihood.

        With `by_likelihood`, each row's term is multiplied by the probability of its label.
        """

    # The rest is for the loop.

    @abstractmethod
    def module(self) -> nn.Module:
        """The first run's network, as plain torch."""

    @abstractmethod
    def set_training(self, is_training: bool) -> None: ...

    @abstractmethod
    def gradients(self, loss: Tensor) -> tuple[list[Tensor], Sequence[Tensor | None]]:
        """The tensors that the optimizer steps, and the gradient of each that has one."""

    @abstractmethod
    def _copy(self) -> Self:
        """A network with the same weights, which shares no tensor with this one."""

    @property
    def _is_recording(self) -> bool:
        return torch.is_grad_enabled() and not self._is_frozen

    def _on_own_scale(self, x: Tensor) -> Tensor:
        own = self._own_scale
        present = self._present_scale.value
        if own is None or present is None or own is present:
            return x
        return own(present.inverse(x.double())).to(x.dtype)


def fisher_terms(batch: Batch, outputs: Tensor, *, by_likelihood: bool) -> Tensor:
    """A number for each row, whose squared gradient is what `Network.squared_gradients` averages."""
    terms = batch.log_likelihoods(outputs) * batch.counts
    return terms * batch.likelihoods(outputs.detach()).sqrt() if by_likelihood else terms
