"""The one plan of all kinds that train: each learner, on each feature setting, in each order of a scenario."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import digest
from sweeps.data import Dataset
from sweeps.errors import InputError
from sweeps.execution.cached_map import CachedMap
from sweeps.experiment.estimate import Estimate
from sweeps.experiment.exhaustive import ExhaustiveRunner, ExhaustiveTrial, check_subset_users
from sweeps.experiment.plan import Plan, TrialGroup, grouped, refuse_large_plan
from sweeps.experiment.scenarios.base import CONTROL, EARLY_STOP, Scenario, Splits
from sweeps.experiment.timing import Stopwatch, Work
from sweeps.experiment.trials import OrderTrial, TrialRunner
from sweeps.features.extraction import extract_features
from sweeps.features.setting import FeatureSetting
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import OrderSource
from sweeps.orders.training_set import TrainingSet
from sweeps.selection.searched_orders import SearchedOrder
from sweeps.selection.tuning import Choice, tune
from sweeps.spec.loading import LoadedSpec
from sweeps.store.trial import RERUN, Config, NoChoiceError, Rows
from sweeps.training.learner import Learner

AnyTrial = OrderTrial | ExhaustiveTrial


class TrainingPlan(Plan[AnyTrial]):
    def __init__(self, loaded: LoadedSpec, dataset: Dataset, scenario_type: type[Scenario]) -> None:
        super().__init__(loaded, dataset)
        spec = self.spec
        self._refuse_many(scenario_type.count_orders(spec))
        scenario = self.scenario = scenario_type(spec, dataset, self.learners)
        self._refuse_many(len(scenario.sources), len(scenario.references))
        self.version = scenario.version
        self.tables = scenario.tables
        self.tasks = [[dataset.classes[index] for index in task] for task in scenario.usual_plan.tasks]
        self.training_rows = scenario.first_split.train
        self.source_split = dataset.in_source(scenario.first_split) if scenario.is_shared else None
        self.n_copied_test_rows = dataset.count_copied(scenario.first_split)
        self.check_features(scenario.step_facts())
        self._data_keys = [self.data_key(setting, *scenario.identity) for setting in range(len(self.settings))]
        self._configs = [
            self.learner_config(position, setting, self._data_keys[setting])
            for position, settings in enumerate(self.features.of_learner)
            for setting in settings
        ]
        self._searched = [source for source in scenario.sources if isinstance(source, SearchedOrder)]
        refuse_large_plan(len(self._configs) * sum(source.plan.search.budget for source in self._searched))
        self._estimate = Estimate(spec, dataset, scenario, self.learners, self.features)
        subset_seconds = sum(map(self._estimate.subset_seconds, self._configs))
        self.warnings += scenario.warnings
        self.warnings += check_subset_users(spec, scenario, self.learners, self.n_classes, subset_seconds)

    def trials(self) -> list[AnyTrial]:
        orders = self.spec.orders
        runs = list(itertools.product(self.scenario.sources, range(orders.repeats)))
        trials: list[AnyTrial] = []
        for config in self._configs:
            learner = self.learners[config.learner_index]
            own: list[AnyTrial] = [*self._trials(config, [*runs, *self.scenario.of_searches])]
            if orders.exhaustive and learner.ignores_order:
                own.append(ExhaustiveTrial.of(config, self.scenario))
            if own and learner.tuning and self.scenario.is_shared:
                # The first trial stores the table for all. Its id says so, in case another becomes first.
                own[0] = replace(own[0], id=digest(own[0].id, "tuning"), stores_tuning=True)
            trials += own
            for variant in self._variants(config):
                trials += self._trials(variant, runs)
        for reference in self._references():
            trials += self._trials(reference, runs)
        return trials

    def reruns(self) -> list[AnyTrial]:
        trials: list[AnyTrial] = []
        for config in self._configs:
            trials += self._trials(config, self.scenario.reruns(self.learners[config.learner_index]))
        return trials

    def prepare(self, pending: Sequence[AnyTrial], cached_map: CachedMap) -> Iterator[list[TrialGroup]]:
        rounds = grouped(pending, lambda trial: trial.source.round if isinstance(trial, OrderTrial) else 0)
        for number in sorted(rounds):
            for settings in self.held_together(rounds[number]):
                yield [group for at, trials in settings.items() for group in self._groups(at, trials, cached_map)]

    def training_set(self, cached_map: CachedMap) -> TrainingSet:
        """What orders are found from, for a spec with one feature setting."""
        if len(self.spec.features.settings()) > 1:
            raise InputError("features.grid may give each of its settings other curricula. Keep one setting.")
        return self._training_set(0, self._splits(0, cached_map), cached_map)

    def training_rows_of(self, trial: AnyTrial) -> Ints:
        return self.scenario.training_rows(_split_of(trial))

    def count_rows(self, trial: AnyTrial) -> int:
        return self._estimate.count_rows(trial)

    def work_of(self, trials: Sequence[AnyTrial], stopwatch: Stopwatch) -> Iterator[Work]:
        return self._estimate.work_of(trials, stopwatch)

    def describe(self, trials: Sequence[AnyTrial]) -> list[str]:
        searches = list(itertools.product(self._configs, self._searched))
        return [
            *self._estimate.describe(trials, searches),
            self._estimate.total_runs([*trials, *self.reruns()], searches),
        ]

    def held_bytes(self, setting: int) -> int:
        return self._estimate.held_bytes(setting)

    def _refuse_many(self, n_orders: int, n_references: int = 0) -> None:
        orders = self.spec.orders
        n_variants = 1 + bool(orders.control) + bool(orders.early_stop)
        n_configs = sum(map(len, self.features.of_learner)) * n_variants + n_references * len(self.settings)
        refuse_large_plan(max(1, n_configs) * n_orders * orders.repeats)

    def _variants(self, config: Config) -> Iterator[Config]:
        early_stop = self.spec.orders.early_stop
        variants = {CONTROL: self.spec.orders.control, EARLY_STOP: early_stop and early_stop.model_dump()}
        for variant, settings in variants.items():
            if settings:
                key = digest(config.key, variant, settings)
                yield replace(config, name=f"{config.name} ({variant})", key=key, variant=variant, baseline=config.name)

    def _references(self) -> Iterator[Config]:
        """They fit the first learner's classifier alone."""
        if not self.learners:
            return
        for setting, variant in itertools.product(self.features.of_learner[0], self.scenario.references):
            first = self.learners[0]
            params, key = first.adapter.describe_classifier(first) or (first.params, first.key)
            config = self.config(variant, setting, digest(self._data_keys[setting], variant, key), variant, params)
            yield replace(config, variant=variant)

    def _trials(self, config: Config, runs: Iterable[tuple[OrderSource, int]]) -> Iterator[OrderTrial]:
        """A trial for each source and repeat."""
        scenario = self.scenario
        learner = self.learners[config.learner_index]
        learns_whole_steps = all(each.batch_size is None for each in learner.possible)
        every = "step" if learns_whole_steps or config.variant == CONTROL else scenario.every
        id_of = scenario.trial_ids(config.key, every)
        new_trial = partial(OrderTrial, stores_tuning=bool(learner.tuning) and not scenario.is_shared)
        for source, repeat in runs:
            if source.suits(learner):
                own_every = "step" if source.origin == RERUN and source.plan.has_steps else every
                fields = id_of(source, repeat), config, source.order_id, source.origin, source, own_every
                yield new_trial(*fields, start=source.plan.start, repeat=repeat)

    def _splits(self, setting: int, cached_map: CachedMap) -> Splits:
        if not len(self.training_rows):
            return self.scenario.splits(None)
        return self.scenario.splits(extract_features(self.dataset, self.settings[setting], cached_map))

    def _training_set(self, setting: int, splits: Splits, cached_map: CachedMap) -> TrainingSet:
        spec, dataset, rows = self.spec, self.dataset, self.training_rows
        frozen = self.settings[setting].frozen
        return TrainingSet(
            key=self._data_keys[setting],
            data=splits.data(0).tested_on(rows[:0]),
            groups=None if dataset.inseparable is None else dataset.inseparable[rows],
            classes=dataset.classes,
            features=self.settings[setting].as_json,
            seed=spec.seed,
            bounds=spec.bounds,
            cached_map=cached_map,
            resources=spec.resources,
            source_rows=rows if dataset.source_rows is None else dataset.source_rows[rows],
            scoring=spec.scoring,
            measure=self.scenario.scoring.measure,
            frozen_features=partial(self._training_features, frozen, cached_map) if frozen else None,
        )

    def _training_features(self, setting: FeatureSetting, cached_map: CachedMap) -> Floats:
        return extract_features(self.dataset, setting, cached_map).gather(self.training_rows, [])

    def _groups(self, setting: int, trials: Sequence[AnyTrial], cached_map: CachedMap) -> Iterator[TrialGroup]:
        """Tune the learners and find the orders of one feature setting. Each group has what runs its trials."""
        scenario = self.scenario
        splits = self._splits(setting, cached_map)
        training = self._training_set(setting, splits, cached_map)
        learners: dict[tuple[int, int], Learner] = {}
        tuned: list[AnyTrial] = []
        for position, own in grouped(trials, lambda trial: trial.config.learner_index).items():
            learner = self.learners[position]
            numbers = sorted(set(map(_split_of, own)))
            if learner.tuning:
                choices = tune(learner, scenario.tuning_runs(learner, splits, training), numbers, training)
                learners |= {(position, number): choice.learner for number, choice in choices.items()}
                tuned += self._with_choices(own, learner, choices)
            else:
                learners |= {(position, number): learner for number in numbers}
                tuned += own
        runner = TrialRunner(splits, learners, scenario.scoring, self.spec.scoring, self.spec.seed, scenario.early_stop)
        yield runner, _scheduled([trial for trial in tuned if isinstance(trial, OrderTrial)], learners, training)
        for trial in tuned:
            if isinstance(trial, ExhaustiveTrial):
                learner = learners[trial.config.learner_index, 0]
                yield ExhaustiveRunner.of(trial, learner, splits.data(0), scenario.scoring, training), [trial]

    def _with_choices(self, trials: Sequence[AnyTrial], learner: Learner, choices: dict[int, Choice]) -> list[AnyTrial]:
        """Where all trials have one choice, their column `params` shows it."""
        columns = {}
        if self.scenario.is_shared:
            params = json.loads(choices[0].learner.params) | {"tune": json.loads(learner.params)["tune"]}
            columns["params"] = json.dumps(params, sort_keys=True)
        without_table = Rows(columns)
        tuned = []
        for trial in trials:
            choice = choices[_split_of(trial)]
            known = Rows(columns, {"tuning": choice.table}) if trial.stores_tuning else without_table
            tuned.append(replace(trial, known=known, obstacle=choice.obstacle))
        return tuned


def _split_of(trial: AnyTrial) -> int:
    return trial.source.split if isinstance(trial, OrderTrial) else 0


def _scheduled(
    trials: Sequence[OrderTrial], learners: dict[tuple[int, int], Learner], training: TrainingSet
) -> list[OrderTrial]:
    schedules: dict[tuple[OrderSource, int | None], Schedule] = {}
    scheduled = []
    for trial in trials:
        source = trial.source
        learner = learners[trial.config.learner_index, source.split]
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
