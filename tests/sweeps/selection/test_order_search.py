"""The search on made-up learners, whose every order has a known price."""

import itertools

import numpy as np
import pytest

from sweeps.orders.space import OrderSpace
from sweeps.selection.annealing import price
from sweeps.selection.confusions import Confusions, step_weights
from sweeps.selection.held_out import held_out_folds
from sweeps.selection.order_search import Search
from sweeps.selection.proposals import Goal
from tests.sweeps.selection import naive


def searching(space, budget, *, sign=1, fails=lambda order: False, n_rows=100):
    """A search, and the true price of an order."""
    n_classes, weights = sum(space.sizes), sign * step_weights(0.5, len(space.sizes))
    truth, rows = naive.random_model(np.random.default_rng(1), n_classes, len(weights)), np.full(n_classes, n_rows)

    def run(order, draw):
        random = np.random.default_rng([draw, *order])
        return "no" if fails(order) else naive.sampled_run(truth, space.step_of(order), rows, random)

    goal = Goal(space, 0.5, worst=sign < 0)
    search = Search(lambda items: [run(*item) for item in items], goal, rows * 1.0, budget, 4, np.random.default_rng(0))
    return search, lambda order: price(truth, rows * 1.0, weights, space.step_of(order))


@pytest.mark.parametrize("sequenced", [False, True])
@pytest.mark.parametrize(("sizes", "first"), [((2, 1, 2), ()), ((2, 2, 1), (3, 0)), ((4,), ()), ((2,), (1, 0))])
def test_a_space_holds_each_order_once(sizes, first, sequenced):
    space = OrderSpace(sizes, first, sequenced)
    spelt = {space.arranged(order) for order in itertools.permutations(space.free)}
    taught = {order if sequenced else tuple(space.step_of(order)) for order in spelt}
    assert sorted(space.all()) == sorted(spelt)
    assert space.count == len(spelt) == len(taught)
    random = np.random.default_rng(0)
    assert {space.arranged(space.draw(random)[len(first) :]) for _ in range(2000)} == spelt
    for order in itertools.permutations(range(sum(sizes))):
        assert space.allows(order) == (set(order[: len(first)]) == set(first))
        assert space.allows(space.starting_with_first(order))
        assert not space.allows(order[1:])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("budget", "beaten"), [(20, 0.97), (160, 0.998)])
def test_it_finds_one_of_the_best_or_worst_orders(budget, beaten, sign):
    search, true_price = searching(OrderSpace((2, 2, 2, 2)), budget, sign=sign)
    found = true_price(search.find())
    assert np.mean([true_price(order) >= found for order in search.goal.space.all()]) >= beaten


@pytest.mark.parametrize("budget", [1, 2, 3, 12, 13, 14, 17, 20, 29, 30, 31, 33, 34, 47, 100])
@pytest.mark.parametrize("space", [OrderSpace((2, 2, 1)), OrderSpace((2, 2, 2, 1), (4, 2), True), OrderSpace((3,))])
def test_it_keeps_to_the_budget_and_the_space(space, budget):
    search, _ = searching(space, budget, n_rows=5)
    assert {search.find(), *(run.order for run in search.runs)} <= set(space.all())
    assert len({(run.order, run.draw) for run in search.runs}) == len(search.runs) <= budget


def test_all_orders_are_tried_if_they_fit():
    search, true_price = searching(OrderSpace((2, 2, 1)), 30, n_rows=5000)
    assert search.find() == min(search.goal.space.all(), key=true_price)
    assert [run.order for run in search.runs] == list(search.goal.space.all())


def test_a_real_run_can_beat_the_model():
    """One order is flawless and all others err alike, which no sum over pairs can express."""
    space, labels, lucky = OrderSpace((2, 2, 2, 2)), np.repeat(np.arange(8), 10), []

    def run(order):
        lucky.append(order)
        return Confusions.of(
            space.step_of(order), labels, np.tile(labels if order == lucky[0] else labels * 0 - 1, (4, 1))
        )

    search = Search(
        lambda items: [run(order) for order, _ in items],
        Goal(space, 0.5),
        np.ones(8),
        60,
        4,
        np.random.default_rng(0),
    )
    assert search.find() == lucky[0]


def test_an_order_that_fails_is_not_chosen():
    space = OrderSpace((2, 2, 2, 1))
    best = searching(space, 60)[0].find()
    assert searching(space, 60, fails=lambda order: order[-1] == best[-1])[0].find()[-1] != best[-1]
    assert searching(space, 60, fails=lambda order: True)[0].find() is None


@pytest.mark.parametrize("seed", range(20))
def test_folds_keep_groups_whole_and_every_class_in_training(seed):
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat(np.arange(5), [1, 2, 7, 20, 40]))
    groups = random.integers(12, size=len(y)) if seed % 2 else None
    folds = held_out_folds(y, groups, seed)
    assert len(folds) >= 2
    assert len(set(np.concatenate(folds))) == sum(map(len, folds))
    for held in folds:
        assert set(np.delete(y, held)) == set(y)
        if groups is None:
            assert np.bincount(y[held])[3:].tolist() == [5, 10]
        else:
            assert not set(groups[held]) & set(np.delete(groups, held))
