"""Gives a dataset its images: from rows of pixels, or from image files."""

import math
from typing import NamedTuple, Self

import numpy as np

from learners.arrays import blocks_of
from sweeps.common.wording import counted
from sweeps.data.dataset import COMMON_IMAGE_SHAPE, Dataset
from sweeps.data.finding.files import File
from sweeps.data.images.tones import PIXEL_RANGES, USUAL_TONES, overshot_range
from sweeps.data.readers import images
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec
from sweeps.spec.features import FeatureSpec, Share

_LARGEST_UNRESIZED = 64 * 64
_CLEARLY_SMOOTHER = 0.8
_IMAGES_JUDGED = 500


class ImagesWanted(NamedTuple):
    """The form in which a sweep's features need its images."""

    color: bool | None  # None keeps the colours if there are any
    as_thumbnails: bool  # only networks look at them, and those read the files themselves

    @classmethod
    def of(cls, spec: DataSpec, features: FeatureSpec, backbones: Share) -> Self:
        color = False if spec.color is None and not features.uses_pixels else spec.color
        return cls(color, as_thumbnails="only" in (features.networks, backbones))


def add_images(dataset: Dataset, files: list[File], wanted: ImagesWanted) -> None:
    dataset.pixel_range, dataset.image_files = 255.0, files
    content, shapes = dataset.row_hash(), set()

    def keep(image: np.ndarray) -> np.ndarray:
        content.update(f"{image.shape}{image.dtype}".encode() + image.tobytes())
        shapes.add(image.shape)
        return _thumbnail(image) if wanted.as_thumbnails else image

    decoded = images.read_images(files, wanted.color, dataset.tones, keep)
    if decoded.tones != dataset.tones:  # known only once all are read
        dataset.tones = decoded.tones
        decoded = images.read_images(files, wanted.color, dataset.tones, keep)
    dataset.images, notes = decoded.images, decoded.notes
    if any(len(shape) == 3 for shape in shapes):
        dataset.images = [images.with_three_colours(image) for image in dataset.images]
        shapes = {(*shape[:2], 3) for shape in shapes}
    for usual, (black, white) in zip(USUAL_TONES, dataset.tones, strict=True):
        if (black, white) != usual:
            dataset.notes.append(f"In the images of more than 8 bits, {black:,g} is black and {white:,.10g} is white.")
    shape = min(shapes)
    dataset.content, dataset.image_shape = content.hexdigest(), shape
    if len(shapes) == 1 and max(shape[:2]) < images.LONGEST_SIDE:
        dataset.size_of_files = shape[:2]
    if len(shapes) > 1 or math.prod(shape[:2]) > _LARGEST_UNRESIZED:
        dataset.image_shape = (*COMMON_IMAGE_SHAPE, *shape[2:])
        side = COMMON_IMAGE_SHAPE[0]
        notes.append(f"The images are large or of mixed sizes, so they are resized (features.resize; default {side}).")
    dataset.notes += [] if wanted.as_thumbnails else [*notes, _range_note(255)]


def _thumbnail(image: np.ndarray) -> np.ndarray:
    return images.resized(image, COMMON_IMAGE_SHAPE).clip(0, 255).astype(np.uint8)


def shape_as_images(
    dataset: Dataset, shape: tuple[int, ...], spec: DataSpec, wanted: ImagesWanted, is_flat: bool
) -> None:
    """`is_flat` says that the file does not tell how a row's colours are arranged."""
    height, width = shape[:2]
    n_rows, n_values = dataset.numbers.shape
    if dataset.categories.shape[1] or n_values not in (height * width, height * width * 3):
        raise InputError(
            f"Images of {height} × {width} pixels (data.image_shape) need {height * width} number columns, but "
            f"{dataset.name} has {n_values}, and {counted(dataset.categories.shape[1], 'text column')}."
        )
    lowest = float(np.fmin.reduce(dataset.numbers, axis=None))
    highest = float(np.fmax.reduce(dataset.numbers, axis=None))
    has_color = n_values > height * width
    dataset.notes.append(f"Each row is an image of {height} × {width} pixels.")
    if has_color and is_flat and (spec.channels or _channels(dataset, height, width)) == "first":
        dataset.numbers = with_channels_last(dataset.numbers)
        dataset.row_format.has_colour_planes = True
        dataset.notes.append("Each row holds a red, a green and a blue plane (data.channels).")
    color = wanted.color
    if color is None:
        blocks = (dataset.numbers[block].reshape(-1, 3) for block in blocks_of(n_rows, n_values))
        color = has_color and not all(map(images.is_grey, blocks))
    dataset.image_shape = (height, width, 3) if has_color and color else (height, width)
    if has_color and not color:
        dataset.colours = dataset.numbers.reshape(n_rows, height, width, 3)
        dataset.numbers = grey_rows(dataset.numbers)
        dataset.row_format.is_made_grey = True
        if wanted.color is False:
            dataset.notes.append(images.GREY_NOTE)
    holding = (float(top) for top in PIXEL_RANGES if lowest >= 0 and highest <= top)
    dataset.pixel_range = overshot_range(lowest, highest) or next(holding, 1.0)
    if dataset.pixel_range > 1:
        dataset.notes.append(_range_note(dataset.pixel_range))


def with_channels_last(planes: np.ndarray) -> np.ndarray:
    return planes.reshape(len(planes), 3, -1).transpose(0, 2, 1).reshape(len(planes), -1)


def grey_rows(rows: np.ndarray) -> np.ndarray:
    return images.to_grey(rows.reshape(len(rows), -1, 3).astype(np.result_type(rows, np.float32), copy=False))


def _channels(dataset: Dataset, height: int, width: int) -> str:
    """The arrangement under which neighbouring pixels are clearly more alike."""
    rows = np.nan_to_num(dataset.numbers[:: 1 + len(dataset.numbers) // _IMAGES_JUDGED].astype(float))
    layouts = {
        "first": np.moveaxis(rows.reshape(-1, 3, height, width), 1, 3),
        "last": rows.reshape(-1, height, width, 3),
    }
    roughness = {
        name: max(np.square(np.diff(each, axis=axis)).sum() for axis in (1, 2)) for name, each in layouts.items()
    }
    smoother, rougher = sorted(roughness, key=roughness.__getitem__)
    if roughness[smoother] < _CLEARLY_SMOOTHER * roughness[rougher]:
        return smoother
    raise InputError(
        f"The rows of {dataset.name} hold three colours, which can be arranged in two ways. Set data.channels to "
        '"first" for a red, a green and a blue plane, as in CIFAR; or to "last" for the colours of each pixel in turn.'
    )


def _range_note(top: float) -> str:
    return f"Pixels run from 0 to {top:g}: features.divide defaults to {top:g}, which brings them to 0..1."
