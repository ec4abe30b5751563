"""How much an ordered kind's plan computes and stores, for limits, estimates and the dry run."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from sweeps.common.wording import counted
from sweeps.kinds.base import grouped
from sweeps.kinds.ordered.exhaustive import ExhaustiveTrial
from sweeps.kinds.ordered.trials import CONTROL, OrderTrial
from sweeps.kinds.timing import RunShape, Stopwatch, Work
from sweeps.orders.curricula import CvCurriculum
from sweeps.orders.learner_subsets import seconds_per_subset
from sweeps.orders.neighbours import lattice_seconds
from sweeps.orders.search.row_source import MOST_SCORED_ROWS, SearchedRows
from sweeps.orders.search.source import SearchedOrder
from sweeps.store.trial import CONFIRMATION, RERUN, Config, Trial
from sweeps.training.teaching.in_turn import TIMED_STRETCHES
from sweeps.training.teaching.own_training import ByOwnFunction
from sweeps.training.teaching.refitted import ByRefitting

if TYPE_CHECKING:
    from sweeps.kinds.ordered.kind import OrderedKind


class Amounts:
    def __init__(self, kind: "OrderedKind", *, is_stream: bool) -> None:
        self._kind = kind
        self._spec = kind.spec
        self._is_stream = is_stream
        self._n_train = len(kind.split.train)
        self._n_test = len(kind.split.test)

    def every(self, config: Config) -> int | str:
        """What `scoring.every` comes to for this configuration."""
        learns_whole_steps = all(each.batch_size is None for each in self._kind.learners[config.learner_index].possible)
        return "step" if learns_whole_steps or config.variant == CONTROL else self._spec.scoring.every

    def count_rows(self, trial: Trial) -> int:
        if not isinstance(trial, OrderTrial):
            return 2**self._kind.n_classes
        plan = trial.source.plan
        n_scores = self._count_scores(trial)
        n_domain_scores = plan.n_items**2 if self._kind.dataset.domains else 0
        return n_scores + min(n_scores, TIMED_STRETCHES) + len(plan.sizes) * self._kind.n_classes + n_domain_scores

    def subset_seconds(self, config: Config) -> float:
        """Of one subset of the classes; 0 for a learner that depends on order."""
        learner = self._kind.learners[config.learner_index]
        setting = self._kind.settings[config.setting_index]
        if not learner.ignores_order:
            return 0.0
        return seconds_per_subset(
            learner,
            self._n_train,
            setting.n_in_model,
            self._kind.n_classes,
            grouped=self._kind.dataset.inseparable is not None,
            is_refitted="fit" in setting.steps,
            has_pca="pca" in setting.steps,
        )

    def work_of(self, trials: Sequence[Trial], stopwatch: Stopwatch) -> Iterator[Work]:
        on_orders = [trial for trial in trials if isinstance(trial, OrderTrial)]
        for alike in grouped(on_orders, lambda trial: (trial.config.key, trial.order_source == RERUN)).values():
            yield self._training_work(alike, stopwatch)
        yield from self._finding_work(on_orders, stopwatch)
        for trial in trials:
            if isinstance(trial, ExhaustiveTrial):
                yield Work("orders.exhaustive", 2**self._kind.n_classes, self.subset_seconds(trial.config))

    def describe(self, plan: Sequence[Trial]) -> list[str]:
        lines = [f"Split: {self._n_train:,} training rows, {self._n_test:,} test rows"] if self._n_train else []
        on_orders = [trial for trial in plan if isinstance(trial, OrderTrial)]
        for position, learner in enumerate(self._kind.learners):
            if isinstance(learner.teacher, ByRefitting):
                fits = sum(self._count_scores(trial) for trial in on_orders if trial.config.learner_index == position)
                lines.append(f"{learner.name} has no partial_fit, so it is refitted at each score: {fits:,} fits")
            elif learner.batch_size is None and self._spec.scoring.every != "step":
                lines.append(f"{learner.name} learns a whole step at once, so it is scored at the ends of steps only")
        return lines + self._describe_searches(plan)

    def _describe_searches(self, plan: Sequence[Trial]) -> list[str]:
        searches = list(itertools.product(self._kind.configs, self._kind.searched))
        n_exact = sum(itertools.starmap(self._is_exact, searches))
        n_runs = (len(searches) - n_exact) * self._spec.search.budget
        lines = []
        if n_runs:
            is_own = any(isinstance(learner.teacher, ByOwnFunction) for learner in self._kind.learners)
            rows = "" if is_own or self._is_stream else ", each on 3/4 of the training rows"
            lines.append(f"Search: at most {n_runs:,} training runs besides the trials{rows}")
        if n_exact:
            lines.append(f"Search: exact for {counted(n_exact, 'order')} of order-free learners")
        if searches:
            lines.append(f"Confirmation: {sum(trial.order_source == CONFIRMATION for trial in plan):,} of the trials")
        return lines

    def _is_exact(self, config: Config, source: SearchedOrder) -> bool:
        ignores_order = self._kind.learners[config.learner_index].ignores_order
        return ignores_order and source.is_exact(self.subset_seconds(config))

    def _count_scores(self, trial: OrderTrial) -> int:
        every = self.every(trial.config)
        n_steps = len(trial.source.plan.sizes)
        if isinstance(every, str) or (trial.order_source == RERUN and not self._is_stream):
            return n_steps
        gap = max(every, self._kind.learners[trial.config.learner_index].batch_size or 1)
        return min(self._n_train, math.ceil(self._n_train / gap) + n_steps - 1)

    def _training_work(self, alike: Sequence[OrderTrial], stopwatch: Stopwatch) -> Work:
        config = alike[0].config
        learner = self._kind.learners[config.learner_index]
        n_steps = len(alike[0].source.plan.sizes)
        every = "step" if alike[0].order_source == RERUN and not self._is_stream else self.every(config)
        shape = RunShape(self._n_train, self._n_test, n_steps, every, self._is_stream, self._spec.scoring.prequential)
        is_mostly_scoring = self._n_test and self._count_scores(alike[0]) > max(n_steps, self._n_train / 20)
        key = "scoring.every" if is_mostly_scoring else "orders.count"
        work = stopwatch.trial_work(key, len(alike), learner, shape, config.key)
        return work.times((n_steps + 1) / 2) if config.variant == CONTROL else work  # each step learns all rows so far

    def _search_shape(self, source: SearchedOrder) -> RunShape:
        if isinstance(source, SearchedRows):
            n_scored = min(self._n_train, MOST_SCORED_ROWS)
            return RunShape(self._n_train, n_scored, 1, source.every_of_runs(self._n_train), is_stream=True)
        return RunShape(self._n_train * 3 // 4, self._n_train // 4, len(source.plan.sizes))

    def _finding_work(self, trials: Sequence[OrderTrial], stopwatch: Stopwatch) -> Iterator[Work]:
        """Of finding the trials' orders."""
        n_classes, bounds = self._kind.n_classes, self._spec.bounds
        plain = (trial for trial in trials if trial.source.per_learner and not trial.config.variant)
        with_subsets = set()
        for config, source in dict.fromkeys((trial.config, trial.source) for trial in plain):
            if isinstance(source, SearchedOrder) and not self._is_exact(config, source):
                learner = self._kind.learners[config.learner_index]
                budget = self._spec.search.budget
                yield stopwatch.trial_work("search.budget", budget, learner, self._search_shape(source), "")
            elif isinstance(source, CvCurriculum | SearchedOrder):
                with_subsets.add(config)
        for config in with_subsets:
            yield Work("orders.curricula", 2**n_classes, self.subset_seconds(config))
        if any(trial.source.uses_neighbours or trial.source.plan.uses_neighbours for trial in trials):
            n_rows = min(self._n_train, bounds.max_rows or self._n_train)
            n_blocks = math.ceil(n_rows / bounds.block_rows)
            seconds = stopwatch.neighbour_seconds(n_rows, bounds.k[0], bounds.metric)
            yield Work("bounds.max_rows", n_blocks, seconds / n_blocks)
        if any(trial.source.uses_neighbours or trial.source.plan.easiest_first for trial in trials):
            yield Work("data.classes", 1, lattice_seconds(n_classes))
