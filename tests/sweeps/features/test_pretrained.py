"""`features.network`, on tiny models with random weights that the tests save themselves."""

import hashlib
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading
import tomllib
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from PIL import Image

from learners.pretrained.image_model import ImageModel
from sweeps.data import load_dataset
from sweeps.errors import InputError
from sweeps.features import embedding, image_embedding
from sweeps.spec.data import DataSpec
from sweeps.spec.features import FeatureSpec
from tests.image_models import DEVIATION, LAYERS, MEAN, PATCHES, save_model, write_images
from tests.sweeps.running import command, extracted_features, store

torch = pytest.importorskip("torch", reason="pretrained features need the extra pretrained")
transformers = pytest.importorskip("transformers", reason="pretrained features need the extra pretrained")
pytestmark = pytest.mark.xdist_group("pretrained")


@pytest.fixture(autouse=True)
def in_a_folder_with_a_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORDERSWEEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.fixture
def computed(monkeypatch):
    """The sizes of the blocks that go through a model."""
    sizes, embed = [], image_embedding._embed
    monkeypatch.setattr(image_embedding, "_embed", lambda *args: (sizes.append(len(args[-1])), embed(*args))[1])
    return sizes


def features_of(source, data=None, **keys):
    spec = FeatureSpec(**({"network": "model"} | keys))
    return extracted_features(load_dataset(DataSpec(source=source, **(data or {})), spec), spec).numbers


def plain_inputs(images, height, width):
    resized = np.array([Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC) for image in images])
    return torch.tensor((resized / 255 - MEAN) / DEVIATION, dtype=torch.float32).permute(0, 3, 1, 2)


