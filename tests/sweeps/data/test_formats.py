import gzip
import hashlib
import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sweeps.errors import InputError

X = np.array([[1.5, 0, 2], [0, 3, 0], [4, 0, 0.25], [0, 5, 0]])
Y = np.array([7, -2, 7, -2])
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(kind=Y)
LIBSVM = "7 1:1.5 3:2\n-2 2:3\n+7 1:4 3:0.25 # remark\n-2.0 2:5\n"
ARFF = """% remark
@RELATION r
@ATTRIBUTE\ta\tinteger
@attribute 'b b' real
@attribute c numeric
@attribute kind {7, -2, 9}
@data
1.5, 0, 2, 7
0,3,0,'-2'
{0 4, 2 0.25}
0,5,0,-2
"""


def saved(save, *arrays, **named):
    stream = io.BytesIO()
    save(stream, *arrays, **named)
    return stream.getvalue()


FILES = {
    "a.NPZ": saved(np.savez_compressed, X=X, y=Y),
    "float32.npz": saved(np.savez, embeddings=X.astype(">f4"), labels=Y.astype(float)[:, None]),
    "unnamed.npz": saved(np.savez, np.asfortranarray(X), Y.astype(bytes)),
    "a.parquet": FRAME.to_parquet(),
    "indexed.parquet": FRAME.set_axis([9, 3, 4, 1]).to_parquet(),
    "lists.parquet": pd.DataFrame({"vector": list(X), "kind": pd.Categorical(Y)}).to_parquet(),
    "a.arff": ARFF,
    "a.arff.gz": gzip.compress(ARFF.replace("\n", "\r\n").encode("utf-8-sig")),
    "a.dat": LIBSVM,
    "marked.txt": "\ufeff" + LIBSVM.replace("\n", "\r\n"),
    "from-zero.svm": LIBSVM.replace("1:", "0:").replace("2:", "1:").replace("3:", "2:"),
}


def assert_clean(dataset):
    assert dataset.numbers.tolist() == X.tolist()
    assert (dataset.classes, dataset.y.tolist()) == (("-2", "7"), [1, 0, 1, 0])


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_dataset(load_text, name):
    dataset = load_text(FILES[name], name)
    assert_clean(dataset)
    assert dataset.fingerprint == load_text(FRAME.to_csv(index=False)).fingerprint


@pytest.mark.parametrize(
    "source",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.astype(str),
        (X, Y),
        (X.tolist(), Y.tolist()),
        (X.astype(object), np.array([7, "-2", 7, "-2"], object)),
        (sparse.csr_array(X), Y),
        (FRAME[["a", "b", "c"]], FRAME["kind"]),
    ],
)
def test_data_in_memory(load, source):
    assert_clean(load(source))


def test_a_dataframe_of_many_types(load):
    frame = pd.DataFrame(
        {
            "flag": pd.array([True, None, False, True]),
            "count": pd.array([1, None, 3, 4], "Int64"),
            "code": pd.Categorical([2, 1, None, 2]),
            "blob": [{"a": 1}] * 4,
            "label": [True, False, True, False],
        }
    )
    with pytest.raises(InputError, match="column 'blob' holds struct"):
        load(frame)
    dataset = load(frame, drop="blob")
    np.testing.assert_array_equal(dataset.numbers, [[1, 1], [np.nan, np.nan], [0, 3], [1, 4]])
    assert (dataset.categories[:, 0].tolist(), dataset.classes) == ([1, 0, -1, 1], ("False", "True"))


