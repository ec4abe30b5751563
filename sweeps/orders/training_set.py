"""All that a source of orders may look at. It holds no test row, so no order can depend on one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from bounds.lattice import MAX_CLASSES
from bounds.table import NeighbourTable, margins
from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import digest
from sweeps.common.measures import Measure
from sweeps.execution.cached_map import Arrays, CachedMap, MapFunction
from sweeps.features.compact import scaled
from sweeps.orders.finder import CachedFinder, Finder
from sweeps.orders.herding import herd, progress_of
from sweeps.orders.learner_subsets import cross_validated_errors, subset_errors
from sweeps.orders.neighbours import Points, lattices, neighbour_tables
from sweeps.spec.model import BoundsSpec, ResourceSpec, ScoringSpec
from sweeps.store.trial import Columns
from sweeps.training.learner import Learner
from sweeps.training.runs import TrainingData

_HERDING_VERSION = 1  # raise it, and the kinds' versions, when a change alters the order


@dataclass
class TrainingSet:
    """The training rows under one feature setting, and what several sources share of the work on them."""

    key: str  # identifies the rows and their features
    data: TrainingData  # without test rows
    groups: Ints | None
    classes: tuple[str, ...]
    features: str  # as the column shows them
    seed: int
    bounds: BoundsSpec
    cached_map: CachedMap
    resources: ResourceSpec  # of a training run
    source_rows: Ints  # each row's position in the user's data
    scoring: ScoringSpec
    measure: Measure  # that settings and orders are chosen by
    frozen_features: Callable[[], Floats] | None = None  # of a backbone, whose own rows are too wide to measure by
    found: dict[object, Any] = field(default_factory=dict)  # for a source to keep its result in
    _cv_finders: dict[str, CachedFinder] = field(default_factory=dict)

    @property
    def unit_names(self) -> Sequence[str]:
        return self.data.domain_names or self.classes

    @property
    def strata(self) -> Ints:
        """Each row's class, and with domains its class within its domain."""
        labels, domains = self.data.y_train, self.data.unit_of_row
        return labels if domains is None else domains * len(self.classes) + labels

    @cached_property
    def points(self) -> Points:
        """The rows for kNN bounds, margins and herding. Whoever chooses has all at hand, and fits features on all."""
        data = self.data
        if self.frozen_features:
            X = self.frozen_features()
        else:
            X = np.asarray(scaled(data.X_train, data.fitting.on(data.X_train)) if data.fitting else data.X_train)
        metric = self.bounds.metric
        return Points(digest(self.key, metric), X, data.y_train, self.groups, data.n_classes, metric)

    @cached_property
    def neighbours(self) -> NeighbourTable:
        """The neighbour table of as many rows as bounds.max_rows allows."""
        points = self.points.sample(self.bounds.max_rows, self.seed)
        return neighbour_tables(self.cached_map, [points], self.bounds.k[0], self.bounds.block_rows)[0]

    @cached_property
    def margins(self) -> Floats:
        """How typical each row is of its class."""
        [table] = neighbour_tables(self.cached_map, [self.points], self.bounds.k[0], self.bounds.block_rows)
        return margins(table, self.bounds.k[0])

    def herded(self, width: float = 1.0) -> Floats:
        """Ranks that put the rows in herding order: within each class, and with domains within each domain."""
        key = "herding", _HERDING_VERSION, self.key, width
        if key not in self.found:
            strata = self.strata
            function = MapFunction(key, partial(_herd_stratum, self.points.X, strata, width))
            [results] = self.cached_map.compute("Herding", [(function, np.unique(strata).tolist())])
            self.found[key] = progress_of([result["rows"] for result in results], len(strata))
        return self.found[key]

    def row_order_table(self, rows: Ints) -> dict[str, Columns]:
        """An order of the training rows, as it is stored."""
        return {"row_orders": {"rows": [self.source_rows[rows]]}}

    @cached_property
    def knn_finder(self) -> CachedFinder:
        """Curricula by the kNN bound on the Bayes error."""
        k = self.bounds.k[0]
        lattice = lattices(self.cached_map, [(self.neighbours, k)])[0] if len(self.classes) <= MAX_CLASSES else None
        key = digest(self.points.key, self.bounds.max_rows, self.seed, k)
        return CachedFinder(key, Finder(lattice, self.neighbours, k), self.cached_map)

    def cv_finder(self, learner: Learner) -> CachedFinder:
        """Curricula by an order-free learner's own cross-validated error."""
        if learner.key not in self._cv_finders:
            key = digest("cv errors", self.key, learner.key)
            errors = partial(cross_validated_errors, learner.blueprint, self.data, self.groups, self.seed)
            cost = subset_errors(self.cached_map, key, errors, learner, self.data)
            self._cv_finders[learner.key] = CachedFinder(key, Finder(cost), self.cached_map)
        return self._cv_finders[learner.key]


def _herd_stratum(X: Floats, strata: Ints, width: float, stratum: int) -> Arrays:
    rows = np.flatnonzero(strata == stratum)
    return {"rows": rows[herd(X[rows], width)]}
