"""How much a plan of training runs computes, holds and stores: for limits, forecasts and the dry run."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from learners.curves import Workload
from sweeps.common.wording import counted
from sweeps.data import Dataset
from sweeps.experiment.exhaustive import ExhaustiveTrial
from sweeps.experiment.learner_features import LearnerFeatures
from sweeps.experiment.plan import grouped
from sweeps.experiment.scenarios.base import CONTROL, FLOOR, RETRAINED, Scenario
from sweeps.experiment.timing import RunShape, Stopwatch, Work
from sweeps.experiment.trials import OrderTrial
from sweeps.features.extracted import can_stay_compact
from sweeps.orders.curricula import CvCurriculum
from sweeps.orders.learner_subsets import seconds_per_subset
from sweeps.orders.neighbours import lattice_seconds
from sweeps.selection.searched_orders import SearchedOrder
from sweeps.spec.model import Spec
from sweeps.store.trial import CONFIRMATION, PROPOSAL, RERUN, Config, Trial
from sweeps.training.learner import Learner
from sweeps.training.stretches import N_TIMED_POINTS

_COUNTLESS = 10**9


@dataclass(frozen=True)
class Estimate:
    spec: Spec
    dataset: Dataset
    scenario: Scenario
    learners: Sequence[Learner]
    features: LearnerFeatures

    @property
    def _n_train(self) -> int:
        return len(self.scenario.first_split.train)

    @property
    def _n_test(self) -> int:
        return len(self.scenario.first_split.test)

    @property
    def _n_classes(self) -> int:
        return len(self.dataset.classes)

    def count_rows(self, trial: Trial) -> int:
        if not isinstance(trial, OrderTrial):
            return 2**self._n_classes
        learner = self.learners[trial.config.learner_index]
        plan = trial.source.plan
        n_scores = self._count_scores(trial)
        n_per_step = self._n_classes + learner.adapter.count_members(learner)
        if self.dataset.domains:
            n_per_step += plan.n_items
        return n_scores + min(n_scores, N_TIMED_POINTS) + len(plan.sizes) * n_per_step

    def held_bytes(self, setting: int) -> int:
        """About the memory that a process holds for the trials of a feature setting."""
        n_train, n_test = self._n_train, self._n_test
        features = self.features.settings[setting]
        n_values = len(self.dataset.y) * features.n_extracted
        if not self.scenario.is_shared:
            return 8 * n_values
        is_dense = self.scenario.every != "step" and any(learner.blueprint for learner in self.learners)
        has_gram = is_dense and "fit" not in features.steps and Workload.keeps_gram(n_train, n_test)
        gram_bytes = 8 * n_train * n_test if has_gram else 0
        if can_stay_compact(features.steps, n_values, self.dataset.categories):
            test_bytes = 8 * n_test * features.n_extracted if is_dense else 0
            return n_values * features.item_bytes(self.dataset) + test_bytes + gram_bytes
        return 8 * (n_train + 2 * n_test) * features.n_in_model + gram_bytes

    def subset_seconds(self, config: Config) -> float:
        """The time of one subset of the classes. It is 0 for a learner that depends on order."""
        learner = self.learners[config.learner_index]
        setting = self.features.settings[config.setting_index]
        if not learner.ignores_order:
            return 0.0
        return seconds_per_subset(
            learner,
            self._n_train,
            setting.n_in_model,
            self._n_classes,
            grouped=self.dataset.inseparable is not None,
            is_refitted="fit" in setting.steps,
            has_pca="pca" in setting.steps,
        )

    def work_of(self, trials: Sequence[Trial], stopwatch: Stopwatch) -> Iterator[Work]:
        """What these trials of one feature setting need: their own runs, their orders and their tuning."""
        on_orders = [trial for trial in trials if isinstance(trial, OrderTrial)]
        for of_config in grouped(on_orders, lambda trial: trial.config.key).values():
            has_pca = "pca" in self.features.settings[of_config[0].config.setting_index].steps
            fresh_pca_share = _share_of_new_sets(of_config) if has_pca else 1.0
            for alike in grouped(of_config, lambda trial: trial.order_source == RERUN).values():
                yield self._training_work(alike, stopwatch, fresh_pca_share)
        yield from self._finding_work(on_orders, stopwatch)
        for trial in trials:
            if isinstance(trial, ExhaustiveTrial):
                yield Work("orders.exhaustive", 2**self._n_classes, self.subset_seconds(trial.config))
        for position, own in grouped(on_orders, lambda trial: trial.config.learner_index).items():
            if self.learners[position].tuning:
                n_runs, learner, shape = self.scenario.tuning_size(self.learners[position])
                yield stopwatch.tuning_work(n_runs * len({trial.source.split for trial in own}), learner, shape)

    def describe(self, trials: Sequence[Trial], searches: Sequence[tuple[Config, SearchedOrder]]) -> list[str]:
        """The lines of a dry run on the rows, the learners, the searches and tuning."""
        scenario = self.scenario
        lines = scenario.describe()
        on_orders = [each for each in trials if isinstance(each, OrderTrial)]
        planned = (trial for trial in on_orders if trial.config.variant not in scenario.references)
        for position, own in grouped(planned, lambda trial: trial.config.learner_index).items():
            learner = self.learners[position]
            if learner.adapter.refits:
                refitted = f"so it is refitted at each {scenario.step_name}"
                lines.append(
                    f"{learner.name} has no partial_fit, {refitted}: {sum(map(self._count_scores, own)):,} fits"
                )
            elif learner.batch_size is None and scenario.every != "step":
                lines.append(f"{learner.name} learns a whole step at once, so it is scored at the ends of steps only")
        lines += self._describe_searches(trials, searches)
        if n_runs := self._count_tuning_runs():
            lines.append(f"Tuning: at most {n_runs:,} training runs besides the trials, on held-out rows")
        return lines

    def total_runs(self, trials: Sequence[Trial], searches: Sequence[tuple[Config, SearchedOrder]]) -> str:
        """A line of a dry run. `trials` includes the reruns."""
        total = len(trials) + self._count_search_runs(searches) + self._count_tuning_runs()
        limit = self.spec.orders.max_runs
        within = f", within orders.max_runs = {limit:,} for each configuration" if limit else ""
        return f"Runs: at most {total:,} in all{within}"

    def _count_tuning_runs(self) -> int:
        tuned = [pair for pair in zip(self.learners, self.features.of_learner, strict=True) if pair[0].tuning]
        n_runs = sum(self.scenario.tuning_size(learner)[0] * len(settings) for learner, settings in tuned)
        return n_runs * self.scenario.n_splits

    def _count_search_runs(self, searches: Sequence[tuple[Config, SearchedOrder]]) -> int:
        return sum(source.plan.search.budget for config, source in searches if not self._is_exact(config, source))

    def _describe_searches(
        self, trials: Sequence[Trial], searches: Sequence[tuple[Config, SearchedOrder]]
    ) -> list[str]:
        n_exact = sum(self._is_exact(config, source) for config, source in searches)
        n_runs = self._count_search_runs(searches)
        lines = []
        if n_runs:
            holds_out = self.scenario.usual_plan.has_steps and not any(each.has_own_data for each in self.learners)
            rows = ", each on 3/4 of the training rows" if holds_out else ""
            lines.append(f"Search: at most {n_runs:,} training runs besides the trials{rows}")
        if n_exact:
            lines.append(f"Search: exact for {counted(n_exact, 'order')} of order-free learners")
        sources = Counter(trial.order_source for trial in trials)
        if sources[PROPOSAL]:
            lines.append(
                f"Search: it learns from {sources['random']:,} random orders, and proposes {sources[PROPOSAL]:,}"
            )
        if searches or sources[CONFIRMATION]:
            lines.append(f"Confirmation: {sources[CONFIRMATION]:,} of the trials")
        return lines

    def _is_exact(self, config: Config, source: SearchedOrder) -> bool:
        if not self.learners[config.learner_index].ignores_order:
            return False
        return source.is_exact(self.subset_seconds(config), self.scenario.scoring.measure)

    def _count_scores(self, trial: OrderTrial) -> int:
        n_steps = len(trial.source.plan.sizes)
        if isinstance(trial.every, str):
            return n_steps
        gap = max(trial.every, self.learners[trial.config.learner_index].batch_size or 1)
        return min(self._n_train, math.ceil(self._n_train / gap) + n_steps - 1)

    def _training_work(self, alike: Sequence[OrderTrial], stopwatch: Stopwatch, fresh_pca_share: float) -> Work:
        trial = alike[0]
        config, plan = trial.config, trial.source.plan
        learner = self.learners[config.learner_index]
        n_steps = len(plan.sizes)
        is_mostly_scoring = self._n_test and self._count_scores(trial) > max(n_steps, self._n_train / 20)
        key = "scoring.every" if is_mostly_scoring else self.scenario.count_key
        if config.variant not in RETRAINED:
            prequential = self.spec.scoring.prequential
            is_stream = not plan.has_steps
            shape = RunShape(self._n_train, self._n_test, n_steps, trial.every, is_stream, prequential, fresh_pca_share)
            return stopwatch.trial_work(key, len(alike), learner, shape, config.key)
        # Each step is a run of its own. The middle one stands for all.
        n_rows = self._n_train // n_steps if config.variant == FLOOR else self._n_train * (n_steps + 1) // (2 * n_steps)
        alone = learner if config.variant == CONTROL else learner.adapter.classifier_alone(learner)
        one_step = stopwatch.trial_work(key, len(alike), alone, RunShape(n_rows, self._n_test, 1), config.key)
        return one_step.times(n_steps)

    def _finding_work(self, trials: Sequence[OrderTrial], stopwatch: Stopwatch) -> Iterator[Work]:
        """The work of finding the trials' orders."""
        bounds = self.spec.bounds
        plain = (trial for trial in trials if trial.source.per_learner and not trial.config.variant)
        with_subsets = set()
        for config, source in dict.fromkeys((trial.config, trial.source) for trial in plain):
            if isinstance(source, SearchedOrder) and not self._is_exact(config, source):
                n_train, n_test, every = source.run_size(self._n_train)
                shape = RunShape(n_train, n_test, len(source.plan.sizes), every, not source.plan.has_steps)
                learner = self.learners[config.learner_index]
                yield stopwatch.trial_work("search.budget", source.plan.search.budget, learner, shape, "")
            elif isinstance(source, CvCurriculum | SearchedOrder):
                with_subsets.add(config)
        for config in with_subsets:
            yield Work("orders.curricula", 2**self._n_classes, self.subset_seconds(config))
        if any(trial.source.uses_neighbours or trial.source.plan.uses_neighbours for trial in trials):
            n_rows = min(self._n_train, bounds.max_rows or self._n_train)
            n_blocks = math.ceil(n_rows / bounds.block_rows)
            seconds = stopwatch.neighbour_seconds(n_rows, bounds.k[0], bounds.metric)
            yield Work("bounds.max_rows", n_blocks, seconds / n_blocks)
        if any(trial.source.uses_neighbours or trial.source.plan.easiest_first for trial in trials):
            yield Work("data.classes", 1, lattice_seconds(self._n_classes))


def _share_of_new_sets(trials: Sequence[OrderTrial]) -> float:
    """The share of these trials' steps that are expected to end on a set of rows that no earlier trial has had."""
    plan = trials[0].source.plan
    if not plan.has_steps or any(trial.source.split for trial in trials):
        return 1.0
    n_orders = len({trial.order_id for trial in trials})
    n_new = 0.0
    for n_taught in itertools.accumulate(plan.sizes):
        n_sets = min(math.comb(plan.n_items, n_taught), _COUNTLESS)
        n_new += n_sets * (1 - (1 - 1 / n_sets) ** n_orders)
    return round(n_new / (len(trials) * len(plan.sizes)), 1)  # alike configurations then share one timing
