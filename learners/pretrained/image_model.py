"""An image model from Hugging Face or timm: its input size, and a trial of whether it can be used."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from learners.pretrained.files import CONFIG, Fetch, ModelError, ModelFiles, require_packages

_PROCESSORS = ("preprocessor_config.json", "processor_config.json")  # a timm model needs neither


class ImageModel(ModelFiles):
    @classmethod
    def _other_files(cls, name: str, fetch: Fetch) -> list[Path]:
        processor = fetch(_PROCESSORS[0]) or fetch(_PROCESSORS[1])
        config = fetch(CONFIG)
        if not processor and not (config and b'"pretrained_cfg"' in config.read_bytes()):
            raise ModelError(f"{name} has no {_PROCESSORS[0]}, which says how images are scaled.")
        return [processor] if processor else []

    def _load(self, folder: str, device: str) -> Any:
        from learners.pretrained.encoder import ImageEncoder

        return ImageEncoder(folder, device, self.timm_resampling)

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
            raise ModelError(f"{self.name} names no input size. Set features.resize.") from None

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
        if self.timm_resampling is not None:
            require_packages(self.name, ["timm"])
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
            raise ModelError(
                f"{self.name} cannot be run on images of {size[0]} × {size[1]} pixels, without remote code: {reason}"
            ) from error
        if not np.allclose(first, second, atol=1e-4):
            raise ModelError(f"{self.name} gives an image other features each time.")
        if any(np.array_equal(first, features) for features in changed):
            raise ModelError(
                f"{self.name} ignores the edge of an image of {size[0]} × {size[1]} pixels. "
                "Set features.resize to a multiple of its stride, such as 32 or 224."
            )
        return first.shape[1]
