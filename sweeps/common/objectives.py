"""What the search for an order can aim at."""

from typing import NamedTuple


class Objective(NamedTuple):
    """A weighted mean of the score on the way, such as the average incremental accuracy, and the final one."""

    of_final: float  # the final score's weight

    def title(self, score_name: str = "average incremental accuracy") -> str:
        noun = "error" if score_name.endswith("error") else "accuracy"
        if self.of_final == 0:
            return score_name
        if self.of_final == 1:
            return f"final {noun}"
        if noun == "error":
            return "the average of mean and final error"
        return f"the mean of {score_name.removesuffix(' accuracy')} and final accuracy"


OBJECTIVES = {"average": Objective(0.0), "final": Objective(1.0), "balanced": Objective(0.5)}
