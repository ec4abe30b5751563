"""The scores of all C! class orders, from an order-free learner's error on every subset of the classes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sweeps.analysis.statistics import TIE, Estimate
from sweeps.analysis.study.chunks import ChunkReader
from sweeps.analysis.study.cohorts import Cohort, NamedOrder, Role
from sweeps.common.arrays import Floats
from sweeps.store.reader import Stored
from sweeps.store.trial import ALL_ORDERS

_BINS = 50


class AllOrders:
    """The average incremental accuracy of one configuration from one start. Percentiles and bins may be sampled."""

    def __init__(self, stored: Stored, errors: Floats, trial: Any, cohort: Cohort | None, pick: Any) -> None:
        from bounds.distribution import order_distribution  # loads the compiler

        self._classes = stored.manifest.classes
        self.cohort = cohort
        self.config: str = trial.config
        self.label = cohort.label if cohort else self.config
        self._sizes = [int(size) for size in (cohort or trial).task_sizes]
        initial = self._indices(cohort.initial) if cohort and cohort.initial else None
        increment = self._sizes[min(1, len(self._sizes) - 1)]
        totals = order_distribution(
            errors, self._sizes[0], increment, initial=initial, seed=stored.manifest.spec["seed"]
        )
        self._totals = totals
        self.n_orders = totals.n_orders
        self.method = "exact" if totals.exact else "sampled"
        self.mean = 1 - totals.mean / totals.n_steps
        self.std = totals.std / totals.n_steps
        self.best = self._order("best of all", "best", totals.best.order)
        self.worst = self._order("worst of all", "worst", totals.worst.order)
        self.width = self.best.measures["shown"] - self.worst.measures["shown"]
        self.pick = None  # the best on half of the test rows
        self.gain_by_part = np.empty(0)
        self.usual_variance = 0.0
        if pick is not None:
            self.usual_variance = pick.usual_variance
            self.pick = self._order("best on half of the test rows", "best", self._indices(pick.class_order))
            self.gain_by_part = np.asarray(pick.gain_by_part, float)

    @property
    def covered(self) -> float:
        """The share of the range from the best order to the worst that the random orders span."""
        if not (self.cohort and self.cohort.is_random and self.width > TIE):
            return np.nan
        return np.ptp(self.cohort.orders["score"]) / self.width

    def histogram(self) -> tuple[Floats, Floats]:
        """The share of orders in each bin, and the bins' edges."""
        shares, edges = self._totals.histogram(_BINS)
        return shares, 1 - edges / self._totals.n_steps

    def accuracy(self, order: NamedOrder) -> float:
        return 1 - self._totals.total(self._indices(order.units)) / self._totals.n_steps

    def percentile(self, order: NamedOrder) -> Estimate:
        place = self._totals.percentile(self._indices(order.units))
        limits = [place.beats] if self._totals.exact else [place.beats, place.low, place.high]
        return Estimate(*(min(1.0, limit + place.ties / 2) for limit in limits))

    def _indices(self, labels: Sequence[str]) -> list[int]:
        return [self._classes.index(label) for label in labels]

    def _order(self, name: str, role: Role, indices: Sequence[int]) -> NamedOrder:
        error = self._totals.total(indices) / self._totals.n_steps
        labels = [self._classes[index] for index in indices]
        measures = {"score": error, "shown": 1 - error}
        return NamedOrder(ALL_ORDERS, name, role, np.empty(0, np.intp), measures, labels, self._sizes, np.nan)


def find_all_orders(stored: Stored, reader: ChunkReader, cohorts: Sequence[Cohort]) -> Iterator[AllOrders]:
    trials = stored.trials
    finished = trials[(trials["order_source"] == ALL_ORDERS) & (trials["status"] == "ok")]
    picks: dict[tuple[str, Any], Any] = {}
    if len(finished) and "picks" in stored.manifest.tables:
        rows = stored.frame("picks").fillna({"start": -1}).itertuples()
        picks = {(str(row.trial_id), row.start): row for row in rows}
    for trial in finished.itertuples():
        errors = np.zeros(1 << len(stored.manifest.classes))
        for chunk in reader.stream("subset_scores", ["bitmask", "error"]):
            own = chunk.of_trials(chunk.trials == trial.Index)
            errors[own.columns["bitmask"]] = own.columns["error"]
        own_cohorts: list[Cohort | None] = [cohort for cohort in cohorts if cohort.config == trial.config]
        for cohort in own_cohorts or [None]:
            start = -1 if cohort is None or cohort.start is None else cohort.start
            yield AllOrders(stored, errors, trial, cohort, picks.get((str(trial.trial_id), start)))
