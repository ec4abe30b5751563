"""What `scoring.measure` may name: accuracy, balanced accuracy and macro F1.

Each gives a score for every row, whose mean is the measure. A row's score differs from that mean by its influence on
the measure, so sums over any parts of the rows show how much of it is their luck.

>>> labels, predicted = np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1])
>>> [round(each.of(labels, predicted), 4) for each in MEASURES.values()]
[0.75, 0.8333, 0.7333]
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sweeps.common.arrays import Floats, Ints

_SKEW = 3


class Measure(NamedTuple):
    """A way to score predictions. A prediction is a class, or -1 for none. Classes without rows do not count."""

    name: str  # in a spec
    noun: str
    final: str  # the column of its value at the end of training
    average: str | None  # and that of its mean during training. The accuracy's depends on the kind
    weighted_scores: Callable[[Ints, Ints, Floats], Floats]  # from labels, predictions, and the rows that each is for

    def row_scores(self, labels: Ints, predicted: Ints) -> Floats:
        return self.weighted_scores(labels, predicted, np.ones(len(labels)))

    def of(self, labels: Ints, predicted: Ints, counts: Ints | None = None) -> float:
        """With `counts`, each entry stands for so many rows."""
        weights = np.ones(len(labels)) if counts is None else counts.astype(float)
        return float(self.weighted_scores(labels, predicted, weights) @ weights / weights.sum())

    def after_steps(self, counts: Ints, step_of_class: Ints) -> Floats:
        """On the classes taught so far, from counts by step, true class and prediction."""
        scores = []
        for step, own in enumerate(counts):
            labels, predicted = np.nonzero(own * (step_of_class <= step)[:, None])
            scores.append(self.of(labels, predicted, own[labels, predicted]))
        return np.array(scores)

    def by_step(self, labels: Ints, predictions: Sequence[Ints], is_counted: np.ndarray | None = None) -> Floats:
        """Scores by step and row. With `is_counted`, a step's mean is over those rows, or NaN if there are none."""
        if is_counted is None:
            return np.array([self.row_scores(labels, predicted) for predicted in predictions])
        scores = np.zeros(is_counted.shape)
        for step, (predicted, rows) in enumerate(zip(predictions, is_counted, strict=True)):
            if rows.any():
                scores[step, rows] = self.row_scores(labels[rows], predicted[rows]) / rows.mean()
            else:
                scores[step] = np.nan
        return scores


def balanced_scores(labels: Ints, is_right: np.ndarray, weights: Floats | None = None) -> Floats:
    """The row scores of the balanced accuracy. `is_right` may hold the share of the times that a row was right."""
    weights = np.ones(len(labels)) if weights is None else weights
    n_rows = np.bincount(labels, weights)
    recalls = np.bincount(labels, weights * is_right) / np.maximum(n_rows, 1)
    n_classes = np.count_nonzero(n_rows)
    influence = (is_right - recalls[labels]) * weights.sum() / n_rows[labels]
    return (recalls.sum() + influence) / n_classes


def _f1_scores(labels: Ints, predicted: Ints, weights: Floats) -> Floats:
    size = max(labels.max(), predicted.max()) + 2  # the last place is that of the prediction -1
    predicted = np.where(predicted < 0, size - 1, predicted)
    is_right = predicted == labels
    n_rows = np.bincount(labels, weights, size)
    n_both = np.maximum(n_rows + np.bincount(predicted, weights, size), 1)
    f1 = 2 * np.bincount(labels, weights * is_right, size) / n_both
    influence = (2 * is_right - f1[labels]) / n_both[labels] - f1[predicted] / n_both[predicted]
    return (f1.sum() + influence * weights.sum()) / np.count_nonzero(n_rows)


def _accuracy_scores(labels: Ints, predicted: Ints, _weights: Floats) -> Floats:
    return (predicted == labels).astype(float)


def _balanced_scores(labels: Ints, predicted: Ints, weights: Floats) -> Floats:
    return balanced_scores(labels, predicted == labels, weights)


ACCURACY = Measure("accuracy", "accuracy", "final_accuracy", None, _accuracy_scores)
BALANCED = Measure(
    "balanced-accuracy", "balanced accuracy", "balanced_accuracy", "avg_balanced_accuracy", _balanced_scores
)
MACRO_F1 = Measure("macro-f1", "macro F1", "macro_f1", "avg_macro_f1", _f1_scores)
MEASURES = {each.name: each for each in (ACCURACY, BALANCED, MACRO_F1)}


def is_skewed(class_sizes: Ints) -> bool:
    """Whether the classes are so unequal that the plain accuracy can hide a lost one."""
    sizes = class_sizes[class_sizes > 0]
    return bool(len(sizes)) and bool(sizes.max() >= _SKEW * sizes.min())


def choosing_measure(name: str | None, class_sizes: Ints) -> Measure:
    """What settings and orders are chosen by: the measure of that name, or else one that suits such classes."""
    if name is not None:
        return MEASURES[name]
    return BALANCED if is_skewed(class_sizes) else ACCURACY
