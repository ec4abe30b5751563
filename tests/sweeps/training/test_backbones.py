"""Pretrained backbones, on tiny models with random weights that the tests save themselves."""

import copy
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sweeps
from learners.networks import Backbone, BackboneNearestMean, ExperienceReplay, NeuralNetwork, RanPAC
from sweeps.data import limits
from sweeps.driver.sweep import Sweep
from sweeps.errors import InputError
from sweeps.spec.loading import load_spec
from tests.image_models import DEVIATION, MEAN, PATCHES, save_model, write_images
from tests.sweeps.running import assert_same_rows, blobs, command, store
from tests.sweeps.training.test_checkpoints import kill_the_driver

torch = pytest.importorskip("torch", reason="backbones need the extra pretrained")
peft = pytest.importorskip("peft", reason="backbones need the extra pretrained")
pytestmark = pytest.mark.xdist_group("pretrained")

TWO_BLOCKS = PATCHES | {"num_hidden_layers": 2}
RESNET = {"embedding_size": 4, "hidden_sizes": [8, 16], "depths": [1, 2]}
MODELS = {  # with the name of each one's last block
    "dinov2": ("Dinov2Model", TWO_BLOCKS, ".1."),
    "vit": ("ViTForImageClassification", TWO_BLOCKS | {"hidden_dropout_prob": 0.1}, ".1."),
    "resnet": ("ResNetForImageClassification", RESNET, "stages.1.layers.1."),
}
RANDOM = np.random.default_rng(0)
Y = np.arange(60) % 4
IMAGES = (RANDOM.integers(120, size=(4, 8, 8, 3))[Y] + RANDOM.integers(136, size=(60, 8, 8, 3))).astype(np.uint8)
ROWS = IMAGES.reshape(60, -1) / 255
METHODS = ["network", "er", "er-ace", "der++", "lwf", "ewc", "icarl", "gdumb", "joint"]
ON_FROZEN_FEATURES = ["ranpac", "fecam", "nearest-mean"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, (kind, settings, _) in MODELS.items():
        save_model(folder / name, kind, **settings)
    return folder


@pytest.fixture(autouse=True)
def in_a_folder_with_the_models(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(models, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ORDERSWEEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def estimator(kind=NeuralNetwork, model="dinov2", **params):
    return kind(backbone=model, image_shape=(8, 8, 3), random_state=0, **params)


def entry(name="er", train="lora", model="dinov2", **params):
    is_trained = train != "head" or name not in ON_FROZEN_FEATURES
    params |= {"updates": 3, "minibatch": 6} if is_trained else {}
    params |= {"n_random_features": 40} if name == "ranpac" else {}
    return {"type": name, "name": f"{name} {train}", "params": {"backbone": model, "train": train} | params}


def spec(*learners, **tables):
    orders = {"count": 2, "increment": 2, "reruns": 0}
    return {"kind": "class-order", "data": {"source": (IMAGES, Y)}, "orders": orders, "learners": [*learners]} | tables


def plan_of(*learners, **tables):
    return Sweep(load_spec(spec(*learners, **tables))).plan


def changed_tensors(method):
    """The names of the backbone's weights and running statistics that are not as they were loaded."""
    loaded = Backbone.find(method.backbone).model.load_anew().state_dict()
    loaded = {name: each for name, each in loaded.items() if "pooler" not in name}  # none has one in its files
    trained = {name.replace(".base_layer", ""): each for name, each in method.module_.backbone.state_dict().items()}
    changed = {name for name in loaded if not torch.equal(loaded[name], trained[name])}
    return (
        changed,
        set(loaded),
        {name: trained[name] for name in trained.keys() - loaded.keys() if "pooler" not in name},
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("train", ["head", "last-block", "lora", "all"])
def test_exactly_the_meant_weights_change(model, train):
    # With weight decay, every weight that is trained and used moves, however small its gradient.
    params = {"optimizer": "sgd", "learning_rate": 0.5, "weight_decay": 0.1, "train": train}
    method = estimator(model=model, updates=3, **params).fit(ROWS, Y)
    changed, loaded, added = changed_tensors(method)
    unused = {name for name in loaded if "mask_token" in name}
    without_gradient = {name for name in loaded if name.endswith(("key.bias", "k_proj.bias"))}  # softmax drops it
    meant = {"last-block": {name for name in loaded if MODELS[model][2] in name}, "all": loaded - unused}.get(
        train, set()
    )
    if model == "resnet" and train == "last-block":
        assert len(meant) == 18
    assert changed - without_gradient - unused == meant - without_gradient
    assert bool(added) == (train == "lora")
    assert all("lora_" in name and tensor.any() for name, tensor in added.items())
    once = estimator(model=model, updates=1, **params).fit(ROWS, Y)
    assert not torch.equal(once.module_.head.weight, method.module_.head.weight)
    assert not changed_tensors(estimator(model=model, updates=1).fit(ROWS, Y))[0]  # the shared weights are as they were


@pytest.mark.parametrize("train", ["last-block", "lora", "all"])
def test_training_equals_a_plain_loop_with_adamw_and_two_rates(train):
    from transformers import AutoModel

    params = {"optimizer": "adamw", "weight_decay": 0.2, "learning_rate": 0.02, "backbone_learning_rate": 0.004}
    start = estimator(train=train, updates=1, learning_rate=1e-30).fit(ROWS, Y).module_
    method = estimator(train=train, updates=4, minibatch=len(Y), **params).fit(ROWS, Y)
    plain = AutoModel.from_pretrained("dinov2").requires_grad_(train == "all")
    if train == "lora":
        targets = r".*\.(query|value|q_proj|v_proj)"
        peft.inject_adapter_in_model(peft.LoraConfig(r=8, lora_alpha=8, target_modules=targets), plain)
        plain.load_state_dict(start.backbone.model.state_dict())
    if train == "last-block":
        plain.encoder.layer[-1].requires_grad_(True)
    head = copy.deepcopy(start.head)
    groups = [{"params": head.parameters()}, {"params": plain.parameters(), "lr": 0.004}]
    optimizer = torch.optim.AdamW(groups, lr=0.02, weight_decay=0.2)
    pixels = torch.tensor(IMAGES / 255, dtype=torch.float32).permute(0, 3, 1, 2)
    resized = torch.nn.functional.interpolate(pixels, 16, mode="bicubic", antialias=True).clamp(0, 1)
    inputs = (resized - torch.tensor(MEAN)[:, None, None]) / torch.tensor(DEVIATION)[:, None, None]
    for _ in range(4):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(head(plain(inputs).pooler_output), torch.tensor(Y)).backward()
        optimizer.step()
    assert_allclose(method.decision_function(ROWS), head(plain(inputs).pooler_output).detach(), atol=2e-3)


@pytest.mark.parametrize(("train", "share"), [("all", 0.01), ("last-block", 0.01), ("lora", 0.1)])
def test_by_default_the_backbone_learns_more_slowly_than_the_head(train, share):
    usual, named, fast = (
        estimator(train=train, updates=3, learning_rate=0.1, backbone_learning_rate=rate).fit(ROWS, Y)
        for rate in (None, 0.1 * share, 0.1)
    )
    assert_allclose(usual.decision_function(ROWS), named.decision_function(ROWS))
    assert np.abs(usual.decision_function(ROWS) - fast.decision_function(ROWS)).max() > 0.01


def test_a_backbone_sees_an_image_as_frozen_features_do():
    from PIL import Image

    backbone = Backbone.find("dinov2")
    frozen = backbone.model.load().features([Image.fromarray(image) for image in IMAGES], backbone.size)
    pixels = torch.tensor(IMAGES / 255, dtype=torch.float32).permute(0, 3, 1, 2)
    features = backbone.classifier("lora", 2, 4).eval()(pixels)["features"].detach()
    assert_allclose(features, frozen, atol=0.02)  # Pillow rounds to bytes


@pytest.mark.parametrize("train", ["head", "last-block", "lora"])
def test_every_method_runs_and_resumes_on_a_backbone(train, monkeypatch):
    sweep = spec(*(entry(name, train) for name in METHODS + ON_FROZEN_FEATURES))
    sweep["orders"]["count"] = 1
    whole = store(sweep, "whole")
    assert whole.trials["status"].tolist() == ["ok"] * 12
    kill_the_driver(sweep, Path("resumed"), monkeypatch, after=5)
    assert_same_rows(store(sweep, "resumed"), whole)


@pytest.mark.parametrize("model", MODELS)
def test_cached_activations_give_the_same_model_under_the_same_id(model, monkeypatch):
    sweep = spec(entry("lwf", "last-block", model, optimizer="sgd", learning_rate=0.3, backbone_learning_rate=0.3))
    cached = sweeps.train(sweep, "random-0")
    monkeypatch.setattr(limits, "MAX_BYTES", 1.05 * IMAGES.size)
    plain = sweeps.train(sweep, "random-0")
    assert (cached.estimator.backbone.from_activations, plain.estimator.backbone.from_activations) == (True, False)
    assert cached.trial["trial_id"] == plain.trial["trial_id"]
    first, second = (each.estimator.decision_function(each.features(IMAGES)) for each in (cached, plain))
    assert_allclose(first, second, atol=1e-4)


def test_what_is_frozen_is_computed_once():
    n_images = []
    first_layer = Backbone.find("dinov2").model.load().model.embeddings.patch_embeddings
    hook = first_layer.register_forward_hook(lambda _layer, inputs, _output: n_images.append(len(inputs[0])))

    def count(*learners, n_orders):
        n_images.clear()
        for folder in ("cache", "out"):
            shutil.rmtree(folder, ignore_errors=True)
        sweep = spec(*learners, orders={"count": n_orders, "increment": 1, "reruns": 0})
        assert set(store(sweep, "out").trials["status"]) == {"ok"}
        return sum(n_images)

    with hook:
        assert count(entry("er", "head"), entry("icarl", "head"), n_orders=3) == len(Y)
        count(entry("er", "last-block"), n_orders=1)  # which also finds the block
        assert count(entry("er", "last-block"), n_orders=1) == count(entry("er", "last-block"), n_orders=3)
        one, two = (count(entry("ranpac", "lora"), n_orders=n_orders) for n_orders in (1, 2))
        assert len(Y) < two - one <= len(Y) + 3 * 7  # the updates of the first step, and each image once


def test_a_head_is_a_linear_layer_on_the_frozen_features():
    features = {"network": "dinov2"}
    on_features = {"type": "er", "params": {"hidden": [], "updates": 3, "minibatch": 6}}
    plan = plan_of(entry("er", "head"), on_features, features=features)
    assert len(plan.settings) == 1
    curves = store(spec(entry("er", "head"), on_features, features=features), "out").trials.groupby("config")
    first, second = (own["avg_incremental_accuracy"].tolist() for _, own in curves)
    assert first == second


def test_a_pickle_and_a_checkpoint_hold_only_what_trains(monkeypatch):
    save_model(Path("wide"), **PATCHES | {"hidden_size": 256, "num_hidden_layers": 3})
    n_bytes = Path("wide/model.safetensors").stat().st_size
    checkpoint = kill_the_driver(spec(entry("lwf", "lora", "wide", rank=1)), Path("out"), monkeypatch, after=1)
    assert checkpoint.stat().st_size < n_bytes / 20
    method = estimator(ExperienceReplay, "wide", train="lora", rank=1, updates=2).fit(ROWS, Y)
    assert len(pickle.dumps(method)) < 1.2 * n_bytes  # the files, once
    assert_allclose(pickle.loads(pickle.dumps(method)).decision_function(ROWS), method.decision_function(ROWS))


@pytest.mark.parametrize("kind", [BackboneNearestMean, RanPAC])
def test_the_first_task_alone_adapts_the_backbone(kind):
    def taught(*tasks):
        method = estimator(kind, train="all", updates=5, backbone_learning_rate=0.01)
        for task in tasks:
            method.partial_fit(ROWS[np.isin(Y, task)], Y[np.isin(Y, task)], classes=range(4))
        return method

    first, one_way, other_way = taught([0, 1]), taught([0, 1], [2], [3]), taught([0, 1], [3], [2])
    assert changed_tensors(first)[0]
    assert all(map(torch.equal, first.module_.parameters(), one_way.module_.parameters()))
    assert_allclose(one_way.decision_function(ROWS), other_way.decision_function(ROWS), atol=1e-5)
    assert np.abs(one_way.decision_function(ROWS) - taught([2, 3], [0, 1]).decision_function(ROWS)).max() > 1e-3
    if kind is BackboneNearestMean:
        pixels = torch.tensor(IMAGES / 255, dtype=torch.float32).permute(0, 3, 1, 2)
        features = one_way.module_(pixels)["features"].detach().numpy()
        means = np.array([features[label == Y].mean(axis=0) for label in range(4)])
        assert one_way.predict(ROWS).tolist() == np.square(features[:, None] - means).sum(2).argmin(1).tolist()


def test_image_files_keep_their_size_and_a_trained_model_reads_them():
    write_images(Path("photos"))
    sweep = spec(entry("network", "lora", learning_rate=0.05, augment=["flip"]), data={"source": "photos"})
    sweep["learners"][0]["params"]["updates"] = 30
    sweep["orders"] = {"count": 1, "increment": 3}
    sizes = [Sweep(load_spec(sweep | {"features": {"resize": side}})).plan.settings[0].n_extracted for side in (8, 32)]
    assert sizes == [8 * 8 * 3, 12 * 20 * 3]
    model = pickle.loads(pickle.dumps(sweeps.train(sweep, "random-0")))
    files = sorted(Path("photos").glob("*/*.png"))
    assert model.predict(files).tolist() == [file.parent.name for file in files]


def test_grid_and_tune_vary_a_backbone_beside_other_learners():
    varied = entry() | {"grid": {"rank": [1, 2]}, "tune": {"backbone_learning_rate": [0.1], "optimizer": ["adamw"]}}
    by_tuning = {"type": "network", "params": {"backbone": "vit", "updates": 2}, "tune": {"train": ["last-block"]}}
    by_grid = {"type": "nearest-mean", "name": "mean", "grid": {"backbone": ["vit", "resnet"]}}
    orders = {"count": 1, "increment": 2, "reruns": 0, "curricula": ["greedy"]}
    sweep = spec(varied, by_tuning, by_grid, "streaming-lda", orders=orders, features={"pca": 3})
    trials = store(sweep, "out").trials
    assert trials["status"].tolist() == ["ok"] * 12
    features = trials.groupby("config")["features"].first().map(json.loads)
    assert [name for name, steps in features.items() if "pca" in steps] == ["streaming-lda"]


@pytest.mark.parametrize("train", ["head", "last-block", "lora"])
def test_a_backbone_serves_in_every_kind_of_sweep(train):
    one = {"count": 1, "reruns": 0}
    for part in range(2):
        np.savez(f"site-{part}.npz", X=IMAGES[30 * part :][:30], y=Y[30 * part :][:30])
    stream = entry("er", train) | {"batch_size": 12}
    specs = [
        spec(
            stream, kind="sample-order", orders=one | {"sample_curricula": ["herding"]}, scoring={"prequential": True}
        ),
        spec(
            entry("er", train), kind="domain-order", orders=one, data={"source": "site-*.npz", "domain_by_file": True}
        ),
        spec(entry("er", train), orders=one | {"increment": 2, "control": True}, scoring={"task_aware": True}),
        spec(
            entry("er", train), kind="stages", orders={}, stages={"counts": [[6, 6, 0, 0], [0, 0, 6, 6]], "trials": 1}
        ),
    ]
    del specs[-1]["orders"]
    for number, each in enumerate(specs):
        assert set(store(each, f"out-{number}").trials["status"]) == {"ok"}


def test_the_listed_orders_are_those_that_a_backbone_is_taught():
    from sweeps.driver.planned_orders import planned_orders

    X, y = np.random.default_rng(1).integers(256, size=(140, 8, 8, 3), dtype=np.uint8), np.arange(140) % 7
    sweep = spec(entry(), data={"source": (X, y)}, orders={"count": 0, "curricula": ["optimal"]})
    [listed] = planned_orders(load_spec(sweep))
    [taught] = store(sweep, "out").trials["class_order"]
    assert [str(label) for step in listed["tasks"] for label in step] == list(taught)
    assert planned_orders(load_spec(sweep | {"learners": ["nearest-mean"]})) != [listed]


def test_other_weights_give_other_ids_and_a_default_written_out_does_not():
    def ids(**params):
        return {trial.id for trial in Sweep(load_spec(spec(entry(**params)))).trials}

    usual = ids()
    assert usual == ids(rank=8)
    assert not usual & ids(rank=2)
    save_model(Path("dinov2"), seed=1, **TWO_BLOCKS)
    assert not usual & ids()


def test_workers_need_neither_the_folder_nor_the_hub():
    sweep = spec(entry("er", "lora"), entry("er", "last-block"))
    assert_same_rows(store(sweep, "ray", "ray", max_cpus=1), store(sweep, "serial"))


def pickled(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


def disguised(folder):
    (folder / "model.safetensors").write_bytes(pickle.dumps({"weights": 1}))


def huge(folder):
    header = json.dumps({"weight": {"dtype": "F16", "shape": [10**6, 10**6], "data_offsets": [0, 2 * 10**12]}}).encode()
    (folder / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)


@pytest.mark.parametrize(
    ("spoil", "params", "message"),
    [
        (None, 'backbone = "lab/absent"', "'lab/absent' is no folder, and could not be fetched"),
        (None, 'backbone = "resnet-18"', "which is no folder. Choose from mlp, convnet, resnet18"),
        (pickled, 'backbone = "dinov2"', "Other formats can run code"),
        (disguised, 'backbone = "dinov2"', "holds no safetensors"),
        (huge, 'backbone = "dinov2"', "too large for the memory. Its weights take 4,000.0 GB"),
        (None, 'backbone = "dinov2", train = "all", minibatch = 1_000_000_000', "Lower its minibatch"),
        (None, 'backbone = "dinov2", rank = 4', "only with train = 'lora'"),
        (None, 'backbone = "dinov2", backbone_learning_rate = 0.1', "no effect on a frozen backbone"),
        (None, 'backbone = "convnet", train = "all"', "needs a pretrained backbone"),
    ],
)
def test_a_backbone_that_cannot_be_used_gets_one_message_before_any_work(spoil, params, message):
    np.savez("images.npz", X=IMAGES, y=Y)
    if spoil:
        spoil(Path("dinov2"))
    Path("spec.toml").write_text(
        f'kind = "class-order"\ndata.source = "images.npz"\nlearners = [{{ type = "er", params = {{ {params} }} }}]'
    )
    done = command("run", "spec.toml", "--out", "out")
    assert (done.exit_code, len(done.output.splitlines())) == (2, 1)
    assert message in done.output
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"data": {"source": blobs()}}, "needs images"),
        ({"features": {"pca": 3}}, "features.pca has no effect"),
        ({"learners": [{"type": "er", "tune": {"backbone": ["vit", "dinov2"]}}]}, "List the backbones in its grid"),
        ({"resources": {"memory_gb": 1e-4}}, "resources.memory_gb allows"),
    ],
)
def test_a_spec_that_does_not_suit_a_backbone_is_refused(tables, message):
    with pytest.raises(InputError, match=message):
        Sweep(load_spec(spec(entry()) | tables))


@pytest.mark.parametrize(("architecture", "last_block"), [("test_resnet", "layer4.0."), ("test_vit", "blocks.5.")])
def test_a_timm_model_is_a_backbone_too(architecture, last_block):
    timm = pytest.importorskip("timm", reason="needs timm")
    timm.models.save_for_hf(timm.create_model(architecture), "timm", safe_serialization=True)
    changed, loaded, _ = changed_tensors(estimator(model="timm", train="last-block", updates=2).fit(ROWS[:8], Y[:8]))
    assert changed == {name for name in loaded if last_block in name}
    learners = [entry("er", train, "timm") for train in ("head", "last-block", "lora", "all")]
    assert set(store(spec(*learners, orders={"count": 1, "increment": 2}), "out").trials["status"]) == {"ok"}
    assert plan_of(learners[1]).settings[0].backbone_rows.backbone.from_activations
