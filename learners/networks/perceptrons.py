"""Many multi-layer perceptrons at once, as batched products."""

import copy
import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import torch
from torch import Tensor

from learners.arrays import Ints
from learners.networks import wide_layers
from learners.networks.alignment import padded
from learners.networks.batches import Batch
from learners.networks.network import Network, PresentScale, fisher_terms


class _Pass(NamedTuple):
    """Through one layer."""

    layer: int
    inputs: Tensor
    outputs: Tensor  # before the ReLU


class Perceptrons(Network):
    """Each layer has a matrix of (runs, outputs, inputs) and a bias of (runs, 1, outputs).

    Unless it tracks its weights, autograd goes only as far as the layers' outputs. A matrix's gradient is the product
    of its inputs and those gradients, and plain descent adds that product straight to the matrix, which halves the
    memory that it touches. All are padded for alignment, with zeros that get no gradient.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        seeds: Sequence[int],
        device: torch.device,
        present_scale: PresentScale,
        *,
        tracks_weights: bool,
    ) -> None:
        super().__init__(present_scale, tracks_weights=tracks_weights)
        by_seed = {seed: _initial_tensors(sizes, seed) for seed in set(seeds)}
        by_layer = zip(*(by_seed[seed] for seed in seeds), strict=True)
        self._tensors = _aligned([torch.stack(each).to(device) for each in by_layer])
        self._sizes = list(sizes)
        self._passes: list[_Pass] = []
        self._leaves: list[Tensor] = []  # the weights, once a loss has asked for them

    def __call__(self, x: Tensor) -> Tensor:
        outputs = self._through(len(self._sizes) - 2, self._hidden(x))
        return outputs[:, : x.shape[1], : self._sizes[-1]]

    def features(self, x: Tensor) -> Tensor:
        return self._hidden(x)[:, : x.shape[1], : self._sizes[-2]]

    def weights(self) -> list[Tensor]:
        if not self._is_recording:
            return self._tensors
        self._leaves = self._leaves or [tensor.detach().requires_grad_() for tensor in self._tensors]
        return self._leaves

    def squared_gradients(self, batches: Iterable[Batch], *, by_likelihood: bool = False) -> list[Tensor]:
        by_passes = self._copy()
        by_passes._tracks_weights = False
        sums = [torch.zeros_like(tensor) for tensor in self._tensors]
        n_rows = sums[0].new_zeros((len(sums[0]), 1, 1))
        for batch in batches:
            with torch.enable_grad():
                terms = fisher_terms(batch, by_passes(batch.x), by_likelihood=by_likelihood)
                passes, _ = by_passes._back(terms.sum(1))
            for each, gradient in passes:
                sums[2 * each.layer] += gradient.square().mT @ each.inputs.square()
                sums[2 * each.layer + 1] += gradient.square().sum(1, keepdim=True)
            n_rows += batch.counts.sum(1)[:, None, None]
        return [total / n_rows for total in sums]

    def set_training(self, is_training: bool) -> None:
        """A perceptron predicts as it trains. It only forgets what was recorded outside an update."""
        self._passes = []
        self._leaves = []

    def gradients(self, loss: Tensor) -> list[list[tuple[Tensor, Tensor | None]]]:
        passes, totals = self._back(loss)
        for each, gradient in passes:
            parts = gradient.mT @ each.inputs, gradient.sum(1, keepdim=True)
            for position, part in enumerate(parts, 2 * each.layer):
                earlier = totals[position]
                totals[position] = part if earlier is None else part.add_(earlier)
        n_runs = len(loss)
        by_weight = [
            list(zip(tensor.unbind(), [None] * n_runs if total is None else total.unbind(), strict=True))
            for tensor, total in zip(self._tensors, totals, strict=True)
        ]
        return [[each[run] for each in by_weight] for run in range(n_runs)]

    def descend(self, loss: Tensor, rates: Tensor, weight_decay: float) -> None:
        """One step of plain gradient descent. `rates` is (runs, 1, 1)."""
        passes, direct = self._back(loss)
        for tensor, gradient in zip(self._tensors, direct, strict=True):
            if weight_decay:
                tensor.mul_(1 - rates * weight_decay)
            if gradient is not None:
                tensor.sub_(gradient * rates)
        for each, gradient in passes:
            step = gradient * rates
            matrices, biases = self._tensors[2 * each.layer : 2 * each.layer + 2]
            if wide_layers.suits(matrices):
                wide_layers.descend(matrices, step, each.inputs)
            else:
                matrices.baddbmm_(step.mT, each.inputs, alpha=-1)
            biases.sub_(step.sum(1, keepdim=True))

    def widen(self, n_outputs: int, places: Ints, seed: int) -> None:
        """Give the last layer more outputs. Its present ones move to `places`."""
        old_matrix, old_bias = self._unpadded()[-2:]
        fresh = _initial_tensors([self._sizes[-2], n_outputs], seed)
        matrix, bias = (tensor.to(old_bias.device).repeat(len(old_bias), 1, 1) for tensor in fresh)
        matrix[:, places.tolist()] = old_matrix
        bias[..., places.tolist()] = old_bias
        self._tensors[-2:] = _aligned([matrix, bias])
        self._sizes[-1] = n_outputs

    def module(self) -> torch.nn.Module:
        """A copy of the first run's network, as plain torch."""
        layers: list[torch.nn.Module] = []
        tensors = self._unpadded()
        for matrix, bias in zip(tensors[::2], tensors[1::2], strict=True):
            linear = torch.nn.Linear(matrix.shape[2], matrix.shape[1], device="meta")
            linear.load_state_dict({"weight": matrix[0].clone(), "bias": bias[0, 0].clone()}, assign=True)
            layers += [linear, torch.nn.ReLU()]
        return torch.nn.Sequential(*layers[:-1])

    def _copy(self) -> Self:
        other = copy.copy(self)
        other._tensors = [tensor.clone() for tensor in self._tensors]
        other._passes = []
        other._leaves = []
        return other

    def _unpadded(self) -> list[Tensor]:
        tensors = []
        for layer, (n_inputs, n_outputs) in enumerate(pairwise(self._sizes)):
            tensors.append(self._tensors[2 * layer][:, :n_outputs, :n_inputs])
            tensors.append(self._tensors[2 * layer + 1][..., :n_outputs])
        return tensors

    def _hidden(self, x: Tensor) -> Tensor:
        x = padded(self._on_own_scale(x))
        for layer in range(len(self._sizes) - 2):
            x = self._through(layer, x).relu()
        return x

    def _through(self, layer: int, x: Tensor) -> Tensor:
        if self._tracks_weights and self._is_recording:
            matrices, biases = self.weights()[2 * layer : 2 * layer + 2]
            return torch.baddbmm(biases, x, matrices.mT)
        matrices, biases = self._tensors[2 * layer : 2 * layer + 2]
        if wide_layers.suits(matrices) and not x.requires_grad:
            outputs = wide_layers.outputs_of(matrices, biases, x)
        else:
            outputs = torch.baddbmm(biases, x, matrices.mT)
        if self._is_recording:
            self._passes.append(_Pass(layer, x.detach(), outputs.requires_grad_()))
        return outputs

    def _back(self, loss: Tensor) -> tuple[list[tuple[_Pass, Tensor]], list[Tensor | None]]:
        """The gradient at each pass's outputs, and that of each weight which the loss took directly."""
        passes, leaves = self._passes, self._leaves
        self._passes = []
        self._leaves = []
        gradients = torch.autograd.grad(loss.sum(), [*(each.outputs for each in passes), *leaves], allow_unused=True)
        used = [(each, gradient) for each, gradient in zip(passes, gradients, strict=False) if gradient is not None]
        direct = [None if gradient is None else gradient.contiguous() for gradient in gradients[len(passes) :]]
        return used, direct or [None] * len(self._tensors)


def _aligned(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Matrices and biases take turns."""
    return [padded(tensor, rows=position % 2 == 0) for position, tensor in enumerate(tensors)]


def _initial_tensors(sizes: Sequence[int], seed: int) -> list[Tensor]:
    """As `torch.nn.Linear` draws them under this seed."""
    generator = torch.Generator().manual_seed(seed)
    tensors = []
    for n_inputs, n_outputs in pairwise(sizes):
        bound = 1 / math.sqrt(n_inputs)
        tensors.append(torch.empty(n_outputs, n_inputs).uniform_(-bound, bound, generator=generator))
        tensors.append(torch.empty(1, n_outputs).uniform_(-bound, bound, generator=generator))
    return tensors
