"""Accuracies by class or by domain, as rows."""

from collections.abc import Sequence

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.store.trial import Columns


def score_columns(accuracy: Floats, n_test: Ints, names: Sequence[str], column: str = "label") -> Columns:
    """The table `class_scores` or `domain_scores`, from an array with a row for each step."""
    n_steps = len(accuracy)
    return {
        "step": np.repeat(np.arange(1, n_steps + 1), len(names)),
        column: list(names) * n_steps,
        "n_test": np.tile(n_test, n_steps),
        "accuracy": accuracy.ravel(),
    }
