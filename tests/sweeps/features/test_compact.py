"""Large data stays in its own type, and gives the rows that float64 gives."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image

from sweeps import InputError
from sweeps.data import limits, load_dataset
from sweeps.features.compact import CompactRows
from sweeps.spec.features import FeatureSpec
from sweeps.spec.loading import load_spec
from tests.sweeps.running import assert_same_rows, extracted_features, spec_of, store

LEARNERS = [
    {"type": "streaming-lda"},
    {"type": "online-logistic", "replay": 20},
    {"type": "sklearn.naive_bayes:GaussianNB", "batch_size": "step"},
    {"type": "sklearn.neighbors:KNeighborsClassifier"},
    {"type": "learnpp-mt", "params": {"n_estimators": 2}},
]


def rows_of(dtype, n_rows=240, shape=(4, 3)):
    random = np.random.default_rng(0)
    y = np.arange(n_rows) % 4
    X = random.integers(0, 120, (n_rows, *shape), np.uint8) + random.integers(0, 60, (4, *shape), np.uint8)[y]
    return X.astype(dtype, copy=False), y


@pytest.mark.parametrize(
    ("dtype", "features"),
    [(np.uint8, {}), (np.float16, {"scale": "standard"}), (np.float32, {"scale": "minmax", "fit": "all"})],
)
def test_compact_rows_give_the_same_results(dtype, features, tmp_path, monkeypatch):
    pytest.importorskip("torch", reason="needs the extra `torch`")
    X, y = rows_of(dtype)
    if dtype is np.float32:
        X[::7, 0, 0] = np.nan
    learners = [*LEARNERS, {"type": "er", "params": {"hidden": [8], "epochs": 2}}]
    orders = {"count": 2, "curricula": ["optimal", "optimal-cv"], "exhaustive": True, "within_step": "herding"}
    spec = spec_of("class-order", learners, {"source": (X, y)}, orders=orders | {"reruns": 0}, features=features)
    monkeypatch.setattr("learners.arrays._BLOCK_VALUES", 200)
    plain = store(spec, tmp_path / "plain")
    monkeypatch.setattr("sweeps.features.extracted._MOST_PLAIN_VALUES", 0)
    types, get = set(), CompactRows.__getitem__
    monkeypatch.setattr(CompactRows, "__getitem__", lambda self, at: types.add(self.numbers.dtype) or get(self, at))
    assert_same_rows(store(spec, tmp_path / "compact"), plain)
    assert types == {np.dtype(dtype)}
    assert set(plain.trials["status"]) == {"ok"}


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32])
def test_an_array_is_read_without_a_second_copy(dtype, tmp_path):
    X, y = rows_of(dtype, 40_000, (300,))
    np.savez(tmp_path / "a.npz", X=X, y=y)
    data = load_spec(spec_of("class-order", LEARNERS[:1], {"source": str(tmp_path / "a.npz")})).spec.data
    tracemalloc.start()
    try:
        dataset = load_dataset(data)
        assert tracemalloc.get_traced_memory()[1] < 1.5 * X.nbytes
    finally:
        tracemalloc.stop()
    assert dataset.numbers.dtype == dtype
    np.testing.assert_array_equal(dataset.numbers, X)


def test_a_folders_images_stay_bytes(tmp_path):
    X, y = rows_of(np.uint8, 8, (5, 6, 3))
    for number, (image, label) in enumerate(zip(X, y, strict=True)):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        Image.fromarray(image).save(tmp_path / str(label) / f"{number}.png")
    data = load_spec(spec_of("class-order", LEARNERS[:1], {"source": str(tmp_path)})).spec.data
    extracted = extracted_features(load_dataset(data), FeatureSpec())
    assert extracted.numbers.dtype == np.uint8
    train, _ = extracted.fit_transform(np.arange(8), np.arange(0))
    np.testing.assert_array_equal(train, X[np.argsort(y, kind="stable")].reshape(8, -1) / 255)


def test_data_is_limited_by_its_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr("sweeps.features.extracted._MOST_PLAIN_VALUES", 2**22)
    X, y = rows_of(np.uint8, 40_000, (16, 16))
    monkeypatch.setattr(limits, "MAX_BYTES", 3 * X.nbytes)
    spec = spec_of("class-order", LEARNERS[:1], {"source": (X, y)}, orders={"count": 1}, scoring={"every": "step"})
    assert set(store(spec, tmp_path / "bytes").trials["status"]) == {"ok"}
    for larger in ({"data": {"source": (X.astype(np.float32), y)}}, {"features": {"pca": 2}}):
        with pytest.raises(InputError, match="a quarter of this machine's memory"):
            store(spec | larger, tmp_path / "refused")
        assert not (tmp_path / "refused").exists()
