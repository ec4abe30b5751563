"""The sample orders that a spec names: one step with all classes, whose rows are shuffled or sorted."""

from dataclasses import dataclass

from sweeps.errors import refuse_repeats
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import OrderSource
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.model import Spec
from sweeps.training.learner import Learner


def sample_orders(spec: Spec) -> list[OrderSource]:
    refuse_repeats(spec.orders.sample_curricula, "orders.sample_curricula")
    return [
        *(Shuffle(f"random-{number}", number) for number in range(spec.orders.count)),
        *(MarginOrder(rule, spec.bounds.neighbour_rule) for rule in spec.orders.sample_curricula),
    ]


@dataclass(frozen=True, eq=False, slots=True)
class Shuffle(OrderSource):
    number: int
    origin = "random"

    @property
    def identity(self) -> object:
        return self.number

    def resolve(self, training: TrainingSet, learner: Learner) -> Schedule:
        return Schedule((training.units,), self.number)


@dataclass(frozen=True, eq=False)
class MarginOrder(OrderSource):
    """Typical or hard rows first, by the rule of its name."""

    neighbour_rule: object
    uses_neighbours = True

    @property
    def identity(self) -> object:
        return self.name, self.neighbour_rule

    def resolve(self, training: TrainingSet, learner: Learner) -> Schedule:
        return Schedule.cut(training.units, [len(training.units)], within_step=self.name)
