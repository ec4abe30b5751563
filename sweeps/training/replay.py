"""Replay from a small class-balanced buffer, the standard baseline against forgetting."""

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.common.identity import random_stream


class BalancedBuffer:
    """A full buffer makes room in its largest class.

    That class's own new rows replace older ones with falling probability, so that each class's share stays a uniform
    sample of its rows (class-balancing reservoir sampling).
    """

    def __init__(self, labels: Ints, size: int, seed: int) -> None:
        self._labels = labels
        self._size = size
        self._random = random_stream(seed, "replay")
        self.buffer: dict[int, list[int]] = {}
        self._n_met: dict[int, int] = {}
        self._n_held = 0

    def with_replayed(self, rows: Ints) -> Ints:
        """Each of these new rows, followed by a buffered one from a class chosen uniformly."""
        sequence = np.repeat(rows, 2)
        all_chances = self._random.random((len(rows), 4)).tolist()
        for position, (row, chances) in enumerate(zip(rows.tolist(), all_chances, strict=True)):
            filled = [held for held in self.buffer.values() if held]
            if filled:
                held = filled[int(chances[0] * len(filled))]
                sequence[2 * position + 1] = held[int(chances[1] * len(held))]
            self._offer(row, chances[2], chances[3])
        return sequence

    def _offer(self, row: int, chance_to_stay: float, chance_of_place: float) -> None:
        label = int(self._labels[row])
        own = self.buffer.setdefault(label, [])
        self._n_met[label] = self._n_met.get(label, 0) + 1
        if self._n_held < self._size:
            self._n_held += 1
        elif len(largest := max(self.buffer.values(), key=len)) > len(own) + 1:
            largest.pop(int(chance_of_place * len(largest)))
        elif chance_to_stay * self._n_met[label] < len(own):
            own.pop(int(chance_of_place * len(own)))
        else:
            return
        own.append(row)
