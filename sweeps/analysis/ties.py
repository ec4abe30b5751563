"""Whether bounds tell class orders apart at all."""

import numpy as np

from sweeps.analysis.statistics import TIE
from sweeps.common.arrays import Floats

_WIDE_TIE = 0.5  # of all pairs
_NARROW_RANGE = 0.1  # of the worst order's total


def tie_warning(pair_errors: Floats, best_total: float, worst_total: float) -> str | None:
    """A sentence, if the bounds tie so widely that the order means little."""
    if worst_total - best_total <= TIE:
        return "The easiest and the hardest order tie in their bounds, so the order means little."
    if (share := 1 - best_total / worst_total) < _NARROW_RANGE:
        return f"The best order's sum of bounds is only {share:.1%} below the worst's, so the order means little."
    n_pairs = len(pair_errors)
    if n_pairs > 1 and (n_tied := int(np.sum(pair_errors - pair_errors.min() <= TIE))) > _WIDE_TIE * n_pairs:
        return (
            f"{n_tied:,} of {n_pairs:,} class pairs tie at the lowest bound, so the start of the order means little: "
            "many other starts are as good."
        )
    return None
