"""Slow, obvious twins of the fast paths, and awkward little problems to compare them on."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np


def awkward_problem(seed, n_classes=None):
    """Few distinct whole-number rows (so duplicates, ties and zero vectors) in unequal classes, some of one row."""
    rng = np.random.default_rng(seed)
    n_classes = n_classes or int(rng.integers(2, 7))
    y = rng.permutation(np.repeat(np.arange(n_classes), rng.choice([1, 2, 3, 6, 11], n_classes)))
    centres = rng.integers(-2, 3, (n_classes, int(rng.integers(1, 7)))) * (seed % 2)
    X = centres[y] + rng.integers(-1, 2, (len(y), centres.shape[1]))
    return X.astype(float), y, n_classes


def blobs(n_classes, per_class, seed=0, spread=1.5):
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(n_classes), per_class)
    return spread * rng.normal(size=(n_classes, 4))[y] + rng.normal(size=(len(y), 4)), y


def exact_distance(a, b, metric):
    """A rational number that sorts as the distance does."""
    if metric == "euclidean":
        return sum((p - q) ** 2 for p, q in zip(a, b, strict=True))
    dot = sum(p * q for p, q in zip(a, b, strict=True))
    return -Fraction(dot * abs(dot)) / (sum(p * p for p in a) * sum(q * q for q in b)) if dot else 0


def neighbour_lists(X, metric="euclidean", groups=None):
    rows = [[int(value) if value.is_integer() else Fraction(value) for value in row] for row in X.tolist()]
    groups = range(len(X)) if groups is None else groups
    return [
        sorted(
            (j for j in range(len(X)) if groups[j] != groups[i]),
            key=lambda j, a=a: (exact_distance(a, rows[j], metric), j),
        )
        for i, a in enumerate(rows)
    ]


def knn_error(neighbours, y, k, classes):
    labels, classes = y.tolist(), set(classes)
    rows = [i for i, label in enumerate(labels) if label in classes]
    if len(classes) < 2 or not rows:
        return 0.0
    wrong = 0
    for i in rows:
        voters = [labels[j] for j in neighbours[i] if labels[j] in classes][:k]
        # max keeps the first of equal counts, and voters come nearest first.
        wrong += not voters or max(voters, key=Counter(voters).get) != labels[i]
    return wrong / len(rows)


def members(mask):
    return [i for i in range(64) if int(mask) >> i & 1]


def all_errors(neighbours, y, n_classes, k):
    return np.array([knn_error(neighbours, y, k, members(mask)) for mask in range(2**n_classes)])


def lower_bound(error, n_classes):
    q = (n_classes - 1) / n_classes if n_classes else 0.0
    return q - math.sqrt(max(0.0, q * q - error * q))


def step_sizes(n_classes, n_initial, increment):
    sizes = [n_initial]
    while sizes[-1] < n_classes:
        sizes.append(min(n_classes, sizes[-1] + increment))
    return sizes


def cost_of(cost, classes):
    return cost[sum(2**c for c in classes)]


def step_costs(cost, order, n_initial, increment):
    return tuple(cost_of(cost, order[:size]) for size in step_sizes(len(order), n_initial, increment))


def all_totals(cost, n_classes, n_initial, increment, initial=()):
    others = [c for c in range(n_classes) if c not in initial]
    orders = [(*initial, *rest) for rest in itertools.permutations(others)]
    return {order: sum(step_costs(cost, order, n_initial, increment)) for order in orders}


def greedy_orders(cost, n_classes, n_initial, increment):
    """The greedy order from every tied best start."""
    starts = list(itertools.combinations(range(n_classes), n_initial))
    lowest = min(cost_of(cost, start) for start in starts)
    orders = []
    for order in [start for start in starts if cost_of(cost, start) == lowest]:
        while len(order) < n_classes:
            left = [c for c in range(n_classes) if c not in order]
            options = [order + new for new in itertools.combinations(left, min(increment, len(left)))]
            order = min(options, key=lambda option: (cost_of(cost, option), sum(2**c for c in option)))
        orders.append(order)
    return orders
