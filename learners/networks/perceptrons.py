"""Many multi-layer perceptrons at once, as batched products."""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from learners.arrays import Ints
from learners.networks.alignment import padded
from learners.networks.batches import Batch
from learners.networks.network import Network, PresentScale, fisher_terms

_VALUES_PER_LINE = 64  # a run's weights fill whole lines, so that each takes the optimizer's vectorised path


class _Pass(NamedTuple):
    """Through one layer, and the gradient at its outputs before the ReLU."""

    layer: int
    inputs: Tensor
    gradient: Tensor


class _Stack:
    """A row of values for each run, which holds its matrices and biases in turn."""

    def __init__(self, rows: Tensor, shapes: Sequence[tuple[int, ...]]) -> None:
        self.rows = rows
        self.shapes = shapes
        self.by_run = list(rows.unbind())
        sizes = list(map(math.prod, shapes))
        starts = accumulate(map(_whole_lines, sizes), initial=0)
        self.tensors = [
            rows[:, start : start + size].unflatten(1, shape)
            for start, size, shape in zip(starts, sizes, shapes, strict=False)
        ]

    @classmethod
    def of(cls, tensors: Sequence[Tensor]) -> Self:
        """From matrices and biases with a leading axis of runs, which are padded for alignment."""
        aligned = [padded(tensor, rows=position % 2 == 0) for position, tensor in enumerate(tensors)]
        shapes = [tuple(tensor.shape[1:]) for tensor in aligned]
        width = sum(_whole_lines(math.prod(shape)) for shape in shapes)
        stack = cls(aligned[0].new_zeros((len(aligned[0]), width)), shapes)
        for own, tensor in zip(stack.tensors, aligned, strict=True):
            own.copy_(tensor)
        return stack

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.rows, self.shapes)  # pickle would part the views from their rows


