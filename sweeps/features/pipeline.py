"""From rows as the user's data has them, to rows as a run's `TrainingData` has them. It holds no row itself."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from sweeps.common.arrays import Floats, Ints
from sweeps.data import Dataset
from sweeps.data.images.pixels import grey_rows
from sweeps.data.new_rows import read_image_files, read_rows
from sweeps.data.readers import images
from sweeps.errors import InputError
from sweeps.features.extracted import Extracted
from sweeps.features.extraction import beside_numbers, extract_block
from sweeps.features.image_embedding import ImageEmbedding
from sweeps.features.ngrams import hashed_ngrams
from sweeps.features.setting import FeatureSetting
from sweeps.features.text_model import TextModel

_IMAGES_PER_PASS = 64


class Pipeline:
    def __init__(self, dataset: Dataset, setting: FeatureSetting, extracted: Extracted, training_rows: Ints) -> None:
        self._row_format = dataset.row_format
        self._reads_files = dataset.image_files is not None
        self._tones = dataset.tones
        self._shape_as_read = dataset.image_shape
        self._shape_as_extracted = setting.image_shape
        self._steps = setting.steps
        self._network = setting.embedding.model if setting.embedding else None
        self._pixel_divisor = setting.embedding.divisor if isinstance(setting.embedding, ImageEmbedding) else 1.0
        self._divisor = setting.divisor
        self._backbone_rows = setting.backbone_rows
        self._own_features = setting.own_features
        self._levels = extracted.levels(training_rows)
        self._transform = None  # features that are fitted so far are the run's own affair
        if not extracted.is_fitted_so_far:
            unfitted, _, fitting = extracted.unfitted(training_rows, training_rows[:0], compact=True)
            self._transform = fitting.on(unfitted)

    def __call__(self, rows: Any) -> Floats:
        if self._own_features:
            return self._own_features(read_rows(rows, self._row_format, self._shape_as_read))
        if self._reads_files:
            numbers = self._of_files(read_image_files(rows, self._row_format))
            categories = np.empty((len(numbers), 0), np.int32)
        else:
            numbers, categories, texts = read_rows(rows, self._row_format, self._shape_as_read)
            if texts is not None:
                numbers = beside_numbers(numbers, self._of_texts(texts.tolist()))
            numbers = self._of_pixels(numbers) if self._shape_as_read else numbers
        extracted = Extracted(self._steps, numbers, categories, self._divisor)
        X = extracted.gather(np.arange(len(numbers)), self._levels)
        return self._transform(X) if self._transform else X

    def _of_texts(self, texts: list[str]) -> np.ndarray:
        if isinstance(self._network, TextModel):
            return self._network.features(texts)
        return hashed_ngrams(texts, self._steps["ngrams"])

    def _of_files(self, files: Sequence[bytes]) -> np.ndarray:
        streams = map(io.BytesIO, files)
        try:
            if self._network:
                side = 2 * max(self._steps["resize"])
                return self._embedded([images.in_colour(stream, side, self._tones) for stream in streams])
            has_colour = len(self._shape_as_read or ()) == 3
            return self._extracted([images.decoded(stream, has_colour, self._tones) for stream in streams])
        except OSError:
            raise InputError("The input of predict holds a file that is no image, or is truncated.") from None

    def _of_pixels(self, rows: np.ndarray) -> np.ndarray:
        assert self._shape_as_read is not None
        if self._network:
            shape = (*self._shape_as_read, 3) if self._row_format.is_made_grey else self._shape_as_read
            pixels = images.as_bytes(rows, self._pixel_divisor).reshape(-1, *shape)
            return self._embedded([Image.fromarray(image).convert("RGB") for image in pixels])
        if self._row_format.is_made_grey:
            rows = grey_rows(rows)
        return self._extracted(list(rows.reshape(-1, *self._shape_as_read))) if self._shape_as_extracted else rows

    def _extracted(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        return extract_block(pixels, self._shape_as_extracted or (), self._steps, (0, len(pixels)))["features"]

    def _embedded(self, pictures: list[Image.Image]) -> np.ndarray:
        if self._backbone_rows:
            return self._backbone_rows.of_pictures(pictures)
        assert self._network is not None
        network = self._network.load()
        starts = range(0, len(pictures), _IMAGES_PER_PASS)
        blocks = [network.features(pictures[at : at + _IMAGES_PER_PASS], self._steps["resize"]) for at in starts]
        return np.concatenate(blocks).astype(np.float32)
