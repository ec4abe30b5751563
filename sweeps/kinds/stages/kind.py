"""The kind `stages`: data arrives in a few instalments, which may bring new classes (Erdem et al. 2005)."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sweeps.common.identity import digest
from sweeps.data import Dataset
from sweeps.errors import InputError
from sweeps.execution.cached_map import CachedMap, MapFunction
from sweeps.features.extraction import extract_features
from sweeps.kinds.base import Kind, TrialGroup, grouped, refuse_large_plan
from sweeps.kinds.cost import SECONDS_PER_TRIAL, Costing
from sweeps.kinds.stages import tuning
from sweeps.kinds.stages.draws import Draws
from sweeps.kinds.stages.runner import DrawTrial, StageRunner
from sweeps.spec.loading import LoadedSpec
from sweeps.store.trial import Config
from sweeps.training.description import Description
from sweeps.training.learner import Learner
from sweeps.training.pace import Size
from sweeps.training.resolving import TEACHING_VERSION

_REFERENCES = ("ceiling", "floor")
_USUAL_MEMBERS = 10  # that a stage adds, where an ensemble decides for itself


class Stages(Kind[DrawTrial]):
    version = 1
    tables = ("stages", "class_scores", "members", "tuning")

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        super().__init__(loaded, dataset)
        n_models = len(self.learners) + len(_REFERENCES) * self.spec.stages.references
        refuse_large_plan(n_models * len(self.settings) * self.spec.stages.trials)
        self.draws = Draws.of(self.spec, dataset)
        self.training_rows = np.concatenate(self.draws.rows(0)[0])
        self.check_features()
        for learner in self.learners:
            if learner.tune:
                tuning.check_tuning(learner, self.draws.counts[0])
            if self.spec.stages.references and learner.name in _REFERENCES:
                raise InputError(f"The name {learner.name!r} is taken by a reference model. Choose another.")

    def plan(self) -> list[DrawTrial]:
        configs: list[Config] = []
        for setting in range(len(self.settings)):
            key = self.data_key(setting, self.draws.key)
            configs += [self.learner_config(position, setting, key) for position in range(len(self.learners))]
            for variant in _REFERENCES if self.spec.stages.references else ():
                params, identity = _classifier(self.learners[0])
                configs.append(
                    replace(
                        self.config(variant, setting, digest(key, variant, identity), variant, params), variant=variant
                    )
                )
        return [
            DrawTrial(digest(config.key, number), config, f"draw-{number}", "draw", number)
            for config in configs
            for number in range(self.spec.stages.trials)
        ]

    def count_rows(self, trial: DrawTrial) -> int:
        learner = self.learners[trial.config.learner_index]
        has_members = learner.capabilities.ensemble and not trial.config.variant
        members = learner.prototype.n_estimators if has_members else 0
        return len(self.draws.counts) * (1 + self.n_classes + (members if isinstance(members, int) else _USUAL_MEMBERS))

    def describe(self, plan: Sequence[DrawTrial]) -> list[str]:
        sizes = ", ".join(f"{size:,}" for size in self.draws.counts.sum(axis=1))
        lines = [f"Stages: {sizes} training rows; {len(self.draws.rows(0)[1]):,} test rows"]
        fits = len(self.draws.counts) * self.spec.stages.trials * len(self.settings)
        refitted = (learner.name for learner in self.learners if learner.capabilities.refitted)
        return lines + [
            f"{name} has no partial_fit, so it is refitted at each stage: {fits:,} fits" for name in refitted
        ]

    def add_cost(self, costing: Costing, setting: int, trials: Sequence[DrawTrial]) -> None:
        n_train, n_test, n_stages = len(self.training_rows), len(self.draws.rows(0)[1]), len(self.draws.counts)
        size, cost = Size(n_train, n_test, self.settings[setting].n_features, n_stages, None), costing.cost
        fitting = SECONDS_PER_TRIAL + costing.fitting_seconds(setting, n_train + n_test)
        for first, *others in grouped(trials, lambda trial: trial.config.key).values():
            config, learner = first.config, self.learners[first.config.learner_index]
            if config.variant:
                passes = (n_stages + 1) / 2 if config.variant == "ceiling" else 1
                seconds = self._fit_seconds(costing, learner, setting, size) * passes
            else:
                seconds = costing.pace(config.learner_index, setting, size).by_step
            cost.of_trial[config.key] = fitting + seconds
            cost.add("stages.trials", fitting + seconds, 1 + len(others))
            if learner.tune and not config.variant:
                fits = 0.8 * tuning.N_FOLDS * len(learner.tune.C) / n_stages
                seconds = fitting + fits * self._fit_seconds(
                    costing, learner, setting, replace(size, n_test=n_train // 4)
                )
                cost.add("learners.tune", seconds, len(tuning.gammas(learner.tune)) * (1 + len(others)))

    def _fit_seconds(self, costing: Costing, learner: Learner, setting: int, size: Size) -> float:
        """Of fitting the learner's classifier to each stage once. That is one member of an ensemble."""
        n_members = getattr(learner.prototype, "n_estimators", 1) if learner.capabilities.ensemble else 1
        seconds = costing.pace(self.learners.index(learner), setting, size).by_step
        return seconds / (n_members if isinstance(n_members, int) else _USUAL_MEMBERS)

    def prepare(self, pending: Sequence[DrawTrial], cached_map: CachedMap) -> Iterator[list[TrialGroup]]:
        for turn in self.turns(pending):
            yield [(self._runner(setting, trials, cached_map), trials) for setting, trials in turn.items()]

    def _runner(self, setting: int, trials: Sequence[DrawTrial], cached_map: CachedMap) -> StageRunner:
        extracted = extract_features(self.dataset, self.settings[setting], cached_map)
        runner = StageRunner(extracted, self.draws, self.dataset.groups, self.dataset.classes, self.learners)
        calls = {}
        for position, own in grouped(trials, lambda trial: trial.config.learner_index).items():
            if tune := self.learners[position].tune:
                # Ensembles with the same base have the same key, and so share this work.
                key = ("folds", self.data_key(setting, self.draws.key), _classifier(self.learners[position])[1])
                items = list(itertools.product({trial.draw for trial in own}, tuning.candidates(tune)))
                calls[position] = MapFunction(key, partial(runner.cross_validate, position)), items
        results = cached_map.attempt("Cross-validation", list(calls.values()))
        for (position, (_, items)), row in zip(calls.items(), results, strict=True):
            runner.cross_validated[position] = dict(zip(items, row, strict=True))
        return runner


def _classifier(learner: Learner) -> tuple[str, str]:
    """The parameters, as JSON, and the identity of the classifier that is tuned, and that the references fit."""
    if not learner.capabilities.ensemble:
        return learner.params, learner.key
    described = Description(tuning.classifier_of(learner, learner.prototype))
    params = {"estimator": described.type, **described.params}
    if learner.tune:
        params["tune"] = learner.tune.model_dump(exclude_defaults=True)
    own_code = learner.prototype.estimator is None or learner.key
    key = digest(params, own_code)
    return json.dumps(params, sort_keys=True), digest(key, TEACHING_VERSION) if learner.tune else key
