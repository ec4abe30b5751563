"""What every plan provides to the driver, whether its trials train learners or compute bounds."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

from learners.models.scatter import MOST_FEATURES, ScatterModel
from sweeps.common.arrays import Ints
from sweeps.common.identity import digest
from sweeps.data import Dataset, Split
from sweeps.errors import InputError
from sweeps.execution.cached_map import CachedMap
from sweeps.experiment.learner_features import LearnerFeatures
from sweeps.experiment.start import load_start
from sweeps.experiment.tables import Runner
from sweeps.experiment.timing import Stopwatch, Work, extraction_work
from sweeps.features.setting import FeatureSetting
from sweeps.spec.loading import LoadedSpec
from sweeps.store.trial import Config, Trial
from sweeps.training.learner import Learner, StepFacts
from sweeps.training.resolving import resolve_learners

MAX_TRIALS = 2_000_000
MOST_HELD_BYTES = 64 * 2**20
T = TypeVar("T", bound=Trial)
V = TypeVar("V")
K = TypeVar("K", bound=Hashable)


TrialGroup = tuple[Runner, Sequence[Trial]]


class Plan(ABC, Generic[T]):
    """The trials of one spec on its data.

    Constructing one checks all that can be checked, and starts nothing. `trials` is then called once, in a dry run
    too. `prepare` is called only if some of them are not stored yet.
    """

    version: int  # raise it when a change alters the rows, so that stored trials run again
    tables: tuple[str, ...]  # besides `trials`; they decide which questions the analysis answers
    tasks: Sequence[Sequence[str]] = ()  # the classes of each, if the spec fixes them
    source_split: Split | None = None  # where all trials have the same, by the rows' numbers in the source
    n_copied_test_rows = 0  # that have a copy among the training rows
    training_rows: Ints  # those that work is timed on, and that the class mean images show

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        start = load_start(loaded, dataset)
        self.spec = start.spec if start else loaded.spec
        self.dataset = dataset
        self.n_classes = len(dataset.classes)
        self.learners = resolve_learners(self.spec, loaded.folder, self.n_classes)
        self.features = LearnerFeatures(self.spec, loaded.folder, dataset, self.learners, start and start.settings)
        self.settings = self.features.settings
        self.warnings = list(dict.fromkeys(warning for learner in self.learners for warning in learner.warnings))

    @abstractmethod
    def trials(self) -> list[T]:
        """Every trial, with an id that digests all that affects its rows. This computes no feature and no order."""

    @abstractmethod
    def prepare(self, pending: Sequence[T], cached_map: CachedMap) -> Iterator[list[TrialGroup]]:
        """Compute what the trials depend on. Each list of groups runs, and is let go, before the next is asked for."""

    @abstractmethod
    def count_rows(self, trial: T) -> int:
        """About how many rows the trial stores, over all tables."""

    @abstractmethod
    def work_of(self, trials: Sequence[T], stopwatch: Stopwatch) -> Iterator[Work]:
        """What these trials of one feature setting need, but for the features' extraction."""

    def work(self, pending: Sequence[T], *, thorough: bool) -> list[Work]:
        """All that the trials need. `thorough` takes longer, and times the user's own learners too."""
        work: list[Work] = []
        extractions = set()
        for position, trials in by_setting(pending).items():
            setting = self.settings[position]
            if setting.extraction not in extractions:
                work += extraction_work(self.dataset, setting, thorough=thorough)
            extractions.add(setting.extraction)
            work += self.work_of(trials, Stopwatch(self.dataset, self.training_rows, setting, thorough=thorough))
        return work

    def held_bytes(self, setting: int) -> int:
        """About the memory that a process holds for the trials of a feature setting."""
        return 8 * len(self.dataset.y) * self.settings[setting].n_extracted

    def held_together(self, pending: Sequence[T]) -> Iterator[dict[int, list[T]]]:
        """The trials by feature setting: one setting at a time, or a few small ones, to keep all workers busy."""
        trials = by_setting(pending)
        held: dict[int, list[T]] = {}
        for alike in grouped(trials, lambda setting: self.settings[setting].extraction).values():
            for setting in alike:
                if held and sum(map(self.held_bytes, [*held, setting])) > MOST_HELD_BYTES:
                    yield held
                    held = {}
                held[setting] = trials[setting]
        yield held

    def reruns(self) -> list[T]:
        """Runs that hold an order and change all else. They are prepared like trials, but are none."""
        return []

    def training_rows_of(self, trial: T) -> Ints:
        return self.training_rows

    def describe(self, trials: Sequence[T]) -> list[str]:
        """What else a dry run should say."""
        return []

    def check_features(self, steps: StepFacts) -> None:
        """Refuse feature settings that the training rows cannot fit, or that a learner cannot take."""
        for setting in self.settings:
            setting.check(len(self.training_rows))
        for learner, positions in zip(self.learners, self.features.of_learner, strict=True):
            for each, position in itertools.product(learner.possible, positions):
                self._check_learner(each, self.settings[position], steps)

    def _check_learner(self, learner: Learner, setting: FeatureSetting, steps: StepFacts) -> None:
        n_features = (setting.frozen or setting).n_features
        learner.adapter.check(learner, setting.shape_of_row(self.dataset), n_features, steps)
        keeps_scatter = learner.blueprint and learner.blueprint.model_type is ScatterModel
        if keeps_scatter and setting.n_in_model > MOST_FEATURES:
            cure = ' with features.fit = "all"' if "fit" in setting.steps else ""
            raise InputError(
                f"{learner.name} takes at most {MOST_FEATURES:,} features, and there are {setting.n_in_model:,}. "
                f"Set features.pca{cure}, or use ilda-apca."
            )

    def data_key(self, setting: int, *rows: object) -> str:
        """A digest of the data, a feature setting, and whatever chooses the rows."""
        features = self.settings[setting].identity
        if self.dataset.inseparable is not self.dataset.groups:
            rows = *rows, "copies stay together"
        return digest(self.version, self.spec.kind, self.dataset.fingerprint, self.spec.seed, features, rows)

    def config(self, name: str, setting: int, key: str, family: str, params: str, learner: int = 0) -> Config:
        features = self.settings[setting].as_json
        return Config(f"{name} {self.settings[setting].name}".rstrip(), key, family, params, features, setting, learner)

    def learner_config(self, position: int, setting: int, data_key: str) -> Config:
        learner = self.learners[position]
        key = digest(data_key, learner.key)
        return self.config(learner.name, setting, key, learner.family, learner.params, position)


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
