"""Scores by parts of the test rows, and the doubt that comes from those rows being a sample."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sweeps.analysis.significance import Doubt, doubt_of_drift, doubt_of_mean
from sweeps.analysis.study.cohorts import Cohort, means_by
from sweeps.common.arrays import Floats, Ints
from sweeps.common.measures import BALANCED, MACRO_F1, is_skewed
from sweeps.common.metrics import is_higher_better
from sweeps.common.parts import BY_PART
from sweeps.store.reader import Stored

_NORMAL_QUANTILE = 1.96
_BY_CLASS = (BALANCED.final, BALANCED.average, MACRO_F1.final, MACRO_F1.average)  # in which all classes count alike


def merit(measure: str, values: ArrayLike) -> Floats:
    """A measure's values, turned so that more is better."""
    numbers = np.asarray(values, float)
    return numbers if is_higher_better(measure) else -numbers


class PartScores:
    """Gives merits with a row for each run and a column for each part; or with one column, if the parts are unknown."""

    def __init__(self, stored: Stored, trials: pd.DataFrame, reruns: pd.DataFrame, *, may_drift: bool) -> None:
        self.may_drift = may_drift  # the parts are successive stretches of a stream
        self._stored = stored
        self._of_trials = _Merits(trials)
        self._of_reruns = _Merits(reruns)
        self._n_taught = trials["n_samples"].max()
        self._by_order: dict[tuple[Cohort, str], Floats] = {}

    def of_trials(self, rows: ArrayLike, measure: str) -> Floats:
        """`rows` are positions in the table of trials."""
        return self._of_trials.at(rows, measure)

    def of_reruns(self, rows: ArrayLike, measure: str) -> Floats:
        return self._of_reruns.at(rows, measure)

    def of_orders(self, cohort: Cohort, measure: str) -> Floats:
        """A row for each of the cohort's `orders`, averaged over its repeats."""
        if (cohort, measure) not in self._by_order:
            codes = cohort.orders.index.get_indexer(pd.Index(cohort.trials["order_id"]))
            self._by_order[cohort, measure] = means_by(codes, self.of_trials(cohort.trials.index, measure))
        return self._by_order[cohort, measure]

    @cached_property
    def class_sizes(self) -> Ints:
        """The test rows of each class that has any. It is empty where no trial counted them."""
        tables = self._stored.stream("class_scores", ["label", "n_test"]) if self._has_class_scores else ()
        for table in tables:
            sizes = table.to_pandas().drop_duplicates("label")["n_test"].to_numpy(np.int64)
            return sizes[sizes > 0]
        return np.empty(0, np.int64)

    @property
    def _has_class_scores(self) -> bool:
        return "class_scores" in self._stored.manifest.tables

    @property
    def is_skewed(self) -> bool:
        return is_skewed(self.class_sizes)

    @property
    def copied_share(self) -> float:
        """The share of the test rows that have a copy in training. Remembering those can give a lead of that size."""
        n_copied = self._stored.manifest.data.n_copied_test_rows
        return n_copied / self.class_sizes.sum() if len(self.class_sizes) else 0.0

    def one_row(self, measure: str) -> float:
        """What one test row counts for."""
        if measure == "prequential_error":
            return 1 / self._n_taught
        return 1 / self.class_sizes.sum() if len(self.class_sizes) else 0.0

    def doubts(self, by_part: Floats, measure: str, usual_variance: float = 0.0) -> list[Doubt]:
        """Of the mean of these differences, which are one for each part. There is none where the parts are unknown.

        An order that is lucky enough to make few errors also varies little over the parts. So an order's variance is
        taken to be at least the `usual_variance` of any order.
        """
        if len(by_part) < 2:
            return []
        variance, degrees = doubt_of_mean(by_part)
        least = self.one_row(measure) ** 2  # rows that all agree do not show that no new row would differ
        if measure in _BY_CLASS and len(self.class_sizes):  # the doubt comes mostly from the rarest classes' few rows
            weights = 1 / self.class_sizes
            degrees = min(degrees, weights.sum() ** 2 / np.sum(weights**2 / np.maximum(self.class_sizes - 1, 1)))
            least = np.mean(weights**2) / len(weights)
        of_copies = (self.copied_share / _NORMAL_QUANTILE) ** 2  # so that no interval is narrower than that share
        of_sample = Doubt(max(variance, least, usual_variance / len(by_part)) + of_copies, degrees)
        return [of_sample, doubt_of_drift(by_part)] if self.may_drift else [of_sample]


def alike(*scores: Floats) -> tuple[Floats, ...]:
    """The scores by part if all have the same parts, or else each as one column."""
    if len({each.shape[-1] for each in scores}) == 1:
        return scores
    return tuple(each.mean(axis=-1, keepdims=True) for each in scores)


class _Merits:
    def __init__(self, runs: pd.DataFrame) -> None:
        self._runs = runs
        self._columns: dict[str, tuple[Floats, np.ndarray]] = {}

    def at(self, rows: ArrayLike, measure: str) -> Floats:
        metric = "final_error" if measure == "final_accuracy" else measure
        if metric not in BY_PART:
            return merit(measure, self._runs[measure].to_numpy()[np.asarray(rows, np.intp)])[:, None]
        if measure not in self._columns:
            self._columns[measure] = merit(measure, self._runs[measure]), self._runs[BY_PART[metric]].to_numpy()
        merits, by_part = (column[np.asarray(rows, np.intp)] for column in self._columns[measure])
        if not len(by_part) or not all(isinstance(each, np.ndarray) for each in by_part):
            return merits[:, None]
        scores = merit(metric, np.stack(list(by_part)))
        return merits[:, None] + scores - scores.mean(axis=1, keepdims=True)  # the stored parts are rounded
