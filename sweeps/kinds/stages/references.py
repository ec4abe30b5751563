"""The ceiling and the floor: a learner's classifier on its own, fitted anew at each stage."""

from dataclasses import replace
from typing import Any

from learners.ensemble.estimators import StagedEnsemble, base_estimator
from sweeps.training import Learner
from sweeps.training.building.factory import seeded
from sweeps.training.teaching.ensemble import ByStages
from sweeps.training.teaching.refitted import ByRefitting

CEILING = "ceiling"  # on all rows so far
FLOOR = "floor"  # on the latest stage
REFERENCES = (CEILING, FLOOR)


def classifier_of(estimator: Any) -> Any:
    """An ensemble's base, or else the estimator itself."""
    return base_estimator(estimator) if isinstance(estimator, StagedEnsemble) else estimator


def classifier_alone(learner: Learner) -> Learner:
    """The learner without an ensemble or replay around its classifier."""

    def adjust(estimator: Any, seed: int) -> Any:
        adjusted = learner.adjust(estimator, seed) if learner.adjust else estimator
        return seeded(classifier_of(adjusted), seed)

    teacher = ByRefitting() if isinstance(learner.teacher, ByStages) else learner.teacher
    return replace(learner, teacher=teacher, replay=0, adjust=adjust)
