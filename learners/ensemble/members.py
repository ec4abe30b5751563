"""An ensemble's members, and how those of one stage are polled together.

Classes are coded by first appearance throughout, so that no vote depends on their names.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array, gen_batches

from learners.ensemble.kernel import Comparison, KernelVoter

BLOCK_CELLS = 2**20  # cells of the largest matrix that a poll holds at once


class Ballot(NamedTuple):
    """One member's answer for each row."""

    votes: np.ndarray  # class codes
    distances: np.ndarray  # squared, to the nearest row that the member keeps of the class it voted for


@dataclass(frozen=True, eq=False, repr=False)
class Member:
    """A fitted base classifier, with the rows that it keeps for dead heats: support vectors and prototypes."""

    model: Any  # a KernelVoter, a classifier fitted on class codes, or None where there is only one class
    gamma: float | None
    codes: np.ndarray  # the classes it was trained on, ascending
    labels: np.ndarray  # the label of every code
    pool: np.ndarray  # rows, shared with the other members of its stage
    kept: list[np.ndarray]  # per class in `codes`, indices into `pool`, support vectors first
    weight: float = 0.0
    # If each stage scales its rows in its own way: this stage's way, and the pool as it was before that.
    prepare: Callable[[np.ndarray], np.ndarray] | None = None
    unprepared_pool: np.ndarray | None = None

    @property
    def classes_(self) -> np.ndarray:
        """The labels it was trained on, sorted."""
        return np.sort(self.labels[self.codes])

    def predict(self, X: Any) -> np.ndarray:
        """This member's own vote, as labels."""
        return self.labels[poll([self], check_array(X, dtype=np.float64))[0].votes]

    def ballot(self, comparison: Comparison) -> Ballot:
        """Vote on `comparison.X`; the comparison must be with this member's pool."""
        if self.model is None:
            positions = np.zeros(len(comparison.X), dtype=np.intp)
        elif isinstance(self.model, KernelVoter):
            positions = self.model.vote(comparison.kernel, self.kept)
        else:
            positions = np.searchsorted(self.codes, self.model.predict(comparison.X.copy()))
        distances = np.empty(len(positions))
        for position, rows in enumerate(self.kept):
            columns = np.flatnonzero(positions == position)
            distances[columns] = comparison.squared_distances[rows[:, None], columns].min(axis=0, initial=np.inf)
        return Ballot(self.codes[positions], distances)

    def __repr__(self) -> str:
        return f"Member(classes={self.classes_.tolist()}, weight={self.weight:.3g})"


def compact(members: list[Member]) -> list[Member]:
    """The same members of one stage, with a pool of only the rows that they keep."""
    used = np.unique(np.concatenate([rows for member in members for rows in member.kept]))
    pool = members[0].pool[used]
    unprepared = None if members[0].unprepared_pool is None else members[0].unprepared_pool[used]
    return [
        replace(
            member, pool=pool, unprepared_pool=unprepared, kept=[np.searchsorted(used, rows) for rows in member.kept]
        )
        for member in members
    ]


def poll(members: list[Member], X: np.ndarray) -> list[Ballot]:
    """The ballots of members that share a pool, from one comparison per block of rows."""
    pool, gamma = members[0].pool, members[0].gamma
    if members[0].prepare:
        X = members[0].prepare(X)
    height = max(len(pool), *(len(member.codes) ** 2 for member in members))
    ballots = [Ballot(np.empty(len(X), dtype=np.intp), np.empty(len(X))) for _ in members]
    for block in gen_batches(len(X), max(64, BLOCK_CELLS // height)):
        comparison = Comparison(pool, X[block], gamma)
        for member, ballot in zip(members, ballots, strict=True):
            ballot.votes[block], ballot.distances[block] = member.ballot(comparison)
    return ballots
