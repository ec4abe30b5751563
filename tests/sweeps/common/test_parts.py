"""Parts of the test rows, against plain loops."""

import numpy as np
import pytest

from sweeps.common.parts import N_PARTS, RowParts, dealt_into_parts, part_columns, stretches_of_time


def part_scores(parts, is_right):
    without_each = parts.over_units(parts.without_each(is_right[None]))[:, 0]
    return part_columns({"mean_error": is_right.mean()}, {"mean_error": without_each})["mean_error_by_part"]


def test_classes_are_dealt_evenly_and_groups_stay_whole():
    random = np.random.default_rng(0)
    labels = random.choice(4, 333, p=[0.7, 0.2, 0.07, 0.03])
    parts = dealt_into_parts(labels, None, seed=0)
    for label in range(4):
        assert np.ptp(np.bincount(parts[labels == label], minlength=N_PARTS)) <= 1
    for n_groups in (3, 50):
        groups = random.integers(n_groups, size=333)
        parts = dealt_into_parts(labels, groups, seed=0)
        assert len(set(zip(groups, parts, strict=True))) == n_groups
        assert parts.max() + 1 == min(n_groups, N_PARTS)
    assert stretches_of_time(40).tolist() == np.repeat(np.arange(N_PARTS), 2).tolist()


def test_equal_parts_score_what_their_own_rows_score():
    random = np.random.default_rng(0)
    labels = random.permutation(np.repeat([0, 1, 2], [200, 60, 20]))
    is_right = random.random(len(labels)) < 0.7
    of_row = dealt_into_parts(labels, None, seed=0)
    plain = [is_right[of_row == part].mean() for part in range(N_PARTS)]
    assert part_scores(RowParts(of_row, labels, 3), is_right) == pytest.approx(plain, abs=2e-4)


@pytest.mark.parametrize("sizes", [[3] * 10, [47, 11, 5, 2], [300, 7]])
def test_the_parts_give_the_variance_over_test_sets_however_few_rows_a_class_has(sizes):
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    chances = np.linspace(0.2, 0.9, len(sizes))[labels]
    parts = RowParts(dealt_into_parts(labels, None, seed=0), labels, len(sizes))
    estimates = [part_scores(parts, random.random(len(labels)) < chances).var(ddof=1) / N_PARTS for _ in range(600)]
    assert np.mean(estimates) == pytest.approx(np.sum(chances * (1 - chances)) / len(labels) ** 2, rel=0.06)
