"""What an estimator's `predict` and its scores give, checked."""

from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints


def class_indices(answers: Any, n_rows: int, n_classes: int) -> Ints:
    """A learner's predictions as class indices. Raises, and names the first, if any is something else."""
    values = np.asarray(answers).ravel()
    if len(values) != n_rows:
        given = repr(answers) if np.ndim(answers) == 0 else f"answers of shape {np.shape(answers)}"
        raise ValueError(f"predict gave {given} for {n_rows:,} rows. It must give one class index for each.")
    if not (values.dtype.kind in "biuf" and np.isin(values, np.arange(n_classes)).all()):
        for value in np.array(answers, dtype=object).ravel().tolist():  # as given: NumPy makes all text if one is
            if value not in range(n_classes):
                raise ValueError(f"predict gave {value!r:.80}, which is no class index from 0 to {n_classes - 1}.")
    return values.astype(np.int64)


def scores_of(estimator: Any, X: Floats) -> Floats | None:
    """A row of scores for each row, in the estimator's own order of classes."""
    scorer = getattr(estimator, "decision_function", None) or getattr(estimator, "predict_proba", None)
    if scorer is None:
        return None
    scores = np.asarray(scorer(X.copy()))
    if scores.shape == (len(X),):  # of the second of two classes
        return np.column_stack([-scores, scores])
    return scores if scores.ndim == 2 and len(scores) == len(X) else None


def in_columns(scores: Floats, classes: Ints, is_taught: np.ndarray) -> Floats:
    """Scores of these classes, with a column for every class, and -inf for the untaught."""
    by_class = np.full((len(scores), len(is_taught)), -np.inf)
    by_class[:, classes] = scores
    by_class[:, ~is_taught] = -np.inf
    return by_class
