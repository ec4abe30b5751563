"""The two columns that a sweep is judged by: its score during training, and that of the final model."""

from typing import NamedTuple

from sweeps.common.measures import Measure
from sweeps.common.metrics import METRICS
from sweeps.common.objectives import OBJECTIVES

MEASURE_NAMES = {name: metric.title[0].lower() + metric.title[1:] for name, metric in METRICS.items()}
MEASURE_NAMES["final_accuracy"] = "final accuracy"


class Aim(NamedTuple):
    """A measure, with the column of its score during training."""

    measure: Measure
    score: str

    @property
    def final(self) -> str:
        return self.measure.final

    @property
    def score_name(self) -> str:
        return MEASURE_NAMES[self.score]

    @property
    def final_name(self) -> str:
        return f"final {self.measure.noun}"

    def title(self, objective: str) -> str:
        return OBJECTIVES[objective].title(self.score_name, self.measure.noun)
