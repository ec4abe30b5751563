"""Per-class accuracy, averaged over orders in one pass."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sweeps.analysis.study.chunks import Chunk, ChunkReader
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.task_scores import ratio, steps_of_units
from sweeps.common.arrays import Floats


class ClassScores:
    """One cohort's accuracy by class and step. Classes are in the manifest's order, and NaN without test rows."""

    def __init__(self, cohort: Cohort, classes: Sequence[str]) -> None:
        self._cohort, self._classes = cohort, classes
        self._n_steps = max(1, len(cohort.task_sizes))
        by_seed = (cohort.trials["repeat"].nunique(), len(classes))
        self._lowest, self._highest = np.full(by_seed, np.inf), np.full(by_seed, -np.inf)
        self._sums, self._counts = np.zeros((2, self._n_steps, len(classes)))
        self.n_test = np.zeros(len(classes), np.int64)

    @property
    def by_step(self) -> Floats:
        """Steps by classes. An untaught class has 0."""
        return ratio(self._sums, self._counts)

    @property
    def final(self) -> Floats:
        return self.by_step[-1]

    @property
    def taught(self) -> Floats:
        """Steps by classes, and NaN until a class is taught. It suits cohorts whose trials share one class order."""
        [task_of] = steps_of_units(self._cohort.trials.iloc[:1], self._classes)
        return np.where(task_of <= np.arange(self._n_steps)[:, None], self.by_step, np.nan)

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

    def add(self, chunk: Chunk, seeds: NDArray[np.intp]) -> None:
        step, label, n_test, accuracy = (chunk.columns[name] for name in ("step", "label", "n_test", "accuracy"))
        last = np.flatnonzero((step == self._n_steps) & (n_test > 0))
        for total, weights in ((self._sums, np.where(n_test > 0, accuracy, 0)), (self._counts, n_test > 0)):
            total += np.bincount((step - 1) * len(self._classes) + label, weights, total.size).reshape(total.shape)
        cells = seeds[chunk.owners[last]] * len(self._classes) + label[last]
        np.maximum.at(self.n_test, label[last], n_test[last])
        np.minimum.at(self._lowest.reshape(-1), cells, accuracy[last])
        np.maximum.at(self._highest.reshape(-1), cells, accuracy[last])


def summarise_class_scores(
    reader: ChunkReader, cohorts: Sequence[Cohort], classes: list[str]
) -> dict[Cohort, ClassScores]:
    scores: dict[Cohort, ClassScores] = {}
    for chunk in reader.stream("class_scores", ["step", "label", "n_test", "accuracy"]):
        for cohort, share in reader.by_cohort(chunk):
            if cohort not in scores:
                scores[cohort] = ClassScores(cohort, classes)
            scores[cohort].add(share, reader.seed_of[share.trials])
    return scores
