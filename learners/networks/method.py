"""What the training loop needs of a method against forgetting: its parameters, and the hooks that it may change."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from learners.pretrained.backbone import Backbone
from learners.pretrained.names import is_pretrained

if TYPE_CHECKING:  # these load torch
    from torch import Tensor

    from learners.networks.batches import Batch
    from learners.networks.network import Network
    from learners.networks.state import State, Task


_USUAL_RANK = 8
_BACKBONE_SHARES = {"last-block": 0.01, "all": 0.01, "lora": 0.1}  # of the head's rate. LoRA starts from no change


@dataclass_transform(kw_only_default=True, eq_default=False)
class _Parameterised(ClassifierMixin, BaseEstimator):
    """A subclass's annotated attributes become the parameters of its constructor, unless it writes one itself."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__init__" not in vars(cls) and inspect.get_annotations(cls):
            dataclass(kw_only=True, eq=False, repr=False)(cls)


class Method(_Parameterised):
    """Plain fine-tuning. `NeuralNetwork` describes the parameters, and makes an estimator of it."""

    hidden: Sequence[int] | int = (256,)
    epochs: int | None = None
    updates: int | None = None
    minibatch: int = 32
    optimizer: str = "adam"
    learning_rate: float = 3e-3
    momentum: float = 0.0
    weight_decay: float = 0.0
    schedule: str = "constant"
    outputs: str = "taught"
    augment: Sequence[str] = ()
    backbone: str | Backbone = "mlp"
    train: str | None = None
    rank: int | None = None
    backbone_learning_rate: float | None = None
    width: int | None = None
    module: Callable[..., Any] | str | None = None
    module_params: Mapping[str, Any] | None = None
    image_shape: Sequence[int] | None = None
    precision: str = "float32"
    device: str = "auto"
    random_state: Any = None

    needs_tasks: ClassVar[bool] = False  # it acts at a task's end, and so makes no sense in a stream
    needs_mixed_batches: ClassVar[bool] = False  # it cannot learn from a minibatch of one class
    starts_afresh: ClassVar[bool] = False  # each task trains a new network
    trains_together: ClassVar[bool] = True  # its runs can share one loop
    ignored_parameters: ClassVar[tuple[str, ...]] = ()  # setting one of these is refused
    draws_per_update: ClassVar[int] = 0  # from the reservoir. Only estimates use it
    # Without `epochs` and `updates`, a task gets the usual epochs, but no fewer than so many updates.
    usual_epochs: ClassVar[int] = 4
    fewest_updates: ClassVar[int] = 200

    @property
    def is_perceptron(self) -> bool:
        return self.module is None and self.backbone == "mlp"

    @property
    def is_pretrained(self) -> bool:
        return is_pretrained(self.backbone)

    @property
    def fine_tuning(self) -> tuple[str, int]:
        """`train` and `rank`, with their defaults."""
        return self.train or "head", self.rank or _USUAL_RANK

    @property
    def tunes_backbone(self) -> bool:
        """Whether weights of a pretrained backbone train."""
        return self.train not in (None, "head")

    @property
    def backbone_rate(self) -> float:
        """The learning rate of all but the head."""
        return self.backbone_learning_rate or self.learning_rate * _BACKBONE_SHARES.get(self.train or "", 1)

    @property
    def has_built_in_hooks(self) -> bool:
        """Whether all code that sees its network is that of our own methods."""
        hooks = type(self).loss, type(self).end_task, type(self).scores
        return all(hook.__module__.startswith(f"{__package__}.") for hook in hooks)

    # What a method may change. Every tensor has a leading axis of runs.

    def loss(self, network: "Network", batch: "Batch", state: "State") -> "Tensor":
        """Hook: return each run's loss on a minibatch of new rows. The loop takes the optimizer's step."""
        return batch.cross_entropy(network(batch.x))

    def rows_to_learn(self, task: "Task", state: "State") -> Sequence[NDArray[np.int64]]:
        """Hook, called at a task's start: return the numbers of the rows that each run trains on."""
        return task.rows

    def end_task(self, network: "Network", task: "Task", state: "State") -> None:
        """Hook, called after a task's last update. No gradients are recorded in it."""

    def scores(self, network: "Network", x: "Tensor", state: "State") -> "Tensor":
        """Hook: return the class scores for prediction. The taught class with the highest score is predicted."""
        return network(x)

    def trains_on_task(self, number: int) -> bool:
        """Whether the network takes updates in this task, counted from 0."""
        return True

    def reservoir(self) -> tuple[int, int]:
        """The rows that `state.buffer` holds, and those of one draw from it."""
        return 0, 0

    @property
    def is_sized_by_class(self) -> bool:
        """Whether the size of the `reservoir` is that for each class."""
        return False

    def count_updates(self, per_epoch: int) -> int:
        """The updates of a task, of which one epoch takes `per_epoch`."""
        if self.updates:
            return self.updates
        if self.epochs:
            return self.epochs * per_epoch
        return max(self.usual_epochs * per_epoch, self.fewest_updates)

    @property
    def rows_per_update(self) -> int:
        return self.minibatch + self.draws_per_update * self.reservoir()[1]

    def count_rows(self, n_new: int, n_earlier: int, n_classes: int) -> int:
        """About how many `rows_to_learn` gives, with so many classes taught. Only estimates use it."""
        return n_new

    def refuse_size(self, n_classes: int, n_features: int) -> None:
        """Raises ValueError if it cannot take so many classes and features."""
