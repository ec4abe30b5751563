"""The kind `class-order`: classes arrive step by step, in many orders (Wenzel and Förstner 2009, experiments 2, 3)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from learners.subsets import subset_seconds, subset_test_errors
from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import digest
from sweeps.data import Dataset, split_rows
from sweeps.errors import InputError
from sweeps.kinds.base import TrialGroup
from sweeps.kinds.cost import Costing
from sweeps.kinds.order_runner import OrderRunner, OrderTrial
from sweeps.kinds.runner import Runner
from sweeps.kinds.stepped import SteppedKind
from sweeps.orders.class_orders import class_orders, usual_plan
from sweeps.orders.curricula import CvCurriculum
from sweeps.orders.learner_subsets import check_subsets, subset_errors
from sweeps.orders.source import FixedOrder, OrderSource
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.data import DataSpec
from sweeps.spec.loading import LoadedSpec
from sweeps.store.trial import Config, Rows, Trial


class ClassOrder(SteppedKind):
    version = 1
    tables = (*SteppedKind.tables, "task_scores", "curricula", "subset_scores")
    has_tasks = True

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        super().__init__(loaded, dataset)
        spec, self.step_plan = self.spec.orders, usual_plan(self.spec, dataset)
        self.tasks = [[dataset.classes[index] for index in task] for task in self.step_plan.tasks]
        self._check_own_training()
        if spec.exhaustive and not self.step_plan.increment:
            raise InputError('orders.exhaustive needs later steps of one size, and no fixed tasks. Use count = "all".')
        if spec.exhaustive:
            self._check_subsets("orders.exhaustive")
        if learned := [source.name for source in self.sources if isinstance(source, CvCurriculum)]:
            self._check_subsets(f"The curriculum {learned[0]}")
        if self.spec.scoring.task_aware and 1 in self.step_plan.schedule(range(self.step_plan.n_items)).sizes:
            self.warnings.append("scoring.task_aware: a task of one class is always answered rightly.")
        self.early_stop = (spec.early_stop, self._held_out(spec.early_stop.holdout)) if spec.early_stop else None

    def list_sources(self) -> list[OrderSource]:
        return class_orders(self.spec, self.dataset)

    def _check_own_training(self) -> None:
        own = [learner.name for learner in self.learners if learner.capabilities.own_training]
        orders = self.spec.orders
        needing_rows = {
            "orders.control": orders.control,
            "orders.early_stop": orders.early_stop,
            "orders.within_step": orders.within_step != "mixed",
            "scoring.task_aware": self.spec.scoring.task_aware,
        }
        if own and (key := next((key for key, is_set in needing_rows.items() if is_set), None)):
            raise InputError(f"{key} does not apply to {own[0]}, which trains and scores in a function of its own.")
        if 0 < len(own) < len(self.learners):
            self.warnings.append(f"{own[0]} scores on its own test rows. It compares fairly only if they are the same.")

    def _check_subsets(self, key: str) -> None:
        n_uses = self.spec.orders.exhaustive + any(isinstance(source, CvCurriculum) for source in self.sources)
        check_subsets(key, self.learners, self.n_classes, n_uses * sum(map(self._subset_seconds, self.configs)))
        if others := dict.fromkeys(learner.family for learner in self.learners if not learner.ignores_order):
            self.warnings.append(f"{key} is left out for {', '.join(others)}, whose model depends on the order.")

    def _subset_seconds(self, config: Config) -> float:
        """Of one subset of the classes."""
        learner, width = self.learners[config.learner_index], self.settings[config.setting_index].n_features
        shape, has_groups = (len(self.split.train), width, self.n_classes), self.dataset.groups is not None
        return subset_seconds(learner.blueprint, *shape, grouped=has_groups) if learner.ignores_order else 0.0

    def add_cost(self, costing: Costing, setting: int, trials: Sequence[OrderTrial]) -> None:
        super().add_cost(costing, setting, [trial for trial in trials if trial.order_source != "all"])
        needs = {(trial.config, "orders.exhaustive") for trial in trials if trial.order_source == "all"}
        for config, source in ((trial.config, trial.source) for trial in trials if not trial.config.variant):
            if isinstance(source, CvCurriculum) or (source in self.searched and self.is_exact(config, source)):
                needs.add((config, "orders.curricula"))
        for config, key in needs:
            costing.cost.add(key, self._subset_seconds(config), 2**self.n_classes)

    def _held_out(self, share: float) -> Ints:
        if batched := [learner.name for learner in self.learners if learner.batch_size != 1]:
            raise InputError(
                f"orders.early_stop needs learners that take one row at a time, which {batched[0]} does not."
            )
        train, groups = self.split.train, self.dataset.groups
        training = replace(
            self.dataset, y=self.dataset.y[train], groups=None if groups is None else groups[train], has_own_test=False
        )
        try:
            return split_rows(training, DataSpec(source="training rows", test=share), self.spec.seed).test
        except InputError as error:
            raise InputError(f"orders.early_stop cannot hold out training rows. {error}") from None

    @property
    def variants(self) -> dict[str, object]:
        early_stop = self.spec.orders.early_stop
        return super().variants | {"early-stop": early_stop and early_stop.model_dump()}

    @property
    def layout(self) -> object:
        return self.step_plan.layout

    def config_trials(self, config: Config) -> Iterator[OrderTrial]:
        yield from super().config_trials(config)
        if self.spec.orders.exhaustive and self.learners[config.learner_index].ignores_order:
            trial_id = digest(config.key, "all", self.step_plan.identity()[0], self.step_plan.increment)
            yield OrderTrial(trial_id, config, "all", "all", FixedOrder("all", self.step_plan, ()))

    def count_rows(self, trial: OrderTrial) -> int:
        return 2**self.n_classes if trial.order_source == "all" else super().count_rows(trial)

    def groups(self, runner: OrderRunner, training: TrainingSet, trials: Sequence[OrderTrial]) -> list[TrialGroup]:
        runner.early_stop, data = self.early_stop, runner.data
        groups = super().groups(runner, training, [trial for trial in trials if trial.order_source != "all"])
        for trial in (trial for trial in trials if trial.order_source == "all"):
            learner = self.learners[trial.config.learner_index]
            arrays = data.X_train, data.y_train, data.X_test, data.y_test
            on_test_rows = partial(subset_test_errors, learner.blueprint, *arrays, self.n_classes)
            key = digest("test errors", trial.config.key)
            errors = subset_errors(training.cached_map, key, on_test_rows, learner, training.points)
            groups.append((_AllOrdersRunner(errors, self.step_plan.sizes), [trial]))
        return groups


@dataclass(eq=False)
class _AllOrdersRunner(Runner):
    """Stands for all orders of an order-free learner, by its error on every subset of the classes."""

    errors: Floats
    sizes: tuple[int, ...]

    def run(self, trial: Trial) -> Rows:
        masks = np.arange(len(self.errors))
        n_classes = np.bitwise_count(masks).astype(np.int32)
        # Over all orders, every subset of a step's size is equally likely to be the one taught by then.
        mean_error = np.mean([self.errors[n_classes == size].mean() for size in np.cumsum(self.sizes)])
        return Rows(
            {"task_sizes": self.sizes, "final_error": self.errors[-1], "avg_incremental_accuracy": 1 - mean_error},
            {"subset_scores": {"bitmask": masks, "n_classes": n_classes, "error": self.errors}},
        )


KIND = ClassOrder
