"""A neural network that trains for some epochs on each batch of rows, and so forgets as networks do. It needs torch."""

import math
import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import pairwise
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import type_of_target, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from learners.sklearn_private import Interval, InvalidParameterError, StrOptions, validate_parameters

if TYPE_CHECKING:
    import torch

_ROWS_PER_PREDICTION = 1024
_ADAM = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
}
_COUNT = Interval(Integral, 1, None, closed="left")


class NeuralNetwork(ClassifierMixin, BaseEstimator):
    """A multi-layer perceptron, or any torch module, trained by cross-entropy over the classes taught so far.

    Each `partial_fit` shuffles its rows and trains on them. The weights and the optimizer's state carry over to the
    next, so the model depends on how rows are grouped into calls, and on their order.

    Parameters
    ----------
    hidden : The sizes of the perceptron's layers of ReLUs.
    epochs : Passes over the rows of each call.
    updates : Minibatches for each call, however many rows it has. It replaces `epochs`.
    minibatch : Rows in each update.
    optimizer : "adam", or "sgd" without momentum.
    learning_rate : The optimizer's.
    module : In place of the perceptron: a class or function, or its import path. It is called with the number of
        classes, which the first `partial_fit` must declare in `classes` unless it brings all. The module gets rows in
        its weights' dtype, and returns a score for each class, in sorted order: as they are, as `logits`, or first of
        several outputs.
    image_shape : (height, width) or (height, width, channels), if each row holds an image with its channels last. A
        `module` then gets (rows, channels, height, width).
    device : A torch device, or "auto" for a GPU if there is one.
    random_state : Seeds the weights, the shuffles and any dropout.
    """

    classes_: NDArray
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "hidden": [list, tuple, _COUNT],
        "epochs": [_COUNT],
        "updates": [_COUNT, None],
        "minibatch": [_COUNT],
        "optimizer": [StrOptions({"adam", "sgd"})],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "module": [callable, str, None],
        "image_shape": [list, tuple, None],
        "device": [str],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        hidden: Sequence[int] | int = (256,),
        epochs: int = 4,
        updates: int | None = None,
        minibatch: int = 32,
        optimizer: str = "adam",
        learning_rate: float = 1e-3,
        module: Callable[[int], Any] | str | None = None,
        image_shape: Sequence[int] | None = None,
        device: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.epochs = epochs
        self.updates = updates
        self.minibatch = minibatch
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.module = module
        self.image_shape = image_shape
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Forget everything, then train on the rows."""
        if self.__sklearn_is_fitted__():
            del self.classes_
        return self.partial_fit(X, y)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Train on more rows. New labels may arrive in any call; declaring one in `classes` does not teach it."""
        import torch

        validate_parameters(self)
        first = not self.__sklearn_is_fitted__()
        rows, labels = validate_data(self, X, y, reset=first, dtype=np.float32, order="C", force_writeable=True)
        if (kind := type_of_target(labels, input_name="y", raise_unknown=True)) == "continuous":
            raise ValueError(f"Unknown label type: {kind}. Labels must be whole numbers or text.")
        if classes is not None and len(undeclared := np.setdiff1d(labels, np.asarray(classes))):
            raise ValueError(f"y holds labels that are not in classes: {undeclared.tolist()}.")
        taught = np.unique(labels) if first else unique_labels(self.classes_, np.unique(labels))
        if first:
            self._random = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        elif self.module is not None and len(late := np.setdiff1d(taught, self._outputs)):
            raise ValueError(
                f"The module has no output for {late.tolist()}. Give all classes to the first partial_fit."
            )
        with self._seeded():
            if first:
                self._build(taught if classes is None else np.unique(np.asarray(classes)))
            elif len(np.setdiff1d(taught, self._outputs)):
                self._widen(np.union1d(self._outputs, taught))
            self.classes_ = taught
            self._train(self._inputs(rows), torch.from_numpy(np.searchsorted(taught, labels)).to(self._device))
        return self

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """The score of each taught class; with two, the second's less the first's."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The softmax of the taught classes' scores."""
        return softmax(self._scores(X), axis=1)

    def predict(self, X: ArrayLike) -> NDArray:
        """The taught class with the highest score for each row."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _validate_params(self) -> None:
        super()._validate_params()
        if not all(isinstance(size, Integral) and int(size) > 0 for size in np.atleast_1d(self.hidden).tolist()):
            raise InvalidParameterError(
                f"The 'hidden' parameter must list positive whole numbers, not {self.hidden!r}."
            )
        if hasattr(self.module, "state_dict") and not isinstance(self.module, type):
            raise InvalidParameterError("The 'module' parameter must be a class or function that builds the module.")

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """Layers draw their weights and their dropout from torch's global generator."""
        import torch

        self._device = torch.device(
            ("cuda" if torch.cuda.is_available() else "cpu") if self.device == "auto" else self.device
        )
        gpus = [self._device.index or 0] if self._device.type == "cuda" else []
        with torch.random.fork_rng(gpus):
            seed = int(self._random.integers(2**63))
            torch.manual_seed(seed) if gpus else torch.default_generator.manual_seed(seed)
            yield

    def _build(self, outputs: NDArray) -> None:
        from torch import nn

        self._outputs = outputs
        if self.module is None:
            sizes = [self.n_features_in_, *np.atleast_1d(self.hidden).tolist(), len(outputs)]
            layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
            self.module_ = nn.Sequential(*layers[:-1])
        else:
            self.module_ = (pkgutil.resolve_name(self.module) if isinstance(self.module, str) else self.module)(
                len(outputs)
            )
        self._start_optimizer()

    def _widen(self, outputs: NDArray) -> None:
        """Give the perceptron outputs for classes that were not declared. The optimizer starts afresh."""
        import torch

        old, known = self.module_[-1].cpu(), np.searchsorted(outputs, self._outputs)
        self.module_[-1], self._outputs = torch.nn.Linear(old.in_features, len(outputs)), outputs
        with torch.no_grad():
            self.module_[-1].weight[known], self.module_[-1].bias[known] = old.weight, old.bias
        self._start_optimizer()

    def _start_optimizer(self) -> None:
        self.module_.to(self._device)
        self._moments: dict[torch.Tensor, tuple[torch.Tensor, ...]] = {}  # Adam's two averages and count, by weight

    def _step(self, gradients: dict["torch.Tensor", "torch.Tensor"]) -> None:
        """One update. torch's optimizer classes would add a tenth to a small network's time, and seconds to import."""
        import torch
        from torch.optim.adam import adam

        if self.optimizer == "sgd":
            for weight, gradient in gradients.items():
                weight.sub_(gradient, alpha=self.learning_rate)
            return
        for weight in gradients.keys() - self._moments.keys():
            count = weight.new_zeros((), dtype=torch.float32)
            self._moments[weight] = torch.zeros_like(weight), torch.zeros_like(weight), count
        means, squares, counts = (
            list(each) for each in zip(*(self._moments[weight] for weight in gradients), strict=True)
        )
        tensors = (*gradients, *gradients.values(), *means, *squares)
        fused = all(tensor.is_contiguous() for tensor in tensors)  # the fused kernel ignores strides
        weights, slopes = list(gradients), list(gradients.values())
        adam(weights, slopes, means, squares, [], counts, lr=self.learning_rate, fused=fused, **_ADAM)

    def _inputs(self, rows: NDArray[np.float32]) -> "torch.Tensor":
        import torch

        dtypes = (weight.dtype for weight in self.module_.parameters() if weight.is_floating_point())
        inputs = torch.from_numpy(rows).to(self._device, next(dtypes, torch.float32))
        if self.module is None or self.image_shape is None:
            return inputs
        return inputs.reshape(len(rows), *self.image_shape[:2], -1).permute(0, 3, 1, 2).contiguous()

    def _taught_scores(self) -> Callable[["torch.Tensor"], "torch.Tensor"]:
        import torch

        columns = torch.from_numpy(np.searchsorted(self._outputs, self.classes_)).to(self._device)

        def scores(inputs: "torch.Tensor") -> "torch.Tensor":
            outputs = _logits(self.module_(inputs))
            if outputs.shape != (len(inputs), len(self._outputs)):
                wanted = f"{len(self._outputs)} scores for each of {len(inputs)} rows"
                raise ValueError(f"The module must give {wanted}, and gave the shape {tuple(outputs.shape)}.")
            return outputs.index_select(1, columns)

        return scores

    def _minibatches(self, n_rows: int) -> Iterator["torch.Tensor"]:
        import torch

        # A last row on its own joins the minibatch before it: batch normalisation cannot take one.
        starts = list(range(self.minibatch, n_rows - (self.minibatch > 1), self.minibatch))
        remaining = self.updates or self.epochs * (len(starts) + 1)
        while remaining > 0:
            order = torch.from_numpy(self._random.permutation(n_rows)).to(self._device)
            yield from order.tensor_split(starts)[:remaining]
            remaining -= len(starts) + 1

    def _train(self, inputs: "torch.Tensor", targets: "torch.Tensor") -> None:
        import torch

        self.module_.train()
        scores = self._taught_scores()
        weights = [weight for weight in self.module_.parameters() if weight.requires_grad]
        for rows in self._minibatches(len(inputs)):
            with torch.enable_grad(), _normalising_lone_rows(self.module_) if len(rows) == 1 else nullcontext():
                torch.nn.functional.cross_entropy(scores(inputs.index_select(0, rows)), targets[rows]).backward()
            with torch.no_grad():
                self._step({weight: weight.grad for weight in weights if weight.grad is not None})
            for weight in weights:
                weight.grad = None

    def _scores(self, X: ArrayLike) -> NDArray[np.float64]:
        import torch

        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float32, order="C", copy=True)
        self.module_.eval()
        scores, blocks = self._taught_scores(), np.array_split(rows, math.ceil(len(rows) / _ROWS_PER_PREDICTION))
        with torch.no_grad():
            return torch.cat([scores(self._inputs(block)) for block in blocks]).cpu().double().numpy()


def _logits(outputs: Any) -> "torch.Tensor":
    """The scores among a module's outputs."""
    if isinstance(outputs, Mapping):
        return outputs["logits"] if "logits" in outputs else next(iter(outputs.values()))
    if hasattr(outputs, "logits"):
        return outputs.logits
    return outputs[0] if isinstance(outputs, tuple | list) else outputs


@contextmanager
def _normalising_lone_rows(module: "torch.nn.Module") -> Iterator[None]:
    """One value has no variance, so batch normalisation takes its running statistics for it."""
    from torch.nn.modules.batchnorm import _BatchNorm

    def use_running_statistics(layer: _BatchNorm, inputs: tuple["torch.Tensor", ...]) -> None:
        if inputs[0].numel() == inputs[0].shape[1]:
            layer.eval()

    with ExitStack() as stack:
        for layer in module.modules():
            if isinstance(layer, _BatchNorm):
                stack.callback(layer.train, layer.training)
                stack.enter_context(layer.register_forward_pre_hook(use_running_statistics))
        yield