def test_npy_files(load, tmp_path):
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", Y)
    np.save(tmp_path / "both.npy", np.column_stack([Y, X]))
    (tmp_path / "y.txt").write_text("7\n-2\n7\n-2\n\n")
    assert_clean(load("X.npy", label_file="y.npy"))
    assert_clean(load("X.npy", label_file="y.txt"))
    assert_clean(load("both.npy", label=0))
    tested = load("X.npy", label_file="y.npy", test="X.npy", test_label_file="y.txt")
    assert tested.file_index.tolist() == [0] * 4 + [-1] * 4
    assert "named 2 times" in tested.warnings[0]
    with pytest.raises(InputError, match=r"data\.label_file"):
        load("X.npy")
    with pytest.raises(InputError, match=r"data\.test_label_file"):
        load("X.npy", label_file="y.npy", test="X.npy")


def test_npz_arrays_by_name(load_text):
    dataset = load_text(saved(np.savez, v=X, kind=Y, who=["b", "b", "a", "a"]), "a.npz", label="kind", group="who")
    assert_clean(dataset)
    assert dataset.groups.tolist() == [1, 1, 0, 0]
    one_hot = saved(np.savez, X=X, y=np.eye(2)[[1, 0, 1, 0]], who=[5, 5, 6, 6])
    dataset = load_text(one_hot, "a.npz", one_hot_labels=2, group="who")
    assert (dataset.y.tolist(), dataset.groups.tolist(), dataset.n_features) == ([1, 0, 1, 0], [0, 0, 1, 1], 3)


def test_libsvm_files_share_one_width(load_text, tmp_path):
    (tmp_path / "test.t").write_text("7 2:9\n")
    assert load_text(LIBSVM, "train", test="test.t").numbers[-1].tolist() == [0, 9, 0]


