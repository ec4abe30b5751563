"""Runs one learner through one draw of stages."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from learners.curves import Workload
from sweeps.common.arrays import Ints
from sweeps.common.identity import learner_seed, random_stream
from sweeps.common.metrics import TaskMatrix, TrialScores, measure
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
from sweeps.training.scoring import TrainingSequence, score_columns, teach
from sweeps.training.streams import Observations, open_stream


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
    cross_validated: dict[int, dict[tuple[int, tuning.Gamma], Arrays | Failure]] = field(default_factory=dict)

    def warm_up(self, trial: DrawTrial) -> None:
        self.learners[trial.config.learner_index].warm_up()

    def run(self, trial: DrawTrial) -> Rows:
        learner, rows, seen = self.learners[trial.config.learner_index], Rows(), Observations()
        data, stages = self._workload(trial.draw)
        choice = None
        if learner.tune:
            results = self.cross_validated[trial.config.learner_index]
            by_gamma = [results[trial.draw, gamma] for gamma in tuning.candidates(learner.tune)]
            choice, rows.tables["tuning"] = tuning.choose(learner.tune, by_gamma)

        def taught(steps: list[Ints], gap: float) -> Ints:
            """The hits of a new estimator after each of these steps."""
            seed, ends = learner_seed(self.draws.seed, trial.draw), np.cumsum([len(step) for step in steps])
            with learner.built(seed) as estimator:
                estimator = tuning.with_choice(learner, estimator, choice) if choice else estimator
                how, estimator = _reference(learner, estimator, seed) if trial.config.variant else (learner, estimator)
                stream = open_stream(how, estimator, data, seed, gap, seen, self.extracted.image_shape)
                return teach(stream, TrainingSequence(np.concatenate(steps), ends), ends).by_class

        if trial.config.variant:
            hits = np.concatenate([taught([step], math.inf) for step in self._reference_rows(trial, stages)])
        else:
            hits = taught(stages, len(data.y_train) / len(stages))
        self._add_scores(rows, hits, seen.members, data)
        return rows

    def cross_validate(self, position: int, item: tuple[int, tuning.Gamma]) -> Arrays:
        """The right answers of the learner at `position` with every C, for one draw and one gamma."""
        learner, (number, gamma) = self.learners[position], item
        assert learner.tune is not None
        data, (first, *_) = self._workload(number)
        groups = None if self.groups is None else self.groups[self.draws.rows(number)[0][0]]
        X, y = data.X_train[first], data.y_train[first]
        with learner.built(learner_seed(self.draws.seed, number)) as estimator:
            classifier = tuning.classifier_of(learner, estimator)
            return tuning.right_answers(classifier, X, y, groups, learner.tune.C, gamma)

    def _workload(self, number: int) -> tuple[Workload, list[Ints]]:
        """The draw's features, and each stage's positions among its training rows."""
        stages, test = self.draws.rows(number)
        train, y = np.concatenate(stages), self.draws.y
        X_train, X_test = self.extracted.fit_transform(train, test)
        positions = np.split(np.arange(len(train)), self.draws.counts.sum(axis=1).cumsum()[:-1])
        return Workload(X_train, y[train], X_test, y[test], len(self.classes)), positions

    def _reference_rows(self, trial: DrawTrial, stages: list[Ints]) -> Iterator[Ints]:
        """What a fresh classifier learns at each stage: the ceiling all rows so far, shuffled; the floor the latest."""
        for position, stage in enumerate(stages):
            random = random_stream(self.draws.seed, "ceiling", trial.draw, position)
            yield stage if trial.config.variant == "floor" else random.permutation(stage[-1] + 1)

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
        rows.tables["class_scores"] = score_columns(by_class, n_test[tested], list(compress(self.classes, tested)))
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
        tasks = TaskMatrix.of(by_class, n_test[tested], first_stage[tested]) if has_tasks else None
        rows.trial |= measure(TrialScores(1 - accuracy, by_class, tasks))
        rows.trial["mean_error"] = 1 - accuracy.mean()  # rounded as stored trials have it


def _reference(learner: Learner, estimator: Any, seed: int) -> tuple[Learner, Any]:
    """The learner's classifier on its own, without an ensemble or replay around it, and how that is taught."""
    capabilities = Capabilities(refitted=True) if learner.capabilities.ensemble else learner.capabilities
    return replace(learner, replay=0, capabilities=capabilities), seeded(tuning.classifier_of(learner, estimator), seed)
