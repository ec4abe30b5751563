"""The field's metrics. Tools disagree under one name, so docs/results.md gives each formula.

>>> matrix = np.array([[0.6, 0.1, 0.0], [0.8, 0.7, 0.2], [0.5, 0.9, 0.9]])
>>> round(average_incremental_accuracy(matrix, np.ones(3)), 4), round(forgetting(matrix), 4)
(0.7056, 0.05)
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def accuracy_matrix(class_accuracy: Floats, n_test: NDArray[np.integer], task_of_class: NDArray[np.integer]) -> Floats:
    """Entry [i, j] is the accuracy after step i on the test rows of task j, from a steps-by-classes array."""
    weights = (task_of_class[:, None] == np.arange(len(class_accuracy))) * n_test[:, None]
    return class_accuracy @ weights / weights.sum(axis=0)


def average_incremental_accuracy(matrix: Floats, task_rows: NDArray[np.number]) -> float:
    """The mean over steps of the accuracy on the test rows of all classes taught so far."""
    return float(np.mean(np.tril(matrix) @ task_rows / np.cumsum(task_rows)))


def forgetting(matrix: Floats) -> float:
    """The mean over earlier tasks of their best accuracy before the last step, minus their last."""
    return float(np.mean(matrix[:-1, :-1].max(axis=0) - matrix[-1, :-1]))


def backward_transfer(matrix: Floats) -> float:
    """The mean over earlier tasks of their last accuracy, minus that just after they were learned."""
    return float(np.mean(matrix[-1, :-1] - np.diag(matrix)[:-1]))


def task_metrics(
    class_accuracy: Floats, n_test: NDArray[np.integer], task_of_class: NDArray[np.integer]
) -> dict[str, float]:
    """The `trials` columns that need tasks. Every step must bring test rows of its own."""
    matrix = accuracy_matrix(class_accuracy, n_test, task_of_class)
    task_rows = np.bincount(task_of_class, weights=n_test)[: len(matrix)]
    metrics = {"avg_incremental_accuracy": average_incremental_accuracy(matrix, task_rows)}
    if len(matrix) > 1:
        metrics |= {"forgetting": forgetting(matrix), "backward_transfer": backward_transfer(matrix)}
    return metrics
