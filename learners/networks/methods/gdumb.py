"""GDumb (Prabhu, Torr and Dokania 2020): fill a class-balanced buffer, and train a new network on it alone.

Each class's share is a uniform sample of its rows, so that later domains have a place in it too. We leave out CutMix
and the restarts of the learning rate.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from learners.arrays import Floats, Ints, ranks_within
from learners.networks.estimator import NeuralNetwork

if TYPE_CHECKING:
    from learners.networks.state import State, Task


class GDumb(NeuralNetwork):
    """In a spec, it is the type `gdumb`. It trains for 64 epochs by default, since its rows are few.

    Parameters
    ----------
    replay
        The rows that the buffer holds.
    replay_per_class
        The rows that it holds of each class, in place of `replay`.
    """

    replay: int = 500
    replay_per_class: int | None = None

    starts_afresh = True
    usual_epochs = 64

    def count_rows(self, n_new: int, n_earlier: int, n_classes: int) -> int:
        return min(n_new + n_earlier, self.replay_per_class * n_classes if self.replay_per_class else self.replay)

    def rows_to_learn(self, task: Task, state: State) -> list[Ints]:
        if not state.task:
            state.own.lots = [np.empty(0) for _ in task.rows]
        for run, new in enumerate(task.rows):
            rows = np.concatenate([state.kept[run], new])
            lots = np.concatenate([state.own.lots[run], state.randoms[run].random(len(new))])
            labels = task.labels(rows)
            size = np.bincount(labels).clip(max=self.replay_per_class).sum() if self.replay_per_class else self.replay
            chosen = _balanced(labels, lots, size)
            state.kept[run] = rows[chosen]
            state.own.lots[run] = lots[chosen]
        return state.kept


def _balanced(labels: Ints, lots: Floats, size: int) -> Ints:
    """The positions of so many rows: each class's row with the lowest lot, then each one's second, and so on."""
    by_lot = np.argsort(lots, kind="stable")
    return by_lot[np.argsort(ranks_within(labels[by_lot]), kind="stable")][:size]
