"""Per-class accuracy and the accuracy matrix, averaged over orders in one pass."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.analysis.orders.cohorts import Cohort
from sweeps.analysis.orders.pieces import Dealer, Piece
from sweeps.common.arrays import Floats


class ClassScores:
    """Of one cohort. Arrays over classes follow the manifest's order, and are NaN for a class without test rows."""

    def __init__(self, cohort: Cohort, classes: Sequence[str]) -> None:
        self._classes = pd.Index(classes, dtype=object)
        self._class_orders = cohort.trials["class_order"]
        self._task_at = np.repeat(np.arange(len(cohort.task_sizes)), cohort.task_sizes)
        self._n_steps = max(1, len(cohort.task_sizes))
        by_seed = (cohort.trials["repeat"].nunique(), len(classes))
        self._lowest, self._highest = np.full(by_seed, np.inf), np.full(by_seed, -np.inf)
        self._final_sums, self._final_counts = np.zeros((2, len(classes)))
        self._matrix_sums, self._matrix_counts = np.zeros((2, self._n_steps, self._n_steps))

    @property
    def final(self) -> Floats:
        return _ratio(self._final_sums, self._final_counts)

    @property
    def lowest(self) -> Floats:
        return np.where(self._final_counts > 0, self._lowest.min(axis=0), np.nan)

    @property
    def highest(self) -> Floats:
        return np.where(self._final_counts > 0, self._highest.max(axis=0), np.nan)

    @property
    def disparity(self) -> Floats:
        """The range of final accuracy over orders under one learner seed, averaged over the seeds."""
        return np.where(self._final_counts > 0, (self._highest - self._lowest).mean(axis=0), np.nan)

    @property
    def matrix(self) -> Floats:
        """Accuracy after step i on the classes that step j taught."""
        return _ratio(self._matrix_sums, self._matrix_counts)

    def add(self, piece: Piece, seeds: NDArray[np.intp]) -> None:
        step, label, n_test, accuracy = (piece.columns[name] for name in ("step", "label", "n_test", "accuracy"))
        last = np.flatnonzero((step == self._n_steps) & (n_test > 0))
        self._final_sums += np.bincount(label[last], accuracy[last], len(self._classes))
        self._final_counts += np.bincount(label[last], minlength=len(self._classes))
        cells = seeds[piece.owners[last]] * len(self._classes) + label[last]
        np.minimum.at(self._lowest.reshape(-1), cells, accuracy[last])
        np.maximum.at(self._highest.reshape(-1), cells, accuracy[last])
        if self._n_steps > 1:
            self._add_matrices(piece, step, label, n_test, accuracy)

    def _add_matrices(self, piece: Piece, step: NDArray, label: NDArray, n_test: NDArray, accuracy: NDArray) -> None:
        shape = (len(piece.trials), self._n_steps, self._n_steps)
        taught = np.concatenate(self._class_orders.loc[piece.trials].to_numpy())
        orders = self._classes.get_indexer(pd.Index(taught, dtype=object)).reshape(shape[0], -1)
        task_of = self._task_at[np.argsort(orders, axis=1)]
        cells = (piece.owners * shape[1] + step - 1) * shape[2] + task_of[piece.owners, label]
        tested = np.bincount(cells, n_test, np.prod(shape)).reshape(shape)
        right = np.bincount(cells, np.where(n_test > 0, n_test * accuracy, 0), np.prod(shape)).reshape(shape)
        self._matrix_sums += (right / np.maximum(tested, 1)).sum(axis=0)
        self._matrix_counts += (tested > 0).sum(axis=0)


def summarise_class_scores(dealer: Dealer, cohorts: Sequence[Cohort], classes: list[str]) -> dict[Cohort, ClassScores]:
    scores = {cohort: ClassScores(cohort, classes) for cohort in cohorts}
    for piece in dealer.stream("class_scores", ["step", "label", "n_test", "accuracy"]):
        for cohort, share in dealer.deal(piece):
            scores[cohort].add(share, dealer.seed_of[share.trials])
    return scores


def _ratio(sums: Floats, counts: Floats) -> Floats:
    return sums / np.where(counts > 0, counts, np.nan)
