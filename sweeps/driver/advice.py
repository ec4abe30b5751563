"""From a dataset straight to an order that needs no learner, in this process: of classes by kNN bounds, or of rows."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bounds.curricula import Curriculum
from bounds.small import small_subset_errors
from sweeps.analysis.ties import tie_warning
from sweeps.data import load_dataset
from sweeps.driver.planned_orders import without_learners
from sweeps.errors import InputError
from sweeps.orders.finder import first_step, method_name, task_sizes
from sweeps.orders.row_sources import RankedRows
from sweeps.orders.schedule import Schedule
from sweeps.spec.kinds import applies
from sweeps.spec.loading import LoadedSpec
from sweeps.spec.model import OrderSpec, Spec

_PAIRS_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class Advice:
    """The fields are the keys of `sweeps curriculum --json`. A search leaves empty what it does not find."""

    order: list[str] | list[int] | None = None  # of classes, or of the rows' positions in the data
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
    spec = loaded.spec
    if len(spec.features.settings()) > 1:
        raise InputError(
            "features.grid gives several settings. Rank them with a sweep of the kind bounds, and keep one."
        )
    if k is None and len(spec.bounds.k) > 1:
        raise InputError("bounds.k has several values. Choose one with --k.")
    if spec.data.source is None:
        raise InputError("An order by kNN bounds needs rows to look at. Set data.source.")
    k = k or spec.bounds.k[0]
    steps = spec.orders if applies("orders.increment", spec.kind) else spec.bounds
    size = increment or steps.increment
    if spec.orders.tasks or not isinstance(size, int):
        raise InputError("kNN bounds arrange single classes in even steps. For tasks or uneven steps, add --learner.")
    if spec.orders.before or spec.orders.together or spec.has_start:
        raise InputError("An order by kNN bounds cannot obey orders.before, orders.together or start. Add --learner.")
    dataset = load_dataset(spec.data, spec.features)
    classes = dataset.classes
    n_initial = first_step(initial_classes or steps.initial_classes, size, len(classes), "--initial-classes")

    orders = OrderSpec(count=0, curricula=["optimal", "worst"], initial_classes=n_initial, increment=size)
    changes = {
        "kind": "class-order",
        "bounds": spec.bounds.model_copy(update={"k": [k]}),
        "features": spec.features.model_copy(update={"fit": "all"}),
    }
    plan, training = without_learners(replace(loaded, spec=spec.model_copy(update=changes)), orders, dataset)
    best = training.knn_finder.find("optimal", n_initial, size)
    worst = training.knn_finder.find("worst", n_initial, size)
    pairs, errors = small_subset_errors(training.neighbours, k, 2)

    def tasks(curriculum: Curriculum) -> list[list[str]]:
        schedule = Schedule.cut(curriculum.order, task_sizes(len(classes), n_initial, size))
        return [[classes[index] for index in step] for step in schedule.steps]

    n_rows = training.neighbours.class_sizes.sum()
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
            f"Bounds are estimated by leave-one-out {k}-NN ({spec.bounds.metric}) on {n_rows:,} of "
            f"{len(dataset.y):,} rows in {len(classes)} classes.",
            f"Features: {plan.settings[0].describe()}. Change them with --set, as in features.scale=none.",
        ],
        warnings=[*dataset.warnings, *filter(None, [tie_warning(errors, best.total, worst.total)])],
    )


def advise_rows(loaded: LoadedSpec) -> Advice:
    """The herding order of the spec's training rows."""
    spec = loaded.spec
    refuse_timed_rows(spec)
    dataset = load_dataset(spec.data, spec.features)
    plan, training = without_learners(loaded, OrderSpec(count=0, sample_curricula=["herding"]), dataset)
    [herding] = plan.scenario.sources
    assert isinstance(herding, RankedRows)
    rows = training.source_rows[herding.rows(training)]
    notes = [
        *dataset.notes,
        f"Ordered {len(rows):,} of {len(dataset.y):,} rows in {len(dataset.classes)} classes.",
        f"Features: {plan.settings[0].describe()}. Change them with --set, as in features.scale=none.",
    ]
    return Advice(order=rows.tolist(), method="herding", notes=notes, warnings=dataset.warnings)


def refuse_timed_rows(spec: Spec) -> None:
    if spec.data.time is not None:
        raise InputError("These rows come in the order of data.time, so none other is recommended. Remove that key.")
