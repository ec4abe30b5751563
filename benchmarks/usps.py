"""The USPS digits as HOG features, split as in Wenzel and Förstner (2009)."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from skimage.feature import hog

from benchmarks.harness import DATA

N_CLASSES = 10
TRAIN_PER_CLASS = 190
TEST_PER_CLASS = 180


class Split(NamedTuple):
    """Training and test rows, with the fields in the order that `learners.curves.Workload` takes them."""

    X_train: NDArray[np.float64]
    y_train: NDArray[np.int64]
    X_test: NDArray[np.float64]
    y_test: NDArray[np.int64]
    n_classes: int


@cache
def usps_hog(seed: int = 0) -> Split:
    """190 training and 180 test rows of each digit, 612 features each."""
    table = np.loadtxt(DATA / "usps" / "zip.train.gz")
    labels, images = table[:, 0].astype(np.int64), table[:, 1:].reshape(-1, 16, 16)
    rng = np.random.default_rng(seed)
    shuffled = [rng.permutation(np.flatnonzero(labels == digit)) for digit in range(N_CLASSES)]
    train = np.concatenate([rows[:TRAIN_PER_CLASS] for rows in shuffled])
    test = np.concatenate([rows[TRAIN_PER_CLASS:][:TEST_PER_CLASS] for rows in shuffled])
    return Split(_hog(images[train]), labels[train], _hog(images[test]), labels[test], N_CLASSES)


def _hog(images: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([hog(image, orientations=17, pixels_per_cell=(4, 4), cells_per_block=(2, 2)) for image in images])
