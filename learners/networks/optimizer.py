"""Adam and SGD for many runs. Each run's tensors are stepped apart, so a run that rests stays as it is."""

from collections.abc import Sequence
from typing import Any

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
    """torch's optimizer classes would add a tenth to a small network's time, and seconds to import."""

    def __init__(self, kind: str, momentum: float, weight_decay: float, shares: Sequence[float] | None) -> None:
        """`shares` holds each weight's share of the learning rate, where they differ."""
        self._is_adam = kind != "sgd"
        self._decouples = kind == "adamw"
        self._shares = shares
        self._momentum = momentum
        self._weight_decay = weight_decay
        self._moments: dict[tuple[int, int], tuple[Tensor, ...]] = {}  # by run and weight

    def step(self, network: Network, loss: Tensor, rates: Floats, rates_on_device: Tensor) -> None:
        """Both kinds of rates have one for each run. The first spares a wait for the device."""
        if isinstance(network, Perceptrons) and not (self._is_adam or self._momentum):
            network.descend(loss, rates_on_device, self._weight_decay)
            return
        by_rate: dict[float, list[tuple[Tensor, ...]]] = {}
        for run, (rate, pairs) in enumerate(zip(rates.tolist(), network.gradients(loss), strict=True)):
            for position, (weight, gradient) in enumerate(pairs):
                if rate and gradient is not None:
                    moments = self._moments.get((run, position)) or self._start(run, position, weight)
                    by_rate.setdefault(rate * (self._shares[position] if self._shares else 1), []).append(
                        (weight, gradient, *moments)
                    )
        with torch.no_grad():
            for rate, entries in by_rate.items():
                self._update(rate, *(list(column) for column in zip(*entries, strict=True)))

    def _start(self, run: int, position: int, weight: Tensor) -> tuple[Tensor, ...]:
        """Adam keeps two averages and a count, and SGD a velocity."""
        moments: tuple[Tensor, ...] = (torch.zeros_like(weight),)
        if self._is_adam:
            moments += (torch.zeros_like(weight), weight.new_zeros((), dtype=torch.float32))
        self._moments[run, position] = moments
        return moments

    def _update(self, rate: float, weights: list[Tensor], gradients: list[Tensor], *moments: list[Any]) -> None:
        # The fused kernels ignore strides, and on a CPU they skip weights of 16 bits.
        can_fuse = all(tensor.is_contiguous() for tensor in (*weights, *gradients, *moments[0]))
        can_fuse = can_fuse and all(weight.dtype in (torch.float32, torch.float64) for weight in weights)
        shared = {"lr": rate, "weight_decay": self._weight_decay, "fused": can_fuse}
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
            velocities = moments[0] if self._momentum else [None] * len(weights)
            sgd(weights, gradients, velocities, momentum=self._momentum, **shared, **_SGD)
