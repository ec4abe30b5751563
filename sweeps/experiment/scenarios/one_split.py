"""What the sample, class and domain orders share: all their trials learn one split, each in an order of its own."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from sweeps.common.identity import digest, random_stream
from sweeps.common.named_scores import NamedScores
from sweeps.data import Dataset, split_rows
from sweeps.experiment.plan import grouped
from sweeps.experiment.scenarios import checks
from sweeps.experiment.scenarios.base import Scenario, Splits, setting_keys
from sweeps.experiment.scenarios.run_limit import within_limit
from sweeps.experiment.scoring import OnAllRows
from sweeps.experiment.timing import RunShape
from sweeps.features.extracted import Extracted
from sweeps.orders.source import OrderSource, Rerun, StepPlan
from sweeps.orders.training_set import TrainingSet
from sweeps.selection.held_out import HeldOutRows
from sweeps.selection.searched_orders import SearchedOrder, confirming
from sweeps.selection.tuning import TuningRuns
from sweeps.selection.tuning_rounds import most_runs
from sweeps.spec.model import Spec
from sweeps.store.trial import ENUMERATED
from sweeps.training.evaluation import CandidateRun
from sweeps.training.learner import Learner, StepFacts
from sweeps.training.runs import TrainingData

FEWEST_RERUNS = 10
_MOST_RERUNS = 100
_ORDERS_PER_RERUN = 4
_RERUNS_WITHOUT_CHANCE = 2  # enough to put on record that nothing changes
_SCORES_OF_A_TUNING_STREAM = 20


class OneSplit(Scenario):
    """A subclass names its steps, its sources of orders and its scoring."""

    count_key = "orders.count"
    scoring_type: ClassVar[type[OnAllRows]]
    tunes_on_untaught: ClassVar[bool] = True  # on the way, tuning also counts the rows of untaught classes

    def __init__(self, spec: Spec, dataset: Dataset, learners: Sequence[Learner]) -> None:
        self._spec = spec
        self._dataset = dataset
        checks.check_spec(spec, learners)
        split = self.first_split = split_rows(dataset, spec.data, spec.seed)
        self.usual_plan = self._usual_plan()
        scoring = self.scoring = self.scoring_type(dataset, split, spec)
        self.identity = digest(split.train.tolist(), split.test.tolist()), *scoring.revisions
        self.every = spec.scoring.every
        self.sources = self._sources()
        checks.check_sources(spec, dataset, split.train, self.sources)
        possible = [each for learner in learners for each in learner.possible]
        self.warnings = [
            *checks.unscored_classes(spec, dataset, split, self.usual_plan),
            *self._check_steps(possible),
            *checks.check_search(spec, dataset, split.train, self.sources),
            *checks.check_own_training(spec, learners),
        ]
        self._most_reruns = math.inf
        if spec.orders.max_runs:
            limited = within_limit(spec, self.sources, has_rows=len(dataset.y) > 0)
            self.sources, self.of_searches, self._most_reruns = limited.sources, limited.later, limited.most_reruns
        else:
            searched = [source for source in self.sources if isinstance(source, SearchedOrder)]
            self.of_searches = list(confirming(searched, spec.orders.repeats))
        if any(learner.tuning for learner in learners):
            self._held_out = self._hold_out()
        if spec.orders.early_stop:
            held_out = checks.held_out_for_early_stop(spec, possible, dataset, split.train)
            self.early_stop = spec.orders.early_stop.patience, held_out

    @abstractmethod
    def _usual_plan(self) -> StepPlan: ...

    @abstractmethod
    def _sources(self) -> list[OrderSource]: ...

    def _check_steps(self, learners: Sequence[Learner]) -> list[str]:
        """Returns warnings."""
        return list(checks.step_warnings(self._spec, self.sources))

    def _classes_in_later_steps(self) -> list[int]:
        return [size for plan in {source.plan for source in self.sources} for size in plan.sizes[1:]]

    @classmethod
    def count_orders(cls, spec: Spec) -> int:
        return 1 if spec.orders.count == "all" else spec.orders.count * max(1, len(spec.orders.initial))

    def step_facts(self) -> StepFacts:
        n_classes = len(self._dataset.classes)
        fewest = min(self._classes_in_later_steps(), default=n_classes)
        return StepFacts(self.usual_plan.has_steps, n_classes, fewest, self.usual_plan.row_rule.by_class)

    def describe(self) -> list[str]:
        n_train, n_test = map(len, self.first_split)
        return [f"Split: {n_train:,} training rows, {n_test:,} test rows"] if n_train else []

    def splits(self, extracted: Extracted | None) -> Splits:
        dataset = self._dataset
        data = TrainingData.without_rows(len(dataset.classes))
        if extracted:
            data = TrainingData.of(extracted, dataset.y, len(dataset.classes), *self.first_split, compact=True)
        if dataset.domains:
            domains = dataset.domains.take(self.first_split.train)
            named_scores = NamedScores.of(domains.names, self._spec.scoring.model_dump())
            data = replace(
                data, unit_of_row=domains.of_row, domain_names=tuple(domains.names), named_scores=named_scores
            )
        return Splits({0: data}.__getitem__, data, bool(data.fitting))

    def trial_ids(self, config_key: str, every: int | str) -> Callable[[OrderSource, int], str]:
        scored = digest(config_key, every, self._spec.scoring.task_aware, self._spec.scoring.prequential)
        return lambda source, repeat: digest(scored, source.plan.identity(), source.identity(), repeat)

    def reruns(self, learner: Learner) -> Iterator[tuple[OrderSource, int]]:
        """The first orders of each start once more, each under a seed of its own, and with its steps shuffled anew."""
        base = [source for source in self.sources if source.origin in ("random", ENUMERATED)] or self.sources
        for sources in grouped(base, lambda source: source.plan.start).values():
            if len(sources) > 1:
                count = int(min(self._most_reruns, self._count_reruns(learner, len(sources))))
                for number, source in enumerate(sources[:count], 1):
                    shuffle = -number if source.plan.has_steps else None  # an order of rows is its shuffle
                    yield Rerun(source.name, source.plan, source, shuffle), -number

    def _count_reruns(self, learner: Learner, n_orders: int) -> int:
        """By default, as many as tell something and cost little."""
        asked = self._spec.orders.reruns
        has_steps = self.usual_plan.has_steps
        if learner.ignores_seed and not has_steps:
            return _RERUNS_WITHOUT_CHANCE if asked is None else min(asked, _RERUNS_WITHOUT_CHANCE)
        if asked is not None:
            return asked
        if learner.has_own_data or learner.ignores_order:
            return FEWEST_RERUNS
        if has_steps and all(each.blueprint for each in learner.possible):  # such a run takes milliseconds
            return _MOST_RERUNS
        return min(_MOST_RERUNS, max(FEWEST_RERUNS, n_orders // _ORDERS_PER_RERUN))

    def tuning_runs(self, learner: Learner, splits: Splits, training: TrainingSet) -> TuningRuns:
        """Random orders, whose seeds are drawn apart from the trials'."""
        data, seed, measure = training.data, training.seed, training.measure
        plan, held_out = self.usual_plan, self._held_out
        if (plan.constraints or self._spec.has_start) and self.sources:  # these depend on the first step
            plan = self.sources[0].plan
        space = plan.space(plan.first or ())
        ranks = plan.ranks(training)
        every = self._tuning_every
        shuffle = None if self._is_timed and not plan.has_steps else 0
        counts_untaught = self.tunes_on_untaught

        def plan_run(setting: Learner, _split: int, draw: int) -> CandidateRun:
            random = random_stream(seed, "tuning run", draw)
            run_seed = int(random.integers(2**31))
            run = plan.schedule(space.draw(random), shuffle, ranks).run(data, run_seed, run_seed, every=every)
            return held_out.tuning_run(setting, data, run, draw, measure, counts_untaught=counts_untaught)

        key = training.key, plan.identity(), every, self._is_timed
        width = max(each.adapter.width(each, data) for each in learner.possible)
        return TuningRuns(key, setting_keys(learner), plan_run, width)

    def tuning_size(self, learner: Learner) -> tuple[int, Learner, RunShape]:
        n_rows = len(self.first_split.train)
        plan = self.usual_plan
        shape = RunShape(n_rows * 3 // 4, n_rows // 4, len(plan.sizes), self._tuning_every, not plan.has_steps)
        return most_runs(len(learner.possible)), learner, shape

    @property
    def _is_timed(self) -> bool:
        return self._spec.data.time is not None or self._spec.data.split == "latest"

    @property
    def _tuning_every(self) -> int | str:
        if self.usual_plan.has_steps or isinstance(self.every, str):
            return "step"
        return max(self.every, len(self.first_split.train) // _SCORES_OF_A_TUNING_STREAM)

    def _hold_out(self) -> HeldOutRows:
        dataset, rows, seed = self._dataset, self.first_split.train, self._spec.seed
        if not self._is_timed:
            inseparable = None if dataset.inseparable is None else dataset.inseparable[rows]
            return HeldOutRows.at_random(dataset.strata()[rows], inseparable, seed)
        groups = None if dataset.groups is None else dataset.groups[rows]
        streams = dataset.domains.of_row[rows] if dataset.domains else np.zeros_like(rows)
        return HeldOutRows.in_time(streams, groups, seed)
