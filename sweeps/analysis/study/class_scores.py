"""Per-class accuracy and the accuracy matrix, averaged over orders in one pass."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.analysis.study.chunks import Chunk, ChunkReader
from sweeps.analysis.study.cohorts import Cohort
from sweeps.common.arrays import Floats


class ClassScores:
    """One cohort's accuracy by class and step. Classes are in the manifest's order, and NaN without test rows."""

    def __init__(self, cohort: Cohort, classes: Sequence[str]) -> None:
        self._classes = pd.Index(classes, dtype=object)
        self._class_orders = cohort.trials["class_order"]
        self._task_at = np.repeat(np.arange(len(cohort.task_sizes)), cohort.task_sizes)
        self._n_steps = max(1, len(cohort.task_sizes))
        by_seed = (cohort.trials["repeat"].nunique(), len(classes))
        self._lowest, self._highest = np.full(by_seed, np.inf), np.full(by_seed, -np.inf)
        self._sums, self._counts = np.zeros((2, self._n_steps, len(classes)))
        self._matrix_sums, self._matrix_counts = np.zeros((2, self._n_steps, self._n_steps))

    @property
    def final(self) -> Floats:
        return _ratio(self._sums, self._counts)[-1]

    @property
    def taught(self) -> Floats:
        """Steps by classes, and NaN until a class is taught. It suits cohorts whose trials share one class order."""
        [task_of] = self._task_of(self._class_orders.iloc[:1])
        return np.where(task_of <= np.arange(self._n_steps)[:, None], _ratio(self._sums, self._counts), np.nan)

    @property
    def lowest(self) -> Floats:
        return np.where(self._counts[-1] > 0, self._lowest.min(axis=0), np.nan)

    @property
    def highest(self) -> Floats:
        return np.where(self._counts[-1] > 0, self._highest.max(axis=0), np.nan)

    @property
    def disparity(self) -> Floats:
        """The range of final accuracy over orders under one learner seed, averaged over the seeds."""
        return np.where(self._counts[-1] > 0, (self._highest - self._lowest).mean(axis=0), np.nan)

    @property
    def matrix(self) -> Floats:
        """Accuracy after step i on the classes that step j taught."""
        return _ratio(self._matrix_sums, self._matrix_counts)

    def add(self, chunk: Chunk, seeds: NDArray[np.intp]) -> None:
        step, label, n_test, accuracy = (chunk.columns[name] for name in ("step", "label", "n_test", "accuracy"))
        last = np.flatnonzero((step == self._n_steps) & (n_test > 0))
        for total, weights in ((self._sums, np.where(n_test > 0, accuracy, 0)), (self._counts, n_test > 0)):
            total += np.bincount((step - 1) * len(self._classes) + label, weights, total.size).reshape(total.shape)
        cells = seeds[chunk.owners[last]] * len(self._classes) + label[last]
        np.minimum.at(self._lowest.reshape(-1), cells, accuracy[last])
        np.maximum.at(self._highest.reshape(-1), cells, accuracy[last])
        if self._n_steps > 1:
            self._add_matrices(chunk, step, label, n_test, accuracy)

    def _add_matrices(self, chunk: Chunk, step: NDArray, label: NDArray, n_test: NDArray, accuracy: NDArray) -> None:
        shape = (len(chunk.trials), self._n_steps, self._n_steps + 1)
        task_of = self._task_of(self._class_orders.loc[chunk.trials])
        cells = (chunk.owners * shape[1] + step - 1) * shape[2] + task_of[chunk.owners, label]
        tested = np.bincount(cells, n_test, np.prod(shape)).reshape(shape)
        right = np.bincount(cells, np.where(n_test > 0, n_test * accuracy, 0), np.prod(shape)).reshape(shape)
        self._matrix_sums += (right / np.maximum(tested, 1)).sum(axis=0)[:, :-1]
        self._matrix_counts += (tested > 0).sum(axis=0)[:, :-1]

    def _task_of(self, class_orders: pd.Series) -> NDArray[np.intp]:
        """For each trial and class, the step that brings it; the number of steps if none does."""
        taught = self._classes.get_indexer(pd.Index(np.concatenate(class_orders.to_numpy()), dtype=object))
        task_of = np.full((len(class_orders), len(self._classes)), self._n_steps)
        np.put_along_axis(task_of, taught.reshape(len(class_orders), -1), self._task_at, axis=1)
        return task_of


def summarise_class_scores(
    reader: ChunkReader, cohorts: Sequence[Cohort], classes: list[str]
) -> dict[Cohort, ClassScores]:
    scores = {cohort: ClassScores(cohort, classes) for cohort in cohorts}
    for chunk in reader.stream("class_scores", ["step", "label", "n_test", "accuracy"]):
        for cohort, share in reader.by_cohort(chunk):
            scores[cohort].add(share, reader.seed_of[share.trials])
    return scores


def _ratio(sums: Floats, counts: Floats) -> Floats:
    """Rounded, since the last digits of a sum depend on the sequence in which the trials finished."""
    return (sums / np.where(counts > 0, counts, np.nan)).round(12)
