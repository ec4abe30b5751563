"""The network against the learners' contract, and against a plain torch loop."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from learners import NeuralNetwork
from tests.learners.samples import blobs

torch = pytest.importorskip("torch", reason="needs the extra `torch`")
nn = torch.nn
SMALL = NeuralNetwork(hidden=[16], epochs=20, learning_rate=0.02, random_state=0)


def on_module(module, epochs=20):
    return NeuralNetwork(module=module, epochs=epochs, learning_rate=0.02, random_state=0)


def test_passes_scikit_learns_checks():
    reason = "float32 sums depend on the batch in their last digits"
    rounding = dict.fromkeys(["check_methods_sample_order_invariance", "check_methods_subset_invariance"], reason)
    check_estimator(clone(SMALL).set_params(epochs=5), on_skip=None, expected_failed_checks=rounding)


def plain_twin(steps, n_classes, X, *, hidden, epochs, minibatch, optimizer, learning_rate, random_state):
    """Autograd and torch's own optimizer, with untaught classes masked, under the same random numbers."""
    random, taught, network = np.random.default_rng(np.random.RandomState(random_state).randint(2**31 - 1)), set(), None
    for rows, labels in steps:
        torch.manual_seed(random.integers(2**63))
        if network is None:
            layers, width = [], X.shape[1]
            for size in hidden:
                layers, width = [*layers, nn.Linear(width, size), nn.ReLU()], size
            network = nn.Sequential(*layers, nn.Linear(width, n_classes))
            stepper = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}[optimizer](network.parameters(), learning_rate)
        taught |= set(labels.tolist())
        mask = torch.tensor([0 if label in taught else -torch.inf for label in range(n_classes)])
        for _ in range(epochs):
            order = random.permutation(len(rows)).tolist()
            batches = [order[at : at + minibatch] for at in range(0, len(order), minibatch)]
            if minibatch > 1 and len(batches) > 1 and len(batches[-1]) == 1:
                batches[-2:] = [batches[-2] + batches[-1]]
            for batch in batches:
                stepper.zero_grad()
                scores = network(torch.tensor(rows[batch], dtype=torch.float32)) + mask
                nn.functional.cross_entropy(scores, torch.tensor(labels[batch])).backward()
                stepper.step()
    return network(torch.tensor(X, dtype=torch.float32))[:, sorted(taught)].softmax(dim=1).detach().numpy()


@pytest.mark.parametrize("seed", range(12))
def test_it_equals_a_plain_loop(seed):
    random = np.random.default_rng(seed)
    params = {"hidden": [[], [7], [6, 5]][seed % 3], "optimizer": ["adam", "sgd"][seed % 2], "random_state": seed}
    params |= {"epochs": int(random.integers(1, 3)), "minibatch": int(random.choice([1, 4, 50])), "learning_rate": 0.01}
    X, y = random.normal(size=(45, 4)), random.permutation(np.arange(45) % 5)
    steps = [(X[np.isin(y, task)], y[np.isin(y, task)]) for task in ([3, 0], [4], [1])]
    network = NeuralNetwork(**params)
    for step in steps:
        network.partial_fit(*step, classes=range(5))
    assert_allclose(network.predict_proba(X), plain_twin(steps, 5, X, **params), atol=1e-4)


def test_classes_grow_and_declared_ones_are_not_predicted():
    network = clone(SMALL).partial_fit([[1.0, 2.0]], ["m"], classes=["a", "m", "z"])
    assert network.predict([[1, 2], [-50, 7]]).tolist() == ["m", "m"]
    X, y = [[9.0, 0.0], [1.0, 2.0], [-9.0, 0.0]], ["a much longer label", "m", "undeclared"]
    assert network.partial_fit(X * 20, y * 20).predict(X).tolist() == network.classes_.tolist() == y


def test_a_late_class_leaves_the_others_scores_as_they_were():
    X, y = blobs()
    network = clone(SMALL).fit(X[y > 0], y[y > 0])
    before = network.predict_proba(X)
    after = network.set_params(learning_rate=1e-30).partial_fit(X[y == 0], y[y == 0]).predict_proba(X)[:, 1:]
    assert_allclose(after / after.sum(axis=1, keepdims=True), before, atol=1e-5)


@pytest.mark.parametrize("labels", [[-7, 10**12], [False, True], [3.0, 6.0], pd.Series(["NA", "x"])], ids=str)
def test_takes_any_labels(labels):
    assert clone(SMALL).fit([[-1.0], [1.0]], labels).predict([[-1.0], [1.0]]).tolist() == list(labels)


