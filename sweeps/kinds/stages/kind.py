"""The kind `stages`: data arrives in a few instalments, which may bring new classes (Erdem et al. 2005)."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sweeps.common.identity import digest
from sweeps.data import Dataset
from sweeps.errors import InputError
from sweeps.execution.cached_map import Parts, Request
from sweeps.kinds.base import Kind, Wave, by_setting, refuse_large_plan
from sweeps.kinds.stages import tuning
from sweeps.kinds.stages.draws import Draws
from sweeps.kinds.stages.runner import StageRunner
from sweeps.spec.loading import LoadedSpec
from sweeps.store.trial import Config, Trial
from sweeps.training.description import Description
from sweeps.training.learner import Model

_REFERENCES = ("ceiling", "floor")


class Stages(Kind):
    analysis = "sweeps.analysis.stages:analyse"
    version = 1
    tables = ("stages", "class_scores", "members", "tuning")

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        super().__init__(loaded, dataset)
        refuse_large_plan(len(self.models) * len(self.settings) * self.spec.stages.trials)
        self.draws = Draws.of(self.spec, dataset)
        self.training_rows = np.concatenate(self.draws.rows(0)[0])
        self.check_features()
        for model in self.models:
            if model.tune:
                tuning.check_tuning(model, self.draws.counts[0])
            if self.spec.stages.references and model.name in _REFERENCES:
                raise InputError(f"The name {model.name!r} is taken by a reference model. Choose another.")

    def plan(self) -> list[Trial]:
        configs: list[Config] = []
        for setting in range(len(self.settings)):
            key = self.data_key(setting, self.draws.key)
            configs += [
                self.config(model.name, setting, digest(key, model.key), model.learner, model.params, position)
                for position, model in enumerate(self.models)
            ]
            for variant in _REFERENCES if self.spec.stages.references else ():
                params, identity = _classifier(self.models[0])
                configs.append(
                    replace(
                        self.config(variant, setting, digest(key, variant, identity), variant, params), variant=variant
                    )
                )
        return [
            Trial(digest(config.key, number), config, f"draw-{number}", "draw", number)
            for config in configs
            for number in range(self.spec.stages.trials)
        ]

    def count_rows(self, trial: Trial) -> int:
        model = self.models[trial.config.model]
        members = (
            getattr(model.prototype, "n_estimators", 0) if model.way == "ensemble" and not trial.config.variant else 0
        )
        return len(self.draws.counts) * (1 + self.n_classes + (members if isinstance(members, int) else 10))

    def describe(self, plan: Sequence[Trial]) -> list[str]:
        sizes = ", ".join(f"{size:,}" for size in self.draws.counts.sum(axis=1))
        lines = [f"Stages: {sizes} training rows; {len(self.draws.rows(0)[1]):,} test rows"]
        fits = len(self.draws.counts) * self.spec.stages.trials * len(self.settings)
        refitted = (model.name for model in self.models if model.way == "refit")
        return lines + [
            f"{name} has no partial_fit, so it is refitted at each stage: {fits:,} fits" for name in refitted
        ]

    def prepare(self, pending: Sequence[Trial], parts: Parts) -> Iterator[Wave]:
        wave: Wave = []
        for setting, trials in by_setting(pending).items():
            runner = StageRunner(
                self.settings[setting][1], self.draws, self.dataset.groups, self.dataset.classes, self.models
            )
            self._cross_validate(parts, setting, runner, trials)
            wave.append((runner, trials))
        yield wave

    def _cross_validate(self, parts: Parts, setting: int, runner: StageRunner, trials: Sequence[Trial]) -> None:
        requests, wanted = [], []
        for position, model in enumerate(self.models):
            if model.tune and (draws := sorted({trial.order for trial in trials if trial.config.model == position})):
                # Ensembles with the same base have the same key, and so share this work.
                key = ("folds", self.data_key(setting, self.draws.key), _classifier(model)[1])
                items = [(number, gamma) for number in draws for gamma in tuning.gammas(model.tune)]
                requests.append(Request(key, partial(runner.cross_validate, position), items))
                wanted.append((position, draws))
        for (position, draws), results in zip(wanted, parts.compute("Cross-validation", requests), strict=True):
            by_draw = np.split(np.array([result["accuracies"] for result in results]), len(draws))
            runner.cv_accuracies.update({(position, number): each for number, each in zip(draws, by_draw, strict=True)})


def _classifier(model: Model) -> tuple[str, str]:
    """The parameters, as JSON, and the identity of the classifier that is tuned, and that the references fit."""
    if model.way != "ensemble":
        return model.params, model.key
    described = Description(tuning.classifier_of(model, model.prototype), [])
    params = {"estimator": described.type, **described.params}
    if model.tune:
        params["tune"] = model.tune.model_dump(exclude_defaults=True)
    own_code = model.prototype.estimator is None or model.key
    return json.dumps(params, sort_keys=True), digest(params, own_code)
