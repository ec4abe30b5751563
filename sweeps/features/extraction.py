"""The feature steps that look at one row at a time: dividing, resizing, HOG (Dalal and Triggs 2005), a network."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from sweeps.common.identity import digest
from sweeps.data import Dataset
from sweeps.data.readers.images import resized, to_grey
from sweeps.execution.cached_map import Arrays, CachedMap, MapFunction, Span, spans
from sweeps.features.fitted import Extracted
from sweeps.features.setting import FeatureSetting

_LARGEST_MEAN_IMAGE = 64
_IMAGES_PER_BLOCK = 256


def extract_features(dataset: Dataset, setting: FeatureSetting, cached_map: CachedMap) -> Extracted:
    """The unfitted features of all rows. Settings that differ only in scale or PCA share one array."""
    steps = setting.steps
    if embedding := setting.embedding:
        if (key := digest(embedding.identity, embedding.size)) not in dataset.extractions:
            dataset.extractions[key] = embedding.features(setting.n_extracted, cached_map)
        return Extracted(steps, dataset.extractions[key], dataset.categories)
    shape = None if steps.keys() & {"hog", "pca"} else setting.image_shape or dataset.image_shape
    if setting.image_shape is None:
        return Extracted(steps, dataset.numbers, dataset.categories, steps.get("divide", 1.0), shape)
    key = digest(dataset.fingerprint, {step: steps.get(step) for step in ("divide", "resize", "hog")})
    if key not in dataset.extractions:
        block = partial(_extract_block, _images(dataset), setting.image_shape, steps)
        function = MapFunction(key if "hog" in steps else None, block)
        [blocks] = cached_map.compute("Features", [(function, spans(len(dataset.y), _IMAGES_PER_BLOCK))])
        dataset.extractions[key] = np.concatenate([block["features"] for block in blocks])
    return Extracted(steps, dataset.extractions[key], dataset.categories, image_shape=shape)


def _extract_block(images: Sequence[np.ndarray], shape: tuple[int, ...], steps: dict[str, Any], span: Span) -> Arrays:
    pixels = (np.divide(resized(image, shape), steps.get("divide", 1), dtype=float) for image in images[slice(*span)])
    if hog := steps.get("hog"):
        from skimage import feature

        sizes, colours = (hog["orientations"], hog["cell"], hog["block"]), 2 if len(shape) == 3 else None
        return {"features": np.array([feature.hog(image, *sizes, channel_axis=colours) for image in pixels])}
    return {"features": np.array([image.ravel() for image in pixels])}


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
    images = _images(dataset)
    for row in rows:
        image = resized(images[row], shape)
        sums[dataset.y[row]] += np.where(np.isnan(image), 0, image)
    counts = np.maximum(np.bincount(dataset.y[rows], minlength=len(sums)), 1)
    return (to_grey(sums) if len(shape) == 3 else sums) / counts[:, None, None] / dataset.pixel_range


def _images(dataset: Dataset) -> Any:
    return dataset.images or dataset.numbers.reshape(-1, *dataset.image_shape or ())
