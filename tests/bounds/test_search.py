import numpy as np
import pytest

from bounds import greedy_curricula, optimal_curriculum, subset_errors
from bounds.bayes import lower_bound
from bounds.search import greedy_from_table, search_from_table
from bounds.small import set_error
from bounds.table import neighbour_block
from tests.bounds import naive
from tests.shared_data import shared_path


def order_costs(table, k, order, n_initial, increment):
    sizes = [*range(n_initial, len(order), increment), len(order)]
    return tuple(float(lower_bound(set_error(table, k, order[:size]), size)) for size in sizes)


@pytest.mark.parametrize("seed", range(12))
def test_greedy_and_costs_equal_those_of_the_lattice(seed):
    X, y, n_classes = naive.awkward_problem(seed, 7)
    groups = np.arange(len(y)) % 3 if seed % 4 == 0 else None
    table = neighbour_block(X, y, n_classes, 5, 0, len(y), groups=groups)
    order = np.random.default_rng(seed).permutation(n_classes).tolist()
    for k, found in subset_errors(X, y, [1, 2, 5], groups=groups).items():
        for n_initial in (1, 2, 3, 7):
            assert greedy_from_table(table, k, n_initial) == greedy_curricula(found.lower, n_initial)
        assert greedy_from_table(table, k, initial=[4, 1]) == greedy_curricula(found.lower, initial=[4, 1])
        assert order_costs(table, k, order, 2, 3) == naive.step_costs(found.lower, order, 2, 3)


@pytest.mark.parametrize("worst", [False, True])
@pytest.mark.parametrize(
    ("k", "n_initial", "increment", "initial"),
    [(1, 2, 1, None), (3, 1, 1, None), (4, 3, 3, None), (1, 2, 2, [7, 2]), (1, 8, 1, None)],
)
def test_search_finds_the_optimum_of_small_problems(k, n_initial, increment, initial, worst):
    X, y = naive.blobs(8, 8, seed=k, spread=1.0)
    table, lower = neighbour_block(X, y, 8, k, 0, len(y)), subset_errors(X, y, k).lower
    found = search_from_table(table, k, n_initial, increment, initial=initial, worst=worst)
    assert found.total == pytest.approx(
        optimal_curriculum(lower, n_initial, increment, initial=initial, worst=worst).total
    )
    assert found.step_costs == naive.step_costs(lower, found.order, n_initial, increment)
    assert set(initial or ()) <= set(found.initial)
    assert not found.proven


def test_separable_classes_tie_everywhere():
    X, y = naive.blobs(30, 3, spread=1e4)
    table = neighbour_block(X, y, 30, 1, 0, len(y))
    assert [(each.total, each.n_ties) for each in greedy_from_table(table, 1)] == [(0.0, 435)] * 20
    assert search_from_table(table, 1, worst=True).total == 0.0


def test_search_is_repeatable_and_never_worse_than_greedy():
    X, y = naive.blobs(30, 4)
    table = neighbour_block(X, y, 30, 1, 0, len(y))
    found = search_from_table(table, 1, 10, 4)
    assert found == search_from_table(table, 1, 10, 4)
    for greedy in greedy_from_table(table, 1, 10, 4):
        assert greedy.step_costs == order_costs(table, 1, greedy.order, 10, 4)
        assert found.total <= greedy.total


@pytest.mark.parametrize("source", ["blobs", "leaves"])
def test_a_hundred_classes_in_tens_lie_beyond_a_thousand_random_orders(source):
    if source == "blobs":
        X, y = naive.blobs(100, 5, spread=3.0)
    else:
        cells = np.loadtxt(shared_path("plant-leaves/data_Mar_64.txt"), delimiter=",", dtype=str)
        X, y = cells[:, 1:].astype(float), np.unique(cells[:, 0], return_inverse=True)[1]
    table = neighbour_block(X, y, 100, 1, 0, len(y))
    rng = np.random.default_rng(0)
    totals = [sum(order_costs(table, 1, rng.permutation(100).tolist(), 10, 10)) for _ in range(1000)]
    easiest, hardest = (search_from_table(table, 1, 10, 10, worst=worst) for worst in (False, True))
    assert easiest.total < min(totals) < max(totals) < hardest.total
    assert easiest.step_costs == order_costs(table, 1, easiest.order, 10, 10)
