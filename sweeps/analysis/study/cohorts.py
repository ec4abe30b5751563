"""The trials table, sorted into cohorts: the orders of one configuration that can be compared with each other."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sweeps.analysis import statistics
from sweeps.analysis.lines import Line
from sweeps.analysis.statistics import Estimate
from sweeps.analysis.summary import Run
from sweeps.common.arrays import Floats
from sweeps.common.metrics import LOSSES, METRICS
from sweeps.common.wording import counted
from sweeps.store.trial import ALL_ORDERS, AS_GIVEN, CONFIRMATION, ENUMERATED, PROPOSAL

# Orders are ranked by their `score`, and lower is better. People read it as `shown`, which may be an accuracy.
MEASURES = ["score", "shown", "final_accuracy", *METRICS, *LOSSES, "n_samples", "seconds"]
_AT = {name: position for position, name in enumerate(MEASURES)}
Role = Literal["curriculum", "fixed", "best", "worst"]


@dataclass(frozen=True, eq=False)
class NamedOrder:
    """An order worth naming, with its measures averaged over its repeats."""

    order_id: str
    name: str  # without the start, which the cohort's label gives
    role: Role
    rows: NDArray[np.intp]  # its trials, as positions in the trials table
    measures: dict[str, float]
    units: list[str]  # its classes or domains; none for a sample order
    task_sizes: list[int]
    beats: float  # the share of the cohort's random orders that do worse

    @property
    def score(self) -> float:
        return self.measures["score"]


class Cohort:
    """One configuration's finished trials from one start.

    `trials` holds those that statistics are taken over: the random orders or draws or, without any, the others.
    Orders from the list of all count as random ones. Once every one has finished they are no sample any more, but
    the whole population, and nothing about them needs an interval.
    """

    def __init__(self, attempted: pd.DataFrame, has_starts: bool, is_complete: bool) -> None:
        columns = ["trial_id", "order_id", "order_source", "repeat", "units", "task_sizes", *MEASURES]
        finished = attempted.loc[attempted["status"] == "ok", columns]
        first, self.counts = attempted.loc[finished.index[0]], trial_counts(attempted)
        self.config: str = first["config"]
        self.learner: str = first["learner"]  # which all settings of a grid share
        self.features: str = first["features"]
        self.start = None if pd.isna(first["start"]) else int(first["start"])
        self.variant: str | None = None if pd.isna(first["variant"]) else first["variant"]
        self.baseline: str | None = None if pd.isna(first["baseline"]) else first["baseline"]
        self.start_name = f"start {self.start}" if self.start is not None else "fixed orders" if has_starts else ""
        self.label = f"{self.config} ({self.start_name})" if has_starts else self.config
        self.task_sizes = _sizes(first["task_sizes"])  # of its first order: fixed tasks take their sizes along
        self.initial = [] if self.start is None else list(first["units"][: self.task_sizes[0]])

        is_random = np.isin(finished["order_source"].to_numpy(), ["random", "draw", ENUMERATED])
        self.is_random = bool(is_random.any())
        listed = attempted["status"][attempted["order_source"] == ENUMERATED]
        self.is_population = is_complete and len(listed) > 0 and bool((listed == "ok").all())
        self.is_sample = self.is_random and not self.is_population
        self.trials = finished[is_random] if self.is_random and not is_random.all() else finished
        # As arrays, since a sweep may have hundreds of cohorts, and each call to pandas takes a millisecond.
        self._finished, self._values = finished, finished[MEASURES].to_numpy(float)
        self._codes, ids = pd.factorize(finished["order_id"])
        self._means = means_by(self._codes, self._values)
        counted_codes = np.unique(self._codes[is_random] if self.is_random else self._codes)
        self._counted, self._seeds = np.isin(self._codes, counted_codes), pd.factorize(self.trials["repeat"])[0]
        self._orders = counted_codes
        counted_means = self._means if len(counted_codes) == len(ids) else self._means[counted_codes]
        self.orders = pd.DataFrame(counted_means, ids[counted_codes].rename("order_id"), MEASURES, copy=False)
        self._order_ids = self.orders.index.tolist()
        self.named = [self._order(code) for code in np.unique(self._codes[~is_random])]
        self.named.sort(key=lambda order: (order.role, order.name if order.role == "curriculum" else ""))
        self._spreads: dict[str, Estimate] = {}

    @property
    def n_orders(self) -> int:
        return len(self.orders)

    @property
    def orders_in_words(self) -> str:
        if self.is_population:
            return f"all {counted(self.n_orders, 'order')}"
        return counted(self.n_orders, "random order" if self.is_random else "chosen order")

    def run(self, curves: Mapping[str, Line] | None = None, **values: Any) -> Run:
        """Something for its line in MLflow's runs table, to which each question may add."""
        known = {name: line.as_curve() for name, line in (curves or {}).items() if np.isfinite(line.y).all()}
        return Run(name=self.label, config=self.config, role="configuration", curves=known, **values)

    @cached_property
    def extremes(self) -> list[NamedOrder]:
        """The best and the worst order, the first of equals; neither if all orders tie."""
        scores = self._means[self._orders, _AT["score"]]
        if not statistics.spread(scores) > 0:
            return []
        ends: dict[Role, float] = {"best": scores.min(), "worst": scores.max()}
        places = {role: np.argmax(np.abs(scores - score) <= statistics.TIE) for role, score in ends.items()}
        return [self._order(self._orders[place], role) for role, place in places.items()]

    @cached_property
    def listed_orders(self) -> list[NamedOrder]:
        """The named orders, and the best and the worst. Of all orders, one that is named too is listed once."""
        twins = {self._order_ids[twin] for order in self.named if (twin := self.twin_of(order)) is not None}
        return [*self.named, *(order for order in self.extremes if order.order_id not in twins)]

    def contenders(self, measure: str) -> list[NamedOrder]:
        """Its orders with the highest and the lowest value, the first of equals; and the named ones."""
        values = self.of_orders(measure).round(12)
        return [self.order_at(int(values.argmax())), self.order_at(int(values.argmin())), *self.named]

    @property
    def rows(self) -> NDArray[np.intp]:
        """All its finished trials, named orders included, as positions in the trials table."""
        return self._finished.index.to_numpy()

    @property
    def given_order(self) -> NamedOrder | None:
        return next((order for order in self.named if order.name == AS_GIVEN), None)

    def twin_of(self, order: NamedOrder) -> int | None:
        """Where all orders ran: the position in `orders` of the one that has the same steps as this named one."""
        if self.is_population:
            for order_id, units in zip(self.trials["order_id"], self.trials["units"], strict=True):
                if have_same_steps(list(units), order.units, order.task_sizes):
                    return self._order_ids.index(order_id)
        return None

    def mean(self, measure: str) -> float:
        known = _known(self._means[self._orders, _AT[measure]])
        return float(known.mean()) if len(known) else math.nan

    def over_trials(self, measure: str) -> tuple[float, float]:
        """The mean, and the standard deviation of a single trial."""
        return self.mean(measure), self.deviation(_known(self._values[self._counted, _AT[measure]]))

    def of_orders(self, measure: str) -> Floats:
        """The column of `orders`, without the cost of pandas."""
        return self._means[self._orders, _AT[measure]]

    def shared_orders(self, other: "Cohort") -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The orders that both cohorts finished, as positions in the `orders` of each."""
        if self._order_ids == other._order_ids:
            return np.arange(self.n_orders), np.arange(self.n_orders)
        in_other = other.orders.index.get_indexer(self.orders.index)
        return np.flatnonzero(in_other >= 0), in_other[in_other >= 0]

    def order_at(self, position: int) -> NamedOrder:
        """One of its `orders`."""
        return self._order(self._orders[position], "best")

    def spread(self, measure: str) -> Estimate:
        """The standard deviation over orders under one learner seed, averaged over the seeds."""
        if measure not in self._spreads:
            table = self._by_seed(measure)
            spreads = [self.deviation(seed[~np.isnan(seed)]) for seed in table.T]
            self._spreads[measure] = self.with_interval(float(pd.Series(spreads).mean()), _complete(table))
        return self._spreads[measure]

    def deviation(self, values: ArrayLike) -> float:
        """The standard deviation of values of its trials. That of a population divides by n."""
        return statistics.spread(values, ddof=int(not self.is_population))

    def with_interval(self, spread: float, curves: Floats) -> Estimate:
        """A spread over this cohort's orders, given the values or curves of some of them."""
        if not self.is_sample:
            return Estimate(spread)
        return Estimate(spread, *statistics.spread_interval(curves, spread, self.n_orders))

    def split_spread(self, measure: str) -> tuple[float, float]:
        """The order's part and the seed's, from the orders whose repeats all finished."""
        return statistics.split_spread(_complete(self._by_seed(measure)))

    def _by_seed(self, measure: str) -> Floats:
        table = np.full((self.n_orders, self._seeds.max() + 1), np.nan)
        orders = np.searchsorted(self._orders, self._codes[self._counted])
        table[orders, self._seeds] = self._values[self._counted, _AT[measure]]
        return table

    def _order(self, code: int, role: Role | None = None) -> NamedOrder:
        rows, measures = (
            np.flatnonzero(self._codes == code),
            dict(zip(MEASURES, self._means[code].tolist(), strict=True)),
        )
        first, scores = self._finished.iloc[rows[0]], self._means[self._orders, _AT["score"]]
        return NamedOrder(
            order_id=first["order_id"],
            name=first["order_id"].removeprefix(f"start-{self.start}/"),
            role=role or first["order_source"],
            rows=self._finished.index.to_numpy()[rows],
            measures=measures,
            units=[] if first["units"] is None else list(first["units"]),
            task_sizes=_sizes(first["task_sizes"]),
            beats=statistics.share_beaten(measures["score"], scores) if self.is_random else math.nan,
        )


