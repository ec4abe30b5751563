"""The sample orders that a spec names: one step with all classes, its rows shuffled, sorted or as they came."""

from sweeps.data import Dataset
from sweeps.errors import InputError, refuse_repeats
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import OrderSource, RandomOrder, StepPlan
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.model import Spec
from sweeps.store.trial import AS_GIVEN
from sweeps.training import Learner


def sample_orders(spec: Spec, dataset: Dataset) -> list[OrderSource]:
    rules = spec.orders.sample_curricula
    refuse_repeats(rules, "orders.sample_curricula")
    if spec.orders.count == "all":
        raise InputError('orders.count = "all" is for orders of classes, tasks or domains: rows have too many.')
    if spec.orders.fixed not in ([], [AS_GIVEN]):
        raise InputError(f'orders.fixed takes only ["{AS_GIVEN}"] in the kind {spec.kind}.')
    one_step = (len(dataset.classes),)
    mixed = StepPlan(one_step, "mixed")
    return [
        *(Shuffle(f"random-{number}", mixed, number) for number in range(spec.orders.count)),
        *(RankedRows(rule, StepPlan(one_step, rule, knn_settings=spec.bounds.neighbour_rule)) for rule in rules),
        *(AsGiven(AS_GIVEN, mixed) for _ in spec.orders.fixed),
    ]


class Shuffle(RandomOrder):
    """All rows in the random order of its number."""

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        return self.plan.schedule(range(len(training.classes)), self.number)


class AsGiven(OrderSource):
    """The rows as the dataset holds them: in the order of their files, or of data.time."""

    origin = "fixed"

    def identity(self) -> object:
        return self.name

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        return self.plan.schedule(range(len(training.classes)), shuffle=None)


class RankedRows(OrderSource):
    """All rows, sorted by the row rule of its name."""

    def identity(self) -> object:
        return self.name

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        return self.plan.schedule(range(len(training.classes)))
