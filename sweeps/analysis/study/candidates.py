"""The orders that might be recommended, each with a gain that was not measured on the rows that picked it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from sweeps.analysis.significance import Difference, Doubt, difference, doubt_of_mean
from sweeps.analysis.statistics import spread
from sweeps.analysis.study.aims import Aim
from sweeps.analysis.study.all_orders import AllOrders
from sweeps.analysis.study.chance import Chance
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.confirmation import SEARCHED, Confirmation
from sweeps.analysis.study.part_scores import PartScores, alike
from sweeps.common.arrays import Floats
from sweeps.common.measures import ACCURACY, BALANCED
from sweeps.common.parts import MEASURING, PICKING, usual_variance
from sweeps.store.trial import AS_GIVEN

_NOT_COMPETING = ("worst", "worst-cv", AS_GIVEN, *SEARCHED)  # a search has a confirmation of its own
_FEWEST_PARTS_TO_HALVE = 4


class Basis(Enum):
    """Where a candidate comes from."""

    SEARCH = auto()
    ALL_ORDERS = auto()  # orders.exhaustive
    NAMED = auto()  # the curricula and the fixed orders
    RUN = auto()  # the orders that statistics are taken over


@dataclass(frozen=True)
class Candidate:
    """Its gains are over the mean of the other orders, and more is better."""

    basis: Basis
    order: NamedOrder
    aim: Aim  # that it was chosen by
    objective: str
    gain_in: Callable[[str, Aim], Difference]  # from an objective and a measure
    n_competing: int = 1  # the orders among which it was picked

    @cached_property
    def gain(self) -> Difference:
        """In what it was chosen for."""
        return self.gain_in(self.objective, self.aim)

    @cached_property
    def gain_during_training(self) -> Difference:
        return self.gain_in("average", self.aim)

    @cached_property
    def gain_in_the_end(self) -> Difference:
        return self.gain_in("final", self.aim)

    @property
    def title(self) -> str:
        """What `gain` is in."""
        return self.aim.title(self.objective)

    def gives_up_rare_classes(self) -> bool:
        """Whether its final model loses in balanced accuracy, where the plain accuracy would hide that."""
        plain, balanced = (self.gain_in("final", Aim.of(measure, self.aim.score)) for measure in (ACCURACY, BALANCED))
        return (balanced.is_behind and not plain.is_behind) or (balanced.mean < 0 and plain.is_ahead)


def of_search(confirmation: Confirmation, objective: str) -> Candidate:
    return Candidate(Basis.SEARCH, confirmation.order, confirmation.aim, objective, confirmation.gain)


def of_all_orders(all_orders: AllOrders, parts: PartScores) -> Candidate | None:
    if all_orders.pick is None or len(all_orders.gain_by_part) < _FEWEST_PARTS_TO_HALVE:
        return None
    gains = all_orders.gain_by_part[MEASURING]
    aim = Aim.of(ACCURACY, "avg_incremental_accuracy")
    gain = difference(gains.mean(), parts.doubts(gains, aim.score, all_orders.usual_variance), parts.one_row(aim.score))

    def gain_in(objective: str, _aim: Aim) -> Difference:
        return gain if objective == "average" else Difference(0.0)

    return Candidate(Basis.ALL_ORDERS, all_orders.pick, aim, "average", gain_in, all_orders.n_orders)


@dataclass(frozen=True)
class Gains:
    """Of a cohort's single orders, which ran once for each repeat."""

    cohort: Cohort
    parts: PartScores
    chance: Chance | None
    aim: Aim

    def best_named(self) -> Candidate | None:
        named: dict[object, NamedOrder] = {}
        for order in self.cohort.named:
            if order.name not in _NOT_COMPETING:
                named.setdefault(tuple(order.units) or order.name, order)
        if not (named and self.cohort.is_sample):
            return None
        orders = list(named.values())
        scores = np.array(alike(*(self._by_part(order, self.aim.score) for order in orders)))
        return self._candidate(Basis.NAMED, orders[_pick(scores)], len(orders))

    def best_run(self) -> Candidate | None:
        """Of the orders in steps. A row order that was lucky is not worth carrying home."""
        if not (self.cohort.task_sizes and self.cohort.extremes):
            return None
        order = self.cohort.order_at(_pick(self.parts.of_orders(self.cohort, self.aim.score)))
        return self._candidate(Basis.RUN, order, self.cohort.n_orders)

    def gain(self, order: NamedOrder, measure: str, n_competing: int = 1) -> Difference:
        """If it was picked among several, its gain is measured on the other half of the test rows."""
        own, others = alike(self._by_part(order, measure), self.parts.of_orders(self.cohort, measure))
        if n_competing > 1 and len(own) >= _FEWEST_PARTS_TO_HALVE:
            own, others = own[MEASURING], others[:, MEASURING]
        elif n_competing > 1:
            own, others = own.mean(keepdims=True), others.mean(axis=1, keepdims=True)
        gains = own - others.mean(axis=0)
        doubts = self.parts.doubts(gains, measure, usual_variance(others))
        if doubts and self.chance:
            of_one_run = self.chance.doubt(measure)
        else:  # all of the orders' spread may be luck
            of_one_run = Doubt(spread(others.mean(axis=1)) ** 2, len(others) - 1)
        # A run's own luck is the same on both halves, so the pick has profited from it.
        doubts.append(of_one_run.of_the_best(n_competing))
        if self.cohort.is_sample:
            doubts.append(doubt_of_mean(others.mean(axis=1)))
        return difference(gains.mean(), doubts, self.parts.one_row(measure))

    def _candidate(self, basis: Basis, order: NamedOrder, n_competing: int) -> Candidate:
        def gain_in(objective: str, aim: Aim) -> Difference:
            return self.gain(order, aim.final if objective == "final" else aim.score, n_competing)

        return Candidate(basis, order, self.aim, "average", gain_in, n_competing)

    def _by_part(self, order: NamedOrder, measure: str) -> Floats:
        return self.parts.of_trials(order.rows, measure).mean(axis=0)


def _pick(scores: Floats) -> int:
    """The row of the order that does best on the picking half of the parts; the first of equals."""
    picking = scores[:, PICKING] if scores.shape[1] >= _FEWEST_PARTS_TO_HALVE else scores
    return int(picking.mean(axis=1).round(12).argmax())
