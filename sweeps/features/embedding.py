"""A pretrained network's features of a dataset's images. Each is computed once, and kept for all sweeps."""

import hashlib
import io
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image
from platformdirs import user_cache_path

from sweeps.common.arrays import Ints
from sweeps.common.identity import digest
from sweeps.common.wording import counted
from sweeps.data import Dataset
from sweeps.data.images.tones import USUAL_TONES, Tones, overshot_range
from sweeps.data.readers.images import as_bytes, in_colour
from sweeps.errors import InputError, RunError
from sweeps.execution.cached_map import Arrays, CachedMap, MapFunction, Span, spans, stored_results
from sweeps.features.pretrained import ModelFiles
from sweeps.store.folder import Folder

log = logging.getLogger(__name__)
_VERSION = 1  # raise it when a change alters the features
_IMAGES_PER_BLOCK = 64
_BYTES_PER_ROUND = 2**27  # of images that the driver holds at once
_CACHE_ADVICE = " ORDERSWEEP_CACHE names another folder for the features."


@dataclass(frozen=True, eq=False)
class Embedding:
    """One model at one input size, on one dataset."""

    model: ModelFiles
    size: Sequence[int]
    gpus: float
    dataset: Dataset
    divisor: float  # brings rows of pixels to 0..1
    cache: Folder

    @classmethod
    def of(
        cls, dataset: Dataset, name: str, size: Sequence[int] | None, divisor: float, base: Path, gpus: float
    ) -> Self:
        if dataset.image_files is None:
            _check_pixels(dataset, divisor)
        elif divisor != dataset.pixel_range:
            raise InputError("features.divide does not apply to image files under a network, which scales them itself.")
        model = ModelFiles.find(name, base)
        size = model.whole_patches(size or model.usual_size)
        root = Path(os.environ.get("ORDERSWEEP_CACHE") or user_cache_path("ordersweep"))
        tones = [] if dataset.tones == USUAL_TONES else [dataset.tones]
        cache = Folder.at(root / "features" / digest(model.key, size, _VERSION, *tones, *_variants(model, gpus)))
        return cls(model, size, gpus, dataset, divisor, cache)

    @property
    def identity(self) -> str:
        """The dataset's own fingerprint is of grey and shrunk images, and so does not suffice."""
        images = hashlib.sha256(self._digests().tobytes()).hexdigest()
        return digest(self.model.key, _VERSION, images, *_variants(self.model, self.gpus))

    def width(self) -> int:
        """The number of features. Unless some are cached, that takes loading the model, and so checks it."""
        with self.cache.explaining_errors(InputError, _CACHE_ADVICE):
            stored = next(stored_results(self.cache), None)
        return self.model.width_at(self.size) if stored is None else stored["features"].shape[1]

    def features(self, width: int, cached_map: CachedMap) -> np.ndarray:
        """A row for each image."""
        digests, first_rows, image_of_row = np.unique(self._digests(), return_index=True, return_inverse=True)
        features, is_known = np.empty((len(digests), width), np.float32), np.zeros(len(digests), bool)

        def take(block: Arrays) -> None:
            at = np.searchsorted(digests, block["digests"]) % len(digests)
            wanted = digests[at] == block["digests"]
            features[at[wanted]], is_known[at[wanted]] = block["features"][wanted], True

        resources = cached_map.resources.model_copy(update={"gpus": self.gpus})
        lasting = replace(cached_map, folder=self.cache, resources=resources, versions=None, only_reads=False)
        with self.cache.explaining_errors(RunError, _CACHE_ADVICE):
            for block in stored_results(self.cache):
                take(block)
                if is_known.all():
                    break
            if len(missing := np.sort(first_rows[~is_known])):
                names = self.model.name, counted(len(missing), "image"), self.cache.location
                log.info("Running %s on %s. Their features are kept in %s.", *names)
            for rows in self._rounds(missing):
                for block in self._computed(rows, lasting):
                    take(block)
        return features[image_of_row]

    def _rounds(self, rows: Ints) -> Iterator[Ints]:
        files = self.dataset.image_files
        sizes = [files[row].size for row in rows] if files else np.full(len(rows), self._pixels[0].size)
        rounds = np.cumsum(sizes, dtype=np.int64) // _BYTES_PER_ROUND
        return (rows[rounds == number] for number in np.unique(rounds))

    def _computed(self, rows: Ints, cached_map: CachedMap) -> list[Arrays]:
        images = [self._image(row) for row in rows]
        ends, shape = np.cumsum([0, *map(len, images)]), None if self.dataset.image_files else self._pixels.shape[1:]
        content = np.frombuffer(b"".join(images), np.uint8)  # an array is shared between a node's workers
        images.clear()
        load = partial(self.model.load, bool(self.gpus))
        block = partial(_embed, self.model, bool(self.gpus), self.size, content, ends, shape, self.dataset.tones)
        function = MapFunction(hashlib.sha256(self._digests()[rows].tobytes()).hexdigest(), block, load)
        return cached_map.compute("Network features", [(function, spans(len(rows), _IMAGES_PER_BLOCK))])[0]

    @property
    def _pixels(self) -> np.ndarray:
        dataset = self.dataset
        return dataset.numbers.reshape(-1, *dataset.image_shape or ()) if dataset.colours is None else dataset.colours

    def _image(self, row: int) -> bytes:
        """Its file, which a worker decodes; or its pixels, from 0 to 255."""
        if files := self.dataset.image_files:
            with files[row].open() as stream:
                return stream.read()
        return as_bytes(self._pixels[row], self.divisor).tobytes()

    def _digests(self) -> np.ndarray:
        if self.divisor not in self.dataset.image_digests:
            shape = None if self.dataset.image_files else self._pixels.shape[1:]
            digests = [_digest(self._image(row), shape) for row in range(len(self.dataset.y))]
            self.dataset.image_digests[self.divisor] = np.array(digests)
        return self.dataset.image_digests[self.divisor]


def _variants(model: ModelFiles, gpus: float) -> list[str]:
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
            f"features.network needs pixels from 0 to features.divide, which is {divisor:g}, and none missing. "
            f"Those of {dataset.name} run from {lowest:g} to {highest:g}."
        )


def _digest(image: bytes, shape: tuple[int, ...] | None) -> bytes:
    return hashlib.sha256(f"{shape}".encode() + image).hexdigest()[:32].encode()


def _embed(
    model: ModelFiles,
    on_gpu: bool,
    size: Sequence[int],
    content: np.ndarray,
    ends: Ints,
    shape: tuple[int, ...] | None,
    tones: Tones,
    span: Span,
) -> Arrays:
    """The images lie end to end in `content`: as files, or as pixels of this shape."""
    parts = [content[ends[at] : ends[at + 1]] for at in range(*span)]
    if shape:
        images = [Image.fromarray(part.reshape(shape)).convert("RGB") for part in parts]
    else:
        images = [in_colour(io.BytesIO(part.data), 2 * max(size), tones) for part in parts]
    if not np.isfinite(features := model.load(on_gpu).features(images, size)).all():
        raise ValueError(f"{model.name} gave features that are not finite.")
    return {"digests": np.array([_digest(part.tobytes(), shape) for part in parts]), "features": features}
