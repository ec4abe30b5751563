"""The rows of a learner that fine-tunes a pretrained backbone: images in bytes, or the input of its last block."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from PIL import Image

from learners.pretrained.backbone import Backbone
from sweeps.common.machine import usable_cpus
from sweeps.data import Dataset, limits
from sweeps.execution.cached_map import Arrays, CachedMap, Span
from sweeps.features.image_embedding import ImageEmbedding


@dataclass(frozen=True, eq=False)
class BackboneRows:
    """It holds no row itself. Small images keep their size, and the backbone enlarges them batch by batch."""

    backbone: Backbone
    image_size: tuple[int, ...]  # at which images are held
    width: int

    @classmethod
    def of(cls, embedding: ImageEmbedding, *, wants_activations: bool) -> Self:
        """Activations are taken only where the model allows it, and where they fit in memory."""
        dataset = embedding.dataset
        backbone = Backbone(embedding.model, tuple(embedding.size))
        size = _held_size(dataset, backbone.size)
        n_values = 3 * math.prod(size)
        what = f"{dataset.name}, at the {size[0]} × {size[1]} pixels that the backbone is given (features.resize),"
        limits.check_bytes(what, len(dataset.y) * n_values)
        width = backbone.activation_width() if wants_activations else None
        if width and len(dataset.y) * (4 * width + n_values) <= limits.MAX_BYTES:
            return cls(replace(backbone, from_activations=True), size, width)
        return cls(backbone, size, n_values)

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        """Of a row, if it is an image."""
        return None if self.backbone.from_activations else (*self.image_size, 3)

    def of_dataset(self, embedding: ImageEmbedding, cached_map: CachedMap) -> np.ndarray:
        """A row for each row of the data. Activations are large, and so are not kept on disk."""
        images = np.empty((len(embedding.dataset.y), *self.image_size, 3), np.uint8)
        resampling = self.backbone.model.load().resampling

        def read(row: int) -> None:
            images[row] = self._held(embedding.picture(row), resampling)

        with ThreadPoolExecutor(usable_cpus()) as pool:
            list(pool.map(read, range(len(images))))
        if not self.backbone.from_activations:
            return images.reshape(len(images), -1)
        compute = partial(_activations, self.backbone, embedding.device, images)
        return np.concatenate([each["rows"] for each in embedding.map_blocks(cached_map, None, compute, len(images))])

    def of_pictures(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        resampling = self.backbone.model.load().resampling
        images = np.array([self._held(picture, resampling) for picture in pictures])
        return self.backbone.activations(images) if self.backbone.from_activations else images.reshape(len(images), -1)

    def _held(self, picture: Image.Image, resampling: Image.Resampling) -> np.ndarray:
        height, width = self.image_size
        return np.asarray(picture.resize((width, height), resampling))


def _held_size(dataset: Dataset, wanted: tuple[int, ...]) -> tuple[int, ...]:
    own = dataset.size_of_files if dataset.image_files else (dataset.image_shape or ())[:2]
    return own if own and math.prod(own) < math.prod(wanted) else wanted


def _activations(backbone: Backbone, device: str, images: np.ndarray, span: Span) -> Arrays:
    return {"rows": backbone.activations(images[slice(*span)], device)}
