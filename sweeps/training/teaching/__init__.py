"""The ways of teaching. Each is one file with a `Teacher`, and one line in `TEACHERS`."""

from typing import Any

from sweeps.errors import InputError
from sweeps.training.learner import Teacher
from sweeps.training.teaching.ensemble import ByStages
from sweeps.training.teaching.incremental import ByPartialFit
from sweeps.training.teaching.linear import ByKernels
from sweeps.training.teaching.network import ByEpochs
from sweeps.training.teaching.own_training import ByOwnFunction
from sweeps.training.teaching.refitted import ByRefitting
from sweeps.training.teaching.river import ByLearnOne

# The first that suits an estimator teaches it.
TEACHERS: tuple[Teacher, ...] = (
    ByKernels(),
    ByOwnFunction(),
    ByEpochs(),
    ByStages(),
    ByLearnOne(),
    ByPartialFit(),
    ByRefitting(),
)


def teacher_of(estimator: Any) -> Teacher:
    for teacher in TEACHERS:
        if teacher.suits(estimator):
            return teacher
    raise InputError(f"{type(estimator).__name__} is no classifier: it needs predict, and partial_fit or fit.")
