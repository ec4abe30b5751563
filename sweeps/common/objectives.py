"""What the search for an order can aim at."""

from typing import NamedTuple


class Objective(NamedTuple):
    """A weighted mean of the score on the way, such as the average incremental accuracy, and the final one."""

    of_final: float  # the final score's weight
    of_first_step: bool = False  # only the classes of the first step count

    def title(self, score_name: str, noun: str = "accuracy") -> str:
        """`noun` is the measure of which the score is an average.

        >>> Objective(0.5).title("average macro F1", "macro F1")
        'the mean of average and final macro F1'
        """
        if self.of_final == 0:
            return score_name
        if score_name.endswith("error"):
            return "final error" if self.of_final == 1 else "the average of mean and final error"
        if self.of_final == 1:
            return f"final {noun}"
        return f"the mean of {score_name.removesuffix(f' {noun}')} and final {noun}"


OBJECTIVES = {
    "average": Objective(0.0),
    "final": Objective(1.0),
    "balanced": Objective(0.5),
    "deployed": Objective(0.0, of_first_step=True),
}
