"""A frozen Hugging Face image model."""

import inspect
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sweeps.errors import InputError
from sweeps.execution.gpus import require_cuda
from sweeps.features.model_files import CONFIG, Fetch, ModelFiles

_PROCESSORS = ("preprocessor_config.json", "processor_config.json")  # a timm model needs neither
_PIXELS_PER_BATCH = 400_000  # on a CPU, where larger batches only take memory


class ImageModel(ModelFiles):
    @classmethod
    def _other_files(cls, name: str, fetch: Fetch) -> list[Path]:
        processor = fetch(_PROCESSORS[0]) or fetch(_PROCESSORS[1])
        config = fetch(CONFIG)
        if not processor and not (config and b'"pretrained_cfg"' in config.read_bytes()):
            raise InputError(f"features.network: {name} has no {_PROCESSORS[0]}, which says how images are scaled.")
        return [processor] if processor else []

    def _load(self, folder: str, on_gpu: bool) -> "Loaded":
        return Loaded(folder, on_gpu, self.timm_resampling)

    @property
    def usual_size(self) -> list[int]:
        """The height and width of the images that it was trained on."""
        try:
            if timm := self.settings(CONFIG).get("pretrained_cfg"):
                return [int(side) for side in timm["input_size"][1:]]
            settings = self.settings(_PROCESSORS[0]) or self.settings(_PROCESSORS[1])["image_processor"]
            size = (settings.get("do_center_crop") and settings.get("crop_size")) or settings["size"]
            sides = size if isinstance(size, dict) else {"shortest_edge": size}
            return [int(sides.get(side) or sides["shortest_edge"]) for side in ("height", "width")]
        except (ValueError, LookupError, TypeError):
            raise InputError(f"features.network: {self.name} names no input size. Set features.resize.") from None

    @property
    def timm_resampling(self) -> Image.Resampling | None:
        """The filter that a timm model's images are resized with; None for any other model."""
        if not (timm := self.settings(CONFIG).get("pretrained_cfg")):
            return None
        return Image.Resampling.__members__.get(str(timm.get("interpolation")).upper(), Image.Resampling.BICUBIC)

    def whole_patches(self, size: Sequence[int]) -> list[int]:
        """The nearest size that the model's patches cover. It would ignore whatever is left over."""
        config = self.settings(CONFIG)
        patch = config.get("vision_config", config).get("patch_size")
        if not isinstance(patch, int) or patch < 1:
            return list(size)
        return [max(1, math.floor(side / patch + 0.5)) * patch for side in size]

    def width_at(self, size: Sequence[int]) -> int:
        """The number of features, from a made-up image. Refuses a model that cannot give any."""
        noise = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
        other_bottom, other_side = noise.copy(), noise.copy()
        other_bottom[-1] ^= 128
        other_side[:, -1] ^= 128
        try:
            model = self.load_anew()
            images = (noise, noise, other_bottom, other_side)
            first, second, *changed = (model.features([Image.fromarray(image)], size) for image in images)
        except Exception as error:
            reason = " ".join(str(error).split())[:300]
            raise InputError(
                f"features.network: {self.name} cannot be run on images of {size[0]} × {size[1]} pixels, without "
                f"remote code: {reason}"
            ) from error
        if not np.allclose(first, second, atol=1e-4):
            raise InputError(f"features.network: {self.name} gives an image other features each time.")
        if any(np.array_equal(first, features) for features in changed):
            raise InputError(
                f"features.network: {self.name} ignores the edge of an image of {size[0]} × {size[1]} pixels. "
                "Set features.resize to a multiple of its stride, such as 32 or 224."
            )
        return first.shape[1]


class Loaded:
    """A model in memory, with its own normalisation."""

    def __init__(self, folder: str, on_gpu: bool, resampling: Image.Resampling | None) -> None:
        import torch
        from transformers import AutoImageProcessor, AutoModel

        if on_gpu:
            require_cuda()
        self._device = "cuda" if on_gpu else "cpu"
        self._processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        model, report = AutoModel.from_pretrained(
            folder, trust_remote_code=False, use_safetensors=True, dtype=torch.float32, output_loading_info=True
        )
        # Of a model for images and text, only the image part is used, and a fine-tuned one may have no other.
        part = "vision_model." if hasattr(model, "vision_model") else ""
        missing = [key for key in report["missing_keys"] if key.startswith(part)]
        # A classifier's checkpoint lacks the pooler, which transformers would fill with random weights.
        self._has_pooler = not missing
        if lacking := sorted(key for key in missing if "pooler" not in key):
            raise ValueError(f"its weights lack {lacking[0]}")
        self._model = getattr(model, "vision_model", model).eval().to(self._device)
        of_processor = int(getattr(self._processor, "resample", None) or Image.Resampling.BILINEAR)
        self._resampling = of_processor if resampling is None else resampling
        resizes = "interpolate_pos_encoding" in inspect.signature(self._model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if resizes else {}

    def features(self, images: Sequence[Image.Image], size: Sequence[int]) -> np.ndarray:
        """A row of float32 for each RGB image, which is resized whole and not cropped."""
        import torch

        batch = len(images) if self._device == "cuda" else max(1, _PIXELS_PER_BATCH // (size[0] * size[1]))
        rows = []
        for start in range(0, len(images), batch):
            resized = [image.resize((size[1], size[0]), self._resampling) for image in images[start : start + batch]]
            with torch.inference_mode():
                output = self._model(pixel_values=self._normalised(resized).to(self._device), **self._options)
                rows.append(self._pooled(output).cpu().numpy().copy())  # a view would keep all tokens alive
        return np.concatenate(rows)

    def _normalised(self, images: list[Image.Image]) -> Any:
        import torch

        if timm := getattr(self._processor, "data_config", None):  # its processor cannot be kept from cropping
            pixels = (np.stack([np.asarray(image) for image in images]) / 255 - timm["mean"]) / timm["std"]
            return torch.from_numpy(pixels).float().permute(0, 3, 1, 2)
        inputs = self._processor(images=images, do_resize=False, do_center_crop=False, return_tensors="pt")
        return inputs["pixel_values"]

    def _pooled(self, output: Any) -> Any:
        if not self._has_pooler:
            return output.last_hidden_state[:, 0]
        if (pooled := getattr(output, "pooler_output", None)) is not None:
            return pooled.flatten(1)
        states = output.last_hidden_state  # tokens by features, or features by height and width
        return states.mean(dim=1 if states.ndim == 3 else (2, 3))
