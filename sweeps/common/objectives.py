"""What the search for a class order can aim at."""

from typing import NamedTuple


class Objective(NamedTuple):
    """A weighted mean of the average incremental accuracy and the final accuracy."""

    title: str
    of_final: float  # the final accuracy's weight


OBJECTIVES = {
    "average": Objective("average incremental accuracy", 0.0),
    "final": Objective("final accuracy", 1.0),
    "balanced": Objective("the mean of average incremental and final accuracy", 0.5),
}
