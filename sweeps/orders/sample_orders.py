"""The sample orders that a spec names: one step, with its rows shuffled, sorted, searched or as they came."""

from sweeps.common.arrays import Ints
from sweeps.data import Dataset
from sweeps.errors import InputError, refuse_repeats
from sweeps.orders.schedule import Schedule
from sweeps.orders.search.row_source import SearchedRows
from sweeps.orders.source import OrderSource, RandomOrder, StepPlan
from sweeps.orders.training_set import TrainingSet
from sweeps.spec.model import Spec
from sweeps.store.trial import AS_GIVEN, Columns
from sweeps.training import Learner


def sample_orders(spec: Spec, dataset: Dataset) -> list[OrderSource]:
    rules = spec.orders.sample_curricula
    refuse_repeats(rules, "orders.sample_curricula")
    if spec.orders.count == "all":
        raise InputError('orders.count = "all" is for orders of classes, tasks or domains: rows have too many.')
    if spec.orders.fixed not in ([], [AS_GIVEN]):
        raise InputError(f'orders.fixed takes only ["{AS_GIVEN}"] in the kind {spec.kind}.')
    one_step = (len(dataset.classes),)
    mixed = mixed_plan(spec, dataset)
    return [
        *(Shuffle(f"random-{number}", mixed, number) for number in range(spec.orders.count)),
        *(_curriculum(rule, one_step, spec) for rule in rules),
        *(AsGiven(AS_GIVEN, mixed) for _ in spec.orders.fixed),
    ]


def mixed_plan(spec: Spec, dataset: Dataset) -> StepPlan:
    return StepPlan((len(dataset.classes),), "mixed")


def _curriculum(name: str, one_step: tuple[int], spec: Spec) -> OrderSource:
    if name != "searched":
        return RankedRows(name, StepPlan(one_step, name, knn_settings=spec.bounds.neighbour_rule))
    if spec.scoring.prequential:
        raise InputError(
            'The curriculum "searched" is judged by the error on test rows. Remove it, or scoring.prequential.'
        )
    return SearchedRows(name, StepPlan(one_step, "mixed", search=spec.search), every=spec.scoring.every)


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

    def tables(self, training: TrainingSet, learner: Learner, repeat: int) -> dict[str, Columns]:
        return {} if repeat else training.row_order_table(self.rows(training))

    def rows(self, training: TrainingSet) -> Ints:
        return self.schedule(training, None).sequence(training.data.rows.y_train, training.seed).rows
