"""Small staged problems."""

import numpy as np

OVERLAPPING = [[0, 1, 2], [0, 3], [1, 3, 4, 5]]
DISJOINT = [[0, 1], [2, 3], [4, 5]]
ONE_AT_A_TIME = [[0, 1], [2], [3], [4], [5]]
MIXED = [[2], [0, 1], [0], [2, 3, 4], [5]]


def blobs(schedule, seed=0, rows=30, spread=1.0):
    """Shuffled stages of Gaussian classes around the corners of a simplex, and a test set of all six."""
    random = np.random.default_rng(seed)

    def sample(classes):
        y = random.permutation(np.repeat(classes, rows))
        return 3 * np.eye(6)[y] + spread * random.normal(size=(len(y), 6)), y

    return [sample(classes) for classes in schedule], sample(np.arange(6))


def taught(model, stages):
    for X, y in stages:
        model.partial_fit(X, y)
    return model
