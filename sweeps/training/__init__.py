"""Training a learner on an order. `building/` identifies and ships learners, and `teaching/` teaches them."""

from collections.abc import Sequence

from sweeps.features.fitting.so_far import load_kernels
from sweeps.training.learner import Learner
from sweeps.training.runs import Answers, Run, TrainingData

__all__ = ["Answers", "Learner", "Run", "TrainingData", "train", "warm_up"]


def train(learner: Learner, data: TrainingData, runs: Sequence[Run]) -> list[Answers]:
    """Teach a new estimator for each run, and return what each answered on the test rows.

    A run's answers depend on the learner, the data and that run alone, and never on the other runs.
    """
    return learner.teacher.teach(learner, data, runs)


def warm_up(learner: Learner, *, fits_features: bool) -> None:
    """Do the imports and the compiling that `train` needs, outside any trial's time."""
    learner.builder.warm_up()
    if fits_features:
        load_kernels()
