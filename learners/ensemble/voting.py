"""The two votes: weighted majority (Learn++) and dynamic weighted voting (Learn++.MT).

Erdem et al. (2005) describe the dynamic vote in words only, so this is a reconstruction. Per row, P_c is the share that
votes for c of the weight of the members trained on c, and a member's weight is multiplied by 1 − P_c for every class c
that it never saw.
"""

import numpy as np

from learners.ensemble.members import Ballot, Member, poll

TIE_TOLERANCE = 1e-9  # relative: to the members' total weight for scores, to the shortest for distances


class Tally:
    """The running vote on a fixed set of rows. Matrices have one row per class code and one column per row."""

    def __init__(self, X: np.ndarray, *, dynamic: bool, dead_heat: str) -> None:
        self.X, self.dynamic, self.dead_heat = X, dynamic, dead_heat
        self._labels = np.empty(0)
        self._votes = np.zeros((0, len(X)))
        self._nearest = np.zeros((0, len(X)))
        self._trained_weight = np.zeros(0)
        self._total_weight = 0.0
        self._taught_alone: set[int] = set()
        # Members that know the same classes are discounted alike, so a dynamic vote needs only their sum.
        self._group_votes: dict[tuple[int, ...], np.ndarray] = {}

    def add_stages(self, stages: list[list[Member]]) -> "Tally":
        """Poll and count every member of these stages."""
        for members in stages:
            for member, ballot in zip(members, poll(members, self.X), strict=True):
                self.add(member, ballot)
        return self

    def add(self, member: Member, ballot: Ballot) -> None:
        """Count one more member."""
        if new_classes := len(member.labels) - len(self._labels):
            self._labels = member.labels
            self._votes = np.pad(self._votes, ((0, new_classes), (0, 0)))
            self._nearest = np.pad(self._nearest, ((0, new_classes), (0, 0)), constant_values=np.inf)
            self._trained_weight = np.pad(self._trained_weight, (0, new_classes))
        cells = ballot.votes, np.arange(len(self.X))
        self._nearest[cells] = np.minimum(self._nearest[cells], ballot.distances)
        if len(member.codes) == 1:
            self._taught_alone.add(int(member.codes[0]))
            return
        self._votes[cells] += member.weight
        self._trained_weight[member.codes] += member.weight
        self._total_weight += member.weight
        if self.dynamic:
            group = tuple(member.codes.tolist())
            votes = member.weight * (ballot.votes == member.codes[:, None])
            self._group_votes[group] = self._group_votes.get(group, 0.0) + votes

    def scores(self) -> np.ndarray:
        """The weight behind each class, after any discount."""
        if not self.dynamic:
            return self._votes
        doubt = 1 - self._votes / np.where(self._trained_weight > 0, self._trained_weight, 1)[:, None]
        scores = np.zeros_like(self._votes)
        for group, votes in self._group_votes.items():
            scores[list(group)] += votes * np.delete(doubt, group, axis=0).prod(axis=0)
        return scores

    def winners(self) -> np.ndarray:
        """Each row's class code."""
        scores = self.scores()
        running = scores >= scores.max(axis=0) - TIE_TOLERANCE * self._total_weight
        if self.dead_heat == "lowest-label":
            by_label = np.argsort(self._labels)
            running = np.arange(len(by_label))[:, None] == by_label[running[by_label].argmax(axis=0)]
        # A member with one class would vote for it anywhere, so it has no weight and competes by distance instead.
        running[list(self._taught_alone)] = True
        shortest = np.where(running, self._nearest, np.inf).min(axis=0)
        return (running & (self._nearest <= shortest * (1 + TIE_TOLERANCE))).argmax(axis=0)

    def predictions(self) -> np.ndarray:
        """Each row's label."""
        return self._labels[self.winners()]
