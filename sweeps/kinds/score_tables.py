"""The rows that all kinds store alike: accuracies by class or by domain, and logged values."""

from collections.abc import Sequence

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.logbook import MOST_NAMES, MOST_VALUES, Logbook
from sweeps.store.trial import Columns, Rows


def score_columns(accuracy: Floats, n_test: Ints | None, names: Sequence[str], column: str = "label") -> Columns:
    """The table `class_scores` or `domain_scores`, from an array with a row for each step."""
    n_steps = len(accuracy)
    columns = {
        "step": np.repeat(np.arange(1, n_steps + 1), len(names)),
        column: list(names) * n_steps,
        "accuracy": accuracy.ravel(),
    }
    return columns if n_test is None else columns | {"n_test": np.tile(n_test, n_steps)}


def add_logged(rows: Rows, logbook: Logbook) -> None:
    if columns := logbook.columns():
        rows.tables["logged"] = columns
    messages = [rows.trial.get("message")]
    if logbook.is_thinned:
        messages.append(f"sweeps.log thinned its values evenly to {MOST_VALUES:,} at most, and kept the last of each.")
    if logbook.has_left_out_names:
        messages.append(f"sweeps.log kept its first {MOST_NAMES} names, and no more.")
    if any(messages):
        rows.trial["message"] = " ".join(filter(None, messages))
