"""Which rows each run learns in each update of a task. It is drawn up on the host, before the task's first update."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from learners.arrays import Floats, Ints


@dataclass(frozen=True)
class Minibatches:
    """One run's. `rows` is (updates, minibatch + 1), and its first `sizes` entries count."""

    rows: Ints
    sizes: Ints


def shuffled_minibatches(
    rows: Ints, random: np.random.Generator, minibatch: int, count_updates: Callable[[int], int]
) -> Minibatches:
    """`count_updates` is given the minibatches of one epoch.

    A last row on its own joins the minibatch before it: batch normalisation cannot take one.
    """
    starts = np.arange(0, max(1, len(rows) - (minibatch > 1)), minibatch)
    sizes = np.diff(starts, append=len(rows))
    n_updates = count_updates(len(starts))
    n_epochs = -(-n_updates // len(starts))
    places = np.minimum(starts[:, None] + np.arange(minibatch + 1), len(rows) - 1)
    table = np.concatenate([rows[random.permutation(len(rows))][places] for _ in range(n_epochs)])
    return Minibatches(table[:n_updates], np.tile(sizes, n_epochs)[:n_updates])


class Timetable:
    """All runs' minibatches, in updates that the runs share. A run with no minibatch in an update rests.

    A run's arithmetic must have the same shapes whoever its companions are. So a minibatch with a row too many gets an
    update of its own width, in which the runs with ordinary ones rest.
    """

    def __init__(self, runs: Sequence[Minibatches], minibatch: int) -> None:
        longest = max(len(run.sizes) for run in runs)
        has_kind = np.zeros((longest, 2), bool)  # at each place in a run: an ordinary minibatch, and a wide one
        for run in runs:
            has_kind[np.arange(len(run.sizes)), (run.sizes > minibatch).astype(int)] = True
        update_of = has_kind.cumsum().reshape(longest, 2) - 1
        self.updates_of_run = [
            update_of[np.arange(len(run.sizes)), (run.sizes > minibatch).astype(int)] for run in runs
        ]
        self.widths: list[int] = (minibatch + np.nonzero(has_kind)[1]).tolist()
        self.sizes = self.laid_out([run.sizes for run in runs])
        self.rows = self.laid_out([run.rows for run in runs])
        for position, run in enumerate(runs):  # a run that rests is shown rows that it knows
            self.rows[self.sizes[:, position] == 0, position] = run.rows[0]
        self.is_row = np.arange(minibatch + 1) < self.sizes[..., None]

    def laid_out(self, by_run: Sequence[np.ndarray], fill: int = 0) -> np.ndarray:
        """From each run's entry for each of its own updates: an array by update and run, with `fill` where it rests."""
        table = np.full((len(self.widths), len(by_run), *by_run[0].shape[1:]), fill, by_run[0].dtype)
        for position, (updates, values) in enumerate(zip(self.updates_of_run, by_run, strict=True)):
            table[updates, position] = values
        return table

    def chances(self, randoms: Sequence[np.random.Generator], *shape: int) -> Floats:
        """Random numbers from 0 to 1, of this shape for each update and run. Each run draws its own."""
        runs = zip(randoms, self.updates_of_run, strict=True)
        return self.laid_out([random.random((len(updates), *shape), np.float32) for random, updates in runs])

    def rates(self, learning_rate: float, schedule: str) -> Floats:
        """By update and run. It is 0 where a run rests."""
        progress = [np.arange(len(updates)) / len(updates) for updates in self.updates_of_run]
        if schedule == "cosine":
            return self.laid_out([learning_rate * (1 + np.cos(np.pi * each)) / 2 for each in progress])
        return self.laid_out([np.full(len(each), float(learning_rate)) for each in progress])
