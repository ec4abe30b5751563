"""Learn++ and Learn++.MT, which add members for each whole step."""

from typing import Any

import numpy as np

from sweeps.common.arrays import Floats, Ints
from sweeps.training.learner import Learner
from sweeps.training.runs import Run, TaughtModel, TrainingData
from sweeps.training.teaching.in_turn import InTurn
from sweeps.training.teaching.lesson import Lesson


class ByStages(InTurn):
    batch_size = None

    def suits(self, estimator: Any) -> bool:
        from learners.ensemble.estimators import StagedEnsemble

        return isinstance(estimator, StagedEnsemble)

    def begin(self, learner: Learner, estimator: Any, data: TrainingData, run: Run) -> Lesson:
        from learners.ensemble.scored import ScoredEnsemble

        return _EnsembleLesson(learner, ScoredEnsemble(estimator, np.asarray(data.rows.X_test)), data, run)


def classifier_of(estimator: Any) -> Any:
    """An ensemble's base, or else the estimator itself."""
    from learners.ensemble.estimators import StagedEnsemble, base_estimator

    return base_estimator(estimator) if isinstance(estimator, StagedEnsemble) else estimator


class _EnsembleLesson(Lesson):
    """It answers on the test rows alone, whose votes it keeps. Each member keeps the features of its own stage."""

    def _learn(self, rows: Ints) -> None:
        self._feed.note(rows)
        prepare = self._feed.so_far.present() if self._feed.so_far else None
        self._by_member = self._estimator.add_stage(self._data.X_train[rows], self._data.y_train[rows], prepare)
        self.member_hits.append((self._by_member == self._data.y_test).sum(axis=1))

    def _test_rows(self) -> Floats:
        """It needs only their number."""
        return np.empty((len(self._data.y_test), 0))

    def _predict(self, X: Floats) -> Ints:
        return self._by_member[-1]

    def taught_model(self) -> TaughtModel:
        ensemble = self._estimator.ensemble
        return TaughtModel(ensemble, np.array, ensemble.predict)
