"""The runs on test rows that put a searched order to the proof."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sweeps.orders.schedule import Schedule
from sweeps.orders.search.source import SearchedOrder
from sweeps.orders.source import OrderSource, RandomOrder
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.model import SearchSpec
from sweeps.store.trial import CONFIRMATION
from sweeps.training.learner import Learner

_FEWEST_PAIRS, _MOST_PAIRS = 6, 100
_RUNS_PER_PAIR = 4


@dataclass(frozen=True, eq=False)
class Reshuffled(OrderSource):
    """Another source's steps, with a shuffle of their rows that no other trial has."""

    source: OrderSource
    shuffle: int
    origin = CONFIRMATION
    per_learner = True

    def identity(self) -> object:
        return self.origin, self.source.identity(), self.shuffle

    def resolve(self, training: TrainingSet, learner: Learner) -> Schedule:
        return replace(self.source.resolve(training, learner), shuffle=self.shuffle)


def n_pairs(search: SearchSpec) -> int:
    """A small budget means slow runs, so it is confirmed with fewer."""
    return min(_MOST_PAIRS, max(_FEWEST_PAIRS, search.budget // _RUNS_PER_PAIR))


def confirming(searched: Sequence[SearchedOrder], first_repeat: int) -> Iterator[tuple[OrderSource, int]]:
    """Sources and repeats. In a repeat, a start's searched orders and a new random one share seed and shuffle."""
    for plan in dict.fromkeys(source.plan for source in searched):
        for repeat in range(first_repeat, first_repeat + n_pairs(plan.search)):
            number = -1 - repeat  # the sweep's own random orders count up from 0
            for source in (
                RandomOrder(f"fresh-{repeat}", plan, number),
                *(each for each in searched if each.plan == plan),
            ):
                yield Reshuffled(source.name, plan, source, number), repeat
