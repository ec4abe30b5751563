"""The measures against scikit-learn's, and their row scores against leaving each row out."""

from functools import partial

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score, recall_score

from sweeps.common.measures import MEASURES

PLAIN = {
    "accuracy": lambda y, predicted, labels: accuracy_score(y, predicted),
    "balanced-accuracy": partial(recall_score, average="macro"),
    "macro-f1": partial(f1_score, average="macro"),
}


def plainly(name, y, predicted):
    return PLAIN[name](y, predicted, labels=np.unique(y))


def predictions(seed, n_rows):
    """Class 1 has no rows, and some predictions are of none."""
    random = np.random.default_rng(seed)
    y = random.choice(5, n_rows, p=[0.6, 0, 0.2, 0.1, 0.1])
    return y, np.where(random.random(n_rows) < 0.6, y, random.integers(-1, 6, n_rows))


@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("seed", range(5))
def test_a_measure_is_scikit_learns_and_the_mean_of_its_row_scores(name, seed):
    y, predicted = predictions(seed, 10 + 30 * seed)
    expected = plainly(name, y, predicted)
    assert MEASURES[name].of(y, predicted) == pytest.approx(expected)
    assert MEASURES[name].row_scores(y, predicted).mean() == pytest.approx(expected)


@pytest.mark.parametrize("name", MEASURES)
def test_a_rows_score_is_its_influence(name):
    y, predicted = predictions(0, 3000)
    whole, scores = plainly(name, y, predicted), MEASURES[name].row_scores(y, predicted)
    for row in range(25):
        without = plainly(name, np.delete(y, row), np.delete(predicted, row))
        assert scores[row] - whole == pytest.approx(len(y) * (whole - without), rel=0.02, abs=0.002)


@pytest.mark.parametrize("name", MEASURES)
def test_each_step_counts_the_taught_classes(name):
    y, predicted = predictions(0, 200)
    predicted = predicted.clip(0, 4)
    step_of = np.array([2, 0, 1, 2, 1])
    expected = [plainly(name, y[step_of[y] <= step], predicted[step_of[y] <= step]) for step in (1, 2)]
    by_step = MEASURES[name].by_step(y, [predicted] * 3, step_of[y] <= np.arange(3)[:, None]).mean(axis=1)
    assert by_step == pytest.approx([np.nan, *expected], nan_ok=True)
    counts = np.array([confusion_matrix(y, predicted, labels=range(5))] * 2)
    assert MEASURES[name].after_steps(counts, step_of - 1) == pytest.approx(expected)
