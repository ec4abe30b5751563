"""The built-in network, which trains for some epochs on each step."""

from typing import Any

from sweeps.training.learner import Learner
from sweeps.training.runs import Run, TrainingData
from sweeps.training.teaching.incremental import ByPartialFit
from sweeps.training.teaching.lesson import Lesson


class ByEpochs(ByPartialFit):
    batch_size = None
    packages = ("torch",)

    def suits(self, estimator: Any) -> bool:
        from learners import NeuralNetwork

        return isinstance(estimator, NeuralNetwork)

    def begin(self, learner: Learner, estimator: Any, data: TrainingData, run: Run) -> Lesson:
        """The network's own parameters know nothing of the sweep's images, its replay or its GPU."""
        estimator.image_shape = estimator.image_shape or data.image_shape
        estimator.minibatch *= learner.rows_per_sample
        if estimator.device == "auto" and not learner.builder.on_gpu:
            estimator.device = "cpu"
        return super().begin(learner, estimator, data, run)
