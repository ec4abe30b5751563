"""The features of one run's rows: as the data has them, or fitted on the rows so far."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.features.compact import scaled
from sweeps.features.fitting.so_far import FeaturesSoFar
from sweeps.features.fitting.transform import Transform
from sweeps.training.runs import Run, TrainingData


class RunFeatures:
    """Training rows come as new arrays, which a learner may change. The test rows are shared, and it may not."""

    def __init__(self, data: TrainingData, run: Run, rows_per_sample: int) -> None:
        self._data = data
        self._stride = rows_per_sample
        self.so_far = None
        if data.fitting:
            self.so_far = FeaturesSoFar(data.fitting, data.X_train, run.sequence.step_ends.tolist(), data.components)
        self._is_stream = run.is_stream
        self._test_rows = data.X_test
        self._test_transform: Transform | None = None

    def __getstate__(self) -> dict[str, Any]:
        """The scaled test rows are large, and are made again on demand."""
        return vars(self) | {"_test_rows": self._data.X_test, "_test_transform": None}

    def begin_step(self, rows: Ints) -> None:
        """Outside a stream, all rows of a step are given at its start."""
        if self.so_far and not self._is_stream:
            self.so_far.add(rows)

    def note(self, rows: Ints) -> None:
        """The learner is given these rows, replayed ones among them, and needs no features of them now."""
        if self.so_far and self._is_stream:
            self.so_far.add(rows[:: self._stride])

    def batch(self, rows: Ints) -> Floats:
        """The features of rows that the learner is given together."""
        self.note(rows)
        return self.preview(rows)

    def one_by_one(self, rows: Ints) -> Floats:
        """The features of rows that the learner is given in turn."""
        if self.so_far and self._is_stream:
            return self.so_far.add_one_by_one(rows, self._stride)
        return self.preview(rows)

    def preview(self, rows: Ints) -> Floats:
        """The features of training rows that are not given to the learner by this call."""
        X = self._data.X_train[rows]
        return self.so_far.present()(X) if self.so_far else X

    def present(self) -> Callable[[Floats], Floats]:
        """What gives any rows the features of this moment, as a new array."""
        return self.so_far.present() if self.so_far else np.array

    def test_rows(self) -> Floats:
        """The same array, for as long as their features stay the same."""
        if self.so_far and self.so_far.for_scores() is not self._test_transform:
            self._test_transform = self.so_far.for_scores()
            self._test_rows = scaled(self._data.X_test, self._test_transform)
        return self._test_rows

    def refreshes_among(self, stops: Ints) -> list[int]:
        """The positions of the stops, counted in rows from now, at which the test rows get other features."""
        if not (self.so_far and self._is_stream):
            return []
        return self.so_far.refreshes_among(self.so_far.n_rows + stops // self._stride)
