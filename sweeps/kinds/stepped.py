"""What the kinds that teach step by step share: variants, the search and its confirmation."""

import itertools
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from sweeps.common.identity import digest
from sweeps.common.wording import counted
from sweeps.data import Dataset
from sweeps.errors import InputError
from sweeps.execution.cached_map import CachedMap
from sweeps.kinds.base import grouped, refuse_large_plan
from sweeps.kinds.cost import SECONDS_PER_TRIAL, Costing
from sweeps.kinds.order_runner import OrderTrial
from sweeps.kinds.ordered import OrderedKind
from sweeps.orders.schedule import Schedule
from sweeps.orders.search.confirmation import confirming
from sweeps.orders.search.runs import check_search
from sweeps.orders.search.source import SearchedOrder, is_exact
from sweeps.orders.source import OrderSource, Rerun
from sweeps.spec.loading import LoadedSpec
from sweeps.store.trial import CONFIRMATION, ENUMERATED, Config
from sweeps.training.learner import Learner

_MODELLING = 1e-5  # seconds that a search's model takes for each run and pair of classes
_NO_LEARNER = Learner("", "", "", "", b"")


class SteppedKind(OrderedKind):
    """A subclass lists its sources of orders."""

    tables: ClassVar[tuple[str, ...]] = ("curves", "class_scores", "timings", "search", "search_model")

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        super().__init__(loaded, dataset)
        self.sources = self.list_sources()
        self.check_sources(self.sources)
        count, plan = self.spec.orders.count, self.sources[0].plan if self.sources else None
        if plan and not plan.increment and count != "all" and (n_possible := plan.space(()).count) <= count:
            self.warnings.append(f'There are only {n_possible:,} orders. orders.count = "all" runs each once.')
        self.searched = [source for source in self.sources if isinstance(source, SearchedOrder)]
        if self.searched:
            check_search(dataset, self.split.train, self.searched[0].plan, self.spec.seed)
            refuse_large_plan(len(self.configs) * len(self.searched) * self.spec.search.budget)
        elif self.spec.search.model_dump(exclude_defaults=True):
            self.warnings.append('[search] has no effect, since orders.curricula does not name "searched".')

    @abstractmethod
    def list_sources(self) -> list[OrderSource]: ...

    @property
    def variants(self) -> dict[str, object]:
        """The settings of each; false for one that does not run."""
        return {"shuffled": self.spec.orders.control}

    def plan(self) -> list[OrderTrial]:
        return [trial for config in self.configs for trial in self.config_trials(config)]

    def reruns(self) -> list[OrderTrial]:
        """The first orders of each start once more, each under a seed and a shuffle of its own."""
        base = [source for source in self.sources if source.origin in ("random", ENUMERATED)] or self.sources
        runs = [
            (Rerun(source.name, source.plan, source, -number), -number)
            for sources in grouped(base, lambda source: source.plan.start).values()
            for number, source in enumerate(sources[: self.spec.orders.reruns] if len(sources) > 1 else (), 1)
        ]
        return [trial for config in self.configs for trial in self.trials_of(config, runs, self._steps)]

    @property
    def layout(self) -> object:
        """What tells the steps from others that start alike."""
        return None

    @property
    def _steps(self) -> object:
        return self.layout, self.spec.orders.within_step, self.spec.bounds.neighbour_rule if self.sorts_steps else None

    def config_trials(self, config: Config) -> Iterator[OrderTrial]:
        """Those of a configuration and its variants."""
        for each in (config, *(_variant(config, name, value) for name, value in self.variants.items() if value)):
            yield from self.trials(each, self.sources, self._steps)
        yield from self.trials_of(config, confirming(self.searched, self.spec.orders.repeats), self._steps)

    def schedules(self, cached_map: CachedMap) -> dict[str, Schedule]:
        """Every order by its id, where none depends on a learner."""
        if len(self.settings) > 1:
            raise InputError("features.grid may give each of its settings other curricula. Keep one setting.")
        _, training = self.on_features(0, cached_map)
        return {source.order_id: source.resolve(training, _NO_LEARNER) for source in self.sources}

    def is_exact(self, config: Config, source: OrderSource) -> bool:
        """Whether the source prices all orders by the learner's error on each subset of the classes."""
        shape = len(self.split.train), self.settings[config.setting_index].n_features, self.n_classes
        has_groups = self.dataset.groups is not None
        return is_exact(self.learners[config.learner_index], source.plan, *shape, grouped=has_groups)

    def add_cost(self, costing: Costing, setting: int, trials: Sequence[OrderTrial]) -> None:
        super().add_cost(costing, setting, trials)
        for trial in trials:
            config, plan = trial.config, trial.source.plan
            is_first = isinstance(trial.source, SearchedOrder) and not (trial.repeat or config.variant)
            if is_first and not self.is_exact(config, trial.source):
                run = SECONDS_PER_TRIAL + 0.75 * self.pace(costing, config, len(plan.sizes)).by_step
                costing.cost.add("search.budget", run + _MODELLING * plan.n_items**2, self.spec.search.budget)

    def describe(self, plan: Sequence[OrderTrial]) -> list[str]:
        lines = super().describe(plan)
        n_runs = n_exact = 0
        for config, source in itertools.product(self.configs, self.searched):
            exact = self.is_exact(config, source)
            n_exact, n_runs = n_exact + exact, n_runs + (not exact) * self.spec.search.budget
        if n_runs:
            is_own = any(learner.capabilities.own_training for learner in self.learners)
            rows = "" if is_own else ", each on 3/4 of the training rows"
            lines.append(f"Search: at most {n_runs:,} training runs besides the trials{rows}")
        if n_exact:
            lines.append(f"Search: exact for {counted(n_exact, 'order')} of order-free learners")
        if self.searched:
            lines.append(f"Confirmation: {sum(trial.order_source == CONFIRMATION for trial in plan):,} of the trials")
        return lines


def _variant(config: Config, variant: str, settings: object) -> Config:
    key = digest(config.key, variant, settings)
    return replace(config, name=f"{config.name} ({variant})", key=key, variant=variant, baseline=config.name)
