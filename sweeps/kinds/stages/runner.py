"""Runs one learner through one draw of stages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learners.curves import Workload
from sweeps.common.identity import learner_seed, random_stream
from sweeps.common.metrics import task_metrics
from sweeps.execution.cached_map import Arrays
from sweeps.features.fitted import Extracted
from sweeps.kinds.stages import tuning
from sweeps.kinds.stages.draws import Draws, Ints
from sweeps.store.trial import Rows, Trial
from sweeps.training.learner import Model, seeded
from sweeps.training.scoring import class_columns
from sweeps.training.streams import open_stream


@dataclass(frozen=True)
class StageRunner:
    extracted: Extracted
    draws: Draws
    groups: Ints | None
    classes: Sequence[str]
    models: Sequence[Model]
    cv_accuracies: dict[tuple[int, int], NDArray[np.float64]] = field(default_factory=dict)  # by model and draw

    def warm_up(self, trial: Trial) -> None:
        pass

    def run(self, trial: Trial) -> Rows:
        number, model = trial.order, self.models[trial.config.model]
        data, stages = self._workload(number)
        seed = learner_seed(self.draws.seed, number)
        estimator, rows = model.build(seed), Rows()
        if model.tune:
            choice, rows.tables["tuning"] = tuning.choose(model.tune, self.cv_accuracies[trial.config.model, number])
            estimator = tuning.with_choice(model, estimator, choice)

        by_member: list[Ints] = []
        if trial.config.variant:
            hits = self._reference(trial, estimator, data, stages, seed)
        else:
            gap = len(data.y_train) / len(stages)
            stream = open_stream(model, estimator, data, seed=seed, samples_per_score=gap, on_members=by_member.append)
            hits = np.concatenate([stream.advance(stage, np.array([len(stage)])) for stage in stages])
        self._add_scores(rows, hits, by_member, data)
        return rows

    def cross_validate(self, position: int, item: tuple[int, float]) -> Arrays:
        """For the model at `position`: one draw and one gamma, with every C."""
        model, (number, gamma) = self.models[position], item
        assert model.tune is not None
        data, (first, *_) = self._workload(number)
        groups = None if self.groups is None else self.groups[self.draws.rows(number)[0][0]]
        classifier = tuning.classifier_of(model, model.build(learner_seed(self.draws.seed, number)))
        X, y = data.X_train[first], data.y_train[first]
        return {"accuracies": tuning.fold_accuracies(classifier, X, y, groups, model.tune.C, gamma)}

    def _workload(self, number: int) -> tuple[Workload, list[Ints]]:
        """The draw's features, and each stage's positions among its training rows."""
        stages, test = self.draws.rows(number)
        train, y = np.concatenate(stages), self.draws.y
        X_train, X_test = self.extracted.fit_transform(train, test)
        positions = np.split(np.arange(len(train)), self.draws.counts.sum(axis=1).cumsum()[:-1])
        return Workload(X_train, y[train], X_test, y[test], len(self.classes)), positions

    def _reference(self, trial: Trial, estimator: Any, data: Workload, stages: list[Ints], seed: int) -> Ints:
        """A fresh classifier at each stage: the ceiling learns all rows so far, shuffled; the floor only the latest."""
        model = self.models[trial.config.model]
        classifier = tuning.classifier_of(model, estimator)
        plain = replace(model, replay=0, way="refit" if model.way == "ensemble" else model.way)
        hits = []
        for position, stage in enumerate(stages):
            random = random_stream(self.draws.seed, "ceiling", trial.order, position)
            rows = stage if trial.config.variant == "floor" else random.permutation(stage[-1] + 1)
            fresh = seeded(classifier, seed)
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
            "final_error": 1 - accuracy[-1],
            "mean_error": 1 - accuracy.mean(),
            "balanced_accuracy": by_class[-1].mean(),
        }
        if set(range(len(counts))) <= set(first_stage[tested].tolist()):  # each stage is a task
            rows.trial |= task_metrics(by_class, n_test[tested], first_stage[tested])