def find_cohorts(trials: pd.DataFrame, *, is_complete: bool, has_starts: bool) -> list[Cohort]:
    """The cohorts with a finished trial, in the order of `trials`, whose index must be its row positions."""
    single = trials[~trials["order_source"].isin([ALL_ORDERS, CONFIRMATION, PROPOSAL])]
    groups = single.groupby(["config", "start"], sort=False, dropna=False)
    return [Cohort(group, has_starts, is_complete) for _, group in groups if (group["status"] == "ok").any()]


def trial_counts(trials: pd.DataFrame) -> dict[str, float]:
    return {"n_trials": len(trials), "n_failed": int((trials["status"] != "ok").sum())}


def have_same_steps(first: Sequence[str], second: Sequence[str], sizes: Sequence[int]) -> bool:
    """Whether two orders of classes or domains teach the same in each step."""
    ends = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return bool(first) and all(set(first[start:end]) == set(second[start:end]) for start, end in ends)


def paired(first: Cohort, second: Cohort, measure: str) -> tuple[Floats, Floats]:
    """A measure of the orders that both cohorts finished."""
    in_first, in_second = first.shared_orders(second)
    return first.of_orders(measure)[in_first], second.of_orders(measure)[in_second]


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def means_by(codes: NDArray[np.intp], values: Floats) -> Floats:
    """A row for each code. NaN counts for nothing. The result may be `values` itself."""
    if np.array_equal(codes, np.arange(len(codes))):  # as in most sweeps, which run each order once
        return values
    sums, counts = np.zeros((2, codes.max() + 1, values.shape[1]))
    np.add.at(sums, codes, np.nan_to_num(values))
    np.add.at(counts, codes, ~np.isnan(values))
    return sums / np.where(counts > 0, counts, np.nan)


def _sizes(task_sizes: Iterable[int] | None) -> list[int]:
    return [] if task_sizes is None else [int(size) for size in task_sizes]


def _complete(table: Floats) -> Floats:
    return table[~np.isnan(table).any(axis=1)]
