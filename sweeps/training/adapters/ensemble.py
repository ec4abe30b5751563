"""Learn++ and Learn++.MT, which add members for each whole step."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.common.identity import digest
from sweeps.errors import InputError
from sweeps.training.adapters.scikit_learn import RefitAdapter
from sweeps.training.adapters.single_run import SingleRunAdapter
from sweeps.training.building.factory import seeded
from sweeps.training.learner import TRAINING_VERSION, Learner, StepFacts
from sweeps.training.runs import Run, RunResult, TrainedModel, TrainingData

_USUAL_MEMBERS = 10  # that a step adds, where the ensemble decides for itself


class EnsembleAdapter(SingleRunAdapter):
    """It predicts the test rows alone, whose votes it keeps. Each member keeps the features of its own step."""

    batch_size = None
    is_linear_in_time = False

    @classmethod
    def suits(cls, estimator: Any) -> bool:
        from learners.ensemble.estimators import StagedEnsemble

        return isinstance(estimator, StagedEnsemble)

    @classmethod
    def check(cls, learner: Learner, image_shape: tuple[int, ...] | None, n_features: int, steps: StepFacts) -> None:
        if not steps.has_steps:
            raise InputError(f"{learner.name} learns a whole stage at once. Use the kind class-order or stages.")

    @classmethod
    def count_members(cls, learner: Learner) -> int:
        members = learner.builder.prototype.n_estimators
        return members if isinstance(members, int) else _USUAL_MEMBERS

    @classmethod
    def classifier_alone(cls, learner: Learner) -> Learner:
        return replace(super().classifier_alone(learner), adapter=RefitAdapter, adjust=_seeded_base)

    @classmethod
    def describe_classifier(cls, learner: Learner) -> tuple[str, str]:
        """Ensembles with the same built-in base have the same key for it, and so share its runs."""
        from sweeps.training.building.description import Description  # it loads scikit-learn

        ensemble = learner.builder.prototype
        described = Description(classifier_of(ensemble))
        params = {"estimator": described.type, **described.params}
        if learner.tuning:
            params["tune"] = learner.tuning.lists
        has_own_base = ensemble.estimator is not None
        depends_on_ensemble = has_own_base or (learner.tuning and not learner.tuning.is_of_svm)
        return json.dumps(params, sort_keys=True), digest(TRAINING_VERSION, params, depends_on_ensemble and learner.key)

    def __init__(self, learner: Learner, estimator: Any, data: TrainingData, runs: Sequence[Run]) -> None:
        from learners.ensemble.scored import ScoredEnsemble

        super().__init__(learner, ScoredEnsemble(estimator, np.asarray(data.X_test)), data, runs)
        self._member_hits: list[Ints] = []

    def learn(self, rows: Sequence[Ints]) -> None:
        [own] = rows
        self._count_in(own)
        self._features.note(own)
        prepare = self._features.so_far.present() if self._features.so_far else None
        by_member = self._estimator.add_stage(self._data.X_train[own], self._data.y_train[own], prepare)
        self._member_hits.append((by_member == self._data.y_test).sum(axis=1))
        self._predictions = by_member[-1]

    def add_to(self, results: Sequence[RunResult]) -> None:
        super().add_to(results)
        results[0].member_hits = self._member_hits

    def _test_rows(self) -> Floats:
        """It needs only their number."""
        return np.empty((len(self._data.y_test), 0))

    def _predict(self, X: Floats) -> Ints:
        return self._predictions

    def _trained_model(self) -> TrainedModel:
        ensemble = self._estimator.ensemble
        return TrainedModel(ensemble, np.array, ensemble.predict)


def classifier_of(estimator: Any) -> Any:
    """An ensemble's base, or else the estimator itself."""
    from learners.ensemble.estimators import StagedEnsemble, base_estimator

    return base_estimator(estimator) if isinstance(estimator, StagedEnsemble) else estimator


def _seeded_base(ensemble: Any, seed: int) -> Any:
    return seeded(classifier_of(ensemble), seed)
