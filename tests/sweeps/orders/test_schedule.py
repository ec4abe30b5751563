from types import SimpleNamespace

import numpy as np
import pytest

from sweeps.orders.schedule import shuffled_rows
from sweeps.orders.source import StepPlan


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rule", ["mixed", "by-class", "typical-first", "hard-first"])
def test_a_sequence_equals_a_plain_sort(seed, rule):
    random = np.random.default_rng(seed)
    labels, margins = random.permutation(np.arange(40) % 6), random.integers(4, size=40) / 4
    order = random.permutation(6).tolist()
    steps = [order[:3], order[3:4], order[4:]]
    within = {
        "mixed": lambda row: 0,
        "by-class": lambda row: order.index(labels[row]),
        "typical-first": lambda row: -margins[row],
        "hard-first": lambda row: margins[row],
    }[rule]
    expected = [
        sorted((row for row in shuffled_rows(40, seed, 3) if labels[row] in step), key=within) for step in steps
    ]
    plan = StepPlan((3, 1, 2), rule)
    sequence = plan.schedule(order, 3, plan.ranks(SimpleNamespace(margins=margins, found={}))).sequence(labels, seed)
    assert [rows.tolist() for rows in np.split(sequence.rows, sequence.step_ends[:-1])] == expected
