"""All that a source of orders may look at. It holds no test row, so no order can depend on one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from bounds.lattice import MAX_CLASSES
from bounds.table import margins
from learners.subsets import subset_cv_errors
from sweeps.common.arrays import Floats
from sweeps.common.identity import digest
from sweeps.data import Domains
from sweeps.execution.cached_map import CachedMap
from sweeps.orders.finder import CachedFinder, Finder
from sweeps.orders.learner_subsets import subset_errors
from sweeps.orders.neighbours import Points, lattices, neighbour_tables
from sweeps.spec.model import BoundsSpec, ResourceSpec
from sweeps.training.learner import Learner


@dataclass
class TrainingSet:
    """The training rows under one feature setting, and what several sources share of the work on them."""

    points: Points
    classes: tuple[str, ...]
    features: str  # as the column shows them
    seed: int
    bounds: BoundsSpec
    cached_map: CachedMap
    image_shape: tuple[int, ...] | None  # of a row, if the features are pixels
    resources: ResourceSpec  # of a training run
    domains: Domains | None = None
    found: dict[object, Any] = field(default_factory=dict)  # for a source to keep its result in
    _cv_finders: dict[str, CachedFinder] = field(default_factory=dict)

    @property
    def unit_names(self) -> Sequence[str]:
        return self.domains.names if self.domains else self.classes

    @cached_property
    def margins(self) -> Floats:
        """How typical each row is of its class."""
        [table] = neighbour_tables(self.cached_map, [self.points], self.bounds.k[0], self.bounds.block_rows)
        return margins(table, self.bounds.k[0])

    @cached_property
    def knn_finder(self) -> CachedFinder:
        """Curricula by the kNN bound on the Bayes error."""
        k, points = self.bounds.k[0], self.points.sample(self.bounds.max_rows, self.seed)
        [table] = neighbour_tables(self.cached_map, [points], k, self.bounds.block_rows)
        lattice = lattices(self.cached_map, [(table, k)])[0] if len(self.classes) <= MAX_CLASSES else None
        return CachedFinder(digest(points.key, k), Finder(lattice, table, k), self.cached_map)

    def cv_finder(self, learner: Learner) -> CachedFinder:
        """Curricula by an order-free learner's own cross-validated error."""
        if learner.key not in self._cv_finders:
            rows, key = self.points, digest("cv errors", self.points.key, learner.key)
            problem = learner.blueprint, rows.X, rows.y, rows.n_classes
            errors = partial(subset_cv_errors, *problem, groups=rows.groups, seed=self.seed)
            cost = subset_errors(self.cached_map, key, errors, learner, rows)
            self._cv_finders[learner.key] = CachedFinder(key, Finder(cost), self.cached_map)
        return self._cv_finders[learner.key]
