"""Runs one learner through one draw of stages."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from learners.curves import Workload
from sweeps.common.arrays import Ints
from sweeps.common.identity import learner_seed, random_stream
from sweeps.common.metrics import TrialScores, measure
from sweeps.execution.cached_map import Arrays
from sweeps.execution.tasks import Failure
from sweeps.features.fitted import Extracted
from sweeps.kinds.runner import Runner
from sweeps.kinds.stages import tuning
from sweeps.kinds.stages.draws import Draws
from sweeps.store.trial import Rows, Trial
from sweeps.training.capabilities import Capabilities
from sweeps.training.factory import seeded
from sweeps.training.learner import Learner
from sweeps.training.scoring import TrainingSequence, class_columns, teach
from sweeps.training.streams import open_stream


@dataclass(frozen=True, slots=True)
class DrawTrial(Trial):
    draw: int


@dataclass(eq=False)
class StageRunner(Runner):
    extracted: Extracted
    draws: Draws
    groups: Ints | None
    classes: Sequence[str]
    learners: Sequence[Learner]
    # By learner, and then by draw and gamma.
    cross_validated: dict[int, dict[tuple[int, float], Arrays | Failure]] = field(default_factory=dict)

    def run(self, trial: DrawTrial) -> Rows:
        number, learner = trial.draw, self.learners[trial.config.learner_index]
        data, stages = self._workload(number)
        seed = learner_seed(self.draws.seed, number)
        estimator, rows = learner.build(seed), Rows()
        if learner.tune:
            results = self.cross_validated[trial.config.learner_index]
            by_gamma = [results[number, gamma] for gamma in tuning.gammas(learner.tune)]
            choice, rows.tables["tuning"] = tuning.choose(learner.tune, by_gamma)
            estimator = tuning.with_choice(learner, estimator, choice)

        by_member: list[Ints] = []
        if trial.config.variant:
            hits = self._reference(trial, estimator, data, stages, seed)
        else:
            gap = len(data.y_train) / len(stages)
            stream = open_stream(
                learner, estimator, data, seed=seed, samples_per_score=gap, on_members=by_member.append
            )
            ends = np.cumsum([len(stage) for stage in stages])
            hits = teach(stream, TrainingSequence(np.concatenate(stages), ends), ends).by_class
        self._add_scores(rows, hits, by_member, data)
        return rows

    def cross_validate(self, position: int, item: tuple[int, float]) -> Arrays:
        """The accuracy of the learner at `position` with every C, for one draw and one gamma."""
        learner, (number, gamma) = self.learners[position], item
        assert learner.tune is not None
        data, (first, *_) = self._workload(number)
        groups = None if self.groups is None else self.groups[self.draws.rows(number)[0][0]]
        classifier = tuning.classifier_of(learner, learner.build(learner_seed(self.draws.seed, number)))
        X, y = data.X_train[first], data.y_train[first]
        return {"accuracies": tuning.fold_accuracies(classifier, X, y, groups, learner.tune.C, gamma)}

    def _workload(self, number: int) -> tuple[Workload, list[Ints]]:
        """The draw's features, and each stage's positions among its training rows."""
        stages, test = self.draws.rows(number)
        train, y = np.concatenate(stages), self.draws.y
        X_train, X_test = self.extracted.fit_transform(train, test)
        positions = np.split(np.arange(len(train)), self.draws.counts.sum(axis=1).cumsum()[:-1])
        return Workload(X_train, y[train], X_test, y[test], len(self.classes)), positions

    def _reference(self, trial: DrawTrial, estimator: Any, data: Workload, stages: list[Ints], seed: int) -> Ints:
        """A fresh classifier at each stage: the ceiling learns all rows so far, shuffled; the floor only the latest."""
        learner = self.learners[trial.config.learner_index]
        classifier = tuning.classifier_of(learner, estimator)
        capabilities = Capabilities(refitted=True) if learner.capabilities.ensemble else learner.capabilities
        plain = replace(learner, replay=0, capabilities=capabilities)
        hits = []
        for position, stage in enumerate(stages):
            random = random_stream(self.draws.seed, "ceiling", trial.draw, position)
            rows = stage if trial.config.variant == "floor" else random.permutation(stage[-1] + 1)
            fresh = seeded(copy.deepcopy(classifier), seed)
            stream = open_stream(plain, fresh, data, seed=seed, samples_per_score=math.inf)
            hits.append(stream.advance(rows, np.array([len(rows)]))[0])
        return np.array(hits)

    def _add_scores(self, rows: Rows, hits: Ints, by_member: list[Ints], data: Workload) -> None:
        counts, n_test = self.draws.counts, np.bincount(data.y_test, minlength=len(self.classes))
        numbers, tested = np.arange(1, len(hits) + 1), n_test > 0
        accuracy, by_class = hits.sum(axis=1) / n_test.sum(), hits[:, tested] / n_test[tested]
        sizes = [len(members) for members in by_member]
        rows.tables["stages"] = {
            "stage": numbers,
            "accuracy": accuracy,
            "n_estimators": np.cumsum(sizes) if sizes else [None] * len(hits),
        }
        rows.tables["class_scores"] = class_columns(by_class, n_test[tested], list(compress(self.classes, tested)))
        if sizes:
            rows.tables["members"] = {
                "stage": np.repeat(numbers, sizes),
                "n_estimators": np.arange(1, sum(sizes) + 1),
                "accuracy": np.concatenate(by_member) / n_test.sum(),
            }

        first_stage = np.where(counts.any(axis=0), (counts > 0).argmax(axis=0), len(counts))
        new_classes = np.bincount(first_stage, minlength=len(counts) + 1)[:-1]
        rows.trial |= {
            "class_order": [
                self.classes[index] for index in np.argsort(first_stage, kind="stable")[: new_classes.sum()]
            ],
            "task_sizes": new_classes.tolist(),
            "n_samples": len(data.y_train),
        }
        has_tasks = set(range(len(counts))) <= set(first_stage[tested].tolist())
        scores = TrialScores(1 - accuracy, by_class, n_test[tested], first_stage[tested] if has_tasks else None)
        rows.trial |= measure(scores)
        rows.trial["mean_error"] = 1 - accuracy.mean()  # rounded as stored trials have it
