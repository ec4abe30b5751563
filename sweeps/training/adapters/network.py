"""The built-in network and its methods, which train for some epochs on each step, many runs at once."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from learners.pretrained.backbone import Backbone
from sweeps.errors import InputError
from sweeps.training.adapters.scikit_learn import PartialFitAdapter
from sweeps.training.learner import Adapter, Learner, RunSize, StepFacts
from sweeps.training.runs import Run, TrainingData

# The most weights of a group's networks together. On a CPU, more would fall out of its caches.
_MOST_WEIGHTS = 2**20
_MOST_WEIGHTS_ON_GPU = 2**27
_MOST_RUNS = 64
_MOST_RUNS_ON_GPU = 512
_MOST_ROWS = 2**25  # that a group's runs are taught in all their epochs together, since their timetable is held
_ESTIMATOR_METHODS = ("partial_fit", "predict", "decision_function")


class NetworkAdapter(PartialFitAdapter):
    """Runs are trained in lockstep. A subclass that has a `partial_fit` of its own is taught through that."""

    batch_size = None
    packages = ("torch",)

    @classmethod
    def suits(cls, estimator: Any) -> bool:
        from learners import NeuralNetwork

        return isinstance(estimator, NeuralNetwork)

    @classmethod
    def check(cls, learner: Learner, image_shape: tuple[int, ...] | None, n_features: int, steps: StepFacts) -> None:
        method = learner.builder.prototype
        if method.needs_tasks and not (steps.has_steps and learner.batch_size is None):
            raise InputError(
                f"{learner.name} acts at the end of each task, and a stream has none. Use it without batch_size, in a "
                "sweep of classes, tasks or domains."
            )
        if method.needs_mixed_batches:
            _refuse_lone_classes(learner, steps)
        try:
            method.refuse_size(steps.n_classes, 0 if method.module else n_features)
        except ValueError as error:
            raise InputError(f"{learner.name}: {error}") from None
        if method.is_pretrained:
            return
        try:
            method.refuse_rows_that_are_no_images(method.image_shape or image_shape)
        except ValueError as error:
            cure = "Give images, without features.hog, network or pca; for a table of pixels, set data.image_shape."
            raise InputError(f"{learner.name}: {error} {cure}") from None

    @classmethod
    def settled_params(cls, estimator: Any, params: dict[str, Any], batch_size: int | None) -> dict[str, Any]:
        settled = params | {"epochs": estimator.epochs or estimator.usual_epochs}
        has_usual_length = estimator.trains_on_task(0) and not (estimator.epochs or estimator.updates)
        if batch_size is None and estimator.fewest_updates and has_usual_length:
            settled["fewest_updates"] = estimator.fewest_updates
        if hasattr(estimator, "replay_minibatch"):
            settled["replay_minibatch"] = estimator.reservoir()[1]
        if estimator.is_pretrained:
            settled["train"], settled["rank"] = estimator.fine_tuning
            settled["backbone_learning_rate"] = estimator.backbone_rate
        return settled

    @classmethod
    def count_updates(cls, learner: Learner, size: RunSize) -> int:
        method = copy.copy(learner.builder.prototype)
        method = learner.adjust(method, 0) if learner.adjust else method
        minibatch = method.minibatch
        _fit_to_batches(method, learner)
        n_tasks = max(size.n_steps, size.n_train // learner.batch_size) if learner.batch_size else size.n_steps
        n_new = math.ceil(size.n_train / n_tasks)
        n_updates = 0
        for task in filter(method.trains_on_task, range(n_tasks)):
            n_rows = method.count_rows(n_new, task * n_new, math.ceil(size.n_classes * (task + 1) / n_tasks))
            n_updates += method.count_updates(math.ceil(n_rows / minibatch))
        return n_updates

    @classmethod
    def with_updates(cls, learner: Learner, count: int) -> Learner:
        def adjust(method: Any, _seed: int) -> Any:
            if "updates" not in method.ignored_parameters:
                method.epochs = None
                method.updates = count
            return method

        return replace(learner, adjust=adjust)

    @classmethod
    def width(cls, learner: Learner, data: TrainingData) -> int:
        """Convolutions are slower in groups than alone, and a product on several threads rounds by its group's size."""
        method = copy.copy(learner.builder.prototype)
        _fit_to_backbone(method, data)
        is_vouched_for = not learner.builder.has_user_code or "trains_together" in vars(type(method))
        if not (_uses_our_loop(learner) and method.is_perceptron and method.trains_together and is_vouched_for):
            return 1
        if learner.builder.threads > 1 and not learner.builder.on_gpu:
            return 1
        sizes = [data.X_train.shape[1], *np.atleast_1d(method.hidden).tolist(), data.n_classes]
        n_weights = sum(inputs * outputs for inputs, outputs in pairwise(sizes))
        n_updates = method.count_updates(math.ceil(len(data.y_train) / method.minibatch))
        n_rows = max(n_updates * method.minibatch, len(data.y_test))
        most = min(_MOST_WEIGHTS // n_weights, _MOST_RUNS)
        if learner.builder.on_gpu:
            most = min(_MOST_WEIGHTS_ON_GPU // n_weights, _MOST_RUNS_ON_GPU)
        return max(1, int(min(most, _MOST_ROWS // n_rows)))

    @classmethod
    def start(cls, learner: Learner, estimator: Any, data: TrainingData, runs: Sequence[Run]) -> Adapter:
        from sweeps.training.adapters.lockstep import LockstepAdapter

        _fit_to_sweep(estimator, learner, data)
        if _uses_our_loop(learner):
            return LockstepAdapter(learner, estimator, data, runs)
        return cls(learner, estimator, data, runs)


def backbone_seconds(learner: Learner, backbone: Backbone, size: RunSize) -> float:
    """About the time of a run, from the images that pass through its pretrained backbone."""
    method = learner.builder.prototype
    cost = backbone.cost(*method.fine_tuning)
    n_trained = NetworkAdapter.count_updates(learner, size) * method.rows_per_update * learner.rows_per_sample
    if not method.trains_on_task(1):
        n_predicted = size.n_train + size.n_test
    else:
        n_predicted = size.n_test * (size.n_steps + 1) // 2  # untaught classes are left out
        if method.needs_tasks:  # such methods run an earlier network beside it, or pass over the task once more
            n_predicted += n_trained
    return n_trained * cost.training_seconds + n_predicted * cost.predicting_seconds


def _uses_our_loop(learner: Learner) -> bool:
    from learners import NeuralNetwork
    from learners.networks.methods.frozen_features import OnFrozenFeatures

    own_type = type(learner.builder.prototype)
    is_ours = all(getattr(own_type, name) is getattr(NeuralNetwork, name) for name in _ESTIMATOR_METHODS)
    # In a stream, the loop would have these fit all rows anew after each batch, since each batch changes their scale.
    return is_ours and not (learner.batch_size and issubclass(own_type, OnFrozenFeatures))


def _refuse_lone_classes(learner: Learner, steps: StepFacts) -> None:
    if steps.fewest_classes < 2:
        cure = "Give every step two classes or more, as with orders.increment and orders.initial_classes"
    elif 1 in (learner.batch_size, learner.builder.prototype.minibatch):
        cure = "Raise its batch_size or its minibatch above 1"
    elif steps.is_sorted_by_class and learner.batch_size:
        cure = 'Remove its batch_size, or orders.within_step = "by-class"'
    else:
        return
    raise InputError(
        f"{learner.name} learns new rows only against the other classes of their minibatch, so it cannot learn a class "
        f'that comes alone. {cure}; or use "er".'
    )


def _fit_to_sweep(method: Any, learner: Learner, data: TrainingData) -> None:
    """The network's own parameters know nothing of the sweep's images, its replay or its GPU."""
    _fit_to_batches(method, learner)
    method.image_shape = method.image_shape or data.image_shape
    _fit_to_backbone(method, data)
    if method.device == "auto" and not learner.builder.on_gpu:
        method.device = "cpu"


def _fit_to_backbone(method: Any, data: TrainingData) -> None:
    """The data holds a pretrained backbone, or else is its features already. A head on those is one linear layer."""
    if not method.is_pretrained:
        return
    method.image_shape = data.image_shape
    if data.backbone:
        method.backbone = data.backbone
        return
    method.backbone = "mlp"
    method.train = None
    if "hidden" not in method.ignored_parameters:
        method.hidden = ()


def _fit_to_batches(method: Any, learner: Learner) -> None:
    method.minibatch *= learner.rows_per_sample
    if learner.batch_size:  # a batch of a stream is no task, and is not trained to its end
        method.fewest_updates = 0
