"""What networks ask of a GPU, on a stand-in. It shows where tensors lie and what waits for them, and no speed."""

import pickle

import numpy as np
import pytest

import sweeps
from sweeps.training.adapters.network import NetworkAdapter
from sweeps.training.loop import train
from sweeps.training.runs import Run, TrainingSequence
from tests.sweeps.running import blobs, spec_of
from tests.sweeps.training.test_methods import METHODS, entry, prepared

torch = pytest.importorskip("torch", reason="needs the extra `torch`")
from tests.stand_in_device import DEVICE, stand_in_device  # noqa: E402

IMAGES = {"source": "digits", "classes": [0, 1, 2, 3], "train_per_class": 12, "test_per_class": 8}
CONVNET = {"backbone": "convnet", "width": 4, "augment": ["crop", "flip"]}


def trained(name, device, n_runs=1, data=None, **params):
    """The class scores of each run, and the device's counts."""
    learner = entry(name, epochs=None, device=device, **params)
    learner, data = prepared(spec_of("class-order", [learner], data, orders={"count": 1, "increment": 3}))
    steps = [np.flatnonzero(data.y_train < 2), np.flatnonzero(data.y_train >= 2)]
    runs = [Run(TrainingSequence.of_steps(steps), seed, keeps_class_scores=True) for seed in range(n_runs)]
    with stand_in_device() as counts:
        results = train(learner, data, runs)
    return np.array([each.class_scores for each in results]), counts


@pytest.mark.parametrize("name", [*METHODS, "fecam"])
def test_each_method_keeps_its_tensors_on_the_device(name):
    there, counts = trained(name, DEVICE, 3, updates=3)
    np.testing.assert_allclose(there, trained(name, "cpu", 3, updates=3)[0], rtol=1e-4, atol=1e-5)
    assert counts.launches > 0


@pytest.mark.parametrize("name", ["er", "der++", "lwf", "ewc", "icarl"])
@pytest.mark.parametrize("params", [{}, {"optimizer": "sgd"}, {"optimizer": "sgd", "momentum": 0.9}], ids=str)
def test_an_update_waits_for_nothing_and_launches_as_much_for_any_number_of_runs(name, params, monkeypatch):
    monkeypatch.setattr(NetworkAdapter, "width", lambda *_: 40)
    launches = []
    for n_runs in (2, 40):
        few, more = (trained(name, DEVICE, n_runs, updates=updates, **params)[1] for updates in (2, 4))
        assert few.waits == more.waits
        launches.append((more.launches - few.launches) / 4)
    assert launches[0] == launches[1] <= 100


def test_a_convolutional_update_waits_for_nothing():
    few, more = (trained("er", DEVICE, data=IMAGES, updates=updates, **CONVNET)[1] for updates in (2, 4))
    assert few.waits == more.waits
    assert few.launches < more.launches


def test_the_stand_in_notices_mixed_devices_and_waits():
    with stand_in_device() as counts:
        there = torch.ones(3, device=DEVICE)
        with pytest.raises(RuntimeError, match="two devices"):
            there + torch.ones(3)
        assert (there.sum().item(), counts.waits) == (3, 1)
    with pytest.raises(RuntimeError, match="gone"):
        there + 1


@pytest.mark.parametrize("name", ["lwf", "icarl", "ranpac"])
def test_a_model_that_was_trained_on_a_device_loads_without_it(name):
    X, _ = blobs()
    spec = spec_of("class-order", [entry(name, device=DEVICE)], orders={"count": 1})
    with stand_in_device():
        model = sweeps.train(spec, "random-0")
        answers, pickled = model.predict(X), pickle.dumps(model)
    assert pickle.loads(pickled).predict(X).tolist() == answers.tolist()


def test_mixed_precision_learns_as_well_and_keeps_32_bits_in_the_weights():
    data = IMAGES | {"train_per_class": 40, "test_per_class": 40}
    models = []
    for precision in ("float32", "bfloat16"):
        learner = entry("network", epochs=8, backbone="convnet", width=8, precision=precision, learning_rate=0.01)
        models.append(sweeps.train(spec_of("sample-order", [learner], data, orders={"count": 1}), "random-0"))
    full, mixed = ([*model.estimator.module_.parameters()] for model in models)
    assert {weight.dtype for weight in mixed} == {torch.float32}
    assert not torch.equal(full[0], mixed[0])
    assert max(model.trial["final_error"] for model in models) < 0.1


@pytest.mark.parametrize("backbone", ["convnet", "resnet18"])
@pytest.mark.parametrize("channels", [1, 3])
def test_channels_last_trains_as_plain_torch_does(backbone, channels):
    from learners import NeuralNetwork

    random = np.random.default_rng(0)
    X, y = random.random((12, 20, 14, channels), np.float32), np.arange(12) % 3
    shared = {"backbone": backbone, "width": 16, "image_shape": X.shape[1:], "optimizer": "sgd", "random_state": 0}
    start, method = (
        NeuralNetwork(**shared, momentum=0.9, updates=2, learning_rate=rate).fit(X.reshape(12, -1), y)
        for rate in (1e-30, 0.001)
    )
    assert not all(weight.is_contiguous() for weight in method.module_.parameters())
    plain = start.module_.to(memory_format=torch.contiguous_format).train()
    optimizer = torch.optim.SGD(plain.parameters(), 0.001, momentum=0.9)
    for _ in range(2):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(plain(torch.tensor(X).permute(0, 3, 1, 2)), torch.tensor(y)).backward()
        optimizer.step()
    for ours, theirs in zip(method.module_.parameters(), plain.parameters(), strict=True):
        np.testing.assert_allclose(ours.detach(), theirs.detach(), atol=2e-5)
