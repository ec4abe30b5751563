"""No order of any source breaks `orders.before` or `orders.together`, and random ones are drawn evenly."""

import itertools
import json
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

import sweeps
from sweeps import InputError
from sweeps.orders import constraints as constraints_module
from sweeps.orders.constraints import Constraints, find_conflict, placements_of
from sweeps.orders.space import OrderSpace
from sweeps.selection.annealing import anneal, price
from tests.sweeps.experiment.test_named_domains import NAMES, fine_tune
from tests.sweeps.running import blobs, command, store, write_blobs
from tests.sweeps.selection import naive

LETTERS = list("abcdefgh")
RULES = {"before": [["h", "c", "a"], ["b", "d"]], "together": [["d", "e"]]}


def random_space(seed):
    random = np.random.default_rng(seed)
    sizes = [(1, 1, 1, 1, 1, 1), (2, 2, 2), (1, 3, 2), (2, 1, 2, 1)][seed % 4]
    before = tuple(tuple(random.choice(6, 2, replace=False).tolist()) for _ in range(random.integers(1, 4)))
    together = tuple(
        tuple(random.choice(6, 2, replace=False).tolist()) for _ in range(random.integers(3) * (seed % 4 > 0))
    )
    first = tuple(random.permutation(6)[: sizes[0]].tolist()) if seed % 3 == 0 else ()
    return OrderSpace(sizes, first, seed % 5 == 0, Constraints(before, together))


def plainly_allowed(space):
    def meets(order):
        step = dict(zip(order, np.repeat(range(len(space.sizes)), space.sizes), strict=True))
        in_sequence = all(step[a] < step[b] for a, b in space.constraints.before)
        return in_sequence and all(len({step[item] for item in items}) == 1 for items in space.constraints.together)

    return sorted(filter(meets, OrderSpace(space.sizes, space.first, space.sequenced).all()))


@pytest.mark.parametrize("seed", range(120))
def test_the_orders_are_those_that_a_plain_filter_keeps(seed):
    space = random_space(seed)
    allowed = plainly_allowed(space)
    conflict = find_conflict(space.sizes, space.first, space.constraints)
    assert (conflict is None) == bool(allowed)
    if conflict:
        assert not plainly_allowed(OrderSpace(space.sizes, space.first, False, conflict))
        for each in conflict.each_alone():
            assert plainly_allowed(OrderSpace(space.sizes, space.first, False, conflict.without(each)))
        return
    assert sorted(space.all()) == allowed
    assert space.count == len(allowed)
    random = np.random.default_rng(seed)
    others = [space.draw(random), space.balanced(3, random), *space.neighbours(allowed[0], 20, random).tolist()]
    assert {space.arranged(order[len(space.first) :]) for order in others} <= set(allowed)


@pytest.mark.parametrize("is_listed", [True, False])
@pytest.mark.parametrize(
    "space",
    [
        OrderSpace((1,) * 5, constraints=Constraints(((0, 1), (1, 2), (3, 2)))),
        OrderSpace((1, 3, 2), constraints=Constraints(((0, 1),), ((2, 3),))),
        OrderSpace((2, 2, 1, 2), (5, 6), constraints=Constraints(((0, 1), (5, 2)))),
        OrderSpace((2, 2, 2), constraints=Constraints(((0, 1), (2, 3)), ((4, 5),))),
        OrderSpace((2, 2), sequenced=True, constraints=Constraints(((0, 1),))),
    ],
)
def test_small_cases_are_drawn_evenly(space, is_listed, monkeypatch):
    placements_of.cache_clear()
    if not is_listed:
        monkeypatch.setattr(constraints_module.Placements, "listed", None)
    random = np.random.default_rng(0)
    counts = Counter(space.arranged(space.draw(random)[len(space.first) :]) for _ in range(1500))
    assert sorted(counts) == plainly_allowed(space)
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_a_long_chain_among_many_classes_is_drawn_evenly():
    """The k-th of 20 classes in a chain among 100 stands on average at place 101 k / 21."""
    space = OrderSpace((1,) * 100, constraints=Constraints(tuple(itertools.pairwise(range(20)))))
    random = np.random.default_rng(0)
    places = 1 + space.step_of(np.array([space.draw(random) for _ in range(200)]))[:, :20]
    np.testing.assert_allclose(places.mean(axis=0), np.arange(1, 21) * 101 / 21, atol=2.5)


@pytest.mark.parametrize("seed", range(4))
def test_annealing_finds_the_best_allowed_order(seed):
    random = np.random.default_rng(seed)
    space = OrderSpace((3, 4, 3), constraints=Constraints(((0, 1), (5, 2)), ((2, 3), (6, 7))))
    cost = naive.random_model(random, 10, 3), np.ones(10), random.random(3)
    orders = space.step_of(np.array(list(space.all())))
    found = anneal(*cost, orders[0], np.arange(10), random, space.constraints)
    assert space.constraints.hold(found)
    assert price(*cost, found) == pytest.approx(min(price(*cost, step_of) for step_of in orders))


