"""The kind `class-order`: classes arrive step by step, in many orders (Wenzel and Förstner 2009, experiments 2, 3)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from bounds.lattice import MAX_CLASSES
from sweeps.common.identity import digest
from sweeps.data import Dataset, split_rows
from sweeps.errors import InputError
from sweeps.execution.cached_map import Parts
from sweeps.kinds.base import Wave, by_setting
from sweeps.kinds.class_runner import ClassRunner, curriculum_key
from sweeps.kinds.ordered import CurveKind
from sweeps.orders import learner_subsets
from sweeps.orders.class_orders import Recipe, Start, class_orders, plain_start
from sweeps.orders.curricula import Cost, find_curricula
from sweeps.orders.finder import task_sizes
from sweeps.orders.neighbours import check_points, lattices
from sweeps.spec.data import DataSpec
from sweeps.spec.loading import LoadedSpec
from sweeps.store.trial import Config, Trial
from sweeps.training.sequence import Ints


class ClassOrder(CurveKind):
    version = 1
    tables = ("curves", "class_scores", "timings", "curricula", "subset_scores")

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        super().__init__(loaded, dataset)
        spec = self.spec.orders
        self.orders = class_orders(spec, dataset, (self.knn_settings, self.spec.bounds.max_rows))
        self.uses_margins = "first" in spec.within_step
        if self.uses_margins or any(order.recipe.needs_knn for order in self.orders):
            check_points(dataset, self.split.train, self.spec.bounds)
        if spec.exhaustive:
            self._check_subsets("orders.exhaustive")
        if learned := [name for name in spec.curricula if name.endswith("-cv")]:
            self._check_subsets(f"The curriculum {learned[0]}")
        self.held_out = self._held_out(spec.early_stop.holdout) if spec.early_stop else None

    def _check_subsets(self, key: str) -> None:
        n_features = max(extracted.n_features for _, extracted in self.settings)
        learner_subsets.check_subsets(
            key, self.models, len(self.split.train), n_features, self.n_classes, grouped=self.dataset.groups is not None
        )
        if others := dict.fromkeys(model.learner for model in self.models if not learner_subsets.ignores_order(model)):
            self.warnings.append(f"{key} is left out for {', '.join(others)}, whose model depends on the order.")

    def _held_out(self, share: float) -> Ints:
        if batched := [model.name for model in self.models if model.batch_size != 1]:
            raise InputError(
                f"orders.early_stop needs learners that take one row at a time, which {batched[0]} does not."
            )
        train, groups = self.split.train, self.dataset.groups
        training = replace(self.dataset, y=self.dataset.y[train], groups=None if groups is None else groups[train])
        try:
            return split_rows(training, DataSpec(source="training rows", test=share), self.spec.seed).test
        except InputError as error:
            raise InputError(f"orders.early_stop cannot hold out training rows. {error}") from None

    def plan(self) -> list[Trial]:
        spec = self.spec.orders
        steps = (spec.increment, spec.within_step, self.knn_settings if self.uses_margins else None)
        variants = {"shuffled": spec.control, "early-stop": spec.early_stop and spec.early_stop.model_dump()}
        plan = []
        for config in self.configs:
            order_free = learner_subsets.ignores_order(self.models[config.model])
            orders = [order for order in self.orders if order_free or not order.recipe.learns_cost]
            configs = [config, *(_variant(config, name, value) for name, value in variants.items() if value)]
            for each in configs:
                plan += self.trials(each, orders, self.every(each), steps)
            if spec.exhaustive and order_free:
                recipe = Recipe(plain_start(spec, self.n_classes))
                plan.append(Trial(digest(config.key, "all", recipe, spec.increment), config, "all", "all", recipe))
        return plan

    def count_steps(self, trial: Trial) -> int:
        return len(task_sizes(self.n_classes, trial.order.start.size, self.spec.orders.increment))

    def count_rows(self, trial: Trial) -> int:
        return 2**self.n_classes if trial.order_source == "all" else super().count_rows(trial)

    def prepare(self, pending: Sequence[Trial], parts: Parts) -> Iterator[Wave]:
        own: dict[str, Any] = {"orders": self.spec.orders, "k": self.spec.bounds.k[0], "held_out": self.held_out}
        trials = by_setting(pending)
        runners = {setting: ClassRunner(**self.runner_fields(setting), **own) for setting in trials}
        if self.uses_margins:
            self.add_margins(parts, runners)
        for setting, runner in runners.items():
            self._add_curricula(parts, setting, runner, trials[setting])
            exhaustive = [trial.config for trial in trials[setting] if trial.order_source == "all"]
            requests = [learner_subsets.test_request(config.key, runner, config.model) for config in exhaustive]
            for config, errors in zip(exhaustive, learner_subsets.subset_errors(parts, requests), strict=True):
                runner.subset_errors[config.model] = errors
        yield [(runners[setting], trials[setting]) for setting in trials]

    def _add_curricula(self, parts: Parts, setting: int, runner: ClassRunner, trials: Sequence[Trial]) -> None:
        increment = self.spec.orders.increment
        keys = list(dict.fromkeys(curriculum_key(trial) for trial in trials if trial.order.curriculum))
        costs = self._learned_costs(parts, setting, runner, sorted({model for _, model in keys if model is not None}))
        if any(trial.order.needs_knn for trial in trials):
            costs[None] = self._knn_cost(parts, setting, runner)
        if starts := sorted({trial.order.start for trial in trials if trial.order.start.easiest}):
            greedy = [Recipe(Start(start.size), curriculum="greedy") for start in starts]
            [found] = find_curricula(parts, [(costs[None], greedy)], increment)
            runner.easiest = {start: found[recipe].initial for start, recipe in zip(starts, greedy, strict=True)}

        def settled(recipe: Recipe) -> Recipe:
            classes = runner.easiest.get(recipe.start, recipe.start.classes)
            return recipe._replace(start=Start(recipe.start.size, classes))

        wanted = [
            (cost, [settled(recipe) for recipe, owner in keys if owner == model]) for model, cost in costs.items()
        ]
        by_owner = dict(zip(costs, find_curricula(parts, wanted, increment), strict=True))
        runner.curricula = {(recipe, owner): by_owner[owner][settled(recipe)] for recipe, owner in keys}

    def _knn_cost(self, parts: Parts, setting: int, runner: ClassRunner) -> Cost:
        k = self.spec.bounds.k[0]
        points = self.points(setting, runner).sample(self.spec.bounds.max_rows or len(runner.y_train), self.spec.seed)
        [table] = self.neighbours(parts, [points])
        lattice = lattices(parts, [(points, table, k)])[0] if self.n_classes <= MAX_CLASSES else None
        return Cost(digest(points.key, k), lattice=lattice, table=table, k=k)

    def _learned_costs(
        self, parts: Parts, setting: int, runner: ClassRunner, models: Sequence[int]
    ) -> dict[int | None, Cost]:
        keys = [digest(self.setting_keys[setting], self.models[model].key) for model in models]
        groups = self.points(setting, runner).groups
        requests = [
            learner_subsets.cv_request(key, runner, model, groups) for key, model in zip(keys, models, strict=True)
        ]
        errors = learner_subsets.subset_errors(parts, requests)
        return {model: Cost(key, errors=each) for model, key, each in zip(models, keys, errors, strict=True)}


def _variant(config: Config, variant: str, settings: object) -> Config:
    key = digest(config.key, variant, settings)
    return replace(config, name=f"{config.name} ({variant})", key=key, variant=variant, baseline=config.name)
