"""The feature steps that look at one row at a time: dividing, resizing and HOG."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sweeps.common.identity import digest
from sweeps.data import limits
from sweeps.data.dataset import Dataset
from sweeps.data.readers.images import resized, to_grey
from sweeps.errors import InputError
from sweeps.features.fitted import Extracted
from sweeps.features.hog import hog_features, hog_length
from sweeps.spec.data import FeatureSpec, HogSpec

_LARGEST_MEAN_IMAGE = 64
_BATCH_PIXELS = 1 << 15
_SMALLEST_DIVISOR = 1e-25


def extract_features(dataset: Dataset, setting: FeatureSpec) -> Extracted:
    """The unfitted features of all rows. Settings that differ only in scale or PCA share one array."""
    divisor = setting.divide or dataset.pixel_range
    if divisor < _SMALLEST_DIVISOR:
        raise InputError(f"features.divide is {divisor:g}, which is too small to divide by.")
    settings: dict[str, Any] = {} if divisor == 1 else {"divide": divisor}
    numbers = dataset.numbers
    if dataset.image_shape is None:
        if key := "hog" if setting.hog else "resize" if setting.resize else None:
            raise InputError(
                f"features.{key} needs images, but {dataset.name} is a table. "
                "If each row holds the pixels of an image, set data.image_shape = [height, width]."
            )
    else:
        shape = (*(setting.resize or dataset.image_shape[:2]), *dataset.image_shape[2:])
        if any(image.shape != shape for image in dataset.images or ()) or shape != dataset.image_shape:
            settings["resize"] = list(shape[:2])
        if setting.hog:
            settings["hog"] = setting.hog.model_dump()
        if dataset.images or settings.keys() & {"resize", "hog"}:
            if (key := digest(settings)) not in dataset.extractions:
                dataset.extractions[key] = _image_features(dataset, shape, divisor, setting.hog)
            numbers, divisor = dataset.extractions[key], 1.0
    settings["scale"] = setting.scale or ("none" if dataset.image_shape else "standard")
    extracted = Extracted(settings, numbers, dataset.categories, divisor)
    limits.check_shape(f"{dataset.name}, one-hot encoded,", len(numbers), extracted.n_features)
    if setting.pca:
        settings["pca"] = setting.pca
    extracted.check(len(numbers))
    return extracted


def class_mean_images(dataset: Dataset, rows: np.ndarray) -> np.ndarray | None:
    """Each class's mean grey image over the rows, as (classes, height, width); None for a table."""
    if dataset.image_shape is None:
        return None
    shape = dataset.image_shape
    if dataset.images:
        sides = np.median([image.shape[:2] for image in dataset.images], axis=0)
        sides *= min(1, _LARGEST_MEAN_IMAGE / sides.max())
        shape = (*(max(1, round(side)) for side in sides), *shape[2:])
    sums = np.zeros((len(dataset.classes), *shape))
    for code, image in zip(dataset.y[rows], _images(dataset, rows, shape), strict=True):
        sums[code] += np.where(np.isnan(image), 0, image)
    counts = np.maximum(np.bincount(dataset.y[rows], minlength=len(sums)), 1)
    return (to_grey(sums) if len(shape) == 3 else sums) / counts[:, None, None] / dataset.pixel_range


def _images(dataset: Dataset, rows: np.ndarray, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    originals = dataset.images or dataset.numbers.reshape(-1, *dataset.image_shape or ())
    return (resized(originals[row], shape) for row in rows)


def _image_features(dataset: Dataset, shape: tuple[int, ...], divisor: float, hog: HogSpec | None) -> np.ndarray:
    if np.isnan(dataset.numbers).any():
        raise InputError(
            f'{dataset.name} has missing pixels, which resizing and HOG cannot use. Set data.missing = "drop".'
        )
    n_rows, width = len(dataset.y), hog_length(shape, hog) if hog else math.prod(shape)
    limits.check_limit("An image of features.resize", math.prod(shape[:2]), limits.MAX_RESIZED_PIXELS, "pixels")
    limits.check_shape(f"The result of features.{'hog' if hog else 'resize'}", n_rows, width)
    features = np.empty((n_rows, width))
    step = max(1, _BATCH_PIXELS // math.prod(shape))
    for start in range(0, n_rows, step):
        rows = np.arange(start, min(start + step, n_rows))
        pixels = np.divide(list(_images(dataset, rows, shape)), divisor, dtype=float)
        features[rows] = hog_features(pixels, hog) if hog else pixels.reshape(len(rows), -1)
    return features
