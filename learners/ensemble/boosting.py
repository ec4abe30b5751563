"""The boosting loop of one stage, which Learn++ and Learn++.MT share (Erdem et al. 2005, section 2)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from learners.ensemble.members import Ballot, Member
from learners.ensemble.training import Trainer
from learners.ensemble.voting import TIE_TOLERANCE, Tally

MAX_DRAWS = 10  # per member, and as many again from uniform weights
ERROR_CEILING = 0.499  # keeps every weight positive
LEAST_ROW_WEIGHT = 1e-100  # keeps every row drawable

Candidate = tuple[Member, Ballot]


def reweighted(weights: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """Give the rows that the ensemble gets wrong half of all weight, unless they hold none or that much already.

    >>> reweighted(np.full(4, 0.25), np.array([True, False, False, False])).round(3).tolist()
    [0.5, 0.167, 0.167, 0.167]
    """
    error = weights[wrong].sum()
    if not 0 < error < 0.5:
        return weights
    weights = np.where(wrong, weights, weights * (error / (1 - error)))
    return np.maximum(weights / weights.sum(), LEAST_ROW_WEIGHT)


@dataclass
class Booster:
    """Makes one stage's members. `tally` holds the earlier members' vote on the trainer's rows, if there are any."""

    trainer: Trainer
    tally: Tally
    random: np.random.RandomState
    subset_size: float
    replacement: bool
    error_floor: float

    def members(self, *, first_stage: bool) -> Iterator[Member]:
        """At least one member, and then more on demand for as long as draws succeed."""
        codes = self.trainer.codes
        self._reset_weights()
        if not first_stage:
            self._reweight()
        for member, ballot in self._prototype_members() if (codes == codes[0]).all() else self._voting_members():
            yield member
            self.tally.add(member, ballot)
            self._reweight()

    def _reset_weights(self) -> None:
        self._weights = np.full(len(self.trainer.X), 1 / len(self.trainer.X))

    def _reweight(self) -> None:
        self._weights = reweighted(self._weights, self.tally.winners() != self.trainer.codes)

    def _prototype_members(self) -> Iterator[Candidate]:
        """For a stage with one class: each member keeps a few rows that no other has, drawn by weight."""
        free = np.arange(len(self._weights))
        while len(free):
            size, weights = min(self.trainer.n_prototypes, len(free)), self._weights[free]
            rows = self.random.choice(free, size, replace=False, p=weights / weights.sum())
            yield self.trainer.fit(rows, self.random)
            free = np.setdiff1d(free, rows)

    def _voting_members(self) -> Iterator[Candidate]:
        candidate = self._next_member()
        if candidate is None:
            # The stage's classes must be learnt somehow. If the base raises on all rows too, the caller hears why.
            yield self._weighed(*self.trainer.fit(self.random.permutation(len(self._weights)), self.random))
        while candidate is not None:
            yield candidate
            candidate = self._next_member()

    def _next_member(self) -> Candidate | None:
        if candidate := self._draw_member():
            return candidate
        # Most of the weight may sit on a few rows that the base cannot learn, such as mislabelled ones.
        self._reset_weights()
        return self._draw_member()

    def _draw_member(self) -> Candidate | None:
        codes = self.trainer.codes
        size = max(2, round(self.subset_size * len(codes)))
        for _ in range(MAX_DRAWS):
            rows = self.random.choice(len(codes), size, replace=self.replacement, p=self._weights)
            if (codes[rows] == codes[rows[0]]).all():
                continue
            try:
                member, ballot = self.trainer.fit(rows, self.random)
            except (ValueError, ArithmeticError):  # such as too few rows of a class for this base
                continue
            # Exactly ½ is common, since reweighting gives that much to the hard rows: rounding must not decide it.
            if self._error(ballot) <= 0.5 + TIE_TOLERANCE:
                return self._weighed(member, ballot)
        return None

    def _error(self, ballot: Ballot) -> float:
        return float(self._weights[ballot.votes != self.trainer.codes].sum())

    def _weighed(self, member: Member, ballot: Ballot) -> Candidate:
        error = min(max(self._error(ballot), self.error_floor), ERROR_CEILING)
        return replace(member, weight=float(np.log((1 - error) / error))), ballot
