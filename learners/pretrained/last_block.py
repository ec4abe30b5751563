"""Finds a model's last block, and runs the model from that block's input onwards.

Models share no interface for either, so both come from watching one forward pass.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


class LastBlock(NamedTuple):
    name: str
    input_shape: tuple[int, ...]  # for one image
    earlier_outputs: dict[str, Any]  # of the outermost parts that run before it, by their names
    probe: Tensor  # the image that gave those
    needs_first_token_only: bool  # of what its part `mlp` gives, as where the features are the class token


class _Call(NamedTuple):
    input: Tensor | None
    output: Any
    n_before: int  # the parts that had ended when it began


def find_last_block(model: nn.Module, probe: Tensor) -> LastBlock | None:
    """The last member of a list of layers that keeps its input's shape. A stage that shrinks it is looked into."""
    calls = _calls(model, probe)
    name = None
    while inner := _last_member(model, name, calls):
        name = inner
        call = calls[name]
        output = call.output[0] if isinstance(call.output, tuple | list) else call.output
        if call.input is not None and call.input.shape == getattr(output, "shape", None):
            break
    if name is None or (block_input := calls[name].input) is None:
        return None
    earlier = list(calls)[: calls[name].n_before]
    outermost = [each for each in earlier if not any(each.startswith(f"{other}.") for other in earlier)]
    outputs = {each: calls[each].output for each in outermost}
    return LastBlock(name, tuple(block_input.shape[1:]), outputs, probe, _needs_first_token_only(model, name, probe))


def skip_unused_tokens(model: nn.Module, block: LastBlock) -> None:
    """From now on, the block's perceptron computes only the token that is read. That spares two thirds of the block."""
    if block.needs_first_token_only:
        model.get_submodule(block.name).mlp.register_forward_pre_hook(_first_token)


def block_inputs(model: nn.Module, block: LastBlock, inputs: Tensor) -> Tensor:
    """What the block is given for these inputs of the model. The rest of the model is not run."""

    def stop(_block: nn.Module, arguments: tuple[Any, ...]) -> None:
        raise _BlockReachedError(arguments[0])

    with model.get_submodule(block.name).register_forward_pre_hook(stop):
        try:
            model(inputs)
        except _BlockReachedError as reached:
            return reached.args[0]
    raise RuntimeError(f"The model did not run its block {block.name}.")


def skip_earlier_parts(model: nn.Module, block: LastBlock) -> None:
    """From now on, the parts before the block compute nothing. Call the model through `run_from_block`."""
    for name, output in block.earlier_outputs.items():
        model.get_submodule(name).forward = partial(_constant, output)


def run_from_block(model: nn.Module, block: LastBlock, activations: Tensor) -> Tensor:
    """The model's output, if its block is given these."""

    def substitute(_block: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return activations, *arguments[1:]

    with model.get_submodule(block.name).register_forward_pre_hook(substitute):
        return model(block.probe)


class _BlockReachedError(Exception):
    """Ends a forward pass early, and carries the block's input."""


def _constant(output: Any, *_arguments: Any, **_keywords: Any) -> Any:
    return output.clone() if isinstance(output, Tensor) else output  # the next layer may work in place


def _first_token(_part: nn.Module, arguments: tuple[Any, ...]) -> Tensor:
    return arguments[0][:, :1]  # the sum with the block's input spreads it over all tokens again


def _needs_first_token_only(model: nn.Module, name: str, probe: Tensor) -> bool:
    """Whether the model's output has a gradient at the first token of that perceptron's input, and at no other."""
    perceptron = getattr(model.get_submodule(name), "mlp", None)
    if not isinstance(perceptron, nn.Module) or list(perceptron.buffers()):  # batch normalisation mixes tokens
        return False
    watched: list[tuple[Any, ...]] = []

    def watch(_part: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        watched.append(tuple(each.detach().requires_grad_() for each in arguments if isinstance(each, Tensor)))
        return *watched[-1], *arguments[len(watched[-1]) :]

    with perceptron.register_forward_pre_hook(watch), torch.enable_grad():
        features = model(probe)
        if [len(each) for each in watched] != [1] or watched[0][0].ndim != 3 or not features.requires_grad:
            return False
        [gradient] = torch.autograd.grad(features.cumsum(1).sum(), watched[0])
    return bool(gradient[:, 0].any() and not gradient[:, 1:].any())


def _calls(model: nn.Module, probe: Tensor) -> dict[str, _Call]:
    """The parts that run, in the order in which they end."""
    calls: dict[str, _Call] = {}
    n_before: dict[str, int] = {}

    def begin(name: str, _part: nn.Module, _arguments: tuple[Any, ...]) -> None:
        n_before[name] = len(calls)

    def end(name: str, _part: nn.Module, arguments: tuple[Any, ...], output: Any) -> None:
        first = arguments[0] if arguments and isinstance(arguments[0], Tensor) else None
        calls[name] = _Call(first, output, n_before[name])

    with ExitStack() as stack, torch.no_grad():
        for name, part in model.named_modules():
            stack.enter_context(part.register_forward_pre_hook(partial(begin, name)))
            stack.enter_context(part.register_forward_hook(partial(end, name)))
        model(probe)
    return calls


def _last_member(model: nn.Module, within: str | None, calls: dict[str, _Call]) -> str | None:
    """The block that ends last, among the members of the lists in a part of the model."""
    members = set(_members(model.get_submodule(within or ""), within or ""))
    return next((name for name in reversed(calls) if name in members), None)


def _members(part: nn.Module, prefix: str) -> Iterator[str]:
    """Those members of its lists that hold several matrices of weights, as a block does and a single layer does not."""
    for list_name, layers in part.named_modules(prefix=prefix):
        if isinstance(layers, nn.ModuleList | nn.Sequential):
            for name, member in layers.named_children():
                if sum(weight.ndim > 1 for weight in member.parameters()) > 1:
                    yield f"{list_name}.{name}"
