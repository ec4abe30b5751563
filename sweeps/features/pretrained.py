"""A frozen Hugging Face image model: found, identified, and run on images."""

import hashlib
import importlib.util
import inspect
import json
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from sweeps.common.identity import digest
from sweeps.errors import InputError
from sweeps.execution.gpus import require_cuda

_CONFIG = "config.json"
_PROCESSORS = ("preprocessor_config.json", "processor_config.json")  # a timm model needs neither
_WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors")
_INDEX = "model.safetensors.index.json"
_PIXELS_PER_BATCH = 400_000  # on a CPU, where larger batches only take memory
_loaded: dict[str, "Loaded"] = {}  # the one that this process used last


@dataclass(frozen=True)
class ModelFiles:
    """A model's settings and weights. They travel to the workers, which so need neither the hub nor the folder."""

    name: str
    contents: dict[str, np.ndarray]  # as bytes, mapped from the disk
    key: str

    @classmethod
    def find(cls, name: str, base: Path) -> Self:
        """The folder of that name, or else the hub's model, which is fetched once."""
        for package in ("torch", "transformers"):
            if not importlib.util.find_spec(package):
                raise InputError(f'features.network needs {package}. In a clone, run: pip install ".[pretrained]"')
        if not (folder := base / Path(name).expanduser()).is_dir():
            folder = _fetched(name)
        if not (folder / _CONFIG).is_file():
            raise InputError(f"features.network: {name} has no {_CONFIG}, which a model of transformers has.")
        processors = [folder / wanted for wanted in _PROCESSORS if (folder / wanted).is_file()]
        if not processors and b'"pretrained_cfg"' not in (folder / _CONFIG).read_bytes():
            raise InputError(f"features.network: {name} has no {_PROCESSORS[0]}, which says how images are scaled.")
        if not (weights := sorted(file for pattern in _WEIGHTS for file in folder.glob(pattern))):
            raise InputError(
                f"features.network: {name} has no model.safetensors. Other formats can run code, and are not loaded."
            )
        files = [folder / _CONFIG, *processors[:1], *folder.glob(_INDEX), *weights]
        if empty := [file.name for file in files if not file.stat().st_size]:
            raise InputError(f"features.network: the file {empty[0]} of {name} is empty.")
        contents = {file.name: np.asarray(np.memmap(file, mode="r")) for file in files}
        return cls(
            name, contents, digest({file: hashlib.sha256(data.data).hexdigest() for file, data in contents.items()})
        )

    @property
    def usual_size(self) -> list[int]:
        """The height and width of the images that it was trained on."""
        try:
            if timm := self._settings(_CONFIG).get("pretrained_cfg"):
                return [int(side) for side in timm["input_size"][1:]]
            settings = self._settings(_PROCESSORS[0]) or self._settings(_PROCESSORS[1])["image_processor"]
            size = (settings.get("do_center_crop") and settings.get("crop_size")) or settings["size"]
            sides = size if isinstance(size, dict) else {"shortest_edge": size}
            return [int(sides.get(side) or sides["shortest_edge"]) for side in ("height", "width")]
        except (ValueError, LookupError, TypeError):
            raise InputError(f"features.network: {self.name} names no input size. Set features.resize.") from None

    @property
    def timm_resampling(self) -> Image.Resampling | None:
        """The filter that a timm model's images are resized with; None for any other model."""
        if not (timm := self._settings(_CONFIG).get("pretrained_cfg")):
            return None
        return Image.Resampling.__members__.get(str(timm.get("interpolation")).upper(), Image.Resampling.BICUBIC)

    def whole_patches(self, size: Sequence[int]) -> list[int]:
        """The nearest size that the model's patches cover. It would ignore whatever is left over."""
        config = self._settings(_CONFIG)
        patch = config.get("vision_config", config).get("patch_size")
        if not isinstance(patch, int) or patch < 1:
            return list(size)
        return [max(1, math.floor(side / patch + 0.5)) * patch for side in size]

    def _settings(self, file: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self.contents[file].tobytes())) if file in self.contents else {}
        except (ValueError, TypeError):
            raise InputError(f"features.network: the file {file} of {self.name} is damaged.") from None

    def load(self, on_gpu: bool = False) -> "Loaded":
        if (key := f"{self.key} {on_gpu}") not in _loaded:
            _loaded.clear()
            _loaded[key] = Loaded(self, on_gpu)
        return _loaded[key]

    def width_at(self, size: Sequence[int]) -> int:
        """The number of features, from a made-up image. Refuses a model that cannot give any."""
        noise = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
        other_bottom, other_side = noise.copy(), noise.copy()
        other_bottom[-1] ^= 128
        other_side[:, -1] ^= 128
        try:
            model = Loaded(self, on_gpu=False)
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


def _fetched(name: str) -> Path:
    """File by file, since a mirror of the hub may not list a model's files."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    def first_of(*files: str) -> Path | None:
        for file in files:
            with suppress(EntryNotFoundError):
                return Path(hf_hub_download(name, file))
        return None

    try:
        folder = Path(hf_hub_download(name, _CONFIG)).parent
        first_of(*_PROCESSORS)
        weights = first_of(_WEIGHTS[0], _INDEX)
        if weights and weights.name == _INDEX:
            for shard in sorted(set(json.loads(weights.read_bytes())["weight_map"].values())):
                hf_hub_download(name, shard)
        return folder
    except Exception as error:  # the hub's client has many classes, and those of its HTTP library besides
        raise InputError(
            f"features.network: {name!r} is no folder, and could not be fetched from Hugging Face "
            f"({str(error).strip().partition(chr(10))[0]:.200}). Check the name and the network, or name a folder."
        ) from error


class Loaded:
    """A model in memory, with its own normalisation."""

    def __init__(self, files: ModelFiles, on_gpu: bool) -> None:
        import torch
        from transformers import AutoImageProcessor, AutoModel

        if on_gpu:
            require_cuda()
        self._device = "cuda" if on_gpu else "cpu"
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, _quiet():
            for name, content in files.contents.items():
                content.tofile(Path(folder, name))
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
        self._resampling = of_processor if files.timm_resampling is None else files.timm_resampling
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


@contextmanager
def _quiet() -> Iterator[None]:
    """transformers reports each unused weight, and draws progress bars."""
    from transformers.utils import logging

    level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()
