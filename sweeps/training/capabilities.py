"""What a sweep may rely on in a learner."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Capabilities:
    """How a learner is taught. With none of these, it is given batches through `partial_fit`."""

    compiled: bool = False  # `learners.curves` scores it
    order_free: bool = False  # its model depends only on which rows it has seen
    ensemble: bool = False  # it learns a whole step at once, and adds members for it
    refitted: bool = False  # it has only `fit`, which is called on all rows so far
    river: bool = False  # it takes one row at a time, as a dict
    network: bool = False  # it is a NeuralNetwork, which is told the images' shape and its device
    own_training: bool = False  # it is a user's function, which trains and scores on data of its own
    on_gpu: bool = False  # its trials hold one
    most_features: int | None = None
    packages: tuple[str, ...] = ()  # that it needs, and ordersweep does not

    @property
    def takes_batches(self) -> bool:
        return not (self.compiled or self.ensemble or self.refitted or self.river or self.own_training)
