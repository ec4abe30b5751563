"""Training rows in the order in which they are taught, and the points at which a learner is scored along them."""

from dataclasses import dataclass

import numpy as np

from sweeps.common.arrays import Ints


@dataclass(frozen=True)
class TrainingSequence:
    """Training rows in order. `step_ends` counts the rows up to the end of each step."""

    rows: Ints
    step_ends: Ints


def scoring_points(step_ends: Ints, every: int | str, batch_size: int | None) -> Ints:
    """After how many rows to score: each multiple of `every`, put off to the end of its batch; and each step's end.

    >>> scoring_points(np.array([7, 12]), every=3, batch_size=2)
    array([ 4,  6,  7,  9, 12])
    """
    if isinstance(every, str) or batch_size is None:
        return step_ends
    points = np.arange(every, step_ends[-1], every)
    if batch_size > 1:
        steps = np.searchsorted(step_ends, points)
        starts = np.concatenate([[0], step_ends])[steps]
        points = np.minimum(starts + -((starts - points) // batch_size) * batch_size, step_ends[steps])
    return np.union1d(points, step_ends)
