"""One small table and one small set of images, to be saved in every way."""

import io

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits

_DIGITS = load_digits()
PIXELS, DIGITS = (_DIGITS.images[:40] * 15).astype(np.uint8), _DIGITS.target[:40]
X = np.random.default_rng(0).normal(size=(12, 2)).round(3)
Y = ["ant", "bee", "cat"] * 4
FRAME = pd.DataFrame({"width": X[:, 0], "height": X[:, 1], "animal": Y})


def labels_of(dataset):
    return [dataset.classes[code] for code in dataset.y]


def assert_is_the_table(dataset):
    np.testing.assert_array_equal(dataset.numbers, X)
    assert (labels_of(dataset), dataset.categories.shape[1], dataset.warnings) == (Y, 0, [])


def assert_is_the_digits(dataset, n_test=0, names="0123456789"):
    images = dataset.images if dataset.images is not None else dataset.numbers
    np.testing.assert_allclose(np.reshape(images, PIXELS.shape), PIXELS, atol=1e-3)
    assert labels_of(dataset) == [names[digit] for digit in DIGITS]
    assert (dataset.image_shape, dataset.pixel_range) == ((8, 8), 255)
    assert (dataset.file_index < 0).tolist() == [False] * (len(DIGITS) - n_test) + [True] * n_test


def png(pixels):
    Image.fromarray(pixels).save(content := io.BytesIO(), "png")
    return content.getvalue()


def save_folders(root, names, n_each=2):
    for position, name in enumerate(names):
        (root / name).mkdir(parents=True)
        for number in range(n_each):
            (root / name / f"{number}.png").write_bytes(png(PIXELS[(position + 10 * number) % len(PIXELS)]))
