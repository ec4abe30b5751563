"""A frozen Hugging Face image model: found, identified, and run on images."""

import hashlib
import importlib.util
import inspect
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from sweeps.common.identity import digest
from sweeps.errors import InputError

_SETTINGS = ("config.json", "preprocessor_config.json")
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
        for wanted in _SETTINGS:
            if not (folder / wanted).is_file():
                raise InputError(f"features.network: {name} has no {wanted}, which an image model of transformers has.")
        if not (weights := sorted(file for pattern in _WEIGHTS for file in folder.glob(pattern))):
            raise InputError(
                f"features.network: {name} has no model.safetensors. Other formats can run code, and are not loaded."
            )
        files = [*(folder / wanted for wanted in _SETTINGS), *folder.glob(_INDEX), *weights]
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
            settings = json.loads(self.contents[_SETTINGS[1]].tobytes())
            size = (settings.get("do_center_crop") and settings.get("crop_size")) or settings["size"]
            sides = size if isinstance(size, dict) else {"shortest_edge": size}
            return [int(sides.get(side) or sides["shortest_edge"]) for side in ("height", "width")]
        except (ValueError, LookupError, TypeError):
            raise InputError(f"features.network: {self.name} names no input size. Set features.resize.") from None

    def load(self, on_gpu: bool = False) -> "Loaded":
        if (key := f"{self.key} {on_gpu}") not in _loaded:
            _loaded.clear()
            _loaded[key] = Loaded(self, on_gpu)
        return _loaded[key]

    def width_at(self, size: Sequence[int]) -> int:
        """The number of features, from a made-up image. Refuses a model that cannot give any."""
        noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8))
        try:
            model = Loaded(self, on_gpu=False)
            first, second = model.features([noise], size), model.features([noise], size)
        except Exception as error:
            reason = " ".join(str(error).split())[:300]
            raise InputError(
                f"features.network: {self.name} cannot be run on images of {size[0]} × {size[1]} pixels, without "
                f"remote code: {reason}"
            ) from error
        if not np.allclose(first, second, atol=1e-4):
            raise InputError(f"features.network: {self.name} gives an image other features each time.")
        return first.shape[1]


def _fetched(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=[*_SETTINGS, _INDEX, *_WEIGHTS]))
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

        self._device = "cuda" if on_gpu and torch.cuda.is_available() else "cpu"
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, _quiet():
            for name, content in files.contents.items():
                content.tofile(Path(folder, name))
            self._processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
            model, report = AutoModel.from_pretrained(
                folder, trust_remote_code=False, use_safetensors=True, dtype=torch.float32, output_loading_info=True
            )
        # A classifier's checkpoint lacks the pooler, which transformers would fill with random weights.
        self._has_pooler = not report["missing_keys"]
        if lacking := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise ValueError(f"its weights lack {lacking[0]}")
        self._model = getattr(model, "vision_model", model).eval().to(self._device)
        resizes = "interpolate_pos_encoding" in inspect.signature(self._model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if resizes else {}

    def features(self, images: Sequence[Image.Image], size: Sequence[int]) -> np.ndarray:
        """A row of float32 for each RGB image, which is resized whole and not cropped."""
        import torch

        batch = len(images) if self._device == "cuda" else max(1, _PIXELS_PER_BATCH // (size[0] * size[1]))
        resample, rows = int(getattr(self._processor, "resample", None) or Image.Resampling.BILINEAR), []
        for start in range(0, len(images), batch):
            resized = [image.resize((size[1], size[0]), resample) for image in images[start : start + batch]]
            inputs = self._processor(images=resized, do_resize=False, do_center_crop=False, return_tensors="pt")
            with torch.inference_mode():
                output = self._model(pixel_values=inputs["pixel_values"].to(self._device), **self._options)
                rows.append(self._pooled(output).cpu().numpy().copy())  # a view would keep all tokens alive
        return np.concatenate(rows)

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
