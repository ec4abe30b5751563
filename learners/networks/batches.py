"""Rows as a method meets them. Every tensor has a leading axis of runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

FAR_BELOW = -1e30  # a score that softmax gives no share. Unlike -inf, it can be multiplied by 0


class FeatureScale(Protocol):
    """The scaling that turns raw rows into features. Both are (runs, rows, columns), in float64."""

    def __call__(self, raw: Tensor, /) -> Tensor: ...

    def inverse(self, features: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Source:
    """Rows by their numbers. `features` takes numbers as (runs, rows), and gives (runs, rows, features)."""

    features: Callable[[Tensor], Tensor]
    labels: Tensor  # of every row, as the index of its output
    scale: FeatureScale | None = None  # that `features` applies, if it is fitted anew for each task

    @cached_property
    def labels_on_host(self) -> np.ndarray:
        return self.labels.cpu().numpy()


@dataclass(frozen=True)
class Setting:
    """What all batches of a task share."""

    source: Source
    handicaps: Tensor | None  # added to the outputs before a softmax, to leave out untaught classes
    is_padded: bool  # else there is one run, and its batches hold no padding
    augment: Callable[[Tensor, Tensor], Tensor] | None = None  # takes features and their chances


@dataclass(eq=False)
class Batch:
    """A minibatch for each run. `+` joins two batches.

    A run with fewer rows than the others is padded, so average with `mean`, `cross_entropy` or `distillation`.

    Attributes
    ----------
    outputs
        For buffered rows of `DERPlusPlus`, the network's outputs when they were stored.
    """

    rows: Tensor  # their numbers
    counts: Tensor  # 1 for a row, and 0 for padding
    setting: Setting
    chances: Tensor | None = None  # random numbers that decide each row's augmentation
    outputs: Tensor | None = None  # of buffered rows: what the network said when they were kept

    def __len__(self) -> int:
        return self.rows.shape[1]

    def __add__(self, other: "Batch") -> "Batch":
        """This batch's rows, and then the other's."""
        chances = None
        if self.chances is not None and other.chances is not None:
            chances = torch.cat([self.chances, other.chances], 1)
        return Batch(
            torch.cat([self.rows, other.rows], 1), torch.cat([self.counts, other.counts], 1), self.setting, chances
        )

    @cached_property
    def x(self) -> Tensor:
        """The features, as (runs, rows, features)."""
        features = self.setting.source.features(self.rows)
        if self.setting.augment is None or self.chances is None:
            return features
        return self.setting.augment(features, self.chances)

    @cached_property
    def y(self) -> Tensor:
        """The class indices, as (runs, rows)."""
        return self.setting.source.labels.take(self.rows)

    def one_hot(self, n_outputs: int) -> Tensor:
        """The labels as (runs, rows, outputs). Padding is all zero."""
        return self.counts.new_zeros((*self.rows.shape, n_outputs)).scatter_(
            2, self.y[..., None], self.counts[..., None]
        )

    def mean(self, values: Tensor) -> Tensor:
        """Average (runs, rows) over each run's rows, without the padding. A run with no rows gives 0."""
        shares = self.counts / self.counts.sum(1, keepdim=True).clamp_(min=1)
        return (values * shares).sum(1)

    def log_likelihoods(self, outputs: Tensor, among: Tensor | None = None) -> Tensor:
        """Each row's log-probability of its label. `among` is (runs, outputs), and marks the classes that compete."""
        return self._of_labels(self._competing(outputs, among).log_softmax(2))

    def likelihoods(self, outputs: Tensor) -> Tensor:
        """Each row's probability of its label."""
        return self._of_labels(self._competing(outputs, None).softmax(2))

    def cross_entropy(self, outputs: Tensor, among: Tensor | None = None) -> Tensor:
        """Each run's mean cross-entropy. `among` is a mask of the classes that the softmax is over."""
        return -self.mean(self.log_likelihoods(outputs, among))

    def distillation(self, outputs: Tensor, targets: Tensor, among: Tensor, temperature: float) -> Tensor:
        """Each run's cross-entropy between the softened targets and outputs, over the outputs that `among` marks."""
        handicaps = handicaps_of(among)
        wanted = (targets / temperature + handicaps).softmax(2)
        return -self.mean((wanted * (outputs / temperature + handicaps).log_softmax(2)).sum(2))

    def sigmoid_loss(self, outputs: Tensor, targets: Tensor, among: Tensor) -> Tensor:
        """Each run's mean binary cross-entropy, over the outputs that `among` marks. `targets` are probabilities."""
        log_yes, log_no = _beside_zeros(outputs).log_softmax(3).unbind(3)
        sums = ((targets * log_yes + (1 - targets) * log_no) * among[:, None, :]).sum(2)
        return -self.mean(sums) / among.sum(1).clamp(min=1)

    @staticmethod
    def sigmoid(outputs: Tensor) -> Tensor:
        """A sigmoid that is exact in lockstep. torch's rounding depends on an element's position in its tensor."""
        return _beside_zeros(outputs).softmax(3)[..., 0]

    def _competing(self, outputs: Tensor, among: Tensor | None) -> Tensor:
        handicaps = self.setting.handicaps if among is None else handicaps_of(among)
        return outputs if handicaps is None else outputs + handicaps

    def _of_labels(self, by_class: Tensor) -> Tensor:
        return by_class.gather(2, self.y[..., None]).squeeze(2)


def _beside_zeros(outputs: Tensor) -> Tensor:
    return torch.stack([outputs, torch.zeros_like(outputs)], 3)


def handicaps_of(among: Tensor) -> Tensor:
    return torch.where(among, 0.0, FAR_BELOW)[:, None, :]
