"""Runs the three trials of one feature setting and one k."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bounds.lattice import Lattice
from bounds.small import set_error
from bounds.table import NeighbourTable
from sweeps.execution.checkpoints import Checkpoint
from sweeps.experiment.bounds import subsets
from sweeps.experiment.tables import Runner
from sweeps.orders.finder import Finder, curricula_columns, method_name
from sweeps.orders.neighbours import Points
from sweeps.spec.model import BoundsSpec
from sweeps.store.trial import Columns, Rows, Trial

SAMPLE_SIZES = 6
MAX_SAMPLED_ROWS = 5000


@dataclass(frozen=True, slots=True)
class BoundsTrial(Trial):
    k: int


@dataclass(eq=False)
class BoundsRunner(Runner):
    spec: BoundsSpec
    seed: int
    classes: Sequence[str]
    points: Points
    table: NeighbourTable
    k: int
    lattice: Lattice | None

    def run(self, trials: Sequence[Trial], checkpoint: Checkpoint) -> list[Rows]:
        return list(map(self._rows, trials))

    def _rows(self, trial: Trial) -> Rows:
        table, columns = {
            "subsets": ("subsets", self._subsets),
            "curricula": ("curricula", self._curricula),
            "sample-counts": ("sample_bounds", self._sample_bounds),
        }[trial.order_id]
        return Rows({"n_samples": len(self.points.y)}, {table: columns(trial.config.features)})

    def _subsets(self, features: str) -> Columns:
        n_classes, max_size = len(self.classes), self.spec.max_size or len(self.classes)
        if self.lattice is None:
            chosen = subsets.from_table(self.table, self.k, max_size, self.spec.keep)
        else:
            by_size = subsets.from_lattice(self.lattice, n_classes, self.spec.keep)
            chosen = [sets for sets in by_size if sets[0].shape[1] <= max_size or sets[0].shape[1] == n_classes]
        return subsets.subsets_columns(chosen, self.classes, features, self.k)

    def _curricula(self, features: str) -> Columns:
        finder = Finder(self.lattice, self.table, self.k)
        n_initial, increment = self.spec.initial_classes or 2, self.spec.increment
        sizes = sorted({n_initial, *range(2, (self.spec.max_initial or 2) + 1)})
        found = [("greedy", curriculum) for size in sizes for curriculum in finder.find("greedy", size, increment)]
        for method in ("optimal", "worst"):
            [curriculum] = finder.find(method, n_initial, increment)
            found.append((method_name(method, curriculum), curriculum))
        return curricula_columns(found, self.classes, features, self.k, increment)

    def _sample_bounds(self, features: str) -> Columns:
        n_rows, everything = len(self.points.y), np.arange(len(self.classes))
        errors = {n_rows: set_error(self.table, self.k, everything)}
        for halvings in range(SAMPLE_SIZES - 1):
            if (size := min(n_rows // 2, MAX_SAMPLED_ROWS) >> halvings) >= 2 * len(everything):
                sample = self.points.sample(size, self.seed)
                errors[len(sample.y)] = set_error(sample.neighbours(self.k), self.k, everything)
        sizes = sorted(errors)
        columns = subsets.bounds_columns(np.array([errors[size] for size in sizes]), len(everything), features, self.k)
        return {**columns, "n_rows": sizes}
