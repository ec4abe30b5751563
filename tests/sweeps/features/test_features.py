import json
import pickle

import numpy as np
import pandas as pd
import pytest
import skimage.feature
from skimage.feature import hog
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from sweeps.driver.sweep import Sweep
from sweeps.errors import InputError
from sweeps.features.extraction import class_mean_images
from sweeps.features.setting import FeatureSetting
from sweeps.spec.features import FeatureSpec
from sweeps.spec.loading import load_spec
from tests.sweeps.running import assert_same_rows, extracted_features, spec_of, store

TRAIN, TEST = np.arange(0, 30, 2), np.arange(1, 30, 2)
Y = np.arange(30) % 3


def features(dataset, **keys):
    return extracted_features(dataset, FeatureSpec(**keys))


@pytest.mark.parametrize("pca", [None, 3])
@pytest.mark.parametrize("width", [6, 40])
@pytest.mark.parametrize(
    ("scale", "scaler"), [("none", FunctionTransformer), ("standard", StandardScaler), ("minmax", MinMaxScaler)]
)
def test_fitted_steps_equal_scikit_learn(load, scale, scaler, width, pca):
    rng = np.random.default_rng(0)
    X = rng.normal(5, 3, (30, width))
    X[TRAIN, 0] = 0.1
    X[rng.random(X.shape) < 0.1] = np.nan
    expected = X[TRAIN] / 2, X[TEST] / 2
    for step in (SimpleImputer(), scaler(), *([PCA(pca, svd_solver="full")] if pca else [])):
        step.fit(expected[0])
        expected = [step.transform(part) for part in expected]
    result = features(load((X, Y)), divide=2, scale=scale, pca=pca).fit_transform(TRAIN, TEST)
    for ours, theirs in zip(result, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
        assert ours.flags.c_contiguous
        assert ours.dtype == np.float64


def test_categories_and_means_come_from_training_rows(load):
    frame = pd.DataFrame({"x": [None, None, 5, 6], "c": ["u", None, "new", "u"], "y": list("abab")})
    train, test = features(load(frame)).fit_transform([0, 1], [2, 3])
    assert (train.tolist(), test.tolist()) == ([[0, 0, 1], [0, 1, 0]], [[5, 0, 0], [6, 0, 1]])


def test_only_text_columns(load):
    train, test = features(load(pd.DataFrame({"c": list("uvuv"), "y": list("abab")}))).fit_transform([0, 1], [])
    assert (train.tolist(), test.shape) == ([[1, 0], [0, 1]], (0, 2))


def test_extracted_survives_a_read_only_store(load):
    extracted = features(load((np.random.default_rng(0).random((30, 4)), Y)), pca=2)
    assert json.loads(json.dumps(extracted.steps)) == {"scale": "standard", "pca": 2, "fit": "so-far"}
    copy = pickle.loads(pickle.dumps(extracted))
    copy.numbers.flags.writeable = False
    train, test = copy.fit_transform(TRAIN, TEST[:0])
    np.testing.assert_array_equal(train, extracted.fit_transform(TRAIN, TEST)[0])
    assert test.shape == (0, 2)


@pytest.mark.parametrize("levels", [2, 17, 256])
@pytest.mark.parametrize(
    ("shape", "orientations", "cell", "block"),
    [
        ((16, 16), 17, [4, 4], [2, 2]),
        ((40, 30), 8, [8, 6], [2, 2]),
        ((11, 14), 4, [3, 4], [3, 1]),
        ((9, 9, 3), 9, [2, 3], [1, 2]),
        ((4, 4), 1, [4, 4], [1, 1]),
    ],
)
def test_hog_equals_scikit_image(load, shape, orientations, cell, block, levels):
    images = np.random.default_rng(levels).integers(levels, size=(30, *shape))
    images[0] = 0
    dataset = load((images, Y), color=True)
    ours = features(dataset, hog={"orientations": orientations, "cell": cell, "block": block}).numbers
    axis = 2 if len(shape) == 3 else None
    theirs = [hog(image / dataset.pixel_range, orientations, cell, block, channel_axis=axis) for image in images]
    np.testing.assert_array_equal(ours, theirs)


def test_hog_is_shared_by_settings_that_differ_later(load):
    dataset = load("digits", classes=[0, 1])
    plain, reduced = features(dataset, hog=True), features(dataset, hog=True, scale="standard", pca=5)
    assert plain.numbers is reduced.numbers
    assert features(dataset, hog={"orientations": 4}).numbers.shape == (360, 16)


def test_pixels_are_divided_once(load):
    dataset = load("digits")
    assert features(dataset).steps == features(dataset, divide=16, resize=8).steps
    rows = np.arange(100)
    for keys, top in (({}, 1), ({"divide": 16}, 1), ({"divide": False}, 16), ({"resize": 16}, 1)):
        assert features(dataset, **keys).fit_transform(rows, rows)[0].max() == top


def test_resizing_averages_and_keeps_height_first(load):
    images = np.zeros((30, 8, 8))
    images[:, :, ::2] = 1
    images[:, 4:] = 0
    small = features(load((images, Y)), resize=[8, 1]).numbers[0]
    np.testing.assert_allclose(small, [0.5] * 4 + [0] * 4, atol=1e-6)


def test_class_mean_images(load):
    X = np.random.default_rng(0).random((30, 6))
    expected = [X[TRAIN][Y[TRAIN] == c].mean(axis=0).reshape(2, 3) for c in range(3)]
    np.testing.assert_allclose(class_mean_images(load((X, Y), image_shape=[2, 3]), TRAIN), expected)
    assert class_mean_images(load((X, Y)), TRAIN) is None


@pytest.mark.parametrize(
    ("shape", "keys", "message"),
    [
        (None, {"hog": True}, "data.image_shape"),
        (None, {"resize": 4}, "data.image_shape"),
        (None, {"pca": 17}, "only 16 features"),
        (None, {"pca": 16}, "only 15 training rows"),
        (None, {"divide": 1e-300}, "too small"),
        (4, {"hog": True}, "does not fit"),
        (4, {"resize": 1000}, "too large"),
        (4, {"resize": 100_000, "hog": {"cell": 50_000}}, "too large"),
    ],
)
def test_impossible_settings(load, shape, keys, message):
    dataset = load((np.random.default_rng(0).random((30, 16)), Y), image_shape=shape)
    with pytest.raises(InputError, match=message):
        FeatureSetting.of(dataset, FeatureSpec(**keys)).check(15)


def test_hog_is_computed_once_for_a_results_folder_and_never_in_a_plan(tmp_path, monkeypatch):
    def spec(count):
        data = {"source": "digits", "classes": [0, 1]}
        return spec_of("sample-order", ["nearest-mean"], data, features={"hog": True}, orders={"count": count})

    expected = store(spec(2), tmp_path / "fresh")
    store(spec(1), tmp_path / "out")
    hog, seen = skimage.feature.hog, []
    monkeypatch.setattr(skimage.feature, "hog", lambda *given, **options: seen.append(1) or hog(*given, **options))
    assert (len(Sweep(load_spec(spec(3))).trials), seen) == (3, [])
    assert_same_rows(store(spec(2), tmp_path / "out"), expected)
    assert len(seen) < 36  # a few of the 360 images are timed
