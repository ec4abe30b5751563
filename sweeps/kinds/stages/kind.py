"""The kind `stages`: data arrives in a few instalments, which may bring new classes (Erdem et al. 2005)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.common.identity import digest
from sweeps.data import Dataset, Split
from sweeps.errors import InputError
from sweeps.execution.cached_map import CachedMap
from sweeps.features.extraction import extract_features
from sweeps.kinds.base import Kind, TrialGroup, grouped, refuse_large_plan
from sweeps.kinds.stages.draw_trials import DrawData, DrawTrial, StageRunner
from sweeps.kinds.stages.draws import Draws
from sweeps.kinds.stages.references import CEILING, REFERENCES, classifier_alone
from sweeps.kinds.stages.tuning_runs import N_FOLDS, AllStages, FirstStage, check_tuning, described_classifier
from sweeps.kinds.timing import RunShape, Stopwatch, Work
from sweeps.kinds.tuning.race import most_runs
from sweeps.kinds.tuning.tuner import tune
from sweeps.spec.loading import LoadedSpec
from sweeps.store.trial import Config, Rows
from sweeps.training import Learner
from sweeps.training.learner import StepFacts
from sweeps.training.teaching.ensemble import ByStages
from sweeps.training.teaching.refitted import ByRefitting

_USUAL_MEMBERS = 10  # that a stage adds, where an ensemble decides for itself


class Stages(Kind[DrawTrial]):
    version = 1
    tables = ("stages", "class_scores", "members", "tuning", "logged")

    def __init__(self, loaded: LoadedSpec, dataset: Dataset) -> None:
        super().__init__(loaded, dataset)
        n_models = len(self.learners) + len(REFERENCES) * self.spec.stages.references
        refuse_large_plan(n_models * len(self.settings) * self.spec.stages.trials)
        self.draws = Draws.of(self.spec, dataset)
        self.training_rows = np.concatenate(self.draws.rows(0)[0])
        self.n_copied_test_rows = dataset.count_copied(Split(self.training_rows, self.draws.rows(0)[1]))
        later_sizes = np.count_nonzero(self.draws.counts[1:], axis=1)
        self.check_features(StepFacts(True, self.n_classes, later_sizes.min(initial=self.n_classes)))
        for learner in self.learners:
            if learner.tuning:
                check_tuning(learner, self.draws, dataset.inseparable)
            if self.spec.stages.references and learner.name in REFERENCES:
                raise InputError(f"The name {learner.name!r} is taken by a reference model. Choose another.")

    def plan(self) -> list[DrawTrial]:
        configs: list[Config] = []
        for setting in range(len(self.settings)):
            key = self.data_key(setting, self.draws.key)
            configs += [self.learner_config(position, setting, key) for position in range(len(self.learners))]
            for variant in REFERENCES if self.spec.stages.references else ():
                params, identity = described_classifier(self.learners[0])
                if not isinstance(self.learners[0].teacher, ByStages):
                    identity = self.learner_key(self.learners[0], setting)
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
            if config.variant:
                middle_stage = one_stage._replace(n_train=shape.n_train * (n_stages + 1) // (2 * n_stages))
                one_fit = middle_stage if config.variant == CEILING else one_stage
                work = stopwatch.trial_work("stages.trials", len(alike), classifier_alone(learner), one_fit, config.key)
                yield work.times(n_stages)
                continue
            yield stopwatch.trial_work("stages.trials", len(alike), learner, shape, config.key)
            if learner.tuning and learner.tuning.is_of_svm:
                fold = one_stage._replace(n_test=one_stage.n_train // N_FOLDS)
                n_runs = N_FOLDS * len(learner.possible)
                yield stopwatch.tuning_work(n_runs * len(alike), classifier_alone(learner), fold)
            elif learner.tuning:
                yield stopwatch.tuning_work(most_runs(len(learner.possible)) * len(alike), learner, shape)

    def training_rows_of(self, trial: DrawTrial) -> Ints:
        return np.concatenate(self.draws.rows(trial.draw)[0])

    def prepare(self, pending: Sequence[DrawTrial], cached_map: CachedMap) -> Iterator[list[TrialGroup]]:
        for settings in self.held_together(pending):
            yield [self._group(setting, trials, cached_map) for setting, trials in settings.items()]

    def _group(self, setting: int, trials: Sequence[DrawTrial], cached_map: CachedMap) -> TrialGroup:
        extracted = extract_features(self.dataset, self.settings[setting], cached_map)
        source = DrawData(extracted, self.draws, self.dataset.inseparable, self.n_classes)
        learners: dict[tuple[int, int], Learner] = {}
        prepared: list[DrawTrial] = []
        for position, own in grouped(trials, lambda trial: trial.config.learner_index).items():
            learner = self.learners[position]
            draws = sorted({trial.draw for trial in own})
            if learner.tuning is None:
                learners |= {(position, draw): learner for draw in draws}
                prepared += own
                continue
            runs = (FirstStage if learner.tuning.is_of_svm else AllStages)(
                source, self.data_key(setting, self.draws.key)
            )
            choices = tune(learner, runs, draws, cached_map, self.spec.resources)
            learners |= {(position, draw): choice.learner for draw, choice in choices.items()}
            for trial in own:
                choice = choices[trial.draw]
                prepared.append(replace(trial, known=Rows(tables={"tuning": choice.table}), obstacle=choice.obstacle))
        return StageRunner(source, self.dataset.classes, learners), prepared
