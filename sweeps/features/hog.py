"""Histograms of oriented gradients (Dalal and Triggs 2005), for a batch of images at once.

The values are those of `skimage.feature.hog` with its default L2-Hys norm. That function takes one image and loops
over its blocks in Python, which for small images costs far more than the arithmetic.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sweeps.errors import InputError
from sweeps.spec.data import HogSpec

_EPSILON = 1e-5
_CLIP = 0.2


def hog_length(shape: tuple[int, ...], hog: HogSpec) -> int:
    """The number of features of one image.

    >>> hog_length((16, 16), HogSpec(orientations=17, cell=4))
    612
    """
    blocks = [side // cell - block + 1 for side, cell, block in zip(shape[:2], hog.cell, hog.block, strict=True)]
    if min(blocks) < 1:
        raise InputError(
            f"features.hog: a block of {hog.block} cells of {hog.cell} pixels does not fit in images of "
            f"{list(shape[:2])} pixels. Choose a smaller cell or block, or a larger features.resize."
        )
    return math.prod((*blocks, *hog.block, hog.orientations))


def hog_features(images: np.ndarray, hog: HogSpec) -> np.ndarray:
    """One row of features for each of (n, height, width) or (n, height, width, 3) float64 images."""
    cells = _cell_histograms(images, hog)
    windows = sliding_window_view(cells, (hog.block[0], hog.block[1]), axis=(1, 2))
    blocks = np.moveaxis(windows, 3, -1).reshape(-1, math.prod(hog.block) * hog.orientations)
    return _normalised(np.minimum(_normalised(blocks), _CLIP)).reshape(len(images), -1)


def _cell_histograms(images: np.ndarray, hog: HogSpec) -> np.ndarray:
    down, across = np.zeros_like(images), np.zeros_like(images)
    down[:, 1:-1] = images[:, 2:] - images[:, :-2]
    across[:, :, 1:-1] = images[:, :, 2:] - images[:, :, :-2]
    strength = np.hypot(down, across)
    if images.ndim == 4:  # each pixel takes the colour with the strongest gradient
        strongest = strength.argmax(axis=3, keepdims=True)
        down, across, strength = (np.take_along_axis(part, strongest, 3)[..., 0] for part in (down, across, strength))

    (cell_height, cell_width), n_bins = hog.cell, hog.orientations
    shape = (len(images), images.shape[1] // cell_height, images.shape[2] // cell_width)
    covered = np.s_[:, : shape[1] * cell_height, : shape[2] * cell_width]
    angle = np.rad2deg(np.arctan2(down[covered], across[covered])) % 180
    # An angle that rounds up to 180 falls in one more bin, which is left out, as in scikit-image.
    bins = np.searchsorted(180 / n_bins * np.arange(1, n_bins + 1), angle, side="right")
    cell = np.arange(math.prod(shape)).reshape(shape).repeat(cell_height, axis=1).repeat(cell_width, axis=2)
    sums = np.bincount((cell * (n_bins + 1) + bins).ravel(), strength[covered].ravel(), math.prod(shape) * (n_bins + 1))
    return sums.reshape(*shape, n_bins + 1)[..., :n_bins] / (cell_height * cell_width)


def _normalised(blocks: np.ndarray) -> np.ndarray:
    return blocks / np.sqrt((blocks * blocks).sum(axis=1, keepdims=True) + _EPSILON**2)
