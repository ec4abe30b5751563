"""Joint training, the usual ceiling: after each task, a new network is trained on all rows so far."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from learners.arrays import Ints
from learners.networks.estimator import NeuralNetwork

if TYPE_CHECKING:
    from learners.networks.state import State, Task


class Joint(NeuralNetwork):
    """In a spec, it is the type `joint`. By default each task gets at least 1,000 updates."""

    starts_afresh = True
    fewest_updates = 1000  # other methods add up those of all their tasks

    def count_rows(self, n_new: int, n_earlier: int, n_classes: int) -> int:
        return n_new + n_earlier

    def rows_to_learn(self, task: Task, state: State) -> list[Ints]:
        state.kept = [np.concatenate(rows) for rows in zip(state.kept, task.rows, strict=True)]
        return state.kept
