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
from sweeps.kinds.stages import tuning
from sweeps.kinds.stages.draw_trials import CrossValidated, DrawData, DrawTrial, StageRunner
from sweeps.kinds.stages.draws import Draws
from sweeps.kinds.stages.references import CEILING, REFERENCES, classifier_alone, classifier_of
from sweeps.kinds.timing import RunShape, Stopwatch, Work
from sweeps.spec.loading import LoadedSpec
from sweeps.store.trial import Config
from sweeps.training import Learner
from sweeps.training.building.description import Description
from sweeps.training.building.resolving import TEACHING_VERSION
from sweeps.training.teaching.ensemble import ByStages
from sweeps.training.teaching.refitted import ByRefitting

_USUAL_MEMBERS = 10  # that a stage adds, where an ensemble decides for itself


class Stages(Kind[DrawTrial]):
    version = 1
    tables = ("stages", "class_scores", "members", "tuning")

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        super().__init__(loaded, dataset)
        n_models = len(self.learners) + len(REFERENCES) * self.spec.stages.references
        refuse_large_plan(n_models * len(self.settings) * self.spec.stages.trials)
        self.draws = Draws.of(self.spec, dataset)
        self.training_rows = np.concatenate(self.draws.rows(0)[0])
        self.check_features()
        for learner in self.learners:
            if learner.tune:
                tuning.check_tuning(learner, self.draws.counts[0])
            if self.spec.stages.references and learner.name in REFERENCES:
                raise InputError(f"The name {learner.name!r} is taken by a reference model. Choose another.")

    def plan(self) -> list[DrawTrial]:
        configs: list[Config] = []
        for setting in range(len(self.settings)):
            key = self.data_key(setting, self.draws.key)
            configs += [self.learner_config(position, setting, key) for position in range(len(self.learners))]
            for variant in REFERENCES if self.spec.stages.references else ():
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
        has_members = isinstance(learner.teacher, ByStages) and not trial.config.variant
        members = learner.builder.prototype.n_estimators if has_members else 0
        return len(self.draws.counts) * (1 + self.n_classes + (members if isinstance(members, int) else _USUAL_MEMBERS))

    def describe(self, plan: Sequence[DrawTrial]) -> list[str]:
        sizes = ", ".join(f"{size:,}" for size in self.draws.counts.sum(axis=1))
        lines = [f"Stages: {sizes} training rows; {len(self.draws.rows(0)[1]):,} test rows"]
        fits = len(self.draws.counts) * self.spec.stages.trials * len(self.settings)
        refitted = (learner.name for learner in self.learners if isinstance(learner.teacher, ByRefitting))
        return lines + [
            f"{name} has no partial_fit, so it is refitted at each stage: {fits:,} fits" for name in refitted
        ]

    def work_of(self, trials: Sequence[DrawTrial], stopwatch: Stopwatch) -> Iterator[Work]:
        n_stages = len(self.draws.counts)
        shape = RunShape(len(self.training_rows), len(self.draws.rows(0)[1]), n_stages)
        one_stage = shape._replace(n_train=int(self.draws.counts[0].sum()), n_steps=1)
        for alike in grouped(trials, lambda trial: trial.config.key).values():
            config = alike[0].config
            learner = self.learners[config.learner_index]
            if not config.variant:
                seconds = stopwatch.run_seconds(learner, shape)
            else:
                middle_stage = one_stage._replace(n_train=shape.n_train * (n_stages + 1) // (2 * n_stages))
                one_fit = middle_stage if config.variant == CEILING else one_stage
                seconds = stopwatch.run_seconds(classifier_alone(learner), one_fit)
                seconds = seconds and seconds * n_stages
            yield Work("stages.trials", len(alike), seconds, learner.family, config.key)
            if learner.tune and not config.variant:
                n_fits = tuning.N_FOLDS * (len(learner.tune.C) * len(tuning.gammas(learner.tune)) + 1)
                fold = one_stage._replace(n_test=one_stage.n_train // tuning.N_FOLDS)
                seconds = stopwatch.run_seconds(classifier_alone(learner), fold)
                yield Work("learners.tune", n_fits * len(alike), seconds, learner.family)

    def prepare(self, pending: Sequence[DrawTrial], cached_map: CachedMap) -> Iterator[list[TrialGroup]]:
        for settings in self.held_together(pending):
            yield [(self._runner(setting, trials, cached_map), trials) for setting, trials in settings.items()]

    def _runner(self, setting: int, trials: Sequence[DrawTrial], cached_map: CachedMap) -> StageRunner:
        extracted = extract_features(self.dataset, self.settings[setting], cached_map)
        source = DrawData(extracted, self.draws, self.dataset.groups, self.n_classes)
        calls = {}
        for position, own in grouped(trials, lambda trial: trial.config.learner_index).items():
            learner = self.learners[position]
            if learner.tune:
                # Ensembles with the same base have the same key, and so share this work.
                key = "folds", self.data_key(setting, self.draws.key), _classifier(learner)[1]
                items = list(itertools.product({trial.draw for trial in own}, tuning.candidates(learner.tune)))
                calls[position] = MapFunction(key, partial(source.cross_validate, learner)), items
        results = cached_map.attempt("Cross-validation", list(calls.values()))
        cross_validated = {}
        for (position, (_, items)), row in zip(calls.items(), results, strict=True):
            own_values = tuning.own_values(self.learners[position])
            cross_validated[position] = CrossValidated(own_values, dict(zip(items, row, strict=True)))
        return StageRunner(source, self.dataset.classes, self.learners, cross_validated)


def _classifier(learner: Learner) -> tuple[str, str]:
    """The parameters, as JSON, and the identity of the classifier that is tuned, and that the references fit."""
    if not isinstance(learner.teacher, ByStages):
        return learner.params, learner.key
    ensemble = learner.builder.prototype
    described = Description(classifier_of(ensemble))
    params = {"estimator": described.type, **described.params}
    if learner.tune:
        params["tune"] = learner.tune.model_dump(exclude_defaults=True)
    own_base = None if ensemble.estimator is None else learner.key
    return json.dumps(params, sort_keys=True), digest(TEACHING_VERSION, params, own_base)
