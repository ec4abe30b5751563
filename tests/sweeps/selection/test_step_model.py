"""The model of one step, and the balanced orders that it starts from."""

import itertools
from collections import Counter

import numpy as np
import pytest

from sweeps.orders.space import OrderSpace
from sweeps.selection.proposals import Goal, best_order
from sweeps.selection.step_model import StepModel, StepScores, fit_step_model


def random_model(random, sizes, n_names, counts_untaught):
    shape = sum(sizes), n_names
    scores = np.zeros((len(sizes), n_names))
    like = StepScores(np.zeros(shape[0], int), scores, random.uniform(1, 2, n_names), counts_untaught)
    return StepModel(random.normal(size=scores.shape), *random.normal(size=(2, *shape)), random.random(shape), like)


def plain_scores(model, step_of):
    scores, before = model.usual.copy(), np.zeros(model.usual.shape[1])
    for step, name in itertools.product(*map(range, scores.shape)):
        taught = [item for item, own in enumerate(step_of) if own == step]
        if name < len(step_of) and step_of[name] > step and not model.like.counts_untaught:
            continue
        pushes = [
            model.push[item, name] + model.keep[item, name] * before[name] if step else model.first[item, name]
            for item in ([name] if name in taught else taught)
        ]
        before[name] = np.mean(pushes)
        scores[step, name] += before[name]
    return scores


def plain_merit(model, step_of, of_final):
    means = []
    for step, scores in enumerate(plain_scores(model, step_of)):
        counts = [
            model.like.counts_untaught or name >= len(step_of) or step_of[name] <= step for name in range(len(scores))
        ]
        means.append(np.average(scores, weights=model.like.weights * counts))
    return (1 - of_final) * np.mean(means) + of_final * means[-1]


@pytest.mark.parametrize("seed", range(12))
def test_predictions_equal_a_plain_loop(seed):
    random = np.random.default_rng(seed)
    space = OrderSpace(random.integers(1, 1 + seed % 3 + 1, size=4).tolist())
    model = random_model(random, space.sizes, sum(space.sizes) + seed % 4 // 2, counts_untaught=bool(seed % 2))
    step_of = space.step_of(np.array([space.draw(random) for _ in range(5)]))
    np.testing.assert_allclose(model.predict(step_of), [plain_scores(model, each) for each in step_of])
    np.testing.assert_allclose(model.merits(step_of, 0.3), [plain_merit(model, each, 0.3) for each in step_of])


@pytest.mark.parametrize("is_end_only", [False, True])
def test_a_fit_predicts_new_orders_of_a_learner_that_follows_the_model(is_end_only):
    random, space = np.random.default_rng(0), OrderSpace([1] * 6)
    push = random.normal(size=(6, 6))
    like = StepScores(np.arange(6), np.zeros((6, 6)), np.ones(6), counts_untaught=True)
    truth = StepModel(np.zeros((6, 6)), push, push, np.full((6, 6), 0.5), like)
    known, new = np.split(space.step_of(np.array([space.draw(random) for _ in range(80)])), [30])
    scores = truth.predict(known)
    if is_end_only:
        scores[:, :-1] = np.nan
    model = fit_step_model([like._replace(step_of=each, scores=own) for each, own in zip(known, scores, strict=True)])
    assert np.corrcoef(model.merits(new, 1), truth.merits(new, 1))[0, 1] > 0.95


@pytest.mark.parametrize("worst", [False, True])
def test_climbing_comes_close_to_the_best_of_all_orders(worst):
    random, space = np.random.default_rng(0), OrderSpace([1] * 8)
    model, goal = random_model(random, space.sizes, 8, counts_untaught=True), Goal(space, 0.5, worst)
    merits = goal.sign * model.merits(np.array(list(itertools.permutations(range(8)))), 0.5)
    found = best_order(model, goal, space.draw(random), random)
    assert (merits > goal.sign * model.merits(space.step_of(found)[None], 0.5) + 1e-9).sum() <= 4


@pytest.mark.parametrize("size", range(2, 10))
def test_balanced_orders_put_each_item_in_each_place_and_after_each_other(size):
    space, n_squares = OrderSpace([1] * (size + 1), (size,)), 1 + size % 2
    orders = [space.balanced(number, np.random.default_rng(size)) for number in range(n_squares * size)]
    assert {order[0] for order in orders} == {size}
    places = Counter(pair for order in orders for pair in enumerate(order[1:]))
    assert places == dict.fromkeys(itertools.product(range(size), repeat=2), n_squares)
    followers = Counter(pair for order in orders for pair in itertools.pairwise(order[1:]))
    assert followers == dict.fromkeys(itertools.permutations(range(size), 2), n_squares)
