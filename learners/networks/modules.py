"""Any torch module as the network of one run."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.overrides import TorchFunctionMode

from learners.networks.batches import Batch
from learners.networks.network import Network, PresentScale, fisher_terms

_ROWS_NORMALISED_TOGETHER = 32
_PRODUCTS = {nn.functional.linear, torch.matmul, torch.mm, Tensor.matmul, Tensor.mm, Tensor.__matmul__}
_NO_FEATURES = (
    "This method needs the module's features, and no linear layer of it gives one score for each class. "
    'Let its forward return {"logits": scores, "features": features}.'
)
_NO_HEAD = (
    "backbone_learning_rate needs to know the module's head, and found no single layer with a weight for each class. "
    "Keep the part that learns at that rate in the module's attribute `backbone`."
)


class ModuleNetwork(Network):
    def __init__(
        self,
        module: nn.Module,
        n_outputs: int,
        image_shape: Sequence[int] | None,
        present_scale: PresentScale,
        *,
        tracks_weights: bool,
        in_bfloat16: bool = False,
    ) -> None:
        is_scripted = isinstance(module, torch.jit.ScriptModule)  # then it cannot be called with other weights
        super().__init__(present_scale, tracks_weights=tracks_weights and not is_scripted)
        self._module = module
        self._n_outputs = n_outputs
        self._in_bfloat16 = in_bfloat16
        self._image_shape = image_shape
        dtypes = (weight.dtype for weight in module.parameters() if weight.is_floating_point())
        self._dtype = next(dtypes, torch.float32)
        frozen_parts = set(_frozen_parts(module, parent_trains=False))
        # By their names, since a pickled module may build its parts anew.
        self._frozen_parts = {name for name, part in module.named_modules() if part in frozen_parts}
        self._needs_several_rows = any(
            isinstance(layer, _BatchNorm) and layer.running_mean is None for layer in module.modules()
        )
        self._views: list[Tensor] = []  # the weights with a leading axis, while an update is recorded

    def __call__(self, x: Tensor) -> Tensor:
        return _of_one_run(_logits(self._forward(x)), x)

    def features(self, x: Tensor) -> Tensor:
        with _ProductRecorder() as recorder:
            outputs = self._forward(x)
        if isinstance(outputs, Mapping) and "features" in outputs:
            return _of_one_run(outputs["features"].flatten(1), x)
        return _of_one_run(recorder.input_of_classifier(_logits(outputs).shape), x)

    def weights(self) -> list[Tensor]:
        if not self._is_recording:
            return [weight[None] for weight in self._trained().values()]
        self._views = self._views or [weight[None] for weight in self._trained().values()]
        return self._views

    def squared_gradients(self, batches: Iterable[Batch], *, by_likelihood: bool = False) -> list[Tensor]:
        weights = list(self._trained().values())
        sums = [torch.zeros_like(weight, dtype=_at_least_float32(weight)) for weight in weights]
        size = _ROWS_NORMALISED_TOGETHER if self._needs_several_rows else 1
        n_rows = 0
        for batch in batches:
            for rows, counts in zip(batch.rows.split(size, 1), batch.counts.split(size, 1), strict=True):
                block = Batch(rows, counts, batch.setting)
                with torch.enable_grad():
                    terms = fisher_terms(block, self(block.x), by_likelihood=by_likelihood)[0].unbind()
                for term in terms:
                    gradients = torch.autograd.grad(term, weights, retain_graph=True, materialize_grads=True)
                    for total, gradient in zip(sums, gradients, strict=True):
                        total.addcmul_(gradient, gradient)
            n_rows += len(batch)
        return [total[None] / n_rows for total in sums]

    def set_training(self, is_training: bool) -> None:
        self._views = []
        self._module.train(is_training)
        for name, part in self._module.named_modules():
            if name in self._frozen_parts:
                part.eval()

    def gradients(self, loss: Tensor) -> tuple[list[Tensor], list[Tensor | None]]:
        """Its weights."""
        loss.sum().backward()
        weights = list(self._trained().values())
        gradients = [weight.grad for weight in weights]
        for weight in weights:
            weight.grad = None
        self._views = []
        return weights, gradients

    def module(self) -> nn.Module:
        return self._module

    def are_of_head(self) -> list[bool]:
        """For each weight that trains. The head is all outside the part `backbone`, or else the classifying layer."""
        if isinstance(backbone := getattr(self._module, "backbone", None), nn.Module):
            of_head = set(self._module.parameters()) - set(backbone.parameters())
        else:
            by_layer = (list(layer.parameters(recurse=False)) for layer in self._module.modules())
            heads = [own for own in by_layer if any(each.ndim == 2 and self._n_outputs in each.shape for each in own)]
            if len(heads) != 1:
                raise ValueError(_NO_HEAD)
            of_head = set(heads[0])
        return [weight in of_head for weight in self._trained().values()]

    def _copy(self) -> Self:
        other = copy.copy(self)
        with _DetachingCopies():
            other._module = copy.deepcopy(self._module).eval().requires_grad_(False)
        other._frozen_parts = set()
        other._views = []
        return other

    def _trained(self) -> dict[str, Tensor]:
        return {name: weight for name, weight in self._module.named_parameters() if weight.requires_grad}

    def _forward(self, x: Tensor) -> Any:
        """All that the module returns. Where it cannot take so few rows, made-up ones follow those of `x`."""
        inputs = self._inputs(x)
        mode: Any = nullcontext()
        if not len(inputs):
            inputs = inputs.new_zeros((2, *inputs.shape[1:]))
            mode = _evaluating(self._module.modules())
        elif len(inputs) == 1 and self._needs_several_rows:
            inputs = torch.cat([inputs, inputs])
            mode = _evaluating(layer for layer in self._module.modules() if isinstance(layer, _BatchNorm))
        elif len(inputs) == 1:
            mode = _normalising_lone_rows(self._module)
        with mode, torch.autocast(inputs.device.type, torch.bfloat16) if self._in_bfloat16 else nullcontext():
            outputs = self._call(inputs)
        shape = _logits(outputs).shape
        if shape != (len(inputs), self._n_outputs):
            wanted = f"{self._n_outputs} scores for each of {len(inputs)} rows"
            raise ValueError(f"The module must give {wanted}, and gave the shape {tuple(shape)}.")
        return outputs

    def _call(self, inputs: Tensor) -> Any:
        if not (self._tracks_weights and self._is_recording):
            return self._module(inputs)
        tracked = {name: view[0] for name, view in zip(self._trained(), self.weights(), strict=True)}
        return torch.func.functional_call(self._module, tracked, (inputs,))

    def _inputs(self, x: Tensor) -> Tensor:
        inputs = self._on_own_scale(x)[0].to(self._dtype)
        if self._image_shape is None:
            return inputs
        height, width = self._image_shape[:2]
        channels = inputs.shape[1] // (height * width)
        images = inputs.reshape(len(inputs), height, width, channels).permute(0, 3, 1, 2)
        # One channel would count as "channels last", for which oneDNN's narrow convolutions corrupt memory.
        return images.clone(memory_format=torch.contiguous_format)


def _logits(outputs: Any) -> Tensor:
    """The scores among a module's outputs."""
    if isinstance(outputs, Mapping):
        return outputs["logits"] if "logits" in outputs else next(iter(outputs.values()))
    if hasattr(outputs, "logits"):
        return outputs.logits
    return outputs[0] if isinstance(outputs, tuple | list) else outputs


