"""Modules as people write them, each against a plainer spelling of the same network."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from learners.networks import DERPlusPlus, ExperienceReplay, ICaRL, LwF, NeuralNetwork, OnlineEWC, RanPAC
from tests.learners.test_methods import METHODS, X, Y, small, taught, torch

nn, F = torch.nn, torch.nn.functional


class Gated(nn.Module):
    """A body that ends in linear layers which are not the classifier, under a head that `spelling` applies."""

    def __init__(self, n_classes, spelling):
        super().__init__()
        self.body = nn.Linear(6, 12)
        self.gate = nn.Sequential(nn.Linear(12, 2), nn.Linear(2, 12), nn.Sigmoid())
        self.head = nn.Linear(12, n_classes, bias=False)
        self.spelling = spelling

    def forward(self, x):
        hidden = self.body(x).relu()
        return self.spelling(self, F.normalize(hidden * self.gate(hidden)))


def cosine(net, z):
    return 8 * F.linear(z, F.normalize(net.head.weight))


def by_distance(net, z):
    return 8 - 4 * (z[:, None] - F.normalize(net.head.weight)).square().sum(2)


SPELLINGS = {
    "F.linear": cosine,
    "matmul": lambda net, z: 8 * z @ F.normalize(net.head.weight).T,
    "two heads": lambda net, z: 8 * torch.cat([F.linear(z, w) for w in F.normalize(net.head.weight).split(3)], 1),
    "a later projection": lambda net, z: (cosine(net, z), net.gate(z)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("kind", [ICaRL, RanPAC])
def test_the_features_are_what_the_classifier_is_given(kind, spelling):
    def named(net, z):
        return {"logits": cosine(net, z), "features": 8 * z if spelling == "matmul" else z}

    found, expected = (
        taught(small(kind, module=lambda n, each=each: Gated(n, each))).decision_function(X)
        for each in (SPELLINGS[spelling], named)
    )
    assert_allclose(found, expected, atol=1e-3)


def test_without_a_linear_classifier_the_features_must_be_named():
    with pytest.raises(ValueError, match='"features": features'):
        taught(small(ICaRL, module=lambda n: Gated(n, by_distance)))
    named = small(ICaRL, module=lambda n: Gated(n, lambda net, z: {"logits": by_distance(net, z), "features": z}))
    assert taught(named).score(X, Y) > 0.8


def two_layers(n_classes, *between):
    return nn.Sequential(nn.Linear(6, 16), *between, nn.ReLU(), nn.Linear(16, n_classes))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
@pytest.mark.parametrize("settings", [{"optimizer": "sgd"}, {"optimizer": "sgd", "momentum": 0.5}], ids=str)
def test_weights_of_any_precision_descend(dtype, settings):
    def learnt(dtype):
        method = small(NeuralNetwork, module=lambda n: two_layers(n).to(dtype), **settings)
        return taught(method, [range(5)]).predict_proba(X)

    assert_allclose(learnt(dtype), learnt(torch.float32), atol=0.05)


@pytest.mark.parametrize("kind", METHODS)
def test_every_method_learns_in_bfloat16_as_in_float32(kind):
    methods = (small(kind, module=lambda n, to=to: two_layers(n).to(to)) for to in (torch.bfloat16, torch.float32))
    assert np.mean(np.equal(*(taught(method).predict(X) for method in methods))) > 0.85


def frozen_body(n_classes):
    body = nn.Sequential(nn.Linear(6, 6), nn.BatchNorm1d(6), nn.Dropout())
    return nn.Sequential(body.requires_grad_(False).eval(), nn.Linear(6, n_classes))


@pytest.mark.parametrize(
    ("module", "n_batches"),
    [
        (frozen_body, 0),
        (lambda n: frozen_body(n).eval(), 0),
        (lambda n: two_layers(n, nn.BatchNorm1d(16).eval()), 0),
        (lambda n: two_layers(n, nn.BatchNorm1d(16)).eval(), 9),  # as a hub hands a model out
        (lambda n: nn.Sequential(two_layers(n, nn.BatchNorm1d(16)).eval()), 9),
    ],
)
def test_what_was_frozen_in_evaluation_mode_stays_so(module, n_batches):
    trained = taught(small(LwF, module=module, updates=3)).module_
    [layer] = [each for each in trained.modules() if isinstance(each, nn.BatchNorm1d)]
    assert layer.num_batches_tracked == n_batches


@pytest.mark.parametrize("kind", [OnlineEWC, ExperienceReplay, ICaRL])
def test_batch_normalisation_needs_no_running_statistics(kind):
    method = taught(small(kind, module=lambda n: two_layers(n, nn.BatchNorm1d(16, track_running_stats=False))))
    assert np.isfinite(method.predict_proba(X[:1])).all()
    importances = getattr(method._run.lockstep.state.own, "importances", [torch.ones(1)])
    assert importances[0].max() > 1e-4


def with_weight_norm(n_classes):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.utils.weight_norm(nn.Linear(16, n_classes)))


def with_parametrised_norm(n_classes):
    return nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.utils.parametrizations.weight_norm(nn.Linear(16, n_classes)))


@pytest.mark.parametrize("kind", [LwF, ICaRL, OnlineEWC, DERPlusPlus])
def test_a_module_that_holds_computed_tensors_can_be_frozen(kind):
    hooked, parametrised = (taught(small(kind, module=each)) for each in (with_weight_norm, with_parametrised_norm))
    assert_allclose(hooked.predict_proba(X), parametrised.predict_proba(X), atol=1e-4)
    assert_array_equal(pickle.loads(pickle.dumps(hooked)).predict(X), hooked.predict(X))


class Viewing(nn.Sequential):
    def forward(self, x):
        return super().forward(x.view(len(x), -1))


def test_a_module_need_not_take_an_empty_draw():
    from examples.soft_replay import SoftReplay

    plain, viewing = (
        taught(small(SoftReplay, module=lambda n, kind=kind: kind(*two_layers(n, nn.BatchNorm1d(16)))))
        for kind in (nn.Sequential, Viewing)
    )
    assert_array_equal(viewing.predict_proba(X), plain.predict_proba(X))
