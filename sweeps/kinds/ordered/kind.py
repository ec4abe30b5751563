"""Plans each learner on each feature setting and each order, and finds the orders before their trials run."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from learners.curves import Workload
from sweeps.common.identity import digest
from sweeps.data import Dataset, split_rows
from sweeps.errors import InputError
from sweeps.execution.cached_map import CachedMap
from sweeps.features.extracted import can_stay_compact
from sweeps.features.extraction import extract_features
from sweeps.kinds.base import Kind, TrialGroup, grouped, refuse_large_plan
from sweeps.kinds.ordered import checks
from sweeps.kinds.ordered.amounts import Amounts
from sweeps.kinds.ordered.exhaustive import ExhaustiveRunner, ExhaustiveTrial
from sweeps.kinds.ordered.scoring import OnAllRows
from sweeps.kinds.ordered.trials import CONTROL, EARLY_STOP, EarlyStop, OrderRunner, OrderTrial
from sweeps.kinds.ordered.tuned import TunedLearners
from sweeps.kinds.timing import Stopwatch, Work
from sweeps.orders.curricula import CvCurriculum
from sweeps.orders.learner_subsets import check_subsets
from sweeps.orders.schedule import Schedule
from sweeps.orders.search.confirmation import confirming
from sweeps.orders.search.held_out import check_search
from sweeps.orders.search.source import SearchedOrder
from sweeps.orders.source import OrderSource, Rerun, StepPlan
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.loading import LoadedSpec
from sweeps.spec.model import Spec
from sweeps.store.trial import ENUMERATED, Config, NoChoiceError, Rows
from sweeps.training import Learner, TrainingData
from sweeps.training.learner import StepFacts
from sweeps.training.runs import NO_DATA
from sweeps.training.teaching.own_training import ByOwnFunction

AnyTrial = OrderTrial | ExhaustiveTrial
_RERUNS_WITHOUT_CHANCE = 2  # enough to put on record that nothing changes


@dataclass(frozen=True)
class Parts:
    """What one ordered kind is put together from. Calling it makes the kind for a spec."""

    sources: Callable[[Spec, Dataset], list[OrderSource]]
    usual_plan: Callable[[Spec, Dataset], StepPlan]  # the steps of a random order
    scoring: type[OnAllRows]
    source_tables: tuple[str, ...]  # in which its sources say how they found their orders
    version: int  # raise it when a change alters the rows, so that stored trials run again

    @property
    def tables(self) -> tuple[str, ...]:
        return *self.scoring.tables, *self.source_tables

    def __call__(self, loaded: LoadedSpec, dataset: Dataset) -> "OrderedKind":
        return OrderedKind(self, loaded, dataset)


class OrderedKind(Kind[AnyTrial]):
    def __init__(self, parts: Parts, loaded: LoadedSpec, dataset: Dataset) -> None:
        super().__init__(loaded, dataset)
        spec = self.spec
        self.version = parts.version
        self.tables = parts.tables
        checks.check_spec(spec, self.learners)
        self.split = split_rows(dataset, spec.data, spec.seed)
        self.training_rows = self.split.train
        self.source_split = dataset.in_source(self.split)
        self.n_copied_test_rows = dataset.count_copied(self.split)
        self.usual_plan = parts.usual_plan(spec, dataset)
        split_key = digest(self.split.train.tolist(), self.split.test.tolist())
        self.scoring = parts.scoring(dataset, self.split, spec)
        self._setting_keys = [
            self.data_key(setting, split_key, *self.scoring.revisions) for setting in range(len(self.settings))
        ]
        self.configs = list(self._configs())

        if spec.orders.count != "all":  # before so many sources are made
            self._refuse_many(spec.orders.count * max(1, len(spec.orders.initial)))
        self.sources = parts.sources(spec, dataset)
        self._refuse_many(len(self.sources))
        self.check_features(self._step_facts(has_steps=parts.scoring.has_steps))
        checks.check_sources(spec, dataset, self.split.train, self.sources)
        self.searched = [source for source in self.sources if isinstance(source, SearchedOrder)]
        self.warnings += checks.unscored_classes(spec, dataset, self.split, self.usual_plan)
        self._amounts = Amounts(self, is_stream=not self.scoring.has_steps)
        if self.scoring.has_steps:
            self.warnings += checks.step_warnings(spec, self.sources)
        else:
            checks.check_stream(spec, self.possible_learners, len(self.split.train))
        self._check_search()
        self.warnings += checks.check_own_training(spec, self.learners)
        self._check_subsets()
        if spec.orders.tasks:
            self.tasks = [[dataset.classes[index] for index in task] for task in self.usual_plan.tasks]
        self._tuned = TunedLearners(self)
        self._early_stop = None
        if spec.orders.early_stop:
            held_out = checks.held_out_for_early_stop(spec, self.possible_learners, dataset, self.split.train)
            self._early_stop = EarlyStop(spec.orders.early_stop.patience, held_out)

    def plan(self) -> list[AnyTrial]:
        orders = self.spec.orders
        trials: list[AnyTrial] = []
        for config in self.configs:
            own: list[AnyTrial] = list(self._trials(config, itertools.product(self.sources, range(orders.repeats))))
            own += self._trials(config, confirming(self.searched, orders.repeats))
            if orders.exhaustive and self.learners[config.learner_index].ignores_order:
                own.append(ExhaustiveTrial.of(config, self._plans_of_starts))
            trials += self._tuned.with_table_holder(own)
            for variant in self._variants(config):
                trials += self._trials(variant, itertools.product(self.sources, range(orders.repeats)))
        return trials

    def reruns(self) -> list[AnyTrial]:
        """The first orders of each start once more, each under a seed of its own, and with its steps shuffled anew."""
        base = [source for source in self.sources if source.origin in ("random", ENUMERATED)] or self.sources
        runs = []
        for sources in grouped(base, lambda source: source.plan.start).values():
            if len(sources) > 1:
                for number, source in enumerate(sources[: self.spec.orders.reruns], 1):
                    shuffle = -number if self.scoring.has_steps else None  # an order of rows is its shuffle
                    runs.append((Rerun(source.name, source.plan, source, shuffle), -number))
        trials: list[AnyTrial] = []
        for config in self.configs:
            repeats_exactly = not self.scoring.has_steps and self.learners[config.learner_index].ignores_seed
            trials += self._trials(config, runs[:_RERUNS_WITHOUT_CHANCE] if repeats_exactly else runs)
        return trials

    def prepare(self, pending: Sequence[AnyTrial], cached_map: CachedMap) -> Iterator[list[TrialGroup]]:
        for settings in self.held_together(pending):
            yield [group for at, trials in settings.items() for group in self._groups(at, trials, cached_map)]

    def training_set(self, cached_map: CachedMap) -> TrainingSet:
        """What orders are found from, for a spec with one feature setting."""
        if len(self.settings) > 1:
            raise InputError("features.grid may give each of its settings other curricula. Keep one setting.")
        return self._training_set(0, self._data(0, cached_map), cached_map)

    def count_rows(self, trial: AnyTrial) -> int:
        return self._amounts.count_rows(trial)

    def work_of(self, trials: Sequence[AnyTrial], stopwatch: Stopwatch) -> Iterator[Work]:
        yield from self._amounts.work_of(trials, stopwatch)
        yield from self._tuned.work_of(trials, stopwatch)

    def describe(self, plan: Sequence[AnyTrial]) -> list[str]:
        return [*self._amounts.describe(plan), *self._tuned.describe()]

    def held_bytes(self, setting: int) -> int:
        n_train, n_test = len(self.split.train), len(self.split.test)
        features = self.settings[setting]
        is_dense = self.spec.scoring.every != "step" and any(learner.blueprint for learner in self.learners)
        has_gram = is_dense and "fit" not in features.steps and Workload.keeps_gram(n_train, n_test)
        gram_bytes = 8 * n_train * n_test if has_gram else 0
        n_values = len(self.dataset.y) * features.n_extracted
        if can_stay_compact(features.steps, n_values, self.dataset.categories):
            test_bytes = 8 * n_test * features.n_extracted if is_dense else 0
            return n_values * features.item_bytes(self.dataset) + test_bytes + gram_bytes
        return 8 * (n_train + 2 * n_test) * features.n_in_model + gram_bytes

    @property
    def _plans_of_starts(self) -> tuple[StepPlan, ...]:
        """One for each of orders.initial, or else the usual one."""
        plans = {source.plan.start: source.plan for source in self.sources if source.plan.start is not None}
        return tuple(plans.values()) or (self.usual_plan,)

    def _step_facts(self, *, has_steps: bool) -> StepFacts:
        labels = self.dataset.y[self.split.train]
        if self.dataset.domains:
            domains = self.dataset.domains.of_row[self.split.train]
            sizes = [len(np.unique(labels[domains == domain])) for domain in np.unique(domains)]
        elif self.usual_plan.tasks:
            sizes = list(map(len, self.usual_plan.tasks))
        else:
            sizes = [size for plan in {source.plan for source in self.sources} for size in plan.sizes[1:]]
        fewest = min(sizes, default=self.n_classes)
        return StepFacts(has_steps, self.n_classes, fewest, self.usual_plan.row_rule.by_class)

    def _configs(self) -> Iterator[Config]:
        for position, learner in enumerate(self.learners):
            brings_its_data = isinstance(learner.teacher, ByOwnFunction)
            for setting, key in enumerate(self._setting_keys[:1] if brings_its_data else self._setting_keys):
                yield self.learner_config(position, setting, key)

    def _variants(self, config: Config) -> Iterator[Config]:
        early_stop = self.spec.orders.early_stop
        variants = {CONTROL: self.spec.orders.control, EARLY_STOP: early_stop and early_stop.model_dump()}
        for variant, settings in variants.items():
            if settings:
                key = digest(config.key, variant, settings)
                yield replace(config, name=f"{config.name} ({variant})", key=key, variant=variant, baseline=config.name)

    def _trials(self, config: Config, runs: Iterable[tuple[OrderSource, int]]) -> Iterator[OrderTrial]:
        """A trial for each source and repeat."""
        scoring = self.spec.scoring
        shared = digest(config.key, self._amounts.every(config), scoring.task_aware, scoring.prequential)
        for source, repeat in runs:
            if source.suits(self.learners[config.learner_index]):
                trial_id = digest(shared, source.plan.identity(), source.identity(), repeat)
                yield OrderTrial(
                    trial_id, config, source.order_id, source.origin, source, start=source.plan.start, repeat=repeat
                )

    def _refuse_many(self, n_orders: int) -> None:
        orders = self.spec.orders
        n_variants = 1 + bool(orders.control) + bool(orders.early_stop)
        refuse_large_plan(max(1, len(self.configs)) * n_variants * n_orders * orders.repeats)

    def _check_search(self) -> None:
        if self.searched:
            if self.scoring.has_steps:
                check_search(self.dataset, self.split.train, self.searched[0].plan, self.spec.seed)
            refuse_large_plan(len(self.configs) * len(self.searched) * self.spec.search.budget)
        elif self.spec.search.model_dump(exclude_defaults=True):
            self.warnings.append('[search] has no effect, since no curriculum is "searched".')

    def _check_subsets(self) -> None:
        """For what needs a learner's error on every subset of the classes."""
        users = [f"The curriculum {source.name}" for source in self.sources if isinstance(source, CvCurriculum)][:1]
        if self.spec.orders.exhaustive:
            if not self.usual_plan.increment:
                raise InputError(
                    'orders.exhaustive needs later steps of one size, and no fixed tasks. Use count = "all".'
                )
            users.insert(0, "orders.exhaustive")
        others = dict.fromkeys(learner.family for learner in self.learners if not learner.ignores_order)
        for user in users:
            seconds = len(users) * sum(map(self._amounts.subset_seconds, self.configs))
            check_subsets(user, self.learners, self.n_classes, seconds)
            if others:
                self.warnings.append(f"{user} is left out for {', '.join(others)}, whose model depends on the order.")

    def _data(self, setting: int, cached_map: CachedMap) -> TrainingData:
        if not len(self.split.train):
            return NO_DATA
        extracted = extract_features(self.dataset, self.settings[setting], cached_map)
        return TrainingData.of(extracted, self.dataset.y, self.n_classes, *self.split, compact=True)

    def _training_set(self, setting: int, data: TrainingData, cached_map: CachedMap) -> TrainingSet:
        spec, dataset, rows = self.spec, self.dataset, self.split.train
        return TrainingSet(
            key=self._setting_keys[setting],
            data=data.tested_on(rows[:0]),
            groups=None if dataset.inseparable is None else dataset.inseparable[rows],
            classes=dataset.classes,
            features=self.settings[setting].as_json,
            seed=spec.seed,
            bounds=spec.bounds,
            cached_map=cached_map,
            resources=spec.resources,
            source_rows=rows if dataset.source_rows is None else dataset.source_rows[rows],
            domains=dataset.domains and dataset.domains.take(rows),
        )

    def _groups(self, setting: int, trials: Sequence[AnyTrial], cached_map: CachedMap) -> Iterator[TrialGroup]:
        """The pending trials of one feature setting, each with what runs it."""
        spec = self.spec
        data = self._data(setting, cached_map)
        training = self._training_set(setting, data, cached_map)
        learners, trials = self._tuned.chosen(trials, training)
        runner = OrderRunner(data, learners, self.scoring, spec.scoring, spec.seed, training.domains, self._early_stop)
        yield runner, _scheduled([trial for trial in trials if isinstance(trial, OrderTrial)], learners, training)
        for trial in trials:
            if isinstance(trial, ExhaustiveTrial):
                learner = learners[trial.config.learner_index]
                yield ExhaustiveRunner.of(trial, learner, data, self.scoring, training), [trial]


def _scheduled(trials: Sequence[OrderTrial], learners: Sequence[Learner], training: TrainingSet) -> list[OrderTrial]:
    schedules: dict[tuple[OrderSource, int | None], Schedule] = {}
    scheduled = []
    for trial in trials:
        source = trial.source
        learner = learners[trial.config.learner_index]
        key = source, trial.config.learner_index if source.per_learner else None
        try:
            trial.raise_obstacle()
            if key not in schedules:
                schedules[key] = source.schedule(training, learner if source.per_learner else None)
            tables = {} if trial.config.variant else source.tables(training, learner, trial.repeat)
            known = (trial.known or Rows()) | Rows(tables=tables) if tables else trial.known
            scheduled.append(replace(trial, schedule=schedules[key], known=known))
        except NoChoiceError as error:
            scheduled.append(replace(trial, obstacle=str(error)))
    return scheduled