class Strict:
    """It fails if the classes that it has met break the rules, so runs that are never stored are checked too."""

    def __init__(self, shift=0):
        self.shift = shift
        self.means = {}

    def partial_fit(self, X, y):
        new = {LETTERS[label] for label in y}
        old = {LETTERS[label] for label in self.means}
        assert all(a in old for chain in RULES["before"] for a, b in itertools.pairwise(chain) if b in new)
        assert ("d" in new) == ("e" in new)
        self.means |= {label: X[y == label].mean(axis=0) + self.shift for label in np.unique(y)}

    def predict(self, X):
        distances = np.square(X[:, None] - np.array(list(self.means.values()))).sum(axis=2)
        return np.array(list(self.means))[distances.argmin(axis=1)]


def letters(learner=None, **orders):
    learner = learner or {"type": Strict, "batch_size": "step"}
    data = {"source": blobs(LETTERS, [24] * 8)}
    return {"kind": "class-order", "data": data, "orders": {"increment": 2} | RULES | orders, "learners": [learner]}


@pytest.mark.parametrize(
    "orders",
    [
        {"count": 20, "curricula": ["searched", "searched-worst"]},
        {"count": "all"},
        {"count": "all", "initial": [["h", "b", "g"]], "increment": [3, 2, 1, 2]},
        {"count": 5, "initial": [["h"], ["h", "f"]], "increment": 3, "curricula": ["searched"]},
        {"max_runs": 20},
    ],
)
def test_every_run_of_a_sweep_obeys_them(tmp_path, orders):
    learner = {"type": Strict, "batch_size": "step"} | ({} if "max_runs" in orders else {"tune": {"shift": [0, 1]}})
    results = store(letters(learner, **orders) | {"search": {"budget": 40}}, tmp_path)
    for table in (results.trials, results.reruns, results.search):
        assert set(table["status"]) <= {"ok"}
    assert not results.tuning["message"].str.len().any()


def test_a_learner_that_ignores_order_obeys_them_too(tmp_path):
    trials = store(letters("nearest-mean", count=0, curricula=["searched"]), tmp_path).trials
    for order in trials["class_order"].map(list):
        step = {label: place // 2 for place, label in enumerate(order)}
        assert step["h"] < step["c"] < step["a"]
        assert step["b"] < step["d"] == step["e"]


def test_named_tasks_obey_them(tmp_path):
    orders = {"max_runs": 20, "before": [["sst2", "rte"], ["cola", "mrpc"]]}
    spec = {"kind": "domain-order", "data": {"domains": NAMES}, "orders": orders, "learners": [{"run": fine_tune}]}
    for order in store(spec, tmp_path).trials["domain_order"].map(list):
        assert order.index("sst2") < order.index("rte")
        assert order.index("cola") < order.index("mrpc")


def test_the_command_obeys_them_with_a_learner_and_refuses_without(tmp_path):
    write_blobs(tmp_path / "animals.csv")
    (spec := tmp_path / "spec.toml").write_text(
        'kind = "class-order"\ndata.source = "animals.csv"\nlearners = ["nearest-mean"]\nsearch.budget = 12\n'
        'orders = { initial = [["eel", "bee"]], before = [["dog", "ant", "cat"]] }'
    )
    found = json.loads(command("curriculum", spec, "--learner", "online-logistic", "--json").stdout)
    assert found["confirmation"]["order"] == ["eel", "bee", "dog", "ant", "cat"]
    refused = command("curriculum", spec)
    assert (refused.exit_code, "Add --learner" in refused.output) == (2, True)


@pytest.mark.parametrize(
    ("orders", "message"),
    [
        ({"before": [["a", "b"], ["g", "h"], ["b", "a"]]}, "has 'a' before 'b', and 'b' before 'a'. Drop"),
        ({"before": [["d", "e"], ["a", "b"]]}, "has 'd' before 'e', and 'd' and 'e' together. Drop"),
        (
            {"together": [["f", "g"], ["g", "b"]]},
            "sizes 2, 2, 2, 2, has 'b' and 'g' together, and 'f' and 'g' together",
        ),
        ({"before": [list("abcfg")], "together": []}, "in 4 steps.* 'f' before 'g'. Drop"),
        ({"initial": [["a", "b"]]}, "starts with the classes of orders.initial.*has 'c' before 'a'. Drop"),
        ({"initial": [2]}, "easiest classes may break"),
        ({"initial": [["h"]], "increment": [2, 2, 4]}, "has 1 classes, and the first step of orders.increment has 2"),
        ({"before": [["a", "z"]]}, "orders.before: the data has no class 'z'"),
        ({"fixed": [LETTERS]}, "orders.fixed.0 does not have 'c' before 'a'"),
        ({"curricula": ["optimal"]}, "cannot obey"),
        ({"exhaustive": True}, "cannot obey"),
    ],
)
def test_what_no_order_meets_is_refused_by_name(tmp_path, orders, message):
    with pytest.raises(InputError, match=message):
        sweeps.run(letters(**orders), tmp_path / "out", executor="serial", tracking=False)
    assert not (tmp_path / "out").exists()
