"""The sample orders that a spec names: one step with all classes, whose rows are shuffled or sorted."""

from sweeps.errors import refuse_repeats
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import OrderSource, RandomOrder, StepPlan
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.model import Spec
from sweeps.training.learner import Learner


def sample_orders(spec: Spec, n_classes: int) -> list[OrderSource]:
    refuse_repeats(rules := spec.orders.sample_curricula, "orders.sample_curricula")
    mixed = StepPlan((n_classes,), "mixed")
    return [
        *(Shuffle(f"random-{number}", mixed, number) for number in range(spec.orders.count)),
        *(MarginOrder(rule, StepPlan((n_classes,), rule, knn_settings=spec.bounds.neighbour_rule)) for rule in rules),
    ]


class Shuffle(RandomOrder):
    """All rows in the random order of its number."""

    def identity(self) -> object:
        return self.number

    def resolve(self, training: TrainingSet, learner: Learner) -> Schedule:
        return self.plan.schedule(range(len(training.classes)), self.number)


class MarginOrder(OrderSource):
    """Typical or hard rows first, by the rule of its name."""

    uses_neighbours = True

    def identity(self) -> object:
        return self.name, self.plan.knn_settings

    def resolve(self, training: TrainingSet, learner: Learner) -> Schedule:
        return self.plan.schedule(range(len(training.classes)))
