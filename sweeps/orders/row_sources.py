"""The plain sources of an order of rows: a shuffle, the order that they came in, and a rule that sorts them."""

from dataclasses import replace

from sweeps.common.arrays import Ints
from sweeps.orders.schedule import Schedule
from sweeps.orders.source import OrderSource, RandomOrder
from sweeps.orders.training_set import TrainingSet
from sweeps.store.trial import RERUN, Columns
from sweeps.training.learner import Learner


class Shuffle(RandomOrder):
    """All rows in the random order of its number."""

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        return self.plan.schedule(range(len(training.classes)), self.number)


class ClassesInTurns(Shuffle):
    """The same, but with the classes taking turns. It shows what a curriculum gains by that alone."""

    origin = RERUN

    def resolve(self, training: TrainingSet, learner: Learner | None) -> Schedule:
        return replace(super().resolve(training, learner), classes_take_turns=True)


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
        return self.schedule(training, None).sequence(training.data.y_train, training.seed).rows