@pytest.mark.parametrize(
    ("name", "settings", "size", "plain"),
    [
        ("Dinov2Model", {}, None, lambda model, inputs: model(inputs).pooler_output),
        ("Dinov2Model", {}, [8, 12], lambda model, inputs: model(inputs).pooler_output),
        (
            "ViTForImageClassification",
            {},
            [24, 24],
            lambda model, inputs: model.vit(inputs, interpolate_pos_encoding=True).last_hidden_state[:, 0],
        ),
        (
            "ResNetForImageClassification",
            {"embedding_size": 4, "hidden_sizes": [8], "depths": [1]},
            None,
            lambda model, inputs: model.resnet(inputs).pooler_output[:, :, 0, 0],
        ),
    ],
)
def test_features_equal_a_plain_loop_from_files_and_from_arrays(name, settings, size, plain, tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "_BYTES_PER_ROUND", 5000)
    monkeypatch.setattr(image_embedding.ImageEmbedding, "rows_per_block", 4)
    model, images = save_model(tmp_path / "model", name, **settings), write_images(tmp_path / "images")
    with torch.no_grad():
        expected = plain(model, plain_inputs(images, *(size or (16, 16)))).numpy()
    for source in (str(tmp_path / "images"), (images, np.arange(18) // 6), (images / 255, np.arange(18) // 6)):
        assert features_of(source, resize=size) == pytest.approx(expected, abs=1e-4)


def test_grey_images_fill_all_three_channels(tmp_path):
    save_model(tmp_path / "model")
    grey, y = write_images(tmp_path / "images")[..., 0], np.arange(18) // 6
    assert features_of((grey, y)) == pytest.approx(features_of((np.stack([grey] * 3, axis=3), y)))


def test_only_new_images_weights_or_sizes_are_computed(tmp_path, computed):
    save_model(tmp_path / "model")
    write_images(tmp_path / "images")
    first = features_of("images")
    shutil.copytree("images", "moved")
    shutil.copytree("model", "copy")
    assert (features_of("moved", {"classes": ["2-blue", "1-green"]}, network="copy", pca=2) == first[6:]).all()
    assert computed == [18]

    Image.new("RGB", (9, 9), "red").save("moved/0-red/0.png")
    assert (features_of("moved") != first).any(axis=1).tolist() == [True] + [False] * 17
    features_of("images", resize=8)
    save_model(tmp_path / "copy", seed=1)
    assert (features_of("images", network="copy") != first).all()
    assert computed == [18, 1, 18, 18]


def test_a_damaged_cache_is_computed_again(tmp_path):
    save_model(tmp_path / "model")
    write_images(tmp_path / "images")
    first = features_of("images")
    next((tmp_path / "cache").rglob("*.npz")).write_bytes(b"PK")
    assert (features_of("images") == first).all()


SPEC = """
kind = "class-order"
data.source = "images"
features.network = "model"
orders.count = 2
learners = ["nearest-mean"]
"""


def test_a_sweep_sees_colour_and_notices_other_weights_and_a_dry_run_keeps_nothing(tmp_path, computed):
    save_model(tmp_path / "model")
    write_images(tmp_path / "images")
    (tmp_path / "spec.toml").write_text(SPEC)
    printed = command("run", "spec.toml", "--dry-run").stdout
    assert (f"8 numbers a row, cached in {tmp_path}/cache" in printed, "grey" in printed) == (True, False)
    assert (computed, (tmp_path / "cache").exists()) == ([1, 6], False)  # of 18 images, to time them
    assert "Time: about" in printed
    computed.clear()

    first = store("spec.toml", "out").trials
    assert first["final_error"].tolist() == [0, 0]
    assert store("spec.toml", "again").trials["trial_id"].tolist() == first["trial_id"].tolist()
    assert computed == [18]
    save_model(tmp_path / "model", seed=1)
    assert not set(store("spec.toml", "out").trials["trial_id"]) & set(first["trial_id"])


def test_a_grid_ranks_hog_against_a_network_and_may_grow_from_one_alone(tmp_path):
    save_model(tmp_path / "model")
    write_images(tmp_path / "images", count=10)
    spec = {"kind": "bounds", "data": {"source": "images", "test": 0}}
    store(spec | {"features": {"network": "model"}}, "out")
    results = store(
        spec | {"features": {"hog": True, "grid": {"hog.cell": [2, 4], "network": [False, "model"]}}}, "out"
    )
    errors = results.subsets[results.subsets["n_classes"] == 3].merge(results.trials[["trial_id", "config"]])
    errors = errors.set_index("config")["knn_error"]
    assert len(errors) == 3
    assert [name for name, error in errors.items() if error == 0] == [
        name for name in errors.index if "hog" not in name
    ]


def test_a_folder_is_not_held_in_memory_for_a_network_alone(tmp_path, monkeypatch):
    for label in "ab":
        (tmp_path / "images" / label).mkdir(parents=True)
        Image.new("RGB", (300, 300), "red").save(tmp_path / "images" / label / "0.png")
    monkeypatch.setattr("sweeps.data.limits.MAX_BYTES", 10_000)
    assert len(load_dataset(DataSpec(source="images"), FeatureSpec(network="model")).y) == 2
    with pytest.raises(InputError, match="too large"):
        load_dataset(DataSpec(source="images"))


def as_pickle(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


def with_remote_code(folder):
    (folder / "code.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    paths = {"AutoConfig": "code.Config", "AutoModel": "code.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "made-up", "auto_map": paths}))


def with_fewer_weights(folder):
    (folder / "config.json").write_text(json.dumps({"model_type": "dinov2", **PATCHES, "num_hidden_layers": 2}))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, "'model' is no folder, and could not be fetched"),
        (as_pickle, "has no model.safetensors"),
        (with_remote_code, "without remote code"),
        (with_fewer_weights, "its weights lack encoder.layer.1"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "is damaged"),
        (lambda folder: (folder / "preprocessor_config.json").unlink(), "has no preprocessor_config.json"),
        (lambda folder: save_model(folder, "BertModel", **LAYERS), "cannot be run on images of 16 × 16"),
        (lambda folder: save_model(folder, "ViTMAEModel"), "other features each time"),
    ],
)
def test_a_model_that_cannot_serve_is_refused_before_any_work(spoil, message, tmp_path):
    save_model(tmp_path / "model")
    write_images(tmp_path / "images")
    (tmp_path / "spec.toml").write_text(SPEC)
    spoil(tmp_path / "model")
    refused = command("run", "spec.toml", "--no-tracking", "--executor=serial")
    assert (refused.exit_code, message in refused.stderr) == (2, True)
    assert not [name for name in ("results", "cache", "model/ran") if (tmp_path / name).exists()]


def test_data_that_a_network_cannot_take_is_refused(tmp_path, monkeypatch):
    y = np.arange(4) % 2
    with pytest.raises(InputError, match="network needs images"):
        features_of((np.eye(4), y))
    with pytest.raises(InputError, match="run from -1 to 1"):
        features_of((np.linspace(-1, 1, 16).reshape(4, 2, 2), y))
    with pytest.raises(ValueError, match="only one of hog and network"):
        FeatureSpec(network="model", hog=True)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install \"\.\[pretrained\]\""):
        features_of((np.ones((4, 2, 2)), y))