class Perceptrons(Network):
    """Each layer has a matrix of (runs, outputs, inputs) and a bias of (runs, 1, outputs).

    Unless it tracks its weights, autograd goes only as far as the network's outputs, and the layers are differentiated
    by hand and in place. Plain descent adds each gradient straight to its matrix, which halves the memory that it
    touches. All are padded for alignment, with zeros that get no gradient.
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
        self._weights = _Stack.of([torch.stack(each).to(device) for each in by_layer])
        self._gradients: _Stack | None = None
        self._sizes = list(sizes)
        self._calls: list[list[Tensor]] = []  # of each recorded call: every layer's inputs, and the last one's outputs
        self._leaves: list[Tensor] = []  # the weights, once a loss has asked for them

    def __call__(self, x: Tensor) -> Tensor:
        return self._through(len(self._sizes) - 1, x)

    def features(self, x: Tensor) -> Tensor:
        return self._through(len(self._sizes) - 2, x)

    def weights(self) -> list[Tensor]:
        if not self._is_recording:
            return self._weights.tensors
        self._leaves = self._leaves or [tensor.detach().requires_grad_() for tensor in self._weights.tensors]
        return self._leaves

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_gradients": None}

    def squared_gradients(self, batches: Iterable[Batch], *, by_likelihood: bool = False) -> list[Tensor]:
        by_passes = self._copy()
        by_passes._tracks_weights = False
        sums = [tensor.new_zeros(tensor.shape) for tensor in self._weights.tensors]
        n_rows = sums[0].new_zeros((len(sums[0]), 1, 1))
        for batch in batches:
            with torch.enable_grad():
                terms = fisher_terms(batch, by_passes(batch.x), by_likelihood=by_likelihood)
                passes, _ = by_passes._back(terms.sum(1))
            for layer, inputs, gradient in passes:
                sums[2 * layer] += gradient.square().mT @ inputs.square()
                sums[2 * layer + 1] += gradient.square().sum(1, keepdim=True)
            n_rows += batch.counts.sum(1)[:, None, None]
        return [total / n_rows for total in sums]

    def set_training(self, is_training: bool) -> None:
        """A perceptron predicts as it trains. It only forgets what was recorded outside an update."""
        self._calls = []
        self._leaves = []

    def gradients(self, loss: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """A tensor for each run, with all its weights."""
        if self._gradients is None:
            self._gradients = _Stack(torch.zeros_like(self._weights.rows), self._weights.shapes)
        totals = self._gradients.tensors
        passes, direct = self._back(loss)
        unwritten = set(range(len(self._sizes) - 1))
        for layer, inputs, gradient in passes:
            of_matrix, of_bias = totals[2 * layer : 2 * layer + 2]
            of_matrix.baddbmm_(gradient.mT, inputs, beta=0 if layer in unwritten else 1)
            if layer in unwritten:
                torch.sum(gradient, 1, keepdim=True, out=of_bias)
            else:
                of_bias.add_(gradient.sum(1, keepdim=True))
            unwritten.discard(layer)
        for position, (total, gradient) in enumerate(zip(totals, direct, strict=True)):
            if position // 2 in unwritten:
                total.zero_()
            if gradient is not None:
                total.add_(gradient)
        return self._weights.by_run, self._gradients.by_run

    def descend(self, loss: Tensor, rates: Tensor, weight_decay: float) -> None:
        """One step of plain gradient descent. `rates` is (runs, 1, 1)."""
        passes, steps = self._back(loss * rates.flatten())
        tensors = self._weights.tensors
        if weight_decay:
            self._weights.rows.mul_(1 - rates[:, 0] * weight_decay)
        for tensor, step in zip(tensors, steps, strict=True):
            if step is not None:
                tensor.sub_(step)
        for layer, inputs, step in passes:
            tensors[2 * layer].baddbmm_(step.mT, inputs, alpha=-1)
            tensors[2 * layer + 1].sub_(step.sum(1, keepdim=True))

    def widen(self, n_outputs: int, places: Ints, seed: int) -> None:
        """Give the last layer more outputs. Its present ones move to `places`."""
        *hidden, old_matrix, old_bias = self._unpadded()
        fresh = _initial_tensors([self._sizes[-2], n_outputs], seed)
        matrix, bias = (tensor.to(old_bias.device).repeat(len(old_bias), 1, 1) for tensor in fresh)
        matrix[:, places.tolist()] = old_matrix
        bias[..., places.tolist()] = old_bias
        self._weights = _Stack.of([*hidden, matrix, bias])
        self._gradients = None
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
        other._weights = _Stack(self._weights.rows.clone(), self._weights.shapes)
        other._calls = []
        other._leaves = []
        return other

    def _unpadded(self) -> list[Tensor]:
        tensors = []
        for layer, (n_inputs, n_outputs) in enumerate(pairwise(self._sizes)):
            tensors.append(self._weights.tensors[2 * layer][:, :n_outputs, :n_inputs])
            tensors.append(self._weights.tensors[2 * layer + 1][..., :n_outputs])
        return tensors

    def _through(self, n_layers: int, x: Tensor) -> Tensor:
        """The outputs of the first so many layers."""
        is_tracked = self._tracks_weights and self._is_recording
        tensors = self.weights() if is_tracked else self._weights.tensors
        values = [padded(self._on_own_scale(x))]
        for layer in range(n_layers):
            outputs = torch.baddbmm(tensors[2 * layer + 1], values[-1], tensors[2 * layer].mT)
            values.append(outputs.relu_() if layer < len(self._sizes) - 2 else outputs)
        if n_layers and self._is_recording and not is_tracked:
            self._calls.append(values)
            values[-1].requires_grad_()
        return values[-1][:, : x.shape[1], : self._sizes[n_layers]]

    def _back(self, loss: Tensor) -> tuple[list[_Pass], list[Tensor | None]]:
        """Each pass that the loss depends on, and the gradient of each weight that it took directly."""
        calls, leaves = self._calls, self._leaves
        self._calls = []
        self._leaves = []
        gradients = torch.autograd.grad(loss.sum(), [*(values[-1] for values in calls), *leaves], allow_unused=True)
        passes: list[_Pass] = []
        for values, gradient in zip(calls, gradients, strict=False):
            if gradient is not None:
                passes += self._passes(values, gradient.contiguous())
        return passes, list(gradients[len(calls) :]) or [None] * len(self._weights.tensors)

    def _passes(self, values: list[Tensor], gradient: Tensor) -> Iterator[_Pass]:
        """From the gradient at the last of a call's values, back to its first layer."""
        if len(values) < len(self._sizes):  # it ended at a ReLU
            gradient = gradient * (values[-1] > 0)
        for layer in reversed(range(len(values) - 1)):
            yield _Pass(layer, values[layer], gradient)
            if layer:
                gradient = gradient @ self._weights.tensors[2 * layer]
                # ReLU's own backward pass, in place, so that no mask is made.
                torch.ops.aten.threshold_backward.grad_input(gradient, values[layer], 0, grad_input=gradient)


def _whole_lines(n_values: int) -> int:
    return n_values + -n_values % _VALUES_PER_LINE


def _initial_tensors(sizes: Sequence[int], seed: int) -> list[Tensor]:
    """As `torch.nn.Linear` draws them under this seed."""
    generator = torch.Generator().manual_seed(seed)
    tensors = []
    for n_inputs, n_outputs in pairwise(sizes):
        bound = 1 / math.sqrt(n_inputs)
        tensors.append(torch.empty(n_outputs, n_inputs).uniform_(-bound, bound, generator=generator))
        tensors.append(torch.empty(1, n_outputs).uniform_(-bound, bound, generator=generator))
    return tensors
