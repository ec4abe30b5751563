import numpy as np
import pytest

from bounds import greedy_curricula, optimal_curriculum, order_distribution
from tests.bounds import naive

PLANS = [
    (1, 1, 1, ()),
    (2, 2, 1, ()),
    (4, 1, 1, ()),
    (5, 2, 1, ()),
    (5, 5, 1, ()),
    (6, 2, 2, ()),
    (6, 1, 9, ()),
    (6, 5, 1, ()),
    (7, 2, 1, ()),
    (7, 2, 3, ()),
    (7, 3, 1, (5, 0, 2)),
    (7, 2, 2, (6, 3)),
    (3, 3, 1, (0, 1, 2)),
]


def random_cost(n_classes, levels):
    """Whole numbers, which add exactly; few levels give many ties."""
    return np.random.default_rng(n_classes).integers(0, levels, 2**n_classes).astype(float)


@pytest.mark.parametrize("levels", [1, 3, 1000])
@pytest.mark.parametrize(("n_classes", "n_initial", "increment", "initial"), PLANS)
def test_optimum_and_distribution_equal_all_permutations(n_classes, n_initial, increment, initial, levels):
    cost = random_cost(n_classes, levels)
    by_order = naive.all_totals(cost, n_classes, n_initial, increment, initial)
    totals = np.array(list(by_order.values()))
    for worst, expected in ((False, totals.min()), (True, totals.max())):
        found = optimal_curriculum(cost, n_initial, increment, initial=initial or None, worst=worst)
        assert (found.total, found.proven, len(found.initial)) == (expected, True, n_initial)
        assert sorted(found.order) == list(range(n_classes))
        assert set(initial) <= set(found.initial)
        assert found.step_costs == naive.step_costs(cost, found.order, n_initial, increment)

    # Tenths do not add exactly, so only a tolerance keeps the ties.
    spread = order_distribution(cost / 10, n_initial, increment, initial=initial or None)
    assert (spread.exact, spread.n_orders) == (True, len(totals))
    assert spread.n_steps == len(naive.step_sizes(n_classes, n_initial, increment))
    summary = [spread.mean, spread.std, spread.best.total, spread.worst.total]
    np.testing.assert_allclose(summary, np.array([totals.mean(), totals.std(), totals.min(), totals.max()]) / 10)
    for order, total in list(by_order.items())[:: 1 + len(totals) // 15]:
        place = spread.percentile(order)
        assert spread.total(order) == pytest.approx(total / 10)
        assert (place.beats, place.ties) == (np.mean(totals > total), np.mean(totals == total))
        assert place.low == place.beats == place.high
    shares, edges = spread.histogram(8)
    np.testing.assert_allclose(shares, np.histogram(totals, 8)[0] / len(totals))
    assert edges[0] <= spread.best.total <= spread.worst.total <= edges[-1]
    assert len(edges) == 9


@pytest.mark.parametrize("levels", [1, 3, 1000])
@pytest.mark.parametrize(("n_classes", "n_initial", "increment"), [plan[:3] for plan in PLANS])
def test_greedy_lists_the_best_of_the_tied_starts(n_classes, n_initial, increment, levels):
    cost = random_cost(n_classes, levels)
    orders = naive.greedy_orders(cost, n_classes, n_initial, increment)
    totals = sorted(sum(naive.step_costs(cost, order, n_initial, increment)) for order in orders)
    found = greedy_curricula(cost, n_initial, increment)
    assert [each.total for each in found] == totals[:20]
    assert len({each.order for each in found} & set(orders)) == len(found)
    assert {(each.n_ties, each.proven) for each in found} == {(len(orders), False)}
    (again,) = greedy_curricula(cost, increment=increment, initial=found[-1].initial[::-1])
    assert (again.order, again.n_ties) == (found[-1].order, 1)


def test_greedy_takes_several_sizes():
    cost = random_cost(6, 5)
    assert greedy_curricula(cost, range(2, 5)) == [each for n in (2, 3, 4) for each in greedy_curricula(cost, n)]


def additive_cost(values):
    """A subset costs the sum of its classes' values, so an order's total is a rank statistic with known moments."""
    return (np.arange(2 ** len(values))[:, None] >> np.arange(len(values)) & 1) @ values


@pytest.mark.parametrize("n_classes", [11, 17])
def test_larger_lattices_match_closed_forms(n_classes):
    values = np.random.default_rng(0).random(n_classes)
    spread = order_distribution(additive_cost(values), 1)
    repeats = np.arange(n_classes, 0, -1)
    assert spread.best.order == tuple(np.argsort(values)) == spread.worst.order[::-1]
    assert greedy_curricula(additive_cost(values), 3)[0].added == spread.best.order[3:]
    assert spread.mean == pytest.approx(repeats.sum() * values.mean())
    assert spread.std == pytest.approx(n_classes * repeats.std() * values.std() / np.sqrt(n_classes - 1))


def test_sampled_percentiles_cover_the_truth_and_follow_the_seed():
    cost = additive_cost(np.eye(15)[0])  # the total depends only on the place of class 0
    order = [1, 2, 3, 4, 5, 0, *range(6, 15)]
    spread = order_distribution(cost, 1)
    place = spread.percentile(order)
    assert not spread.exact
    assert place.low < 5 / 15 < place.high < place.low + 0.005
    assert place.ties == pytest.approx(1 / 15, abs=0.003)
    assert (
        place == order_distribution(cost, 1).percentile(order) != order_distribution(cost, 1, seed=1).percentile(order)
    )
    np.testing.assert_allclose(spread.histogram(15)[0], 1 / 15, atol=0.003)
    assert order_distribution(cost, initial=range(1, 8)).exact


def test_costs_where_no_step_ends_are_never_read():
    cost = random_cost(6, 100)
    holed = np.where(np.bitwise_count(np.arange(64)) % 2, np.nan, cost)
    holed[0] = np.nan
    expected, found = order_distribution(cost, 2, 2), order_distribution(holed, 2, 2)
    assert (found.best, found.mean, found.std) == (expected.best, expected.mean, expected.std)
    assert found.percentile(range(6)) == expected.percentile(range(6))
    assert greedy_curricula(holed, 2, 2) == greedy_curricula(cost, 2, 2)


@pytest.mark.parametrize("function", [greedy_curricula, optimal_curriculum, order_distribution])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cost": np.zeros(6)}, "2\\^C"),
        ({"cost": [0, 0, 0, np.nan]}, "finite"),
        ({"cost": np.broadcast_to(0.0, 2**30)}, "limit is 26"),
        ({"n_initial": 4}, "from 1 to 3"),
        ({"n_initial": 1.5}, "whole number"),
        ({"increment": 0}, "increment"),
        ({"initial": [0, 0]}, "twice"),
        ({"initial": [3]}, "from 0 to 2"),
        ({"initial": []}, "initial classes"),
    ],
)
def test_bad_requests_are_refused(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(**{"cost": np.zeros(8), **arguments})


@pytest.mark.parametrize(("order", "message"), [([0, 1], "all 3"), ([0, 1, 1], "twice"), ([2, 1, 0], "start with")])
def test_bad_orders_are_refused(order, message):
    with pytest.raises(ValueError, match=message):
        order_distribution(np.zeros(8), initial=[0]).percentile(order)
