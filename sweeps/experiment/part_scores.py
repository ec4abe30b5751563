"""A trial's metrics without each part of the test rows, from which its scores by part follow."""

from collections.abc import Iterable

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.metrics import METRICS, Predictions, TaskMatrix, TrialScores
from sweeps.common.parts import RowParts, is_skewed


def of_final_model(by_class: RowParts, labels: Ints, predicted: Ints) -> dict[str, Floats]:
    def mean_by_class(values: np.ndarray) -> Floats:
        return by_class.without_each(values[None])[:, 0, by_class.n_rows > 0]

    errors = 1 - mean_without_each(by_class, predicted == labels)
    scores = TrialScores(errors[:, None], Predictions(labels, predicted, mean_by_class))
    return _metrics(scores, ["final_error", "balanced_accuracy"] if is_skewed(by_class.n_rows) else ["final_error"])


def of_tasks(by_unit: RowParts, is_right: np.ndarray, step_of: Ints, *, are_domains: bool = False) -> dict[str, Floats]:
    """`is_right` has a row for each step. `step_of` gives the step that first teaches each unit."""
    accuracy = by_unit.without_each(is_right)
    tasks = TaskMatrix.of(accuracy, by_unit.n_rows, step_of)
    names = ["avg_incremental_accuracy"]
    if len(is_right) > 1:
        names.append("forgetting")
    if are_domains:
        names.append("avg_accuracy_all_domains")
    return _metrics(TrialScores(np.empty(0), tasks=tasks, tasks_are_domains=are_domains), names)


def mean_without_each(by_class: RowParts, values: np.ndarray) -> Floats:
    """The mean of a value for each row, without each part."""
    return by_class.over_units(by_class.without_each(values[None]))[:, 0]


def _metrics(scores: TrialScores, names: Iterable[str]) -> dict[str, Floats]:
    return {name: np.asarray(METRICS[name].formula(scores)) for name in names}
