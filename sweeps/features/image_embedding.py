"""A dataset's images, as a pretrained network takes them."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from learners.pretrained.image_model import ImageModel
from sweeps.common.arrays import Ints
from sweeps.common.identity import digest
from sweeps.common.machine import usable_memory
from sweeps.data import Dataset
from sweeps.data.images.tones import USUAL_TONES, Tones, overshot_range
from sweeps.data.readers.images import as_bytes, in_colour
from sweeps.errors import InputError
from sweeps.features.embedding import VERSION, Embed, Embedding, cache_folder, row_digest


@dataclass(frozen=True, eq=False)
class ImageEmbedding(Embedding):
    model: ImageModel
    dataset: Dataset
    size: Sequence[int]
    divisor: float  # brings rows of pixels to 0..1

    noun = "image"
    rows_per_block = 64
    rows_timed = 8

    @classmethod
    def of(
        cls, dataset: Dataset, name: str, size: Sequence[int] | None, divisor: float, base: Path, gpus: float
    ) -> Self:
        if dataset.image_files is None:
            _check_pixels(dataset, divisor)
        elif divisor != dataset.pixel_range:
            raise InputError("features.divide does not apply to image files under a network, which scales them itself.")
        model = ImageModel.find(name, base, usable_memory())
        size = model.whole_patches(size or model.usual_size)
        tones = [] if dataset.tones == USUAL_TONES else [dataset.tones]
        cache = cache_folder(model.key, size, VERSION, *tones, *_variants(model, gpus))
        return cls(model, gpus, cache, dataset, size, divisor)

    @property
    def identity(self) -> str:
        """The dataset's own fingerprint is of grey and shrunk images, and so does not suffice."""
        images = hashlib.sha256(self._digests().tobytes()).hexdigest()
        return digest(self.model.key, VERSION, images, *_variants(self.model, self.gpus))

    def picture(self, row: int) -> Image.Image:
        """A row's image, as the network is given it before resizing."""
        return _picture(np.frombuffer(self._content(row), np.uint8), self._shape, self.size, self.dataset.tones)

    def _tried_width(self) -> int:
        return self.model.width_at(self.size)

    def _digests(self) -> np.ndarray:
        if self.divisor not in self.dataset.image_digests:
            digests = [row_digest(self._content(row), self._shape) for row in range(len(self.dataset.y))]
            self.dataset.image_digests[self.divisor] = np.array(digests)
        return self.dataset.image_digests[self.divisor]

    def _content(self, row: int) -> bytes:
        """Its file, which a worker decodes; or its pixels, from 0 to 255."""
        if files := self.dataset.image_files:
            with files[row].open() as stream:
                return stream.read()
        return as_bytes(self._pixels[row], self.divisor).tobytes()

    def _sizes(self, rows: Ints) -> Ints:
        files = self.dataset.image_files
        return np.array([files[row].size for row in rows]) if files else np.full(len(rows), self._pixels[0].size)

    def _embedder(self) -> Embed:
        return partial(_embed, self.model, self.device, self.size, self._shape, self.dataset.tones)

    @property
    def _shape(self) -> tuple[int, ...] | None:
        return None if self.dataset.image_files else self._pixels.shape[1:]

    @property
    def _pixels(self) -> np.ndarray:
        dataset = self.dataset
        return dataset.numbers.reshape(-1, *dataset.image_shape or ()) if dataset.colours is None else dataset.colours


def _variants(model: ImageModel, gpus: float) -> list[str]:
    """What else changes the features, where it is not as usual. A GPU rounds in its own way."""
    variants = ["gpu"] if gpus else []
    if model.timm_resampling not in (None, Image.Resampling.BILINEAR):
        variants.append("timm's interpolation")
    return variants


def _check_pixels(dataset: Dataset, divisor: float) -> None:
    pixels = dataset.numbers if dataset.colours is None else dataset.colours
    lowest, highest = pixels.min(), pixels.max()
    if not (0 <= lowest <= highest <= divisor or overshot_range(lowest, highest) == divisor):
        raise InputError(
            f"A pretrained network needs pixels from 0 to features.divide, which is {divisor:g}, and none missing. "
            f"Those of {dataset.name} run from {lowest:g} to {highest:g}."
        )


def _embed(
    model: ImageModel,
    device: str,
    size: Sequence[int],
    shape: tuple[int, ...] | None,
    tones: Tones,
    contents: list[np.ndarray],
) -> tuple[list[bytes], np.ndarray]:
    images = [_picture(content, shape, size, tones) for content in contents]
    return [row_digest(content.tobytes(), shape) for content in contents], model.load(device).features(images, size)


def _picture(content: np.ndarray, shape: tuple[int, ...] | None, size: Sequence[int], tones: Tones) -> Image.Image:
    """In RGB, from the bytes of a file or of pixels of this shape."""
    if shape:
        return Image.fromarray(content.reshape(shape)).convert("RGB")
    return in_colour(io.BytesIO(content.data), 2 * max(size), tones)
