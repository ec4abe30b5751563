"""A pretrained image model at one input size, as the backbone of a network."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from learners.pretrained.files import ModelError, require_packages
from learners.pretrained.image_model import ImageModel

if TYPE_CHECKING:  # these load torch
    from torch import Tensor

    from learners.pretrained.classifier import Classifier

_ROWS_TRIED = 4


class Cost(NamedTuple):
    """What training takes, as measured on a few made-up images."""

    predicting_seconds: float  # for each row, on one processor core
    training_seconds: float  # likewise, with the backward pass
    bytes_per_row: float  # that are kept for the backward pass
    trained_bytes: int  # of the weights that train


@dataclass(frozen=True, eq=False)
class Backbone:
    """A pretrained model at a chosen input size. Make one with `find`, and pass it as a network's `backbone`."""

    model: ImageModel
    size: tuple[int, ...]
    from_activations: bool = False  # the rows are no images, but what `activations` has made of them
    _costs: dict[tuple[str, int], Cost] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def find(cls, name: str, size: Sequence[int] | None = None) -> Self:
        """Load the model from a folder or from Hugging Face. `size` is (height, width); by default the model's own."""
        model = ImageModel.find(name, Path())
        return cls(model, tuple(model.whole_patches(size or model.usual_size)))

    def classifier(self, train: str, rank: int, n_outputs: int, device: str = "cpu") -> Classifier:
        from learners.pretrained.classifier import Classifier

        if train == "lora":
            require_packages("LoRA", ["peft"])
        return Classifier(self.model, self.size, train, rank, n_outputs, device, from_activations=self.from_activations)

    def activations(self, images: np.ndarray, device: str = "cpu") -> np.ndarray:
        """The last block's input as a row for each image. Images are (height, width, 3), in bytes."""
        import torch

        from learners.pretrained.classifier import last_block_of
        from learners.pretrained.last_block import block_inputs

        frozen = self.model.load(device)
        block = last_block_of(frozen, self.size)
        assert block is not None
        pixels = _as_pixels(images).to(device)
        with torch.no_grad():
            passes = pixels.split(frozen.images_per_pass(self.size) or len(pixels))
            rows = [block_inputs(frozen, block, frozen.inputs(each, self.size)).flatten(1) for each in passes]
        return torch.cat(rows).cpu().numpy()

    def activation_width(self) -> int | None:
        """The values in a row of `activations`. None if the rest of the model needs more than the block's input."""
        import torch

        rest = replace(self, from_activations=True).classifier("last-block", 0, 1).eval()
        images = self._made_up_images()
        activations = self.activations(images)
        frozen = self.model.load()
        with torch.no_grad():
            expected = frozen(frozen.inputs(_as_pixels(images), self.size))
            try:
                features = rest(torch.from_numpy(activations))["features"]
            except (RuntimeError, ValueError, IndexError):
                return None
        is_same = features.shape == expected.shape and torch.allclose(features, expected, rtol=1e-3, atol=1e-4)
        return activations.shape[1] if is_same else None

    def cost(self, train: str, rank: int) -> Cost:
        """Tries an update. Refuses a model whose weights it would not reach."""
        if (train, rank) not in self._costs:
            try:
                self._costs[train, rank] = self._measured_cost(train, rank)
            except ModelError:
                raise
            except Exception as error:
                reason = " ".join(str(error).split())[:300]
                raise ModelError(f"{self.model.name} cannot be trained with train = {train!r}: {reason}") from error
        return self._costs[train, rank]

    def _measured_cost(self, train: str, rank: int) -> Cost:
        import torch

        classifier = self.classifier(train, rank, 2)
        images = self._made_up_images()
        rows = torch.from_numpy(self.activations(images)) if self.from_activations else _as_pixels(images)
        trained = [weight for weight in classifier.backbone.parameters() if weight.requires_grad]
        of_weights = {weight.untyped_storage().data_ptr() for weight in classifier.parameters()}
        kept: dict[int, int] = {}

        def keep(tensor: Tensor) -> Tensor:
            storage = tensor.untyped_storage()
            if storage.data_ptr() not in of_weights:
                kept[storage.data_ptr()] = storage.nbytes()
            return tensor.detach()

        start = time.process_time()
        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            classifier.train()(rows)["logits"].sum().backward()
        middle = time.process_time()
        with torch.no_grad():
            classifier.eval()(rows)
        end = time.process_time()
        if train != "head" and all(weight.grad is None for weight in trained):
            raise ModelError(f"{self.model.name} does not use the weights that train = {train!r} would change.")
        n_rows = len(rows)
        trained_bytes = sum(weight.nbytes for weight in trained)
        return Cost((end - middle) / n_rows, (middle - start) / n_rows, sum(kept.values()) / n_rows, trained_bytes)

    def _made_up_images(self) -> np.ndarray:
        """Fewer of them at a large size, which takes longer."""
        n_images = max(2, min(_ROWS_TRIED, _ROWS_TRIED * 128**2 // math.prod(self.size)))
        return np.random.default_rng(0).integers(256, size=(n_images, *self.size, 3), dtype=np.uint8)

    def __deepcopy__(self, _memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        return f"Backbone({self.model.name!r}, size={list(self.size)})"


def _as_pixels(images: np.ndarray) -> Tensor:
    import torch

    return torch.tensor(images).permute(0, 3, 1, 2).float().div_(255).contiguous()
