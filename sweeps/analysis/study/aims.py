"""The two columns that a sweep is judged by: its score during training, and that of the final model."""

from typing import NamedTuple, Self

from sweeps.common.measures import Measure
from sweeps.common.metrics import LOSSES, METRICS, is_higher_better
from sweeps.common.objectives import OBJECTIVES

MEASURE_NAMES = {name: metric.title[0].lower() + metric.title[1:] for name, metric in METRICS.items()}
MEASURE_NAMES["final_accuracy"] = "final accuracy"
MEASURE_NAMES |= {name: MEASURE_NAMES[column] for name, column in LOSSES.items()}


class Aim(NamedTuple):
    """The two are the same column where nothing is scored during training."""

    score: str
    final: str
    noun: str  # of what both measure

    @classmethod
    def of(cls, measure: Measure, score: str) -> Self:
        return cls(score, measure.final, measure.noun)

    @property
    def score_name(self) -> str:
        return self.final_name if self.score == self.final else MEASURE_NAMES[self.score]

    @property
    def final_name(self) -> str:
        return f"final {self.noun}"

    @property
    def is_lower_better(self) -> bool:
        """Of the score, and so of all that `title` names."""
        return not is_higher_better(self.score)

    def title(self, objective: str) -> str:
        return self.final_name if self.score == self.final else OBJECTIVES[objective].title(self.score_name, self.noun)


def stored_name(measure: str) -> str:
    """The name under which a user knows it."""
    return LOSSES.get(measure, measure)
