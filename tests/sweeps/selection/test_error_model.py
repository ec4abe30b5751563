"""The model of errors and its annealing, against plain loops."""

import numpy as np
import pytest

from sweeps.orders.space import OrderSpace
from sweeps.selection.annealing import anneal, price
from sweeps.selection.confusions import Confusions
from sweeps.selection.error_model import fit_error_model
from tests.sweeps.selection import naive

SIZES = [(2, 1, 1, 1), (1, 1, 2, 1, 1), (3, 2), (2, 2, 2), (4,)]


def setting(sizes, seed=0):
    random, space = np.random.default_rng(seed), OrderSpace(sizes)
    model, rows = naive.random_model(random, sum(sizes), len(sizes)), random.integers(20, 60, sum(sizes))
    return random, model, rows, lambda: space.step_of(random.permutation(sum(sizes)))


def test_only_rows_of_taught_classes_count_and_any_other_answer_is_wrong():
    run = Confusions.of(np.array([0, 1, 0]), np.array([0, 0, 1, 2]), np.array([[2, 1, 0, -1], [1, 1, 1, 2]]))
    assert run.cells.tolist() == [[0, 0, -1], [0, 0, 2], [0, 2, -1], [1, 0, 1]]
    assert (run.counts.tolist(), run.errors().tolist()) == ([1, 1, 1, 2], [1.0, 0.5])


@pytest.mark.parametrize("sizes", SIZES)
def test_the_fit_equals_its_twin(sizes):
    random, truth, rows, order = setting(sizes)
    runs = [naive.sampled_run(truth, order(), rows, random) for _ in range(5)]
    fast, slow = fit_error_model(runs), naive.fitted(runs)
    np.testing.assert_allclose(fast.strength, slow.strength, rtol=1e-9)
    np.testing.assert_allclose(fast.affinity, slow.affinity, rtol=1e-9)


@pytest.mark.parametrize("sizes", SIZES)
def test_prices_and_losses_equal_their_twins(sizes):
    random, model, rows, order = setting(sizes)
    orders, weights = [order() for _ in range(4)], random.normal(size=len(sizes))
    for step_of in orders:
        assert price(model, rows * 1.0, weights, step_of) == pytest.approx(weights @ naive.errors(model, step_of, rows))
    losses = model.losses([naive.sampled_run(model, step_of, rows, random) for step_of in orders])
    for i, j in np.ndindex(losses.shape):
        met = [naive.shares(model, step_of)[step_of[j], i, j] for step_of in orders if step_of[i] < step_of[j]]
        assert losses[i, j] == pytest.approx(np.mean(met) if met else np.nan, nan_ok=True)


def test_the_fit_predicts_orders_that_it_has_not_seen():
    random, truth, rows, order = setting((2, 2, 2, 2))
    model = fit_error_model([naive.sampled_run(truth, order(), 10 * rows, random) for _ in range(40)])
    for step_of in (order() for _ in range(10)):
        np.testing.assert_allclose(naive.errors(model, step_of, rows), naive.errors(truth, step_of, rows), atol=0.02)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("space", [OrderSpace((2, 1, 1, 1, 1, 1)), OrderSpace((2, 2, 2, 2, 1), first=(5, 1))])
def test_annealing_finds_the_exact_optimum_of_few_classes(space, seed):
    random, model, rows, _ = setting(space.sizes, seed)
    cost = model, rows * 1.0, (-1) ** seed * random.random(len(space.sizes))
    orders = [space.step_of(order) for order in space.all()]
    found = anneal(*cost, orders[0], np.array(space.free), random)
    assert price(*cost, found) == pytest.approx(min(price(*cost, step_of) for step_of in orders))
