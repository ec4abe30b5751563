"""A trial's metrics without each part of the test rows, from which its scores by part follow."""

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.measures import ACCURACY, BALANCED, Measure, is_skewed
from sweeps.common.metrics import METRICS, TaskMatrix, TrialScores
from sweeps.common.parts import RowParts


def of_final_model(by_class: RowParts, labels: Ints, predicted: Ints, measure: Measure) -> dict[str, Floats]:
    """The error, the measure that is chosen by, and for skewed classes the balanced accuracy."""
    others = {measure, BALANCED} if is_skewed(by_class.n_rows) else {measure}
    metrics = {"final_error": by_class.mean_without_each(predicted != labels)}
    for each in others - {ACCURACY}:
        metrics[each.final] = by_class.mean_without_each(each.row_scores(labels, predicted))
    return metrics


def of_tasks(by_unit: RowParts, is_right: np.ndarray, step_of: Ints, *, are_domains: bool = False) -> dict[str, Floats]:
    """`is_right` has a row for each step. `step_of` gives the step that first teaches each unit."""
    accuracy = by_unit.without_each(is_right)
    tasks = TaskMatrix.of(accuracy, by_unit.n_rows, step_of)
    names = ["avg_incremental_accuracy"]
    if len(is_right) > 1:
        names += ["forgetting", "deployed_accuracy"]
    if are_domains:
        names.append("avg_accuracy_all_domains")
    scores = TrialScores(np.empty(0), tasks=tasks, tasks_are_domains=are_domains, starts_deployed=True)
    return {name: np.asarray(METRICS[name].formula(scores)) for name in names}
