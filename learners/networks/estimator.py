"""A neural network that trains for some epochs on each batch of rows, and so forgets as networks do. It needs torch."""

import inspect
from collections.abc import Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import type_of_target, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from learners.networks.method import Method
from learners.pretrained.backbone import Backbone
from learners.sklearn_private import Interval, InvalidParameterError, StrOptions, validate_parameters

if TYPE_CHECKING:
    from torch import nn

    from learners.networks.loop import Lockstep

COUNT = Interval(Integral, 1, None, closed="left")
WEIGHT = Interval(Real, 0, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
_AUGMENTATIONS = {"crop", "flip"}


class NeuralNetwork(Method):
    """A multi-layer perceptron, a convolutional network or any torch module, trained by cross-entropy.

    Each `partial_fit` is one task: it shuffles its rows and trains on them. The weights and the optimizer's state carry
    over to the next, so the model depends on how rows are grouped into calls, and on their order.

    This is fine-tuning, the type `network` in a spec. Each method against forgetting is a subclass that overrides
    `loss`, and perhaps `rows_to_learn`, `end_task` and `scores`. A parameter that would have no effect is refused.

    Parameters
    ----------
    hidden
        The sizes of the perceptron's hidden layers, which use ReLU.
    epochs
        Passes over the rows of each call. By default 4, or more if that gives fewer than 200 updates.
    updates
        Minibatches for each call, however many rows it has. It replaces `epochs`.
    minibatch
        New rows in each update.
    optimizer
        "adam", "adamw" or "sgd".
    learning_rate
        The default suits Adam. Give "sgd" a rate of its own, such as 0.03.
    weight_decay
        The optimizer's weight decay.
    momentum
        The momentum of "sgd".
    schedule
        "constant", or "cosine" for a learning rate that falls to 0 within each call.
    outputs
        Whether the cross-entropy is over the classes "taught" so far, or over "all". Only taught classes are predicted.
    augment
        For images, any of "flip" and "crop", which shifts an image by up to an eighth of each side.
    backbone
        "mlp". For images also "convnet", which has three blocks, or "resnet18" as it is used on CIFAR. Or a pretrained
        model from Hugging Face or timm, by its name, its folder or a `Backbone`. A pretrained model takes pixels from 0
        to 1, and resizes and normalises them itself.
    train
        Which weights of a pretrained backbone are trained. The default, "head", trains only the linear head on top of
        it. "last-block", "lora" and "all" also train its last block, LoRA adapters, or all its weights.
    rank
        The rank of the LoRA adapters; by default 8.
    backbone_learning_rate
        The learning rate of all weights but the head's. By default it is `learning_rate` / 100 for a pretrained
        backbone, `learning_rate` / 10 for LoRA, and `learning_rate` for any other network.
    width
        The channels of the first layer; by default 32 for "convnet", and 64 for "resnet18".
    module
        A class or function that builds your own torch module, or its import path. It replaces `backbone`, and is called
        with the number of classes. The module returns a score for each class, in sorted order.
    module_params
        Further keywords that `module` is called with.
    image_shape
        (height, width) or (height, width, channels), if each row holds an image with its channels last. A `module` then
        gets (rows, channels, height, width). A sweep sets this.
    precision
        "bfloat16" runs any network but the perceptron in mixed precision. Its weights keep 32 bits.
    device
        A torch device, or "auto" for a GPU if there is one. A sweep sets this.
    random_state
        Seeds the weights, the shuffles, the buffer and any dropout.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "hidden": [list, tuple, COUNT],
        "epochs": [COUNT, None],
        "updates": [COUNT, None],
        "minibatch": [COUNT],
        "optimizer": [StrOptions({"adam", "adamw", "sgd"})],
        "learning_rate": [POSITIVE],
        "momentum": [Interval(Real, 0, 1, closed="left")],
        "weight_decay": [WEIGHT],
        "schedule": [StrOptions({"constant", "cosine"})],
        "outputs": [StrOptions({"taught", "all"})],
        "augment": [list, tuple],
        "backbone": [str, Backbone],
        "train": [StrOptions({"head", "last-block", "lora", "all"}), None],
        "rank": [COUNT, None],
        "backbone_learning_rate": [POSITIVE, None],
        "width": [COUNT, None],
        "module": [callable, str, None],
        "module_params": [dict, None],
        "image_shape": [list, tuple, None],
        "precision": [StrOptions({"float32", "bfloat16"})],
        "device": [str],
        "random_state": ["random_state"],
        # Those of the methods.
        "replay": [COUNT],
        "replay_per_class": [COUNT, None],
        "replay_minibatch": [COUNT, None],
        "alpha": [WEIGHT],
        "beta": [WEIGHT],
        "gamma": [WEIGHT],
        "temperature": [POSITIVE],
        "n_random_features": [COUNT],
        "ridge": [POSITIVE],
        "shrinkage": [POSITIVE],
    }

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Forget everything, then train on the rows."""
        if self.__sklearn_is_fitted__():
            del self.classes_
        return self.partial_fit(X, y)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Train on more rows. Declaring a class in `classes` does not teach it.

        A plain perceptron takes new labels in any call. Any other network must be told all classes in the first.
        """
        from learners.networks.loop import Lockstep
        from learners.networks.one_run import OneRun

        validate_parameters(self)
        self.refuse_rows_that_are_no_images(self.image_shape)
        first = not self.__sklearn_is_fitted__()
        rows, labels = validate_data(self, X, y, reset=first, dtype=np.float32, order="C", force_writeable=True)
        if (kind := type_of_target(labels, input_name="y", raise_unknown=True)) == "continuous":
            raise ValueError(f"Unknown label type: {kind}. Labels must be whole numbers or text.")
        if classes is not None and len(undeclared := np.setdiff1d(labels, np.asarray(classes))):
            raise ValueError(f"y holds labels that are not in classes: {undeclared.tolist()}.")
        taught = np.unique(labels) if first else unique_labels(self.classes_, np.unique(labels))
        self.refuse_size(len(taught), rows.shape[1] if self.is_perceptron else 0)
        if first:
            outputs = taught if classes is None else np.unique(np.asarray(classes))
            lockstep = Lockstep(self, [seed_of(self.random_state)], rows.shape[1], len(outputs))
            self._run = OneRun(lockstep, outputs, rows[:0], outputs[:0])
        late = np.setdiff1d(taught, self._run.outputs)
        keeps_outputs = any(
            getattr(type(self), hook) is not getattr(NeuralNetwork, hook) for hook in ("loss", "end_task")
        )
        if len(late) and (keeps_outputs or not self.is_perceptron):
            raise ValueError(
                f"The network has no output for {late.tolist()}. Give all classes to the first partial_fit."
            )
        self._run.learn(rows, labels)
        self.classes_: NDArray = taught
        return self

    def go_on_from(self, lockstep: "Lockstep", X: ArrayLike, y: NDArray[np.int64]) -> None:
        """Become the one run that a loop has trained. `X` and `y` are the rows that it has in use."""
        from learners.networks.one_run import OneRun

        rows = np.asarray(X, np.float32)
        [is_taught] = lockstep.state.taught.cpu().numpy()
        lockstep.renumber(lockstep.rows_in_use())
        self._run = OneRun(lockstep, np.arange(len(is_taught)), rows, y)
        self.classes_ = np.flatnonzero(is_taught)
        self.n_features_in_ = rows.shape[1]

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """Each row's score for each taught class. With two classes, the second score minus the first."""
        scores = self._taught_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The softmax of the taught classes' scores."""
        return softmax(self._taught_scores(X), axis=1)

    def predict(self, X: ArrayLike) -> NDArray:
        """The taught class with the highest score for each row."""
        best = self._taught_scores(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def module_(self) -> "nn.Module":
        """The trained network, as a `torch.nn.Module`."""
        check_is_fitted(self)
        return self._run.lockstep.network.module()

    def refuse_rows_that_are_no_images(self, image_shape: Sequence[int] | None) -> None:
        """Raises ValueError if its parameters need images, and the rows have no such shape."""
        if isinstance(self.backbone, Backbone) and self.backbone.from_activations:
            return
        if image_shape is None and (self.augment or self.backbone != "mlp"):
            asking = "augment" if self.augment else f"the backbone {self.backbone}"
            raise ValueError(f"{asking} needs rows that are images, and these have no image_shape.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _validate_params(self) -> None:
        super()._validate_params()
        for name in self.ignored_parameters:
            if self._is_set(name):
                raise InvalidParameterError(f"The {name!r} parameter has no effect on {type(self).__name__}.")
        if not all(isinstance(size, Integral) and int(size) > 0 for size in np.atleast_1d(self.hidden).tolist()):
            raise InvalidParameterError(
                f"The 'hidden' parameter must list positive whole numbers, not {self.hidden!r}."
            )
        if hasattr(self.module, "state_dict") and not isinstance(self.module, type):
            raise InvalidParameterError("The 'module' parameter must be a class or function that builds the module.")
        if not all(isinstance(kind, str) and kind in _AUGMENTATIONS for kind in self.augment):
            raise InvalidParameterError(f"The 'augment' parameter may list 'crop' and 'flip', not {self.augment!r}.")
        if self.momentum and self.optimizer != "sgd":
            raise InvalidParameterError("The 'momentum' parameter applies only with optimizer = 'sgd'.")
        if self.module is not None and self.backbone != "mlp":
            raise InvalidParameterError("The parameters 'module' and 'backbone' both name the network. Keep one.")
        if self.width and (self.backbone == "mlp" or self.is_pretrained):
            raise InvalidParameterError("The 'width' parameter is for convnet and resnet18. A perceptron has 'hidden'.")
        if self._is_set("hidden") and not self.is_perceptron:
            raise InvalidParameterError("The 'hidden' parameter is for the perceptron, and no other network has it.")
        if self.epochs and self.updates:
            raise InvalidParameterError("The parameters 'epochs' and 'updates' both say how long to train. Keep one.")
        if getattr(self, "replay_per_class", None) and self._is_set("replay"):
            raise InvalidParameterError(
                "The parameters 'replay' and 'replay_per_class' both size the buffer. Keep one."
            )
        self._validate_fine_tuning()
        self._validate_module_params()

    def _validate_fine_tuning(self) -> None:
        if self.train and not self.is_pretrained:
            raise InvalidParameterError("The 'train' parameter needs a pretrained backbone.")
        if self.rank and self.train != "lora":
            raise InvalidParameterError("The 'rank' parameter applies only with train = 'lora'.")
        for name in filter(self._is_set, ("backbone_learning_rate", "precision")):
            if self.is_perceptron:
                raise InvalidParameterError(f"The {name!r} parameter needs a backbone or a module.")
            if self.is_pretrained and not self.tunes_backbone:
                raise InvalidParameterError(
                    f"The {name!r} parameter has no effect on a frozen backbone. "
                    "Set train to 'last-block', 'lora' or 'all'."
                )

    def _validate_module_params(self) -> None:
        if self.module_params and self.module is None:
            raise InvalidParameterError("The 'module_params' parameter needs a module.")
        if self.module_params and callable(self.module):
            try:
                inspect.signature(self.module).bind("n_classes", **self.module_params)
            except TypeError as error:
                raise InvalidParameterError(f"The module cannot be called with these module_params: {error}.") from None

    def _is_set(self, name: str) -> bool:
        """Whether a parameter differs from its default."""
        default = getattr(type(self), name)
        return np.atleast_1d(getattr(self, name)).tolist() != np.atleast_1d(default).tolist()

    def _taught_scores(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float32, order="C", copy=True)
        return self._run.scores(rows)[:, np.searchsorted(self._run.outputs, self.classes_)]


def seed_of(random_state: Any) -> int:
    """The seed of a run's generators."""
    return int(check_random_state(random_state).randint(2**31 - 1))
