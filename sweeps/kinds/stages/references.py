"""The ceiling and the floor: a learner's classifier on its own, fitted anew at each stage."""

from dataclasses import replace
from typing import Any

from sweeps.training import Learner
from sweeps.training.building.factory import seeded
from sweeps.training.teaching.ensemble import ByStages, classifier_of
from sweeps.training.teaching.refitted import ByRefitting

CEILING = "ceiling"  # on all rows so far
FLOOR = "floor"  # on the latest stage
REFERENCES = (CEILING, FLOOR)


def classifier_alone(learner: Learner) -> Learner:
    """The learner without an ensemble or replay around its classifier."""

    def adjust(estimator: Any, seed: int) -> Any:
        return seeded(classifier_of(estimator), seed)

    teacher = ByRefitting() if isinstance(learner.teacher, ByStages) else learner.teacher
    return replace(learner, teacher=teacher, replay=0, tuning=None, adjust=adjust)