def _of_one_run(values: Tensor, x: Tensor) -> Tensor:
    """A module's values for the rows of `x`, with a leading axis, and precise enough for a loss."""
    return values[None, : x.shape[1]].to(_at_least_float32(values))


def _at_least_float32(tensor: Tensor) -> torch.dtype:
    return torch.promote_types(tensor.dtype, torch.float32)


def _frozen_parts(module: nn.Module, *, parent_trains: bool) -> Iterator[nn.Module]:
    """The parts that were built in evaluation mode and must stay so: frozen ones, and single layers.

    A part with weights to train is not among them, since libraries hand out whole models in evaluation mode.
    """
    weights = list(module.parameters())
    is_frozen = bool(weights) and not any(weight.requires_grad for weight in weights)
    is_single_layer = parent_trains and not list(module.children())
    if not module.training and (is_frozen or is_single_layer):
        yield module
        return
    for child in module.children():
        yield from _frozen_parts(child, parent_trains=module.training)


@contextmanager
def _evaluating(layers: Iterable[nn.Module]) -> Iterator[None]:
    with ExitStack() as stack:
        for layer in layers:
            stack.callback(setattr, layer, "training", layer.training)
            layer.training = False
        yield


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


class _ProductRecorder(TorchFunctionMode):
    """Records the input and the result's shape of each matrix product, also of those that no layer makes."""

    def __init__(self) -> None:
        super().__init__()
        self._products: list[tuple[Tensor, torch.Size]] = []

    def __torch_function__(self, func: Callable, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if func in _PRODUCTS and args and result.ndim == args[0].ndim == 2:
            self._products.append((args[0], result.shape))
        return result

    def input_of_classifier(self, scores_shape: torch.Size) -> Tensor:
        """The last input from which one product, or several heads together, make a score for each class."""
        n_rows, n_classes = scores_shape
        for candidate, _ in reversed(self._products):
            widths = [shape[1] for given, shape in self._products if _are_same(given, candidate)]
            if len(candidate) == n_rows and n_classes in (*widths, sum(widths)):
                return candidate
        raise ValueError(_NO_FEATURES)


def _are_same(first: Tensor, second: Tensor) -> bool:
    return first is second or (first.shape == second.shape and torch.equal(first, second))


class _DetachingCopies(TorchFunctionMode):
    """A module may hold computed tensors, as weight normalisation does, and torch refuses to copy those."""

    def __torch_function__(self, func: Callable, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **kwargs or {})
