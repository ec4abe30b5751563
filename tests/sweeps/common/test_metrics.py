import numpy as np
import pytest

from sweeps.common.metrics import TaskMatrix, TrialScores, all_metrics

MATRIX = np.array([[0.6, 0.1, 0.0], [0.8, 0.7, 0.2], [0.5, 0.9, 0.9]])


def scores_of(accuracy, n_test, step_of=None, **others):
    tasks = None if step_of is None else TaskMatrix.of(accuracy, n_test, step_of)
    return TrialScores(np.array([0.5, 0.1]), None, tasks, **others)


def test_values_worked_by_hand():
    metrics = all_metrics(scores_of(MATRIX, np.full(3, 10), np.arange(3)))
    assert (metrics["final_error"], metrics["mean_error"]) == (0.1, 0.3)
    assert metrics["avg_incremental_accuracy"] == pytest.approx((0.6 + 1.5 / 2 + 2.3 / 3) / 3)
    assert metrics["forgetting"] == pytest.approx(((0.8 - 0.5) + (0.7 - 0.9)) / 2)
    assert metrics["backward_transfer"] == pytest.approx(((0.5 - 0.6) + (0.9 - 0.7)) / 2)


def test_what_a_task_scores_before_it_is_taught_is_transfer_and_cannot_be_forgotten():
    matrix = np.array([[0.6, 0.9, 0.0], [0.8, 0.7, 0.2], [0.5, 0.6, 0.9]])
    metrics = all_metrics(scores_of(matrix, np.ones(3), np.arange(3), chance=0.25))
    assert metrics["forward_transfer"] == pytest.approx((0.9 + 0.2) / 2 - 0.25)
    assert metrics["forgetting"] == pytest.approx(((0.8 - 0.5) + (0.7 - 0.6)) / 2)
    assert "forward_transfer" not in all_metrics(scores_of(matrix, np.ones(3), np.arange(3)))


def test_a_task_weighs_its_classes_by_their_test_rows():
    matrix = scores_of(np.array([[1.0, 0.0, 0.0], [0.5, 0.8, 0.1]]), np.array([30, 5, 10]), np.array([0, 1, 0])).matrix
    np.testing.assert_allclose(matrix, [[0.75, 0.0], [0.4, 0.8]])


def test_one_step_has_nothing_to_forget():
    assert all_metrics(scores_of(MATRIX[:1], np.ones(3), np.zeros(3, dtype=int))).keys() - all_metrics(
        scores_of(MATRIX[:1], np.ones(3))
    ).keys() == {"avg_incremental_accuracy"}
