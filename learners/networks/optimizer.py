"""Adam, AdamW and SGD for many runs, in one fused step. A run that rests stays as it is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from learners.arrays import Floats
from learners.networks.network import Network
from learners.networks.perceptrons import Perceptrons

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
_SGD: dict[str, Any] = {"dampening": 0, "nesterov": False, "maximize": False}


class Optimizer:
    """It steps the tensors of `Network.gradients`: one for each run of perceptrons, or each weight of a module.

    torch's optimizer classes would add a tenth to a small network's time, and seconds to import.
    """

    def __init__(self, kind: str, momentum: float, weight_decay: float, shares: Sequence[float] | None) -> None:
        """`shares` holds each weight's share of the learning rate, where they differ."""
        self._is_adam = kind != "sgd"
        self._decouples = kind == "adamw"
        self._momentum = momentum
        self._weight_decay = weight_decay
        self._shares = np.array(shares or [1.0])
        self._moments: list[list[Tensor]] = []  # each kind that it keeps, for each tensor
        self._can_fuse: bool | None = None  # known from the first step

    def step(self, network: Network, loss: Tensor, rates: Floats, rates_on_device: Tensor) -> None:
        """Both kinds of rates have one for each run. The first spares a wait for the device."""
        if isinstance(network, Perceptrons) and not (self._is_adam or self._momentum):
            network.descend(loss, rates_on_device, self._weight_decay)
            return
        weights, gradients = network.gradients(loss)
        if self._can_fuse is None:
            self._start(weights)
        if not isinstance(network, Perceptrons):
            rates = rates * self._shares * [gradient is not None for gradient in gradients]
        with torch.no_grad():
            for rate in set(rates.tolist()) - {0}:
                places = np.flatnonzero(rates == rate).tolist()
                columns: list[Any] = [weights, gradients, *self._moments]
                if len(places) < len(weights):
                    columns = [[column[place] for place in places] for column in columns]
                self._update(rate, *columns)

    def _start(self, weights: list[Tensor]) -> None:
        """Adam keeps two averages and a count, and SGD a velocity if it has momentum."""
        n_averages = 2 if self._is_adam else int(self._momentum > 0)
        self._moments = [[torch.zeros_like(weight) for weight in weights] for _ in range(n_averages)]
        if self._is_adam:
            self._moments.append([weight.new_zeros((), dtype=torch.float32) for weight in weights])
        # The fused kernels ignore strides, which autograd makes alike for dense weights. They skip 16 bits on a CPU.
        self._can_fuse = all(_is_dense(weight) and weight.dtype in (torch.float32, torch.float64) for weight in weights)

    def _update(self, rate: float, weights: list[Tensor], gradients: list[Tensor], *moments: list[Any]) -> None:
        shared = {"lr": rate, "weight_decay": self._weight_decay, "fused": self._can_fuse}
        if self._is_adam:
            means, squares, counts = moments
            adam(
                weights,
                gradients,
                means,
                squares,
                [],
                counts,
                decoupled_weight_decay=self._decouples,
                **shared,
                **_ADAM,
            )
        else:
            velocities = moments[0] if moments else [None] * len(weights)
            sgd(weights, gradients, velocities, momentum=self._momentum, **shared, **_SGD)


def _is_dense(tensor: Tensor) -> bool:
    return tensor.is_contiguous() or tensor.is_contiguous(memory_format=torch.channels_last)