@pytest.mark.parametrize("name", ["a.NPZ", "a.parquet", "a.arff", "a.dat"])
def test_every_truncation_is_refused_or_loses_only_last_rows(load_text, name):
    content = FILES[name]
    refused = 0
    for length in range(0, len(content) - 1, max(1, len(content) // 150)):
        try:
            dataset = load_text(content[:length], name)
        except InputError:
            refused += 1
        else:
            assert isinstance(content, str)
            assert dataset.numbers[0].tolist() == X[0].tolist()
    assert refused > 10


@pytest.mark.parametrize("name", ["a.npz", "a.npy", "a.parquet", "a.arff", "a.libsvm", "a.gz"])
def test_noise_is_refused_in_every_format(load_text, name):
    with pytest.raises(InputError, match=name):
        load_text(np.random.default_rng(0).bytes(500), name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.npz", saved(np.savez, X=X, y=Y.astype(object)), "pickled"),
        ("a.npz", saved(np.savez, X=X, y=Y[:3]), r"4 rows, but its labels have shape \(3,\)"),
        ("a.npz", saved(np.savez, X=X[0], y=Y[:3]), r"shape \(3,\)"),
        ("a.npz", saved(np.savez, X=X * 1j, y=Y), "complex"),
        ("a.npz", saved(np.savez, X=X, z=Y), "none is known as the label array"),
        ("a.npz", saved(np.savez, X=X, y=np.eye(4)), "one_hot_labels = 4"),
        ("a.npz", saved(np.savez, X=X, y=[1, 2, np.nan, 1]), "row 3.*label is missing"),
        ("a.npz", saved(np.savez, X=np.where(X == 5, np.inf, X), y=Y), "row 4, column 1: the value is infinite"),
        ("a.parquet", FRAME[:0].to_parquet(), "no rows"),
        ("a.parquet", pd.DataFrame({"v": [[1], [1, 2]], "y": [0, 1]}).to_parquet(), "column 'v' holds list"),
        ("a.arff", ARFF.replace("0,5,0", "0,5%,0"), "line 11"),
        ("a.arff", ARFF.replace("0,5,0,-2", "0,5,0,8"), "line 11"),
        ("a.arff", ARFF.replace("0,5,0,-2", "0,5%"), "line 11"),
        ("a.arff", "@relation r\n@attribute a {" + "v," * 99, "line 2: The values of a need a closing brace"),
        ("a.xlsx", b"PK", "is no .xlsx file"),
        ("a.pkl", b"x", "pickle"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_bad_files_are_refused_with_their_cause(load_text, name, content, message):
    with pytest.raises(InputError, match=message):
        load_text(content, name)


def test_digits(load):
    dataset = load("digits", classes=[3, 8])
    assert (len(dataset.y), dataset.image_shape, dataset.pixel_range) == (357, (8, 8), 16)
    with pytest.raises(InputError, match=r"Remove data\.label"):
        load("digits", label=0)


@pytest.fixture
def openml_cache(tmp_path, monkeypatch):
    """scikit-learn's cache with dataset 1 in it, and no way to download another."""

    def offline(*_, **__):
        raise ConnectionError("offline")

    monkeypatch.setattr("sklearn.datasets._openml.urlopen", offline)
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    declared = "@relation r\n@attribute kind {7,-2}\n" + "".join(f"@attribute {name} numeric\n" for name in "abc")
    arff = declared + "@data\n" + FRAME[["kind", "a", "b", "c"]].to_csv(index=False, header=False)
    about = {"name": "r", "version": "1", "status": "active", "format": "ARFF", "description": "", "file_id": "1"}
    about |= {"url": "https://openml.invalid/r.arff", "md5_checksum": hashlib.md5(arff.encode()).hexdigest()}
    plain = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": "0"}
    features = [
        {
            **plain,
            "index": "0",
            "name": "kind",
            "data_type": "nominal",
            "is_target": "true",
            "nominal_value": ["7", "-2"],
        }
    ] + [
        {**plain, "index": str(i + 1), "name": name, "data_type": "numeric", "is_target": "false"}
        for i, name in enumerate("abc")
    ]
    for path, content in {
        "r.arff": arff,
        "data/v1/download/1": arff,  # where scikit-learn 1.6 looks
        "api/v1/json/data/1": json.dumps({"data_set_description": about}),
        "api/v1/json/data/features/1": json.dumps({"data_features": {"feature": features}}),
        "api/v1/json/data/qualities/1": json.dumps(
            {"data_qualities": {"quality": [{"name": "NumberOfInstances", "value": "4"}]}}
        ),
    }.items():
        file = tmp_path / "openml" / "openml.org" / f"{path}.gz"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(gzip.compress(content.encode()))


@pytest.mark.filterwarnings("ignore:Invalid cache")
@pytest.mark.usefixtures("openml_cache")
def test_openml(load):
    for label in (None, "kind", 0):
        assert_clean(load("openml:1", label=label))
    with pytest.raises(InputError, match="could not be fetched from OpenML: offline"):
        load("openml:2")
    with pytest.raises(InputError, match="number"):
        load("openml:usps")


def write_idx(path, array):
    head = bytes([0, 0, 8, array.ndim]) + b"".join(side.to_bytes(4) for side in array.shape)
    path.write_bytes(gzip.compress(head + array.astype(np.uint8).tobytes()))


def test_idx_images_find_their_labels(load, tmp_path):
    X, y = np.random.default_rng(0).integers(256, size=(6, 4, 3)), np.arange(6) % 2
    write_idx(images := tmp_path / "train-images-idx3-ubyte.gz", X)
    with pytest.raises(InputError, match=r"needs its labels beside it, in train-labels-idx1-ubyte\.gz"):
        load(images)
    write_idx(labels := tmp_path / "train-labels-idx1-ubyte.gz", y)
    assert load(images).fingerprint == load((X, y)).fingerprint
    with pytest.raises(InputError, match=f"Name the images instead: {images.name}"):
        load(labels)
    for content, message in (
        (gzip.decompress(images.read_bytes())[:-1], "truncated"),
        (b"1,2,3", "no IDX file"),
        (bytes([0, 0, 8, 3]) + bytes([0, 1, 0, 0]) * 3, "too large"),
    ):
        images.write_bytes(gzip.compress(content))
        with pytest.raises(InputError, match=message):
            load(images)
