"""GDumb (Prabhu, Torr and Dokania 2020): fill a class-balanced buffer, and train a new network on it alone.

Each class's share is a uniform sample of its rows, so that later domains have a place in it too. We leave out CutMix
and the restarts of the learning rate.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from learners.arrays import Floats, Ints
from learners.networks.estimator import NeuralNetwork

if TYPE_CHECKING:
    from learners.networks.state import State, Task


class GDumb(NeuralNetwork):
    """`replay` is the rows of the buffer. They are few, so it usually takes more epochs than other methods."""

    replay: int = 500

    starts_afresh = True
    usual_epochs = 64

    def count_rows(self, n_new: int, n_earlier: int) -> int:
        return min(n_new + n_earlier, self.replay)

    def rows_to_learn(self, task: Task, state: State) -> list[Ints]:
        if not state.task:
            state.own.lots = [np.empty(0) for _ in task.rows]
        for run, new in enumerate(task.rows):
            rows = np.concatenate([state.kept[run], new])
            lots = np.concatenate([state.own.lots[run], state.randoms[run].random(len(new))])
            chosen = _balanced(task.labels(rows), lots, self.replay)
            state.kept[run] = rows[chosen]
            state.own.lots[run] = lots[chosen]
        return state.kept


def _balanced(labels: Ints, lots: Floats, size: int) -> Ints:
    """The positions of so many rows: each class's row with the lowest lot, then each one's second, and so on."""
    by_class = np.lexsort((lots, labels))
    ranks = np.empty(len(labels), np.int64)
    ranks[by_class] = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return np.lexsort((lots, ranks))[:size]
