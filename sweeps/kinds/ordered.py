"""Planning that both order kinds share: one split, and each learner on each feature setting."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from bounds.table import NeighbourTable, margins
from sweeps.common.identity import digest
from sweeps.data import Dataset, split_rows
from sweeps.errors import InputError
from sweeps.execution.cached_map import Parts
from sweeps.kinds.base import Kind, refuse_large_plan
from sweeps.kinds.order_runner import CurveRunner
from sweeps.orders.neighbours import Points, neighbour_tables
from sweeps.spec.loading import LoadedSpec
from sweeps.store.trial import Config, Trial
from sweeps.training.learner import unset_seeds
from sweeps.training.scoring import TIMED_STRETCHES


class Order(NamedTuple):
    id: str
    source: str
    recipe: Any  # becomes `Trial.order`
    identity: object  # JSON values: all that decides the sequence
    start: int | None = None


class CurveKind(Kind):
    analysis = "sweeps.analysis.orders:analyse"

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        super().__init__(loaded, dataset)
        spec = self.spec
        if spec.data.test == 0:
            raise InputError(f"data.test = 0 leaves no rows to score on, which the kind {spec.kind} needs.")
        if len(spec.bounds.k) > 1:
            raise InputError(f"bounds.k takes one value in the kind {spec.kind}.")
        if any(model.tune for model in self.models):
            raise InputError("learners.tune applies to the kind stages only. Use a grid here.")
        self.split = split_rows(dataset, spec.data, spec.seed)
        self.training_rows = self.split.train
        self.knn_settings = (spec.bounds.k[0], spec.bounds.metric)
        self.check_features()
        split_key = digest(self.split.train.tolist(), self.split.test.tolist())
        self.setting_keys = [self.data_key(setting, split_key) for setting in range(len(self.settings))]
        self.configs = [
            self.config(model.name, setting, digest(key, model.key), model.learner, model.params, position)
            for position, model in enumerate(self.models)
            for setting, key in enumerate(self.setting_keys)
        ]
        refuse_large_plan(
            len(self.configs) * spec.orders.count * spec.orders.repeats * max(1, len(spec.orders.initial))
        )
        for model in self.models:
            if spec.orders.repeats > 1 and not model.replay and not unset_seeds(model.prototype):
                self.warnings.append(f"{model.name} has no seed left to vary, so its repeats will be equal.")

    def trials(self, config: Config, orders: Iterable[Order], *settings: object) -> list[Trial]:
        """`settings` are whatever else affects the rows of all these trials."""
        shared = digest(config.key, settings)
        return [
            Trial(
                digest(shared, order.identity, repeat),
                config,
                order.id,
                order.source,
                order.recipe,
                order.start,
                repeat,
            )
            for order in orders
            for repeat in range(self.spec.orders.repeats)
        ]

    def every(self, config: Config) -> int | str:
        """What `scoring.every` comes to for this configuration."""
        by_step = self.models[config.model].batch_size is None or config.variant == "shuffled"
        return "step" if by_step else self.spec.scoring.every

    def count_steps(self, trial: Trial) -> int:
        return 1

    def count_scores(self, trial: Trial) -> int:
        every, n_rows, n_steps = self.every(trial.config), len(self.split.train), self.count_steps(trial)
        if isinstance(every, str):
            return n_steps
        gap = max(every, self.models[trial.config.model].batch_size or 1)
        return min(n_rows, math.ceil(n_rows / gap) + n_steps - 1)

    def count_rows(self, trial: Trial) -> int:
        n_scores = self.count_scores(trial)
        return n_scores + min(n_scores, TIMED_STRETCHES) + self.count_steps(trial) * self.n_classes

    def describe(self, plan: Sequence[Trial]) -> list[str]:
        lines = [f"Split: {len(self.split.train):,} training rows, {len(self.split.test):,} test rows"]
        for position, model in enumerate(self.models):
            if model.way == "refit":
                fits = sum(self.count_scores(trial) for trial in plan if trial.config.model == position)
                lines.append(f"{model.name} has no partial_fit, so it is refitted at each score: {fits:,} fits")
            elif model.batch_size is None and self.spec.scoring.every != "step":
                lines.append(f"{model.name} learns a whole step at once, so it is scored at the ends of steps only")
        return lines

    def runner_fields(self, setting: int) -> dict[str, Any]:
        """The arguments of a `CurveRunner`."""
        train, test = self.split.train, self.split.test
        X_train, X_test = self.settings[setting][1].fit_transform(train, test)
        return {
            "X_train": X_train,
            "y_train": self.dataset.y[train],
            "X_test": X_test,
            "y_test": self.dataset.y[test],
            "classes": self.dataset.classes,
            "models": self.models,
            "seed": self.spec.seed,
            "every": self.spec.scoring.every,
        }

    def points(self, setting: int, runner: CurveRunner) -> Points:
        groups = None if self.dataset.groups is None else self.dataset.groups[self.split.train]
        metric = self.spec.bounds.metric
        return Points(
            digest(self.setting_keys[setting], metric), runner.X_train, runner.y_train, groups, self.n_classes, metric
        )

    def neighbours(self, parts: Parts, points: Sequence[Points]) -> list[NeighbourTable]:
        return neighbour_tables(parts, points, self.spec.bounds.k[0], self.spec.bounds.block_rows)

    def add_margins(self, parts: Parts, runners: Mapping[int, CurveRunner]) -> None:
        tables = self.neighbours(parts, [self.points(setting, runner) for setting, runner in runners.items()])
        for runner, table in zip(runners.values(), tables, strict=True):
            runner.margins = margins(table, self.spec.bounds.k[0])


def refuse_repeats(values: Sequence[object], key: str) -> None:
    for position, value in enumerate(values):
        if value in values[:position]:
            raise InputError(f"{key}: entry {position} is the same as entry {values.index(value)}, counting from 0.")
