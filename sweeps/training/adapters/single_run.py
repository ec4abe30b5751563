"""What all adapters share that train one estimator on the sweep's rows: its features, and checked predictions."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from learners.arrays import blocks_of
from sweeps.common.arrays import Floats, Ints
from sweeps.training.adapters.run_features import RunFeatures
from sweeps.training.learner import Adapter, Learner
from sweeps.training.runs import Run, RunResult, TrainedModel, TrainingData

# Many classifiers refuse a handful of rows: kNN wants k of them, LDA more than it has classes.
ROWS_OF_GRACE = 50
_ROWS_CHECKED = 500
_MOST_DIFFERING = 0.05
_MOST_DIFFERING_IF_NAMED = 0.5  # an SVM, for one, predicts by votes and not by its scores
_NAN_SCORES = (
    "Its scores are NaN, so its answers mean nothing. Single rows have no variance: give it a larger "
    'batch_size, such as 50 or "step". A network that diverges needs a lower learning rate.'
)


class SingleRunAdapter(Adapter):
    """Its group is one run. It never credits a class that has not been taught."""

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, runs: Sequence[Run]) -> None:
        [self._run] = runs
        self._learner = learner
        self._estimator = estimator
        self._data = data
        self._features = RunFeatures(data, self._run, learner.rows_per_sample)
        self._taught = np.zeros(data.n_classes, dtype=bool)
        self._n_rows = 0
        # For so many rows the estimator may have no prediction.
        self._grace = min(ROWS_OF_GRACE * learner.rows_per_sample, len(data.y_train) // 2)

    @abstractmethod
    def _predict(self, X: Floats) -> Ints:
        """A class for each row of features, or -1 for none. `X` must stay as it is."""

    @abstractmethod
    def _trained_model(self) -> TrainedModel: ...

    def _class_scores(self, X: Floats) -> Floats | None:
        """A column for each class, with -inf for the untaught; or None, if the estimator gives no scores."""
        return None

    @property
    def _names_its_classes(self) -> bool:
        """Whether the estimator says which class each of its scores belongs to."""
        return True

    def _test_rows(self) -> Floats:
        return self._features.test_rows()

    def _preview(self, rows: Ints) -> Floats:
        return self._features.preview(rows)

    def _count_in(self, rows: Ints) -> None:
        """`learn` calls this with its rows."""
        self._taught[self._data.y_train[rows]] = True
        self._n_rows += len(rows)

    def begin_step(self, rows: Sequence[Ints]) -> None:
        self._features.begin_step(rows[0])

    def predict(self) -> Ints:
        if not len(self._data.y_test):
            return self._data.y_test[None]
        X = self._test_rows()  # also where it is not needed, so that its features are refreshed at the same scores
        if self._knows_one_class:
            return np.full((1, len(X)), self._taught.argmax())
        predictions = np.concatenate([self._predict(block) for block in _in_blocks(X)])
        return np.where(self._taught[predictions], predictions, -1)[None]

    def is_wrong(self, rows: Sequence[Ints]) -> list[np.ndarray]:
        [own] = rows
        predictions = self._taught.argmax() if self._knows_one_class else self._predict(self._preview(own))
        return [predictions != self._data.y_train[own]]

    def end_step(self, predictions: Ints) -> None:
        if self._run.keeps_class_scores:
            self._refuse_misplaced_scores(predictions[0])

    def add_to(self, results: Sequence[RunResult]) -> None:
        if self._run.keeps_class_scores:
            results[0].class_scores = self._test_scores()
        if self._run.keeps_model:
            results[0].model = self._trained_model()

    def last_before_refresh(self, points: Ints) -> Ints:
        refreshes = np.array(self._features.refreshes_among(points * self._learner.rows_per_sample), np.int64)
        return points[refreshes[refreshes > 0] - 1]

    @property
    def _knows_one_class(self) -> bool:
        """Many estimators cannot predict then, and that class is the prediction."""
        return np.count_nonzero(self._taught) == 1

    def _test_scores(self) -> Floats | None:
        if self._knows_one_class:
            return None
        blocks = [self._class_scores(block) for block in _in_blocks(self._test_rows())]
        scores = [block for block in blocks if block is not None]
        return np.concatenate(scores) if scores else None

    def _refuse_misplaced_scores(self, predictions: Ints) -> None:
        """If the best score is often not the prediction, the scores' columns belong to other classes than we think."""
        rows = np.flatnonzero(predictions >= 0)
        rows = rows[:: 1 + len(rows) // _ROWS_CHECKED]
        if self._knows_one_class or not len(rows):
            return
        scores = self._class_scores(self._test_rows()[rows])
        if scores is None:
            return
        differing = np.mean(scores[np.arange(len(rows)), predictions[rows]] < scores.max(axis=1))
        if differing > (_MOST_DIFFERING_IF_NAMED if self._names_its_classes else _MOST_DIFFERING):
            raise ValueError(
                f"Its best score disagrees with predict on {differing:.0%} of the test rows, so its task-aware "
                "accuracy cannot be told. List the class of each column of scores in the attribute classes_, "
                "or set scoring.task_aware = false."
            )

    def _refuse_nan_scores(self, X: Floats, predictions: Ints) -> None:
        """One prediction for all rows is what the largest of NaNs looks like."""
        # A single row always has one prediction, so its scores are checked only as the rows learnt double.
        is_due = len(X) > 1 or self._n_rows.bit_count() == 1
        if self._n_rows <= self._grace or not is_due or np.ptp(predictions):
            return
        scores = None
        with suppress(Exception):  # the trial needs no scores, so it does not fail for want of them
            scores = self._class_scores(X[:ROWS_OF_GRACE])
        if scores is not None and np.isnan(scores).any(axis=1).all():
            raise ValueError(_NAN_SCORES)


def class_indices(predictions: Any, n_rows: int, n_classes: int) -> Ints:
    """A learner's predictions as class indices. Raises, and names the first, if any is something else."""
    values = np.asarray(predictions).ravel()
    if len(values) != n_rows:
        given = repr(predictions) if np.ndim(predictions) == 0 else f"answers of shape {np.shape(predictions)}"
        raise ValueError(f"predict gave {given} for {n_rows:,} rows. It must give one class index for each.")
    if not (values.dtype.kind in "biuf" and np.isin(values, np.arange(n_classes)).all()):
        for value in np.array(predictions, dtype=object).ravel().tolist():  # as given: NumPy makes all text if one is
            if value not in range(n_classes):
                raise ValueError(f"predict gave {value!r:.80}, which is no class index from 0 to {n_classes - 1}.")
    return values.astype(np.int64)


def in_columns(scores: Floats, classes: Ints, is_taught: np.ndarray) -> Floats:
    """Scores of these classes, with a column for every class, and -inf for the untaught."""
    by_class = np.full((len(scores), len(is_taught)), -np.inf)
    by_class[:, classes] = scores
    by_class[:, ~is_taught] = -np.inf
    return by_class


def _in_blocks(X: Floats) -> Iterable[Floats]:
    """Compact rows come a block at a time. A plain array comes as itself."""
    return [X] if isinstance(X, np.ndarray) else (X[block] for block in blocks_of(*X.shape))
