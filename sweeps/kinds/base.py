"""What a kind must provide, and how one is found by its name."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from sweeps.common.arrays import Ints
from sweeps.common.identity import digest
from sweeps.data import Dataset, Split
from sweeps.errors import InputError
from sweeps.execution.cached_map import CachedMap
from sweeps.features.setting import FeatureSetting
from sweeps.kinds.cost import Cost, Costing
from sweeps.kinds.runner import Runner
from sweeps.spec.loading import LoadedSpec
from sweeps.store.trial import Config, Trial
from sweeps.training.resolving import resolve_learners

MAX_TRIALS = 2_000_000
TURN_BYTES = 64 * 2**20
T = TypeVar("T", bound=Trial)
V = TypeVar("V")
K = TypeVar("K", bound=Hashable)


TrialGroup = tuple[Runner, Sequence[Trial]]


class Kind(ABC, Generic[T]):
    """A kind of experiment.

    Constructing one checks all that can be checked, and starts nothing. `plan` is then called once, in a dry run too.
    `prepare` is called only if some of the plan is not stored yet.
    """

    version: ClassVar[int]  # raise it when a change alters the rows, so that stored trials run again
    tables: ClassVar[tuple[str, ...]]  # besides `trials`; they decide which questions the analysis answers
    tasks: Sequence[Sequence[str]] = ()  # the classes of each, if the spec fixes them
    source_split: Split | None = None  # where all trials have the same, by the rows' numbers in the source
    training_rows: Ints  # those that the features are fitted on, and that the class mean images show

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        self.spec, self.dataset, self.n_classes = loaded.spec, dataset, len(dataset.classes)
        self.learners = resolve_learners(self.spec, loaded.folder, self.n_classes)
        self.settings = [
            FeatureSetting.of(dataset, each, name, loaded.folder, self.spec.resources.gpus)
            for name, each in self.spec.features.settings()
        ]
        if len({digest(setting.steps) for setting in self.settings}) < len(self.settings):
            raise InputError("features.grid holds two settings that give the same features. Drop one.")
        self.warnings = list(dict.fromkeys(warning for learner in self.learners for warning in learner.warnings))

    @abstractmethod
    def plan(self) -> list[T]:
        """Every trial, with an id that digests all that affects its rows. This computes no feature and no order."""

    @abstractmethod
    def prepare(self, pending: Sequence[T], cached_map: CachedMap) -> Iterator[list[TrialGroup]]:
        """Compute what the trials depend on. Each list of groups runs, and is let go, before the next is asked for."""

    @abstractmethod
    def count_rows(self, trial: T) -> int:
        """About how many rows the trial stores, over all tables."""

    @abstractmethod
    def add_cost(self, costing: Costing, setting: int, trials: Sequence[T]) -> None:
        """Add the work that these trials of one feature setting need, but for the features' extraction."""

    def cost(self, pending: Sequence[T], *, thorough: bool) -> Cost:
        costing = Costing(self.dataset, self.training_rows, self.settings, self.learners, thorough)
        for setting, trials in by_setting(pending).items():
            costing.add_features(setting)
            self.add_cost(costing, setting, trials)
        return costing.cost

    def held_bytes(self, setting: int) -> int:
        """About the memory that a process holds for the trials of a feature setting."""
        return 8 * len(self.dataset.y) * self.settings[setting].n_extracted

    def turns(self, pending: Sequence[T]) -> Iterator[dict[int, list[T]]]:
        """The trials of one feature setting at a time; or of a few small ones, which keeps a cluster's workers busy."""
        trials = by_setting(pending)
        turn: dict[int, list[T]] = {}
        for alike in grouped(trials, lambda setting: self.settings[setting].extraction).values():
            for setting in alike:
                if turn and sum(map(self.held_bytes, [*turn, setting])) > TURN_BYTES:
                    yield turn
                    turn = {}
                turn[setting] = trials[setting]
        yield turn

    def reruns(self) -> list[T]:
        """Runs that hold an order and change all else. They are prepared like trials, but are none."""
        return []

    def describe(self, plan: Sequence[T]) -> list[str]:
        """What else a dry run should say."""
        return []

    def check_features(self) -> None:
        """Refuse feature settings that the training rows cannot fit, or that a learner cannot take."""
        for setting in self.settings:
            setting.check(len(self.training_rows))
            for learner in self.learners:
                if (most := learner.capabilities.most_features) and setting.n_features > most:
                    raise InputError(
                        f"{learner.name} takes at most {most:,} features, and there are {setting.n_features:,}. "
                        "Set features.pca, or use ilda-apca."
                    )

    def data_key(self, setting: int, *rows: object) -> str:
        """A digest of the data, a feature setting, and whatever chooses the rows."""
        features = self.settings[setting].identity
        return digest(self.version, self.spec.kind, self.dataset.fingerprint, self.spec.seed, features, rows)

    def config(self, name: str, setting: int, key: str, family: str, params: str, learner: int = 0) -> Config:
        features = self.settings[setting].as_json
        return Config(f"{name} {self.settings[setting].name}".rstrip(), key, family, params, features, setting, learner)

    def learner_config(self, position: int, setting: int, data_key: str) -> Config:
        learner = self.learners[position]
        key = digest(data_key, learner.key)
        return self.config(learner.name, setting, key, learner.family, learner.params, position)


def kind_named(name: str) -> type[Kind[Any]]:
    """`KIND` in the module or folder of that name, with underscores for its hyphens."""
    return importlib.import_module(f"{__package__}.{name.replace('-', '_')}").KIND


def refuse_large_plan(n_trials: int) -> None:
    if n_trials > MAX_TRIALS:
        raise InputError(
            f"This spec plans {n_trials:,} training runs; the limit is {MAX_TRIALS:,}. Split it into several."
        )


def grouped(items: Iterable[V], key: Callable[[V], K]) -> dict[K, list[V]]:
    groups: dict[K, list[V]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_setting(trials: Iterable[T]) -> dict[int, list[T]]:
    return grouped(trials, lambda trial: trial.config.setting_index)
