"""What the kinds that teach one split in many orders share: each learner on each feature setting and each order."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from learners.curves import Workload
from sweeps.common.identity import digest
from sweeps.data import Dataset, split_rows
from sweeps.errors import InputError
from sweeps.execution.cached_map import CachedMap
from sweeps.features.extraction import extract_features
from sweeps.kinds.base import Kind, TrialGroup, grouped, refuse_large_plan
from sweeps.kinds.cost import SECONDS_PER_STORED_ROW, SECONDS_PER_TRIAL, Costing
from sweeps.kinds.order_runner import OrderRunner, OrderTrial
from sweeps.orders.neighbours import Points, check_points, lattice_seconds
from sweeps.orders.schedule import ROW_RULES, Schedule
from sweeps.orders.source import NoOrderError, OrderSource
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.loading import LoadedSpec
from sweeps.store.trial import RERUN, Config
from sweeps.training.pace import Pace, Size
from sweeps.training.probes import Extras
from sweeps.training.scoring import TIMED_STRETCHES


class OrderedKind(Kind[OrderTrial]):
    """A subclass gives `plan`, from `trials` with its sources of orders."""

    has_tasks: ClassVar[bool] = False

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        super().__init__(loaded, dataset)
        spec = self.spec
        if spec.data.test == 0 and not spec.scoring.prequential:
            raise InputError(f"data.test = 0 leaves no rows to score on, which the kind {spec.kind} needs.")
        if len(spec.bounds.k) > 1:
            raise InputError(f"bounds.k takes one value in the kind {spec.kind}.")
        if any(learner.tune for learner in self.learners):
            raise InputError("learners.tune applies to the kind stages only. Use a grid here.")
        self.split = split_rows(dataset, spec.data, spec.seed)
        self.training_rows, self.source_split = self.split.train, dataset.in_source(self.split)
        self.check_features()
        split_key = digest(self.split.train.tolist(), self.split.test.tolist())
        self.setting_keys = [self.data_key(setting, split_key) for setting in range(len(self.settings))]
        self.configs = [
            self.learner_config(position, setting, key)
            for position in range(len(self.learners))
            for setting, key in enumerate(self.setting_keys)
            if not (setting and self.learners[position].capabilities.own_training)  # features are nothing to it
        ]
        if spec.orders.count != "all":
            self.refuse_many(spec.orders.count * max(1, len(spec.orders.initial)))
        self.sorts_steps = bool(ROW_RULES[spec.orders.within_step].margin_sign)

    def refuse_many(self, n_orders: int) -> None:
        orders = self.spec.orders
        n_variants = 1 + bool(orders.control) + bool(orders.early_stop)
        refuse_large_plan(max(1, len(self.configs)) * n_variants * n_orders * orders.repeats)

    def check_sources(self, sources: Sequence[OrderSource]) -> None:
        self.refuse_many(len(sources))
        if not sources and not self.spec.orders.exhaustive:
            raise InputError("orders.count is 0 and no other order is named, so there is nothing to run.")
        if self.sorts_steps or any(source.uses_neighbours or source.plan.easiest_first for source in sources):
            if not len(self.dataset.y):
                raise InputError("Orders by kNN bounds or margins need rows to look at. Set data.source.")
            check_points(self.dataset, self.split.train, self.spec.bounds)

    def trials(self, config: Config, sources: Iterable[OrderSource], *settings: object) -> Iterator[OrderTrial]:
        """`settings` are whatever else affects the rows of all these trials."""
        return self.trials_of(config, itertools.product(sources, range(self.spec.orders.repeats)), *settings)

    def trials_of(
        self, config: Config, runs: Iterable[tuple[OrderSource, int]], *settings: object
    ) -> Iterator[OrderTrial]:
        """A trial for each source and repeat."""
        extras = [key for key in ("task_aware", "prequential") if getattr(self.spec.scoring, key)]
        shared = digest(config.key, (self.every(config), *settings, *extras))
        for source, repeat in runs:
            if source.suits(self.learners[config.learner_index]):
                trial_id = digest(shared, source.identity(), repeat)
                yield OrderTrial(
                    trial_id, config, source.order_id, source.origin, source, start=source.plan.start, repeat=repeat
                )

    def prepare(self, pending: Sequence[OrderTrial], cached_map: CachedMap) -> Iterator[list[TrialGroup]]:
        for turn in self.turns(pending):
            yield [
                group for at, trials in turn.items() for group in self.groups(*self.on_features(at, cached_map), trials)
            ]

    def on_features(self, position: int, cached_map: CachedMap) -> tuple[OrderRunner, TrainingSet]:
        """What runs the trials of a feature setting, and what its orders are found from."""
        spec, dataset, setting = self.spec, self.dataset, self.settings[position]
        train, test, classes = self.split.train, self.split.test, dataset.classes
        extracted = extract_features(dataset, setting, cached_map)
        X_train, X_test = extracted.fit_transform(train, test) if len(train) else (dataset.numbers, dataset.numbers)
        points = Points.of(self.setting_keys[position], dataset, train, X_train, spec.bounds.metric)
        domains, test_domains = (dataset.domains and dataset.domains.take(rows) for rows in (train, test))
        shape, scoring = extracted.image_shape, spec.scoring
        data = Workload(X_train, dataset.y[train], X_test, dataset.y[test], self.n_classes)
        extras = Extras(test_domains, scoring.task_aware, scoring.prequential)
        return (
            OrderRunner(data, classes, self.learners, spec.seed, scoring.every, self.has_tasks, shape, domains, extras),
            TrainingSet(
                points, classes, setting.as_json, spec.seed, spec.bounds, cached_map, shape, spec.resources, domains
            ),
        )

    def groups(self, runner: OrderRunner, training: TrainingSet, trials: Sequence[OrderTrial]) -> list[TrialGroup]:
        """The pending trials of one feature setting, with their orders resolved."""
        schedules: dict[tuple[OrderSource, int], Schedule] = {}
        scheduled = []
        for trial in trials:
            source, learner = trial.source, self.learners[trial.config.learner_index]
            try:
                if (key := (source, trial.config.learner_index if source.per_learner else 0)) not in schedules:
                    schedules[key] = source.resolve(training, learner)
                scheduled.append(
                    replace(trial, schedule=schedules[key], tables=source.tables(training, learner, trial.repeat))
                )
            except NoOrderError as error:
                scheduled.append(replace(trial, error=error))
        if any(schedule.within_step.margin_sign for schedule in schedules.values()):
            runner.margins = training.margins
        return [(runner, scheduled)]

    def every(self, config: Config) -> int | str:
        """What `scoring.every` comes to for this configuration."""
        by_step = self.learners[config.learner_index].batch_size is None or config.variant == "shuffled"
        return "step" if by_step else self.spec.scoring.every

    def count_scores(self, trial: OrderTrial) -> int:
        every, n_rows, n_steps = self.every(trial.config), len(self.split.train), len(trial.source.plan.sizes)
        if isinstance(every, str) or trial.order_source == RERUN:
            return n_steps
        gap = max(every, self.learners[trial.config.learner_index].batch_size or 1)
        return min(n_rows, math.ceil(n_rows / gap) + n_steps - 1)

    def count_rows(self, trial: OrderTrial) -> int:
        n_scores = self.count_scores(trial)
        return n_scores + min(n_scores, TIMED_STRETCHES) + len(trial.source.plan.sizes) * self.n_classes

    def held_bytes(self, setting: int) -> int:
        n_train, n_test, width = len(self.split.train), len(self.split.test), self.settings[setting].n_features
        is_dense = self.spec.scoring.every != "step" and any(each.capabilities.compiled for each in self.learners)
        gram = n_train * n_test * (is_dense and Workload.keeps_gram(n_train, n_test))
        return 8 * ((n_train + 2 * n_test) * width + gram)

    def pace(self, costing: Costing, config: Config, n_steps: int) -> Pace:
        learner, every = self.learners[config.learner_index], self.spec.scoring.every
        gap = None if isinstance(every, str) or not learner.batch_size else max(every, learner.batch_size)
        width = self.settings[config.setting_index].n_features
        size = Size(len(self.split.train), len(self.split.test), width, n_steps, gap)
        return costing.pace(config.learner_index, config.setting_index, size)

    def add_cost(self, costing: Costing, setting: int, trials: Sequence[OrderTrial]) -> None:
        cost, bounds = costing.cost, self.spec.bounds
        cost.add("features.pca", costing.fitting_seconds(setting, len(self.dataset.y)))
        for first, *others in grouped(trials, lambda trial: (trial.config.key, trial.order_source == RERUN)).values():
            config, n_steps = first.config, len(first.source.plan.sizes)
            pace = self.pace(costing, config, n_steps)
            learning = SECONDS_PER_TRIAL + pace.by_step * ((n_steps + 1) / 2 if config.variant == "shuffled" else 1)
            scoring = (self.count_scores(first) - n_steps) * pace.per_score
            seconds = learning + scoring + SECONDS_PER_STORED_ROW * self.count_rows(first)
            cost.of_trial.setdefault(config.key, seconds)
            key = "orders.count" if others else "features.pca"
            cost.add("scoring.every" if scoring > learning else key, seconds, 1 + len(others))
        finds_orders = any(trial.source.uses_neighbours or trial.source.plan.easiest_first for trial in trials)
        if finds_orders or self.sorts_steps:
            n_rows = min(len(self.split.train), bounds.max_rows or len(self.split.train))
            seconds = costing.neighbour_seconds(setting, n_rows, bounds.k[0], bounds.metric)
            cost.add("bounds.max_rows", seconds / (n_blocks := -(-n_rows // bounds.block_rows)), n_blocks)
            cost.add("data.classes", lattice_seconds(self.n_classes) * (finds_orders and self.has_tasks))

    def describe(self, plan: Sequence[OrderTrial]) -> list[str]:
        n_train, n_test = len(self.split.train), len(self.split.test)
        lines = [f"Split: {n_train:,} training rows, {n_test:,} test rows"] if n_train else []
        for position, learner in enumerate(self.learners):
            if learner.capabilities.refitted:
                fits = sum(self.count_scores(trial) for trial in plan if trial.config.learner_index == position)
                lines.append(f"{learner.name} has no partial_fit, so it is refitted at each score: {fits:,} fits")
            elif learner.batch_size is None and self.spec.scoring.every != "step":
                lines.append(f"{learner.name} learns a whole step at once, so it is scored at the ends of steps only")
        return lines
