"""What a sweep of orders refuses or warns of before any work. Each check passes where the spec lacks its keys."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.common.measures import ACCURACY, MACRO_F1
from sweeps.data import Dataset, Split, split_rows
from sweeps.data.table import some
from sweeps.errors import InputError, refuse_repeats
from sweeps.orders.neighbours import check_points
from sweeps.orders.source import OrderSource, StepPlan
from sweeps.selection.searched_orders import SearchedOrder
from sweeps.spec.data import DataSpec
from sweeps.spec.model import Spec
from sweeps.training.learner import Learner


def check_spec(spec: Spec, learners: Sequence[Learner]) -> None:
    if spec.data.test == 0 and learners and not spec.scoring.prequential:
        raise InputError(f"data.test = 0 leaves no rows to score on, which the kind {spec.kind} needs.")
    if len(spec.bounds.k) > 1:
        raise InputError(f"bounds.k takes one value in the kind {spec.kind}.")
    if spec.scoring.prequential and any(learner.tuning for learner in learners):
        raise InputError(
            "tune chooses on training rows, and scoring.prequential would then report on those same rows. "
            "Tune in a sweep without it, on earlier rows, and give the choice in params."
        )
    if spec.scoring.prequential and spec.scoring.measure == MACRO_F1.name:
        raise InputError(
            'scoring.prequential counts errors, which give no macro F1. Use measure = "balanced-accuracy".'
        )
    if spec.orders.exhaustive and spec.scoring.measure not in (None, ACCURACY.name):
        raise InputError('orders.exhaustive ranks orders by their accuracy. Remove scoring.measure, or use "searched".')


def check_sources(spec: Spec, dataset: Dataset, rows: Ints, sources: Sequence[OrderSource]) -> None:
    if not sources and not spec.orders.exhaustive:
        raise InputError("orders.count is 0 and no other order is named, so there is nothing to run.")
    if any(source.uses_neighbours or source.plan.uses_neighbours for source in sources):
        if not len(dataset.y):
            raise InputError("Orders by kNN bounds or margins need rows to look at. Set data.source.")
        check_points(dataset, rows, spec.bounds)


def check_search(spec: Spec, dataset: Dataset, rows: Ints, sources: Sequence[OrderSource]) -> Iterator[str]:
    """Yields warnings."""
    searched = [source for source in sources if isinstance(source, SearchedOrder)]
    if spec.search.objective == "deployed" and not (
        spec.orders.initial and all(len(each.plan.sizes) > 1 for each in searched)
    ):
        raise InputError(
            'search.objective = "deployed" needs classes that are live already, in orders.initial or start, '
            "and later ones."
        )
    if searched:
        searched[0].check(dataset, rows, spec.seed)
    elif spec.search.model_dump(exclude_defaults=True):
        yield '[search] has no effect, since no curriculum is "searched".'
    if searched and spec.orders.max_runs and "budget" in spec.search.model_dump(exclude_defaults=True):
        yield "search.budget has no effect, since orders.max_runs sets the search's runs."


def check_own_training(spec: Spec, learners: Sequence[Learner]) -> Iterator[str]:
    """Yields warnings."""
    own = [learner.name for learner in learners if learner.has_own_data]
    needing_rows = {
        "orders.control": spec.orders.control,
        "orders.early_stop": spec.orders.early_stop,
        "orders.within_step": spec.orders.within_step != "mixed",
        "scoring.task_aware": spec.scoring.task_aware,
        "scoring.measure": spec.scoring.measure and spec.kind == "domain-order",
    }
    for key, is_set in needing_rows.items():
        if own and is_set:
            raise InputError(f"{key} does not apply to {own[0]}, which trains and scores in a function of its own.")
    for key in ("better", "target"):
        if getattr(spec.scoring, key) and len(own) < len(learners):
            other = next(learner.name for learner in learners if not learner.has_own_data)
            raise InputError(
                f"scoring.{key} is for the scores of a function in run or step, and {other} has accuracies."
            )
    refuse_repeats(spec.scoring.target, "scoring.target")
    if 0 < len(own) < len(learners):
        yield f"{own[0]} scores on its own test rows. It compares fairly only if they are the same."


def unscored_classes(spec: Spec, dataset: Dataset, split: Split, plan: StepPlan) -> list[str]:
    """A warning, if the test rows came apart from the training rows and lack some classes."""
    names = [dataset.classes[index] for index in np.setdiff1d(dataset.y[split.train], dataset.y[split.test])]
    if not (names and dataset.has_own_test):
        return []
    if spec.orders.exhaustive and len(names) >= plan.sizes[0]:
        raise InputError(
            f"orders.exhaustive needs test rows in every first step, and there are none of {some(names)}. "
            "Keep the other classes alone with data.classes, or use random orders."
        )
    return [f"There are no test rows of {some(names)}. Such a class is taught, and is not scored."]


def step_warnings(spec: Spec, sources: Sequence[OrderSource]) -> Iterator[str]:
    """For orders that have steps."""
    if not sources:
        return
    plan, count = sources[0].plan, spec.orders.count
    may_be_few = (plan.constraints or not plan.increment) and not spec.orders.max_runs
    if may_be_few and count != "all" and (n_orders := plan.space(plan.first or ()).count) <= count:
        yield f'There are only {n_orders:,} orders. orders.count = "all" runs each once.'
    if spec.scoring.task_aware and 1 in plan.schedule(range(plan.n_items)).sizes:
        yield "scoring.task_aware: a task of one class is always classified correctly."


def held_out_for_early_stop(spec: Spec, learners: Sequence[Learner], dataset: Dataset, train: Ints) -> Ints:
    """Positions among the training rows."""
    assert spec.orders.early_stop is not None
    for learner in learners:
        if learner.batch_size != 1:
            raise InputError(
                f"orders.early_stop needs learners that take one row at a time, which {learner.name} does not."
            )
    groups = None if dataset.inseparable is None else dataset.inseparable[train]
    training = replace(dataset, y=dataset.y[train], groups=groups, has_own_test=False)
    training.originals = None  # the groups hold them
    try:
        return split_rows(
            training, DataSpec(source="training rows", test=spec.orders.early_stop.holdout), spec.seed
        ).test
    except InputError as error:
        raise InputError(f"orders.early_stop cannot hold out training rows. {error}") from None
