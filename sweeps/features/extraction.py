"""The steps that look at one row at a time: dividing, resizing, HOG (Dalal and Triggs 2005), n-grams, a network."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from sweeps.common.identity import digest
from sweeps.data import Dataset
from sweeps.data.new_rows import NewRows
from sweeps.data.readers.images import resized, to_grey
from sweeps.execution.cached_map import Arrays, CachedMap, MapFunction, Span, spans
from sweeps.features.extracted import Extracted
from sweeps.features.image_embedding import ImageEmbedding
from sweeps.features.ngrams import hashed_ngrams
from sweeps.features.setting import FeatureSetting

_LARGEST_MEAN_IMAGE = 64
_IMAGES_PER_BLOCK = 256
_TIMED_IMAGES = 8


def extract_features(dataset: Dataset, setting: FeatureSetting, cached_map: CachedMap) -> Extracted:
    """The unfitted features of all rows. Settings that differ only in scale or PCA share one array."""
    if not setting.computes_features:
        return plain_features(dataset, setting)
    if setting.extraction not in dataset.extractions:
        dataset.extractions.clear()  # so that memory does not grow with the grid
        dataset.extractions[setting.extraction] = _extracted(dataset, setting, cached_map)
    features = dataset.extractions[setting.extraction]
    shape = setting.shape_of_row(dataset)
    backbone = setting.backbone_rows.backbone if setting.backbone_rows else None
    n_unscaled = setting.n_of_text if dataset.numbers.shape[1] else 0
    categories = dataset.categories[:, :0] if setting.own_features else dataset.categories
    return Extracted(setting.steps, features, categories, setting.divisor, shape, n_unscaled, backbone)


def beside_numbers(numbers: np.ndarray, of_text: np.ndarray) -> np.ndarray:
    return np.hstack([numbers, of_text]) if numbers.shape[1] else of_text


def plain_features(dataset: Dataset, setting: FeatureSetting) -> Extracted:
    """Those of a setting that takes the rows as they are."""
    steps = setting.steps
    return Extracted(
        steps, dataset.numbers, dataset.categories, steps.get("divide", 1.0), setting.shape_of_row(dataset)
    )


def extraction_seconds(dataset: Dataset, setting: FeatureSetting) -> float:
    """For one image, as timed on a few."""
    block = partial(extract_block, _images(dataset), setting.image_shape or (), setting.steps)
    block((0, 1))  # imports
    start = time.thread_time()
    n_images = len(block((0, _TIMED_IMAGES))["features"])
    return (time.thread_time() - start) / n_images


def _extracted(dataset: Dataset, setting: FeatureSetting, cached_map: CachedMap) -> np.ndarray:
    if setting.own_features:
        return setting.own_features(NewRows.of(dataset))
    if setting.backbone_rows:
        assert isinstance(setting.embedding, ImageEmbedding)
        return setting.backbone_rows.of_dataset(setting.embedding, cached_map)
    if setting.embedding and setting.n_of_text:
        return beside_numbers(dataset.numbers, setting.embedding.features(setting.n_of_text, cached_map))
    if dataset.texts is not None:
        return beside_numbers(dataset.numbers, hashed_ngrams(dataset.texts, setting.n_of_text))
    if setting.embedding:
        return setting.embedding.features(setting.n_extracted, cached_map)
    steps = setting.steps
    if dataset.images and not steps.keys() & {"resize", "hog"}:
        return np.array(dataset.images).reshape(len(dataset.images), -1)
    key = digest(dataset.fingerprint, {step: steps.get(step) for step in ("divide", "resize", "hog", "grey")})
    block = partial(extract_block, _images(dataset), setting.image_shape or (), steps)
    function = MapFunction(key if "hog" in steps else None, block)
    [blocks] = cached_map.compute("Features", [(function, spans(len(dataset.y), _IMAGES_PER_BLOCK))])
    return np.concatenate([block["features"] for block in blocks])


def extract_block(images: Sequence[np.ndarray], shape: tuple[int, ...], steps: dict[str, Any], span: Span) -> Arrays:
    """Plain pixels stay in their own type, and are divided later."""
    pixels = [resized(image, shape) for image in images[slice(*span)]]
    if "hog" not in steps:
        return {"features": np.array([image.ravel() for image in pixels])}
    from skimage.feature import hog

    pixels = [np.divide(image, steps.get("divide", 1), dtype=float) for image in pixels]
    if steps.get("grey"):
        pixels = [to_grey(image) for image in pixels]
    sizes = [steps["hog"][key] for key in ("orientations", "cell", "block")]
    return {"features": np.array([hog(image, *sizes, channel_axis=2 if image.ndim == 3 else None) for image in pixels])}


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
