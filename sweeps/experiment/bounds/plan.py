"""The kind `bounds`: Bayes-error bounds of class subsets, and the curricula that follow (Wenzel and Förstner 2009)."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bounds.lattice import MAX_CLASSES, check_lattice
from bounds.small import MAX_SUBSETS
from sweeps.common.identity import digest
from sweeps.data import Dataset, split_rows
from sweeps.errors import InputError
from sweeps.execution.cached_map import CachedMap
from sweeps.experiment.bounds import subsets
from sweeps.experiment.bounds.trials import MAX_SAMPLED_ROWS, SAMPLE_SIZES, BoundsRunner, BoundsTrial
from sweeps.experiment.plan import Plan, TrialGroup, by_setting, grouped
from sweeps.experiment.timing import Stopwatch, Work
from sweeps.features.extraction import extract_features
from sweeps.orders.finder import first_step
from sweeps.orders.neighbours import Points, check_points, lattice_seconds, lattices, neighbour_tables
from sweeps.spec.loading import LoadedSpec
from sweeps.spec.model import BoundsSpec
from sweeps.store.trial import Trial
from sweeps.training.learner import StepFacts


class BoundsPlan(Plan[BoundsTrial]):
    version = 1
    tables = ("subsets", "curricula", "sample_bounds")

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        # No learner is taught, so nothing comes later: the bounds are of features that are fitted on all training rows.
        features = loaded.spec.features.model_copy(update={"fit": "all"})
        super().__init__(replace(loaded, spec=loaded.spec.model_copy(update={"features": features})), dataset)
        split = split_rows(dataset, self.spec.data, self.spec.seed)
        self.training_rows, self.source_split = split.train, dataset.in_source(split)
        self.bounds = self._with_defaults(self.spec.bounds)
        check_points(dataset, self.training_rows, self.bounds)
        self.check_features(StepFacts(False, self.n_classes, self.n_classes))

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

    def trials(self) -> list[BoundsTrial]:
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
                    BoundsTrial(digest(config.key, name, own), config, name, "bounds", k)
                    for name, own in own_settings.items()
                ]
        return plan

    def count_rows(self, trial: Trial) -> int:
        size = self.bounds.max_size or self.n_classes
        if trial.order_id != "subsets":
            return self.n_classes if trial.order_id == "curricula" else SAMPLE_SIZES
        if self.n_classes <= subsets.ALL_STORED_UP_TO:
            return subsets.count_small(self.n_classes, size)
        return subsets.count_small(self.n_classes, 2) + 2 * self.bounds.keep * (size - 2)

    def held_bytes(self, setting: int) -> int:
        table = 12 * len(self.training_rows) * self.n_classes * max(self.bounds.k)
        return super().held_bytes(setting) + table + 20 * 2**self.n_classes * (self.n_classes <= MAX_CLASSES)

    def work_of(self, trials: Sequence[BoundsTrial], stopwatch: Stopwatch) -> Iterator[Work]:
        spec = self.bounds
        n_rows = min(len(self.training_rows), spec.max_rows or len(self.training_rows))
        n_blocks = math.ceil(n_rows / spec.block_rows)
        table = stopwatch.neighbour_seconds(n_rows, max(spec.k), spec.metric)
        yield Work("bounds.max_rows", n_blocks, table / n_blocks)
        for trial in trials:
            if trial.order_id == "sample-counts":  # tables of a half of the rows, a quarter, and so on
                yield Work("bounds.max_rows", 1, 4 / 3 * table * (min(n_rows // 2, MAX_SAMPLED_ROWS) / n_rows) ** 2)
            else:
                yield Work("data.classes", 1, lattice_seconds(self.n_classes))

    def prepare(self, pending: Sequence[BoundsTrial], cached_map: CachedMap) -> Iterator[list[TrialGroup]]:
        for settings in self.held_together(pending):
            yield from self._groups([trial for trials in settings.values() for trial in trials], cached_map)

    def _groups(self, pending: Sequence[BoundsTrial], cached_map: CachedMap) -> Iterator[list[TrialGroup]]:
        spec, seed, rows = self.bounds, self.spec.seed, self.training_rows
        points = {}
        for setting in by_setting(pending):
            X, _ = extract_features(self.dataset, self.settings[setting], cached_map).fit_transform(rows, rows[:0])
            all_rows = Points.of(self._key(setting), self.dataset, rows, X, spec.metric)
            points[setting] = all_rows.sample(spec.max_rows, seed)
        found = neighbour_tables(cached_map, list(points.values()), max(spec.k), spec.block_rows)
        tables = dict(zip(points, found, strict=True))
        by_config = grouped(pending, lambda trial: (trial.config.setting_index, trial.k))
        # Large lattices take turns, so that memory does not grow with the grid.
        for keys in [list(by_config)] if self.n_classes <= subsets.ALL_STORED_UP_TO else [[key] for key in by_config]:
            wanted = [(tables[setting], k) for setting, k in keys]
            held = lattices(cached_map, wanted) if self.n_classes <= MAX_CLASSES else [None] * len(wanted)
            yield [
                (BoundsRunner(spec, seed, self.dataset.classes, points[key[0]], *source, lattice), by_config[key])
                for key, source, lattice in zip(keys, wanted, held, strict=True)
            ]
