"""A pretrained backbone under a linear head, as a torch module. All runs of a process share its frozen weights."""

import copy
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor, nn

from learners.pretrained.encoder import ImageEncoder
from learners.pretrained.files import ModelError
from learners.pretrained.last_block import (
    LastBlock,
    find_last_block,
    run_from_block,
    skip_earlier_parts,
    skip_unused_tokens,
)

if TYPE_CHECKING:
    from learners.pretrained.image_model import ImageModel

_QUERIES_AND_VALUES = {"query", "value", "q_proj", "v_proj", "qkv", "qkv_proj"}


class Classifier(nn.Module):
    """It takes images with pixels from 0 to 1 or, `from_activations`, the flattened inputs of the last block.

    A copy or a pickle holds the model's files and the weights that train, and no others.
    """

    def __init__(
        self,
        model: "ImageModel",
        size: tuple[int, ...],
        train: str,
        rank: int,
        n_outputs: int,
        device: str,
        *,
        from_activations: bool,
    ) -> None:
        super().__init__()
        self._arguments = {"model": model, "size": size, "train": train, "rank": rank, "n_outputs": n_outputs}
        self._arguments |= {"from_activations": from_activations}
        self._size = size
        frozen: ImageEncoder = model.load(device)
        self.head = nn.Linear(frozen.width(size), n_outputs).to(device)
        block = last_block_of(frozen, size)
        self._trained_part = None if train == "head" else ""  # its name; the whole has none
        if train == "last-block":
            if block is None:
                raise ModelError(
                    f'{model.name} has no list of blocks, and so no last one. Set train to "lora" or "all".'
                )
            self._trained_part = block.name
        self.backbone = _trainable_copy(frozen, None if train == "lora" else self._trained_part)
        if train == "lora":
            _add_lora(self.backbone, rank)
        if block:
            skip_unused_tokens(self.backbone, block)
        self._first_block = block if from_activations else None  # that is run
        if self._first_block:
            skip_earlier_parts(self.backbone, self._first_block)
        self._trained_names = [name for name, weight in self.named_parameters() if weight.requires_grad]

    def forward(self, rows: Tensor) -> dict[str, Tensor]:
        per_pass = None if self.training else self.backbone.images_per_pass(self._size)
        features = torch.cat([self._features(block) for block in rows.split(per_pass or len(rows))])
        return {"logits": self.head(features), "features": features}

    def train(self, mode: bool = True) -> Self:
        """Dropout and batch normalisation change in the part that trains, and nowhere else."""
        super().train(mode)
        self.backbone.eval()
        if self._trained_part is not None:
            self.backbone.get_submodule(self._trained_part).train(mode)
        return self

    def _features(self, rows: Tensor) -> Tensor:
        if block := self._first_block:
            return run_from_block(self.backbone, block, rows.view(-1, *block.input_shape))
        return self.backbone(self.backbone.inputs(rows, self._size))

    def _own_tensors(self) -> dict[str, Tensor]:
        return {name: self.get_parameter(name) for name in self._trained_names} | dict(self.named_buffers())

    def __getstate__(self) -> dict[str, Any]:
        return {"arguments": self._arguments, "tensors": self._own_tensors(), "training": self.training}

    def __setstate__(self, state: dict[str, Any]) -> None:
        tensors = state["tensors"]
        device = tensors["head.weight"].device
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            Classifier.__init__(self, device=str(device), **state["arguments"])
        for name, tensor in tensors.items():
            owner, _, attribute = name.rpartition(".")
            setattr(self.get_submodule(owner), attribute, tensor)
        self.train(state["training"])


def last_block_of(frozen: ImageEncoder, size: tuple[int, ...]) -> LastBlock | None:
    if size not in frozen.last_blocks:
        frozen.last_blocks[size] = find_last_block(frozen, frozen.probe(size))
    return frozen.last_blocks[size]


def _trainable_copy(frozen: ImageEncoder, part: str | None) -> ImageEncoder:
    """The part of that name gets weights of its own. All others stay shared with the frozen model."""
    own = set() if part is None else set(frozen.get_submodule(part).parameters())
    shared = [*(weight for weight in frozen.parameters() if weight not in own), frozen.last_blocks]
    encoder = copy.deepcopy(frozen, {id(each): each for each in shared})
    if part is not None:
        encoder.get_submodule(part).requires_grad_(True)
    return encoder


def _add_lora(encoder: ImageEncoder, rank: int) -> None:
    """On attention's queries and values (Hu and colleagues 2022). Without attention, on every dense layer."""
    from peft import LoraConfig, inject_adapter_in_model

    dense = [name for name, layer in encoder.model.named_modules() if _is_dense(layer)]
    of_attention = [name for name in dense if name.rpartition(".")[2] in _QUERIES_AND_VALUES]
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=of_attention or dense), encoder.model)


def _is_dense(layer: nn.Module) -> bool:
    return isinstance(layer, nn.Linear) or (isinstance(layer, nn.Conv2d) and layer.groups == 1)