def test_a_size_that_patches_do_not_cover_is_rounded_so_that_no_pixel_is_ignored(tmp_path):
    save_model(tmp_path / "model")
    images = np.zeros((3, 7, 7), np.uint8)
    images[1, -1], images[2, :, -1] = 255, 255
    features = features_of((images, [0, 1, 1]), resize=7)
    assert len(np.unique(features, axis=0)) == 3
    np.testing.assert_array_equal(features, features_of((images, [0, 1, 1]), resize=8))


def test_a_processor_config_alone_and_a_fine_tuned_clip_are_loaded(tmp_path):
    images = write_images(tmp_path / "images")
    text = LAYERS | {"vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1}
    model = save_model(tmp_path / "model", "CLIPForImageClassification", vision_config=PATCHES, text_config=text)
    old = tmp_path / "model/preprocessor_config.json"
    old.with_name("processor_config.json").write_text(json.dumps({"image_processor": json.loads(old.read_text())}))
    old.unlink()
    with torch.no_grad():
        expected = model.vision_model(plain_inputs(images, 16, 16)).pooler_output
    np.testing.assert_allclose(features_of("images"), expected, atol=1e-5)


def test_a_timm_model_is_loaded(tmp_path):
    pytest.importorskip("timm", reason="needs timm and torchvision")
    images = write_images(tmp_path / "images")
    scaling = {"input_size": [3, 32, 32], "mean": MEAN, "std": DEVIATION, "interpolation": "bicubic"}
    config = transformers.TimmWrapperConfig(architecture="test_resnet", pretrained_cfg=scaling)
    (model := transformers.TimmWrapperModel(config).eval()).save_pretrained(tmp_path / "model")
    with torch.no_grad():
        expected = model(plain_inputs(images, 32, 32)).pooler_output
    np.testing.assert_allclose(features_of("images"), expected, atol=1e-4)


def test_a_mirror_that_serves_files_and_no_listing_is_enough(tmp_path):
    save_model(tmp_path / "model")

    class Mirror(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            file = tmp_path / "model" / self.path.rpartition("/")[2]
            exists = self.path.startswith("/lab/tiny/resolve/") and file.exists()
            self.content = file.read_bytes() if exists else b""
            self.send_response(200 if exists else 404)
            headers = {
                "X-Repo-Commit": "a" * 40,
                "ETag": f'"{hashlib.sha256(self.content).hexdigest()}"',
                "Content-Length": len(self.content),
            }
            for name, value in (headers | ({} if exists else {"X-Error-Code": "EntryNotFound"})).items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.content)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        variables = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        variables |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hub")}
        code = "from learners.pretrained.image_model import *; print(ImageModel.find('lab/tiny', Path()).key)"
        found = subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, text=True)
        server.shutdown()
    assert found.stdout.strip() == ImageModel.find("model", tmp_path).key, found.stderr


def test_features_from_a_gpu_have_a_cache_and_ids_of_their_own(tmp_path):
    save_model(tmp_path / "model")
    dataset = load_dataset(DataSpec(source=(write_images(tmp_path / "images"), np.arange(18) // 6)))
    on_cpu, on_gpu = (
        image_embedding.ImageEmbedding.of(dataset, "model", None, 255, tmp_path, gpus) for gpus in (0, 0.5)
    )
    assert on_cpu.cache.path != on_gpu.cache.path
    assert on_cpu.identity != on_gpu.identity


@pytest.mark.parametrize("name", ["bicubic", "bilinear", "nearest"])
def test_a_timm_models_filter_is_read_from_its_settings(name):
    config = json.dumps({"pretrained_cfg": {"interpolation": name}}).encode()
    files = ImageModel("model", {"config.json": np.frombuffer(config, np.uint8)}, "key")
    assert files.timm_resampling == Image.Resampling[name.upper()]


def test_the_extra_allows_no_torch_that_transformers_refuses():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    [ours] = [each for each in project["optional-dependencies"]["pretrained"] if each.startswith("torch")]
    theirs = [each for each in map(Requirement, metadata.requires("transformers")) if each.name == "torch"]
    assert theirs
    assert all(ours.removeprefix("torch>=") in each.specifier for each in theirs)