@pytest.mark.parametrize(
    ("X", "y", "classes"),
    [([[1.0]], ["1"], None), ([[1.0]], [0.5], None), ([[1.0]], [2], [0, 1]), ([[np.nan]], [2], None)],
)
def test_a_refused_call_changes_nothing(X, y, classes):
    quiet, refused = (clone(SMALL).fit([[0.0], [1.0]], [0, 1]) for _ in range(2))
    with pytest.raises(ValueError, match=r"Mix of label|continuous|not in classes|NaN"):
        refused.partial_fit(X, y, classes=classes)
    assert_array_equal(*(each.partial_fit([[2.0]], [0]).predict_proba([[3.0]]) for each in (quiet, refused)))


def with_dropout(n_classes):
    return nn.Sequential(nn.Linear(blobs()[0].shape[1], 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, n_classes))


@pytest.mark.parametrize("module", [None, with_dropout, f"{__name__}.with_dropout"])
def test_pickling_and_predicting_midstream_change_nothing_and_the_global_generator_is_untouched(module):
    (X, y), state = blobs(), torch.get_rng_state()
    network = on_module(module, epochs=2)
    quiet, busy = (clone(network).partial_fit(X[:33], y[:33], np.unique(y)) for _ in range(2))
    busy.predict(X)
    revived = pickle.loads(pickle.dumps(busy))
    for other in (quiet, busy, revived):
        assert_array_equal(other.partial_fit(X[33:], y[33:]).predict_proba(X), quiet.predict_proba(X))
    assert torch.equal(torch.get_rng_state(), state)


class Recorder(nn.Module):
    def __init__(self, n_classes):
        super().__init__()
        self.bias, self.inputs = nn.Parameter(torch.zeros(n_classes)), []

    def forward(self, x):
        self.inputs.append(x)
        return self.bias.expand(len(x), -1)


@pytest.mark.parametrize("shape", [(4, 5), (4, 5, 3)])
def test_a_module_gets_float32_images_with_their_channels_first(shape):
    images = np.random.default_rng(0).random((6, *shape))
    network = NeuralNetwork(module=Recorder, image_shape=shape).fit(images.reshape(6, -1), [0, 1] * 3)
    network.predict(images.reshape(6, -1))
    expected = np.moveaxis(images, 3, 1) if len(shape) == 3 else images[:, None]
    assert_array_equal(network.module_.inputs[-1].numpy(), expected.astype(np.float32), strict=True)


def test_updates_counts_minibatches():
    network = NeuralNetwork(module=Recorder, updates=7, minibatch=4).fit(np.zeros((10, 1)), [0, 1] * 5)
    assert [len(each) for each in network.module_.inputs] == [4, 4, 2, 4, 4, 2, 4]


def test_a_module_that_does_not_fit_the_classes_is_named():
    with pytest.raises(ValueError, match=r"no output for \[2\]"):
        NeuralNetwork(module=Recorder).fit([[0.0], [1.0]], [0, 1]).partial_fit([[2.0]], [2])
    with pytest.raises(ValueError, match="must give 2 scores"):
        NeuralNetwork(module=lambda n_classes: nn.Linear(1, 9)).fit([[0.0], [1.0]], [0, 1])


@pytest.mark.parametrize(
    "params", [{"hidden": [0]}, {"hidden": [2.5]}, {"epochs": 0}, {"module": nn.Linear(1, 1)}], ids=str
)
def test_bad_parameters_are_refused(params):
    with pytest.raises(ValueError, match="parameter"):
        NeuralNetwork(**params).fit([[0.0]], [0])


class Head(nn.Module):
    def __init__(self, n_classes, sliced=False, gives=lambda scores: scores):
        super().__init__()
        weight = torch.randn(4, 2 * n_classes)[:, :n_classes]
        self.weight, self.gives = nn.Parameter(weight if sliced else weight.clone()), gives

    def forward(self, rows):
        return self.gives(rows[:, :4] @ self.weight)


@pytest.mark.parametrize(
    "options",
    [
        {"sliced": True},
        {"gives": lambda scores: {"features": scores * 0, "logits": scores}},
        {"gives": lambda scores: (scores, None)},
    ],
)
def test_a_sliced_weight_and_further_outputs_change_nothing(options):
    X, y = np.random.default_rng(0).normal(size=(40, 4)), np.arange(40) % 3
    plain, other = (on_module(module).fit(X, y) for module in (Head, partial(Head, **options)))
    assert_allclose(other.predict_proba(X), plain.predict_proba(X), atol=1e-5)


def test_batch_normalisation_takes_a_lone_row_and_goes_on_learning():
    X, y = np.random.default_rng(0).normal(size=(9, 4)), np.arange(9) % 3
    model = on_module(lambda n: nn.Sequential(nn.BatchNorm1d(4), nn.Linear(4, n)), epochs=1)
    model.partial_fit(X[:4], y[:4]).partial_fit(X[4:5], y[4:5]).partial_fit(X[5:], y[5:])
    assert (model.module_[0].num_batches_tracked, np.isfinite(model.predict_proba(X)).all()) == (2, True)
