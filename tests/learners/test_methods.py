"""Each method against a slow, obvious twin in plain torch, which is shown the same minibatches."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge

from learners import networks
from learners.networks import (
    ERACE,
    DERPlusPlus,
    ExperienceReplay,
    FeCAM,
    GDumb,
    ICaRL,
    Joint,
    LwF,
    NeuralNetwork,
    OnlineEWC,
    RanPAC,
)

torch = pytest.importorskip("torch", reason="needs the extra `torch`")
from learners.networks.augmentation import augmented  # noqa: E402
from learners.networks.buffer import Reservoir  # noqa: E402
from learners.networks.loop import Lockstep  # noqa: E402

nn, F = torch.nn, torch.nn.functional
TASKS = [[3, 0], [4], [1, 2]]
RANDOM = np.random.default_rng(0)
Y = RANDOM.permutation(np.repeat(np.arange(5), [14, 9, 11, 7, 13]))
X = (2 * RANDOM.normal(size=(5, 6))[Y] + RANDOM.normal(size=(len(Y), 6))).astype(np.float32)
EXPORTED = [getattr(networks, name) for name in networks.__all__]
METHODS = [each for each in EXPORTED if issubclass(each, NeuralNetwork)]


def taught(method, tasks=TASKS, X=X, y=Y):
    for task in tasks:
        method.partial_fit(X[np.isin(y, task)], y[np.isin(y, task)], classes=range(5))
    return method


def small(kind, **params):
    sizes = {"replay": 12, "n_random_features": 30}
    defaults = {"hidden": [8, 7], "epochs": 2, "minibatch": 4, "learning_rate": 0.02, "random_state": 1}
    defaults |= {name: size for name, size in sizes.items() if hasattr(kind, name)}
    replaced = {"module": "hidden", "backbone": "hidden", "updates": "epochs"}
    unused = {*kind().ignored_parameters, *(replaced.get(name) for name in params)}
    return kind(**{name: value for name, value in defaults.items() if name not in unused} | params)


def as_module(n_classes):
    return nn.Sequential(nn.Linear(6, 8), nn.ReLU(), nn.Linear(8, 7), nn.ReLU(), nn.Linear(7, n_classes))


def among(scores, classes):
    mask = torch.full((5,), -torch.inf)
    mask[list(classes)] = 0
    return scores + mask


class Twin:
    """Keeps a plain network and torch's own optimizer beside the method's, and follows each of its updates."""

    def __init__(self, method, monkeypatch):
        self.method, self.draws, self.outputs, self.classes, self.n_updates = method, [], {}, set(), 0
        self.net = self.previous = self.fisher = None
        loss, draw = type(method).loss, Reservoir.draw

        def following(_, network, batch, state):
            if self.net is None:
                self.start(network)
            self.draws = []
            theirs = loss(method, network, batch, state)
            self.optimizer.zero_grad()
            ours = self.loss(*self.real(batch))
            assert theirs.item() == pytest.approx(ours.item(), rel=2e-4, abs=1e-5)
            ours.backward()
            self.optimizer.step()
            self.n_updates += 1
            return theirs

        def drawing(buffer):
            self.draws.append(self.real(batch := draw(buffer)))
            return batch

        following.__module__ = loss.__module__  # so that the method takes its usual path
        monkeypatch.setattr(type(method), "loss", following)
        monkeypatch.setattr(Reservoir, "draw", drawing)

    def start(self, network):
        self.net, method = copy.deepcopy(network.module()), self.method
        options = {"lr": method.learning_rate, "weight_decay": method.weight_decay}
        kind = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "sgd": torch.optim.SGD}[method.optimizer]
        options |= {"momentum": method.momentum} if method.optimizer == "sgd" else {}
        self.optimizer = kind(self.net.parameters(), **options)

    @staticmethod
    def real(batch):
        return batch.x[0][batch.counts[0] > 0], batch.y[0][batch.counts[0] > 0]

    def entropy(self, x, y, classes=None):
        usual = range(5) if self.method.outputs == "all" else self.classes
        return F.cross_entropy(among(self.net(x), usual if classes is None else classes), y) if len(y) else 0

    def loss(self, x, y):
        method, kind = self.method, type(self.method)
        if kind is ExperienceReplay:
            return self.entropy(torch.cat([x, self.draws[0][0]]), torch.cat([y, self.draws[0][1]]))
        if kind is ERACE and self.old:
            untaught = set(range(5)) - self.classes if method.outputs == "all" else set()
            return self.entropy(x, y, {*y.tolist(), *untaught}) + self.entropy(*self.draws[0])
        if kind is DERPlusPlus:
            echoed = self.draws[0][0]
            drift = (
                F.mse_loss(self.net(echoed), torch.stack([self.outputs[row.sum().item()] for row in echoed]))
                if len(echoed)
                else 0
            )
            self.outputs |= {row.sum().item(): said for row, said in zip(x, self.net(x).detach(), strict=True)}
            return self.entropy(x, y) + method.alpha * drift + method.beta * self.entropy(*self.draws[1])
        if kind is LwF and self.old:
            old, heat = sorted(self.old), method.temperature
            wanted = (self.previous(x)[:, old].detach() / heat).softmax(1)
            return self.entropy(x, y) + method.alpha * F.cross_entropy(self.net(x)[:, old] / heat, wanted)
        if kind is OnlineEWC and self.old:
            triples = zip(self.fisher, self.net.parameters(), self.previous.parameters(), strict=True)
            return self.entropy(x, y) + method.alpha * sum(
                (f * (now - then.detach()) ** 2).sum() for f, now, then in triples
            )
        if kind is ICaRL:
            targets, classes = F.one_hot(y, 5).float(), sorted(self.classes)
            for label in self.old:
                targets[:, label] = self.previous(x)[:, label].detach().sigmoid()
            return F.binary_cross_entropy_with_logits(self.net(x)[:, classes], targets[:, classes])
        return self.entropy(x, y)

    def teach(self, task):
        self.old, self.classes = self.classes, self.classes | set(task)
        if self.method.starts_afresh:
            self.net = None
        taught(self.method, [task])
        rows = np.flatnonzero(np.isin(Y, task))
        fisher = [self.method.gamma * each for each in self.fisher] if self.fisher else [0] * 6
        for row in rows if isinstance(self.method, OnlineEWC) else ():
            entropy = self.entropy(torch.tensor(X[[row]]), torch.tensor(Y[[row]]))
            weight = (-entropy.detach()).exp() / len(rows)
            gradients = torch.autograd.grad(entropy, self.net.parameters())
            self.fisher = fisher = [total + weight * each**2 for total, each in zip(fisher, gradients, strict=True)]
        self.previous = copy.deepcopy(self.net)


SETTINGS = [
    {"optimizer": "sgd", "outputs": "all", "weight_decay": 0.01},
    {"optimizer": "sgd", "momentum": 0.8, "weight_decay": 0.01},
    {"learning_rate": 0.003},
    {"optimizer": "sgd", "module": as_module},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=["plain", "momentum", "adam", "module"])
@pytest.mark.parametrize("kind", [kind for kind in METHODS if kind().trains_on_task(0)])
def test_every_loss_and_every_step_equal_the_twins(kind, settings, monkeypatch):
    own = {
        DERPlusPlus: {"alpha": 0.3, "beta": 0.6, "epochs": 1},
        OnlineEWC: {"alpha": 3, "gamma": 0.7},
        LwF: {"alpha": 0.8},
    }
    settings = {name: value for name, value in settings.items() if name not in kind.ignored_parameters}
    twin = Twin(small(kind, **settings, **own.get(kind, {})), monkeypatch)
    for task in TASKS:
        twin.teach(task)
        for ours, theirs in zip(twin.net.parameters(), twin.method.module_.parameters(), strict=True):
            assert_allclose(theirs.detach(), ours.detach(), atol=2e-4)
    assert twin.n_updates >= 10


@pytest.mark.parametrize(
    ("kind", "params"), [(DERPlusPlus, {"alpha": 0, "beta": 0}), (LwF, {"alpha": 0}), (OnlineEWC, {"alpha": 0})]
)
def test_without_its_own_terms_a_method_is_fine_tuning(kind, params):
    plain = taught(small(NeuralNetwork, optimizer="sgd")).predict_proba(X)
    assert_allclose(taught(small(kind, optimizer="sgd", **params)).predict_proba(X), plain, atol=1e-5)
    assert np.abs(taught(small(kind, optimizer="sgd")).predict_proba(X) - plain).max() > 1e-3


@pytest.mark.parametrize("n_random_features", [10, 40, 200])
def test_ranpac_is_ridge_regression_in_every_order(n_random_features):
    first, second = (
        taught(small(RanPAC, n_random_features=n_random_features), tasks) for tasks in (TASKS, TASKS[::-1])
    )
    features = np.maximum(X @ first._run.lockstep.state.own.projection.numpy(), 0)
    ridge = Ridge(first.ridge * np.square(features).sum() / len(X), fit_intercept=False).fit(features, np.eye(5)[Y])
    for method in (first, second):
        assert_allclose(method.decision_function(X), ridge.predict(features), atol=1e-8)


def test_icarl_keeps_herded_rows_and_predicts_their_nearest_normalised_mean():
    method = taught(small(ICaRL), TASKS[:1])
    features = F.normalize(method.module_[:-1](torch.tensor(X)), dim=1).detach().numpy()
    means = []
    for label in sorted(TASKS[0]):
        own, chosen = np.flatnonzero(label == Y).tolist(), []
        goal = features[own].mean(axis=0)
        while len(chosen) < 6:
            chosen.append(
                min(
                    set(own) - set(chosen), key=lambda row: np.linalg.norm(features[[*chosen, row]].mean(axis=0) - goal)
                )
            )
        assert {row.tobytes() for row in X[chosen]} == {
            row.tobytes() for row in method._run._X[method._run._labels == label]
        }
        means.append(features[chosen].mean(axis=0) / np.linalg.norm(features[chosen].mean(axis=0)))
    nearest = np.linalg.norm(features[:, None] - np.array(means), axis=2).argmin(axis=1)
    assert_array_equal(method.predict(X), np.array(sorted(TASKS[0]))[nearest])


@pytest.mark.parametrize(
    ("method", "counts"), [(small(GDumb, replay=42), [9, 9, 9, 7, 8]), (small(Joint), [14, 9, 11, 7, 13])]
)
def test_what_is_kept_is_balanced_or_all(method, counts):
    assert sorted(np.bincount(taught(method)._run._labels)) == sorted(counts)


def test_the_reservoir_holds_each_row_equally_often_and_is_drawn_from_afresh():
    from learners.networks.batches import Source

    lockstep = Lockstep(small(ExperienceReplay, epochs=1, replay=5), range(600), 6, 5)
    source = Source(lambda rows: torch.tensor(X)[rows], torch.tensor(Y))
    for rows in np.array_split(np.arange(50), 3):
        lockstep.learn(source, [rows] * 600)
    kept = lockstep.state.buffer.kept()
    assert {len(set(rows)) for rows in kept} == {5}
    times = np.bincount(np.concatenate(kept), minlength=50)
    assert np.abs(times.reshape(5, 10).mean(axis=1) - 60).max() < 8


@pytest.mark.parametrize("kind", METHODS)
def test_a_method_pickles_midstream_clones_and_repeats_under_one_seed(kind):
    method = small(kind)
    revived = pickle.loads(pickle.dumps(taught(clone(method), TASKS[:2])))
    assert_array_equal(taught(revived, TASKS[2:]).predict_proba(X), taught(method).predict_proba(X))


def test_the_cosine_schedule_is_torchs_within_each_task(monkeypatch):
    from learners.networks.optimizer import Optimizer

    rates, step = [], Optimizer.step
    monkeypatch.setattr(Optimizer, "step", lambda self, *given: (rates.append(given[2][0]), step(self, *given)))
    taught(small(NeuralNetwork, schedule="cosine", updates=7), TASKS[:2])
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.02)
    schedule, expected = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 7), []
    for _ in range(7):
        expected += schedule.get_last_lr()
        optimizer.step()
        schedule.step()
    assert rates == pytest.approx(expected * 2)


@pytest.mark.parametrize("shape", [(16, 24), (16, 24, 3)])
def test_crops_and_flips_are_those_of_a_padded_image(shape):
    random = np.random.default_rng(0)
    images, chances = random.random((2, 9, *shape)), random.random((2, 9, 3))
    found = augmented(shape, ["crop", "flip"], torch.tensor(images).flatten(2), torch.tensor(chances)).numpy()
    for at in np.ndindex(2, 9):
        down, right = (chances[at][:2] * [5, 7]).astype(int)
        cropped = np.pad(images[at], [(2, 2), (3, 3), (0, 0)][: len(shape)])[down : down + 16, right : right + 24]
        assert_array_equal(found[at].reshape(shape), cropped[:, ::-1] if chances[at][2] < 0.5 else cropped)


def test_resnet18_has_the_published_size():
    from learners.networks.backbones import resnet18

    assert sum(weight.numel() for weight in resnet18(3, 10, 64).parameters()) == 11_173_962


@pytest.mark.parametrize(
    "params",
    [{"augment": ["zoom"]}, {"augment": ["flip"]}, {"backbone": "convnet"}, {"momentum": 0.9}, {"width": 8}],
    ids=str,
)
def test_parameters_that_cannot_apply_are_refused(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        taught(small(ExperienceReplay, **params))


OTHER_VALUES = {
    "replay_per_class": 2,
    "shrinkage": 5,
    "hidden": [9],
    "epochs": 3,
    "updates": 5,
    "minibatch": 3,
    "optimizer": "sgd",
    "learning_rate": 0.05,
    "momentum": 0.5,
    "weight_decay": 0.1,
    "schedule": "cosine",
    "outputs": "all",
    "augment": ["flip"],
    "backbone": "convnet",
    "width": 3,
    "module": lambda n_classes: nn.Sequential(nn.Flatten(), nn.Linear(6, 4), nn.Linear(4, n_classes)),
    "random_state": 2,
    "replay": 7,
    "replay_minibatch": 3,
    "alpha": 0.123,
    "beta": 0.4,
    "gamma": 0.5,
    "temperature": 5,
    "n_random_features": 20,
    "ridge": 5,
}
TESTED_ELSEWHERE = ("device", "image_shape", "train", "rank", "precision", "backbone_learning_rate", "module_params")
NEEDED_BY = {"replay_per_class": {"replay": 500}, "momentum": {"optimizer": "sgd"}, "width": {"backbone": "convnet"}}


@pytest.mark.parametrize(
    ("kind", "name"),
    [(kind, name) for kind in METHODS for name in kind().get_params() if name not in TESTED_ELSEWHERE],
)
def test_each_parameter_changes_the_result_or_is_refused(kind, name):
    needed = NEEDED_BY.get(name, {})
    changed = small(kind, image_shape=(2, 3), **needed, **{name: OTHER_VALUES[name]})
    if name in kind().ignored_parameters:
        with pytest.raises(ValueError, match="has no effect"):
            taught(changed)
    else:
        usual = small(kind, image_shape=(2, 3), **needed)
        first, second = (taught(each, [[3, 0], [4], [1]]).decision_function(X) for each in (changed, usual))
        has_no_chance = name == "random_state" and kind in (FeCAM, networks.BackboneNearestMean)
        assert (np.abs(first - second).max() > 1e-6) != has_no_chance


@pytest.mark.parametrize("params", [{"hidden": [5], "module": as_module}, {"epochs": 2, "updates": 9}])
def test_a_parameter_that_another_replaces_is_refused(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        taught(NeuralNetwork(**params))


@pytest.mark.parametrize("kind", [kind for kind in METHODS if hasattr(kind, "replay")])
def test_no_method_keeps_more_rows_than_its_buffer(kind):
    method = small(kind, replay=7)
    assert [0 < len(taught(method, [task])._run._X) <= 7 for task in TASKS] == [True] * 3


def test_icarl_refuses_more_classes_than_exemplars():
    with pytest.raises(ValueError, match="replay = 4 is too few for 5 classes"):
        taught(small(ICaRL, replay=4))


@pytest.mark.parametrize(
    ("kind", "params", "n_rows", "n_updates"),
    [
        (NeuralNetwork, {}, 64, 200),
        (NeuralNetwork, {}, 3200, 400),
        (NeuralNetwork, {"epochs": 4}, 64, 8),
        (Joint, {}, 64, 1000),
    ],
)
def test_by_default_a_small_task_gets_a_least_number_of_updates(kind, params, n_rows, n_updates, monkeypatch):
    from learners.networks.optimizer import Optimizer

    steps = []
    monkeypatch.setattr(Optimizer, "step", lambda *_: steps.append(1))
    kind(hidden=[], **params).fit(np.zeros((n_rows, 1)), np.arange(n_rows) % 2)
    assert len(steps) == n_updates


class AGEM(ExperienceReplay):
    """The gradient of the new rows, less any part that works against that of the buffer."""

    def loss(self, network, batch, state):
        replayed = state.buffer.draw()
        losses = [each.cross_entropy(network(each.x)).sum() for each in (batch, replayed)]
        new, old = (torch.autograd.grad(loss, network.weights()) for loss in losses)
        self.seen.append((batch.x[0], batch.y[0], copy.deepcopy(network.module()), new))
        overlap = sum((one * other).sum() for one, other in zip(new, old, strict=True))
        share = overlap.clamp(max=0) / sum(each.square().sum() for each in old).clamp(min=1e-20)
        triples = zip(network.weights(), new, old, strict=True)
        return sum((weight * (one - share * other)).flatten(1).sum(1) for weight, one, other in triples)


@pytest.mark.parametrize("params", [{}, {"module": as_module}], ids=["perceptron", "module"])
def test_a_method_can_take_gradients_of_the_weights(params):
    method = small(AGEM, epochs=10, minibatch=6, **params)
    method.seen = []
    assert taught(method, [range(5)]).score(X, Y) > 0.9
    x, y, net, gradients = method.seen[7]
    expected = torch.autograd.grad(F.cross_entropy(net(x), y), net.parameters())
    for found, wanted in zip(gradients, expected, strict=True):
        wanted = torch.atleast_2d(wanted)
        assert_allclose(torch.atleast_2d(found[0])[: wanted.shape[0], : wanted.shape[1]], wanted, atol=1e-6)


@pytest.mark.parametrize("settings", SETTINGS, ids=["plain", "momentum", "adam", "module"])
@pytest.mark.parametrize("kind", [DERPlusPlus, OnlineEWC])
def test_tracking_the_weights_changes_no_result(kind, settings):
    class Same(kind):
        def loss(self, network, batch, state):
            return super().loss(network, batch, state)

    assert (Same().has_built_in_hooks, kind().has_built_in_hooks) == (False, True)
    assert_allclose(*(taught(small(each, **settings)).predict_proba(X) for each in (Same, kind)), atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_fecam_equals_a_plain_twin_in_every_order(seed):
    random = np.random.default_rng(seed)
    rows = (X @ random.normal(size=(6, 12)) + random.normal(size=(len(X), 12))).astype(np.float32)  # wider than a class
    shrinkage = random.uniform(0.2, 3)
    distances = []
    for label in range(5):
        own = rows[label == Y].astype(float)
        covariance = np.cov(own.T)
        is_diagonal = np.eye(12, dtype=bool)
        covariance += shrinkage * np.where(is_diagonal, covariance[is_diagonal].mean(), covariance[~is_diagonal].mean())
        precision = np.linalg.inv(covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal())))
        distances.append([(row - own.mean(0)) @ precision @ (row - own.mean(0)) for row in rows])
    by_class = taught(FeCAM(shrinkage=shrinkage), random.permutation(5)[:, None], rows)
    in_halves = FeCAM(shrinkage=shrinkage).partial_fit(rows[::2], Y[::2], range(5)).partial_fit(rows[1::2], Y[1::2])
    for method in (by_class, in_halves):
        assert_allclose(-method.decision_function(rows), np.transpose(distances), rtol=1e-3)


def test_fecam_takes_lone_rows_and_shares_that_add_up_to_one():
    shares = np.abs(X) / np.abs(X).sum(axis=1, keepdims=True)
    labels = np.where(np.arange(len(Y)) == 0, 5, Y)
    method = FeCAM().fit(shares, labels)
    assert np.isfinite(method.decision_function(shares)).all()
    assert method.predict(shares[:1]) == 5
    with pytest.raises(ValueError, match="Give it fewer features"):
        FeCAM().fit(np.zeros((2, 20_000)), [0, 1])


@pytest.mark.parametrize("kind", [kind for kind in METHODS if hasattr(kind, "replay")])
def test_a_buffer_that_is_sized_by_class_holds_so_many_rows_of_each(kind):
    method = small(kind, replay=500, replay_per_class=3, epochs=1)
    counts = [np.bincount(taught(method, [task])._run._labels, minlength=5).tolist() for task in TASKS]
    assert counts == [[3, 0, 0, 3, 0], [3, 0, 0, 3, 3], [3] * 5]
    with pytest.raises(ValueError, match="both size the buffer"):
        taught(small(kind, replay_per_class=3))


def test_a_reservoir_for_each_class_holds_each_of_its_rows_equally_often():
    rows = np.arange(len(Y), dtype=np.float32)[:, None]
    times = np.zeros(len(Y))
    for seed in range(600):
        method = ExperienceReplay(replay_per_class=3, hidden=[], epochs=1, minibatch=30, random_state=seed)
        method.partial_fit(rows[:20], Y[:20], range(5)).partial_fit(rows[20:], Y[20:])
        times[method._run._X[:, 0].astype(int)] += 1
    assert np.abs(times / 600 - 3 / np.bincount(Y)[Y]).max() < 0.08


class Named(nn.Module):
    def __init__(self, n_classes, width=4):
        super().__init__()
        self.head = nn.Sequential(nn.Linear(width, 3), nn.Linear(3, n_classes))
        self.backbone = nn.Linear(6, width)

    def forward(self, x):
        return self.head(self.backbone(x))


@pytest.mark.parametrize(("module", "of_head"), [(Named, [1, 1, 1, 1, 0, 0]), (as_module, [0, 0, 0, 0, 1, 1])])
def test_all_but_a_modules_head_learns_at_the_backbones_rate(module, of_head):
    start, moved = (
        small(NeuralNetwork, module=module, updates=1, learning_rate=rate, backbone_learning_rate=rate / 10).fit(X, Y)
        for rate in (1e-30, 0.01)
    )
    steps = [
        (now - then).abs().max().item()
        for then, now in zip(*(each.module_.parameters() for each in (start, moved)), strict=True)
    ]
    assert steps == pytest.approx([0.01 if is_of_head else 0.001 for is_of_head in of_head], rel=0.01)  # Adam's first


def test_a_head_that_is_in_doubt_must_be_named():
    def module(n_classes):
        return nn.Sequential(nn.Linear(6, n_classes), nn.Linear(n_classes, n_classes))

    with pytest.raises(ValueError, match="attribute `backbone`"):
        small(NeuralNetwork, module=module, backbone_learning_rate=1e-4).fit(X, Y)


def test_module_params_reach_the_module():
    assert small(NeuralNetwork, module=Named, module_params={"width": 9}).fit(X, Y).module_.backbone.out_features == 9
    with pytest.raises(ValueError, match="unexpected keyword argument 'depth'"):
        small(NeuralNetwork, module=Named, module_params={"depth": 9}).fit(X, Y)
