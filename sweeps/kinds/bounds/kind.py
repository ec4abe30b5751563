"""The kind `bounds`: Bayes-error bounds of class subsets, and the curricula that follow (Wenzel and Förstner 2009)."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bounds.lattice import MAX_CLASSES, Lattice, check_lattice
from bounds.small import MAX_SUBSETS, set_error
from bounds.table import NeighbourTable
from sweeps.common.identity import digest
from sweeps.data import Dataset, split_rows
from sweeps.errors import InputError
from sweeps.execution.cached_map import Parts
from sweeps.kinds.base import Kind, Wave
from sweeps.kinds.bounds import subsets
from sweeps.orders.finder import Finder, curricula_columns, first_step, method_name
from sweeps.orders.neighbours import Points, check_points, lattices, neighbour_tables
from sweeps.spec.loading import LoadedSpec
from sweeps.spec.model import BoundsSpec
from sweeps.store.trial import Columns, Config, Rows, Trial

_SAMPLE_SIZES = 6
_MAX_SAMPLED_ROWS = 5000


class BayesBounds(Kind):
    analysis = "sweeps.analysis.bounds:analyse"
    version = 1
    tables = ("subsets", "curricula", "sample_bounds")

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        super().__init__(loaded, dataset)
        self.training_rows = split_rows(dataset, self.spec.data, self.spec.seed).train
        self.bounds = self._with_defaults(self.spec.bounds)
        check_points(dataset, self.training_rows, self.bounds)
        self.check_features()

    def _with_defaults(self, spec: BoundsSpec) -> BoundsSpec:
        n_classes = self.n_classes
        if len(set(spec.k)) < len(spec.k):
            raise InputError("bounds.k lists a value twice.")
        max_size = min(spec.max_size or n_classes, n_classes)
        if max_size == n_classes:
            try:
                check_lattice(n_classes)
            except ValueError as error:
                raise InputError(
                    f"{str(error).rstrip('.')}. Here: set bounds.max_size = 2 for all pairs and a searched order, "
                    f"or keep at most {MAX_CLASSES} classes with data.classes."
                ) from None
        elif n_classes > MAX_CLASSES and (count := subsets.count_small(n_classes, max_size)) > MAX_SUBSETS:
            raise InputError(
                f"bounds.max_size = {max_size} asks for {count:,} subsets of {n_classes} classes; the limit is "
                f"{MAX_SUBSETS:,}. Lower it, or keep fewer classes with data.classes."
            )
        return spec.model_copy(
            update={
                "max_size": max_size,
                "initial_classes": first_step(
                    spec.initial_classes, spec.increment, n_classes, "bounds.initial_classes"
                ),
                "max_initial": min(spec.max_initial or (n_classes if n_classes <= MAX_CLASSES else 2), n_classes),
            }
        )

    def _key(self, setting: int) -> str:
        return self.data_key(setting, self.training_rows.tolist())

    def plan(self) -> list[Trial]:
        spec = self.bounds
        own_settings = {
            "subsets": (spec.max_size, spec.keep if self.n_classes > subsets.ALL_STORED_UP_TO else None),
            "curricula": (spec.initial_classes, spec.increment, spec.max_initial),
            "sample-counts": (),
        }
        plan = []
        for setting in range(len(self.settings)):
            for k in spec.k:
                params = json.dumps({"k": k, "metric": spec.metric})
                config = self.config(
                    f"k={k}", setting, digest(self._key(setting), params, spec.max_rows), "knn", params
                )
                plan += [
                    Trial(digest(config.key, name, own), config, name, "bounds", k)
                    for name, own in own_settings.items()
                ]
        return plan

    def count_rows(self, trial: Trial) -> int:
        size = self.bounds.max_size or self.n_classes
        if trial.order_id != "subsets":
            return self.n_classes if trial.order_id == "curricula" else _SAMPLE_SIZES
        if self.n_classes <= subsets.ALL_STORED_UP_TO:
            return subsets.count_small(self.n_classes, size)
        return subsets.count_small(self.n_classes, 2) + 2 * self.bounds.keep * (size - 2)

    def prepare(self, pending: Sequence[Trial], parts: Parts) -> Iterator[Wave]:
        spec, seed = self.bounds, self.spec.seed
        by_config: dict[Config, list[Trial]] = {}
        for trial in pending:
            by_config.setdefault(trial.config, []).append(trial)
        points = {
            setting: Points.of(
                self._key(setting), self.dataset, self.settings[setting][1], self.training_rows, spec, seed
            )
            for setting in sorted({config.setting for config in by_config})
        }
        tables = dict(
            zip(points, neighbour_tables(parts, list(points.values()), max(spec.k), spec.block_rows), strict=True)
        )
        # Large lattices take turns, so that memory does not grow with the grid.
        small = self.n_classes <= subsets.ALL_STORED_UP_TO
        for configs in [list(by_config)] if small else [[config] for config in by_config]:
            wanted = [(points[each.setting], tables[each.setting], by_config[each][0].order) for each in configs]
            found = lattices(parts, wanted) if self.n_classes <= MAX_CLASSES else [None] * len(wanted)
            yield [
                (_Runner(spec, seed, self.dataset.classes, *source, lattice), by_config[config])
                for config, source, lattice in zip(configs, wanted, found, strict=True)
            ]


@dataclass(frozen=True)
class _Runner:
    spec: BoundsSpec
    seed: int
    classes: Sequence[str]
    points: Points
    table: NeighbourTable
    k: int
    lattice: Lattice | None

    def warm_up(self, trial: Trial) -> None:
        pass

    def run(self, trial: Trial) -> Rows:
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
        finder = Finder(None if self.lattice is None else self.lattice.lower(), self.table, self.k)
        n_initial, increment = self.spec.initial_classes or 2, self.spec.increment
        sizes = sorted({n_initial, *range(2, (self.spec.max_initial or 2) + 1)})
        found = [("greedy", curriculum) for size in sizes for curriculum in finder.greedy(size, increment)]
        for worst in (False, True):
            curriculum = finder.extreme(n_initial, increment, worst=worst)
            found.append((method_name(curriculum, worst=worst), curriculum))
        return curricula_columns(found, self.classes, features, self.k, increment)

    def _sample_bounds(self, features: str) -> Columns:
        n_rows, everything = len(self.points.y), np.arange(len(self.classes))
        errors = {n_rows: set_error(self.table, self.k, everything)}
        for halvings in range(_SAMPLE_SIZES - 1):
            if (size := min(n_rows // 2, _MAX_SAMPLED_ROWS) >> halvings) >= 2 * len(everything):
                sample = self.points.sample(size, self.seed)
                errors[len(sample.y)] = set_error(sample.neighbours(self.k), self.k, everything)
        sizes = sorted(errors)
        columns = subsets.bounds_columns(np.array([errors[size] for size in sizes]), len(everything), features, self.k)
        return {**columns, "n_rows": sizes}
