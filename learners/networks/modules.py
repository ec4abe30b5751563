"""Any torch module as the network of one run."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from learners.networks.batches import Batch
from learners.networks.network import Network


class ModuleNetwork(Network):
    def __init__(self, module: nn.Module, n_outputs: int, image_shape: Sequence[int] | None) -> None:
        self._module = module
        self._n_outputs = n_outputs
        self._image_shape = image_shape
        dtypes = (weight.dtype for weight in module.parameters() if weight.is_floating_point())
        self._dtype = next(dtypes, torch.float32)

    def __call__(self, x: Tensor) -> Tensor:
        inputs = x[0].to(self._dtype)
        if self._image_shape is not None:
            height, width = self._image_shape[:2]
            channels = inputs.shape[1] // (height * width)
            inputs = inputs.reshape(len(inputs), height, width, channels).permute(0, 3, 1, 2)
            # One channel would count as "channels last", for which oneDNN's narrow convolutions corrupt memory.
            inputs = inputs.clone(memory_format=torch.contiguous_format)
        with _normalising_lone_rows(self._module) if len(inputs) == 1 else nullcontext():
            outputs = _logits(self._module(inputs))
        if outputs.shape != (len(inputs), self._n_outputs):
            wanted = f"{self._n_outputs} scores for each of {len(inputs)} rows"
            raise ValueError(f"The module must give {wanted}, and gave the shape {tuple(outputs.shape)}.")
        return outputs[None]

    def features(self, x: Tensor) -> Tensor:
        """A module without a linear layer has only its outputs to give."""
        given: list[Tensor] = []
        with ExitStack() as stack:
            for layer in self._module.modules():
                if isinstance(layer, nn.Linear):
                    stack.enter_context(layer.register_forward_pre_hook(lambda _, inputs: given.append(inputs[0])))
            outputs = self(x)
        return given[-1].flatten(1)[None] if given else outputs

    def weights(self) -> list[Tensor]:
        return [weight[None] for weight in self._trained()]

    def frozen(self) -> Self:
        other = copy.copy(self)
        other._module = copy.deepcopy(self._module).eval().requires_grad_(False)
        return other

    def squared_gradients(self, batches: Iterable[Batch]) -> list[Tensor]:
        weights = self._trained()
        sums = [torch.zeros_like(weight) for weight in weights]
        n_rows = 0
        for batch in batches:
            for position in range(len(batch)):
                row = Batch(batch.rows[:, position : position + 1], batch.counts[:, :1], batch.setting)
                with torch.enable_grad():
                    log_likelihood = row.log_likelihoods(self(row.x)).sum()
                gradients = torch.autograd.grad(log_likelihood, weights, materialize_grads=True)
                for total, gradient in zip(sums, gradients, strict=True):
                    total.addcmul_(gradient, gradient)
            n_rows += len(batch)
        return [total[None] / n_rows for total in sums]

    def set_training(self, is_training: bool) -> None:
        self._module.train(is_training)

    def gradients(self, loss: Tensor) -> list[list[tuple[Tensor, Tensor | None]]]:
        loss.sum().backward()
        pairs = [(weight, weight.grad) for weight in self._trained()]
        self._module.zero_grad()
        return [pairs]

    def module(self) -> nn.Module:
        return self._module

    def _trained(self) -> list[Tensor]:
        return [weight for weight in self._module.parameters() if weight.requires_grad]


def _logits(outputs: Any) -> Tensor:
    """The scores among a module's outputs."""
    if isinstance(outputs, Mapping):
        return outputs["logits"] if "logits" in outputs else next(iter(outputs.values()))
    if hasattr(outputs, "logits"):
        return outputs.logits
    return outputs[0] if isinstance(outputs, tuple | list) else outputs


@contextmanager
def _normalising_lone_rows(module: nn.Module) -> Iterator[None]:
    """One value has no variance, so batch normalisation takes its running statistics for it."""

    def use_running_statistics(layer: _BatchNorm, inputs: tuple[Tensor, ...]) -> None:
        if inputs[0].numel() == inputs[0].shape[1]:
            layer.eval()

    with ExitStack() as stack:
        for layer in module.modules():
            if isinstance(layer, _BatchNorm):
                stack.callback(layer.train, layer.training)
                stack.enter_context(layer.register_forward_pre_hook(use_running_statistics))
        yield
