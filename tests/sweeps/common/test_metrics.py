import numpy as np
import pytest

from sweeps.common.metrics import TrialScores, measure

MATRIX = np.array([[0.6, 0.1, 0.0], [0.8, 0.7, 0.2], [0.5, 0.9, 0.9]])


def scores_of(*arrays):
    return TrialScores(np.array([0.5, 0.1]), *arrays)


def test_values_worked_by_hand():
    metrics = measure(scores_of(MATRIX, np.full(3, 10), np.arange(3)))
    assert (metrics["final_error"], metrics["mean_error"]) == (0.1, 0.3)
    assert metrics["avg_incremental_accuracy"] == pytest.approx((0.6 + 1.5 / 2 + 2.3 / 3) / 3)
    assert metrics["forgetting"] == pytest.approx(((0.8 - 0.5) + (0.7 - 0.9)) / 2)
    assert metrics["backward_transfer"] == pytest.approx(((0.5 - 0.6) + (0.9 - 0.7)) / 2)


def test_a_task_weighs_its_classes_by_their_test_rows():
    matrix = scores_of(np.array([[1.0, 0.0, 0.0], [0.5, 0.8, 0.1]]), np.array([30, 5, 10]), np.array([0, 1, 0])).matrix
    np.testing.assert_allclose(matrix, [[0.75, 0.0], [0.4, 0.8]])


def test_one_step_has_nothing_to_forget():
    assert measure(scores_of(MATRIX[:1], np.ones(3), np.zeros(3, dtype=int))).keys() - measure(
        scores_of(MATRIX[:1], np.ones(3))
    ).keys() == {"avg_incremental_accuracy"}
