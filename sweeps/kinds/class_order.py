"""The kind `class-order`: classes arrive step by step, in many orders (Wenzel and Förstner 2009, experiments 2, 3)."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from learners.subsets import subset_test_errors
from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import digest
from sweeps.common.wording import counted
from sweeps.data import Dataset, split_rows
from sweeps.errors import InputError
from sweeps.kinds.base import TrialGroup
from sweeps.kinds.order_runner import OrderRunner, OrderTrial
from sweeps.kinds.ordered import OrderedKind
from sweeps.kinds.runner import Runner
from sweeps.orders.class_orders import class_orders, usual_plan
from sweeps.orders.curricula import CvCurriculum
from sweeps.orders.learner_subsets import check_subsets, subset_errors
from sweeps.orders.search.confirmation import confirming
from sweeps.orders.search.runs import check_search
from sweeps.orders.search.source import SearchedOrder, is_exact
from sweeps.orders.source import FixedOrder
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.data import DataSpec
from sweeps.spec.loading import LoadedSpec
from sweeps.store.trial import CONFIRMATION, Config, Rows, Trial


class ClassOrder(OrderedKind):
    version = 1
    tables = ("curves", "class_scores", "timings", "curricula", "subset_scores", "search", "search_model")
    has_tasks = True

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        super().__init__(loaded, dataset)
        spec = self.spec.orders
        self.step_plan, self.sources = usual_plan(self.spec, self.n_classes), class_orders(self.spec, dataset)
        self.check_sources(self.sources)
        if spec.exhaustive:
            self._check_subsets("orders.exhaustive")
        if learned := [source.name for source in self.sources if isinstance(source, CvCurriculum)]:
            self._check_subsets(f"The curriculum {learned[0]}")
        self.searched = [source for source in self.sources if isinstance(source, SearchedOrder)]
        if self.searched:
            check_search(dataset, self.split.train, self.spec.seed)
        elif self.spec.search.model_dump(exclude_defaults=True):
            self.warnings.append('[search] has no effect, since orders.curricula does not name "searched".')
        self.early_stop = (spec.early_stop, self._held_out(spec.early_stop.holdout)) if spec.early_stop else None

    def _check_subsets(self, key: str) -> None:
        shape = len(self.split.train), max(setting.n_features for setting in self.settings), self.n_classes
        check_subsets(key, self.learners, *shape, grouped=self.dataset.groups is not None)
        if others := dict.fromkeys(learner.family for learner in self.learners if not learner.ignores_order):
            self.warnings.append(f"{key} is left out for {', '.join(others)}, whose model depends on the order.")

    def _held_out(self, share: float) -> Ints:
        if batched := [learner.name for learner in self.learners if learner.batch_size != 1]:
            raise InputError(
                f"orders.early_stop needs learners that take one row at a time, which {batched[0]} does not."
            )
        train, groups = self.split.train, self.dataset.groups
        training = replace(self.dataset, y=self.dataset.y[train], groups=None if groups is None else groups[train])
        try:
            return split_rows(training, DataSpec(source="training rows", test=share), self.spec.seed).test
        except InputError as error:
            raise InputError(f"orders.early_stop cannot hold out training rows. {error}") from None

    def plan(self) -> list[OrderTrial]:
        spec = self.spec.orders
        steps = (spec.increment, spec.within_step, self.spec.bounds.neighbour_rule if self.sorts_steps else None)
        variants = {"shuffled": spec.control, "early-stop": spec.early_stop and spec.early_stop.model_dump()}
        plan: list[OrderTrial] = []
        for config in self.configs:
            for each in (config, *(_variant(config, name, value) for name, value in variants.items() if value)):
                plan += self.trials(each, self.sources, steps)
            plan += self.trials_of(config, confirming(self.searched, spec.repeats), steps)
            if spec.exhaustive and self.learners[config.learner_index].ignores_order:
                trial_id = digest(config.key, "all", self.step_plan.identity()[0], spec.increment)
                plan.append(OrderTrial(trial_id, config, "all", "all", FixedOrder("all", self.step_plan, ())))
        return plan

    def count_rows(self, trial: OrderTrial) -> int:
        return 2**self.n_classes if trial.order_source == "all" else super().count_rows(trial)

    def describe(self, plan: Sequence[OrderTrial]) -> list[str]:
        lines, grouped = super().describe(plan), self.dataset.groups is not None
        n_runs = n_exact = 0
        for config, _ in itertools.product(self.configs, self.searched):
            shape = len(self.split.train), self.settings[config.setting_index].n_features, self.n_classes
            exact = is_exact(self.learners[config.learner_index], *shape, grouped=grouped)
            n_exact, n_runs = n_exact + exact, n_runs + (not exact) * self.spec.search.budget
        if n_runs:
            lines.append(
                f"Search: at most {n_runs:,} training runs besides the trials, each on 3/4 of the training rows"
            )
        if n_exact:
            lines.append(f"Search: exact for {counted(n_exact, 'order')} of order-free learners")
        if self.searched:
            lines.append(f"Confirmation: {sum(trial.order_source == CONFIRMATION for trial in plan):,} of the trials")
        return lines

    def groups(self, runner: OrderRunner, training: TrainingSet, trials: Sequence[OrderTrial]) -> list[TrialGroup]:
        runner.early_stop, data = self.early_stop, runner.data
        groups = super().groups(runner, training, [trial for trial in trials if trial.order_source != "all"])
        for trial in (trial for trial in trials if trial.order_source == "all"):
            learner = self.learners[trial.config.learner_index]
            arrays = data.X_train, data.y_train, data.X_test, data.y_test
            on_test_rows = partial(subset_test_errors, learner.prototype, *arrays, self.n_classes)
            key = digest("test errors", trial.config.key)
            errors = subset_errors(training.cached_map, key, on_test_rows, learner, training.points)
            groups.append((_AllOrdersRunner(errors, self.step_plan.sizes), [trial]))
        return groups


def _variant(config: Config, variant: str, settings: object) -> Config:
    key = digest(config.key, variant, settings)
    return replace(config, name=f"{config.name} ({variant})", key=key, variant=variant, baseline=config.name)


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
