"""An image model in memory: from images to their features, with the model's own resizing and normalisation."""

import inspect
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoConfig, AutoImageProcessor, AutoModel

_PIXELS_PER_BATCH = 400_000  # on a CPU, where larger batches only take memory
_BLACK_AND_PRIMARIES = ("black", "red", "lime", "blue")


class ImageEncoder(nn.Module):
    """It is built frozen, and in evaluation mode."""

    def __init__(self, folder: str, device: str, resampling: Image.Resampling | None) -> None:
        super().__init__()
        self._processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        (getattr(config, "model_args", None) or {}).pop("num_classes", None)  # timm saves it, and transformers sets it
        model, report = AutoModel.from_pretrained(
            folder,
            config=config,
            trust_remote_code=False,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
        )
        # Of a model for images and text, only the image part is used, and a fine-tuned one may have no other.
        part = "vision_model." if hasattr(model, "vision_model") else ""
        missing = [key for key in report["missing_keys"] if key.startswith(part)]
        # A classifier's checkpoint lacks the pooler, which transformers would fill with random weights.
        self._has_pooler = not missing
        if lacking := sorted(key for key in missing if "pooler" not in key):
            raise ValueError(f"its weights lack {lacking[0]}")
        self.model = getattr(model, "vision_model", model).requires_grad_(False).to(device)
        self.device = torch.device(device)
        of_processor = int(getattr(self._processor, "resample", None) or Image.Resampling.BILINEAR)
        self.resampling = Image.Resampling(of_processor if resampling is None else resampling)
        resizes = "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if resizes else {}
        self.last_blocks: dict[tuple[int, ...], Any] = {}  # by the input's size, once they are found
        self._widths: dict[tuple[int, ...], int] = {}
        self.eval()

    def forward(self, inputs: Tensor) -> Tensor:
        """The pooled output for normalised images."""
        output = self.model(pixel_values=inputs, **self._options)
        if not self._has_pooler:
            return output.last_hidden_state[:, 0]
        if (pooled := getattr(output, "pooler_output", None)) is not None:
            return pooled.flatten(1)
        states = output.last_hidden_state  # tokens by features, or features by height and width
        return states.mean(dim=1 if states.ndim == 3 else (2, 3))

    def features(self, images: Sequence[Image.Image], size: Sequence[int]) -> np.ndarray:
        """A row of float32 for each RGB image, which is resized whole and not cropped."""
        batch = self.images_per_pass(size) or len(images)
        rows = []
        for start in range(0, len(images), batch):
            resized = [image.resize((size[1], size[0]), self.resampling) for image in images[start : start + batch]]
            with torch.inference_mode():
                features = self(self._normalised(resized).to(self.device))
                rows.append(features.cpu().numpy().copy())  # a view would keep all tokens alive
        return np.concatenate(rows)

    def inputs(self, images: Tensor, size: Sequence[int]) -> Tensor:
        """What `forward` takes, from (images, channels, height, width) with pixels from 0 to 1."""
        if list(images.shape[2:]) != list(size):
            mode = "bilinear" if self.resampling == Image.Resampling.BILINEAR else "bicubic"
            # With `antialias`, torch uses Pillow's filters.
            images = nn.functional.interpolate(images, tuple(size), mode=mode, antialias=True).clamp_(0, 1)
        weights, offsets = self._colour_map
        return nn.functional.conv2d(images.expand(-1, 3, -1, -1), weights, offsets).contiguous()

    def probe(self, size: Sequence[int]) -> Tensor:
        """One made-up input."""
        return torch.randn((1, 3, *size), generator=torch.Generator().manual_seed(0)).to(self.device)

    def width(self, size: tuple[int, ...]) -> int:
        """The number of features."""
        if size not in self._widths:
            with torch.no_grad():
                self._widths[size] = self(self.probe(size)).shape[1]
        return self._widths[size]

    def images_per_pass(self, size: Sequence[int]) -> int | None:
        """How many are best predicted at once. None is any number."""
        return max(1, _PIXELS_PER_BATCH // (size[0] * size[1])) if self.device.type == "cpu" else None

    @cached_property
    def _colour_map(self) -> tuple[Tensor, Tensor]:
        """The processor's normalisation as a convolution of 1 × 1. It may swap the channels too."""
        plain = [Image.new("RGB", (8, 8), colour) for colour in _BLACK_AND_PRIMARIES]
        colours = self._normalised(plain)[:, :, 0, 0].to(self.device)
        black = colours[0]
        return (colours[1:] - black).T[..., None, None].contiguous(), black

    def _normalised(self, images: list[Image.Image]) -> Tensor:
        if timm := getattr(self._processor, "data_config", None):  # its processor cannot be kept from cropping
            pixels = (np.stack([np.asarray(image) for image in images]) / 255 - timm["mean"]) / timm["std"]
            return torch.from_numpy(pixels).float().permute(0, 3, 1, 2)
        inputs = self._processor(images=images, do_resize=False, do_center_crop=False, return_tensors="pt")
        return inputs["pixel_values"]
