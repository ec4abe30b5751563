"""The ways to order the rows within a step, as `orders.within_step` and `orders.sample_curricula` name them."""

from collections.abc import Callable
from typing import NamedTuple

from sweeps.common.arrays import Floats
from sweeps.orders.training_set import TrainingSet


class RowRule(NamedTuple):
    """The fields are those of a `Schedule`. `rank` computes its ranks."""

    rank: Callable[[TrainingSet], Floats] | None = None
    classes_take_turns: bool = False
    by_class: bool = False

    @property
    def uses_neighbours(self) -> bool:
        return self.rank in (_typical_first, _hard_first)


def _typical_first(training: TrainingSet) -> Floats:
    return -training.margins


def _hard_first(training: TrainingSet) -> Floats:
    return training.margins


ROW_RULES = {
    "mixed": RowRule(),
    "by-class": RowRule(by_class=True),
    "herding": RowRule(TrainingSet.herded),
    "typical-first": RowRule(_typical_first),
    "hard-first": RowRule(_hard_first),
    "typical-first-per-class": RowRule(_typical_first, classes_take_turns=True),
    "hard-first-per-class": RowRule(_hard_first, classes_take_turns=True),
}
