"""From a dataset straight to the class order of the lowest kNN bounds, in this process."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bounds.curricula import Curriculum
from bounds.lattice import MAX_CLASSES
from bounds.small import small_subset_errors
from sweeps.analysis.ties import tie_warning
from sweeps.data import load_dataset, split_rows
from sweeps.errors import InputError
from sweeps.execution.cached_map import CachedMap
from sweeps.execution.serial import SerialBackend
from sweeps.features.extraction import extract_features
from sweeps.features.setting import FeatureSetting
from sweeps.orders.finder import Finder, first_step, method_name, task_sizes
from sweeps.orders.neighbours import Points, check_points, lattices, neighbour_tables
from sweeps.orders.schedule import Schedule
from sweeps.spec.kinds import applies
from sweeps.spec.loading import LoadedSpec
from sweeps.spec.model import ResourceSpec

_PAIRS_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class Advice:
    """The fields are the keys of `sweeps curriculum --json`. A search leaves empty what it does not find."""

    order: list[str] | None = None
    tasks: list[list[str]] | None = None
    total: float | None = None
    method: str
    proven: bool = False
    hardest_order: list[str] | None = None
    hardest_tasks: list[list[str]] | None = None
    hardest_total: float | None = None
    confused_pairs: list[dict[str, Any]] = field(default_factory=list)
    class_order: list[int] | None = None
    class_order_holds: str | None = None
    notes: list[str]
    warnings: list[str]
    confirmation: dict[str, Any] | None = None


def advise(loaded: LoadedSpec, k: int | None, initial_classes: int | None, increment: int | None) -> Advice:
    """The arguments that are given override the spec."""
    spec, settings = loaded.spec, loaded.spec.features.settings()
    if len(settings) > 1:
        raise InputError(
            "features.grid gives several settings. Rank them with a sweep of the kind bounds, and keep one."
        )
    if k is None and len(spec.bounds.k) > 1:
        raise InputError("bounds.k has several values. Choose one with --k.")
    k, steps = k or spec.bounds.k[0], spec.orders if applies("orders.increment", spec.kind) else spec.bounds
    if spec.data.source is None:
        raise InputError("An order by kNN bounds needs rows to look at. Set data.source.")
    if spec.orders.tasks or not isinstance(size := increment or steps.increment, int):
        raise InputError("kNN bounds arrange single classes in even steps. For tasks or uneven steps, add --learner.")
    dataset = load_dataset(spec.data, spec.features)
    classes, increment = dataset.classes, size
    n_initial = first_step(initial_classes or steps.initial_classes, increment, len(classes), "--initial-classes")
    rows = split_rows(dataset, spec.data, spec.seed).train
    check_points(dataset, rows, spec.bounds.model_copy(update={"k": [k]}))
    setting = FeatureSetting.of(dataset, settings[0][1], base=loaded.folder)
    setting.check(len(rows))

    cached_map = CachedMap(lambda _resources: SerialBackend(), ResourceSpec())
    X, _ = extract_features(dataset, setting, cached_map).fit_transform(rows, rows[:0])
    points = Points.of("", dataset, rows, X, spec.bounds.metric).sample(spec.bounds.max_rows, spec.seed)
    [table] = neighbour_tables(cached_map, [points], k, spec.bounds.block_rows)
    finder = Finder(lattices(cached_map, [(table, k)])[0] if len(classes) <= MAX_CLASSES else None, table, k)
    [best], [worst] = finder.find("optimal", n_initial, increment), finder.find("worst", n_initial, increment)
    pairs, errors = small_subset_errors(table, k, 2)

    def tasks(curriculum: Curriculum) -> list[list[str]]:
        schedule = Schedule.cut(curriculum.order, task_sizes(len(classes), n_initial, increment))
        return [[classes[index] for index in step] for step in schedule.steps]

    order = [classes[index] for index in best.order]
    numbers, holds = dataset.targets.class_order(order)
    return Advice(
        order=order,
        tasks=tasks(best),
        total=best.total,
        method=method_name("optimal", best),
        proven=best.proven,
        hardest_order=[classes[index] for index in worst.order],
        hardest_tasks=tasks(worst),
        hardest_total=worst.total,
        confused_pairs=[
            {"classes": [classes[index] for index in pairs[at]], "knn_error": float(errors[at])}
            for at in np.argsort(-errors, kind="stable")[:_PAIRS_SHOWN]
            if errors[at] > 0
        ],
        class_order=numbers,
        class_order_holds=holds,
        notes=[
            *dataset.notes,
            f"Bounds are estimated by leave-one-out {k}-NN ({points.metric}) on {len(points.y):,} of "
            f"{len(dataset.y):,} rows in {len(classes)} classes.",
            f"Features: {setting.describe()}. Change them with --set, as in features.scale=none.",
        ],
        warnings=[*dataset.warnings, *filter(None, [tie_warning(errors, best.total, worst.total)])],
    )
