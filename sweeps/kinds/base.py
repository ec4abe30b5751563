"""What a kind must provide."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from learners.streaming_lda import MOST_FEATURES, StreamingLDA
from sweeps.common.identity import digest
from sweeps.data import Dataset
from sweeps.errors import InputError
from sweeps.execution.cached_map import Parts
from sweeps.features.extraction import extract_features
from sweeps.features.fitted import Extracted
from sweeps.spec.loading import LoadedSpec
from sweeps.store.trial import Config, Runner, Trial
from sweeps.training.learner import Model
from sweeps.training.resolving import resolve_models

MAX_TRIALS = 2_000_000
Wave = list[tuple[Runner, Sequence[Trial]]]


class Kind(ABC):
    """Constructing one checks all that can be checked, and starts nothing."""

    version: ClassVar[int]  # raise it when a change alters the rows, so that stored trials run again
    tables: ClassVar[tuple[str, ...]]  # names in sweeps.tables.SCHEMAS, besides `trials`
    analysis: ClassVar[str]  # where `analyse(stored) -> Analysis` is, imported only once there are results
    training_rows: NDArray[np.int64]  # those that the class mean images show

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        self.spec, self.dataset, self.n_classes = loaded.spec, dataset, len(dataset.classes)
        self.models: list[Model] = resolve_models(self.spec.learners, loaded.folder)
        self.warnings: list[str] = []

    @abstractmethod
    def plan(self) -> list[Trial]: ...

    @abstractmethod
    def prepare(self, pending: Sequence[Trial], parts: Parts) -> Iterator[Wave]:
        """Compute what the trials depend on. Each wave runs, and is let go, before the next is asked for."""

    @abstractmethod
    def count_rows(self, trial: Trial) -> int:
        """About how many rows the trial stores, over all tables."""

    def describe(self, plan: Sequence[Trial]) -> list[str]:
        """What else a dry run should say."""
        return []

    @cached_property
    def settings(self) -> list[tuple[str, Extracted]]:
        """Each feature setting's name, and the part of its features that needs no fitting."""
        settings = [(name, extract_features(self.dataset, setting)) for name, setting in self.spec.features.settings()]
        if len({digest(extracted.settings) for _, extracted in settings}) < len(settings):
            raise InputError("features.grid holds two settings that give the same features. Drop one.")
        return settings

    def check_features(self) -> None:
        """Refuse feature settings that the training rows cannot fit, or that a learner cannot take."""
        scatters = [model.name for model in self.models if isinstance(model.prototype, StreamingLDA)]
        for _, extracted in self.settings:
            extracted.check(len(self.training_rows))
            if scatters and extracted.n_features > MOST_FEATURES:
                raise InputError(
                    f"{scatters[0]} takes at most {MOST_FEATURES:,} features, and there are "
                    f"{extracted.n_features:,}. Set features.pca, or use ilda-apca."
                )

    def data_key(self, setting: int, *rows: object) -> str:
        """A digest of the data, a feature setting, and whatever chooses the rows."""
        features = self.settings[setting][1].settings
        return digest(self.version, self.spec.kind, self.dataset.fingerprint, self.spec.seed, features, rows)

    def config(self, name: str, setting: int, key: str, learner: str, params: str, model: int = 0) -> Config:
        setting_name, extracted = self.settings[setting]
        features = json.dumps(extracted.settings, sort_keys=True)
        return Config(f"{name} {setting_name}".rstrip(), key, learner, params, features, setting, model)


def refuse_large_plan(n_trials: int) -> None:
    if n_trials > MAX_TRIALS:
        raise InputError(f"This spec plans {n_trials:,} trials; the limit is {MAX_TRIALS:,}. Split it into several.")


def by_setting(trials: Sequence[Trial]) -> dict[int, list[Trial]]:
    groups: dict[int, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(trial.config.setting, []).append(trial)
    return groups


def describe_features(extracted: Extracted) -> str:
    steps = ", ".join(f"{key} = {value}" for key, value in extracted.settings.items())
    return f"{steps}; {extracted.n_features:,} numbers a row"
