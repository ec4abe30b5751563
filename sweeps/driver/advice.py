"""From a dataset straight to a recommended class order, in this process."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from bounds.curricula import Curriculum
from bounds.lattice import MAX_CLASSES
from bounds.small import small_subset_errors
from sweeps.analysis.ties import tie_warning
from sweeps.data import load_dataset, split_rows
from sweeps.errors import InputError
from sweeps.execution.cached_map import Parts
from sweeps.execution.serial import SerialBackend
from sweeps.features.extraction import extract_features
from sweeps.kinds.base import describe_features
from sweeps.orders.finder import Finder, first_step, method_name, task_sizes
from sweeps.orders.neighbours import Points, check_points, lattices, neighbour_tables
from sweeps.spec.model import Spec

_PAIRS_SHOWN = 5


@dataclass(frozen=True)
class Advice:
    """The fields are the keys of `sweeps curriculum --json`."""

    order: list[str]
    tasks: list[list[str]]
    total: float
    method: str
    proven: bool
    hardest_order: list[str]
    hardest_tasks: list[list[str]]
    hardest_total: float
    confused_pairs: list[dict[str, Any]]
    class_order: list[int]
    class_order_holds: str
    notes: list[str]
    warnings: list[str]


def advise(spec: Spec, k: int | None, initial_classes: int | None, increment: int | None) -> Advice:
    """The arguments that are given override the spec."""
    settings = spec.features.settings()
    if len(settings) > 1:
        raise InputError(
            "features.grid gives several settings. Rank them with a sweep of the kind bounds, and keep one."
        )
    if k is None and len(spec.bounds.k) > 1:
        raise InputError("bounds.k has several values. Choose one with --k.")
    k, steps = k or spec.bounds.k[0], spec.orders if spec.kind == "class-order" else spec.bounds
    dataset = load_dataset(spec.data)
    classes, increment = dataset.classes, increment or steps.increment
    n_initial = first_step(initial_classes or steps.initial_classes, increment, len(classes), "--initial-classes")
    rows = split_rows(dataset, spec.data, spec.seed).train
    check_points(dataset, rows, spec.bounds.model_copy(update={"k": [k]}))
    extracted = extract_features(dataset, settings[0][1])
    extracted.check(len(rows))

    parts, points = Parts(SerialBackend()), Points.of("", dataset, extracted, rows, spec.bounds, spec.seed)
    [table] = neighbour_tables(parts, [points], k, spec.bounds.block_rows)
    finder = Finder(lattices(parts, [(points, table, k)])[0].lower() if len(classes) <= MAX_CLASSES else None, table, k)
    best, worst = (finder.extreme(n_initial, increment, worst=worst) for worst in (False, True))
    pairs, errors = small_subset_errors(table, k, 2)

    def tasks(curriculum: Curriculum) -> list[list[str]]:
        ends = itertools.accumulate(task_sizes(len(classes), n_initial, increment), initial=0)
        return [[classes[index] for index in curriculum.order[start:end]] for start, end in itertools.pairwise(ends)]

    order = [classes[index] for index in best.order]
    numbers, holds = _as_numbers(order)
    return Advice(
        order=order,
        tasks=tasks(best),
        total=best.total,
        method=method_name(best, worst=False),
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
            f"Features: {describe_features(extracted)}. Change them with --set, as in features.scale=none.",
        ],
        warnings=[*dataset.warnings, *filter(None, [tie_warning(errors, best.total, worst.total)])],
    )


def _as_numbers(order: list[str]) -> tuple[list[int], str]:
    if all(label.isdecimal() and str(int(label)) == label for label in order):
        return [int(label) for label in order], "the labels themselves"
    ranked = sorted(order)
    return [ranked.index(label) for label in order], "positions among the labels sorted as text, from 0"
