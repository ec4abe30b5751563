"""The slow, obvious twin of the ensembles: `SVC(kernel="rbf")` per member, and every vote counted from scratch."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.svm import SVC


@dataclass(eq=False)
class PlainMember:
    svm: SVC | None
    known: list[int]
    rows: np.ndarray
    row_classes: np.ndarray
    weight: float = 0.0

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.full(len(X), self.known[0]) if self.svm is None else self.svm.predict(X)


def plain_scores(
    votes: np.ndarray, weights: list[float], known: list[list[int]], n_classes: int, dynamic: bool
) -> np.ndarray:
    """Classes × rows, from members × rows."""
    row_weights = np.outer(weights, np.ones(votes.shape[1]))
    for c in range(n_classes if dynamic else 0):
        trained = sum(weight for weight, classes in zip(weights, known, strict=True) if c in classes)
        share = np.array(weights) @ (votes == c) / trained if trained else 0
        for t, classes in enumerate(known):
            if c not in classes:
                row_weights[t] *= 1 - share
    return np.array([(row_weights * (votes == c)).sum(axis=0) for c in range(n_classes)])


@dataclass
class PlainEnsemble:
    """With `remember`, a member predicts each array once, as a careful hand-written loop would have it."""

    dynamic: bool
    n_estimators: int
    C: float
    gamma: float
    random_state: int
    subset_size: float = 0.5
    replacement: bool = False
    error_floor: float = 1e-4
    dead_heat: str = "nearest"
    n_prototypes: int = 20
    remember: bool = False

    def __post_init__(self) -> None:
        self.random = np.random.RandomState(self.random_state)
        self.labels: list[object] = []
        self.members: list[PlainMember] = []
        self.memory: dict[tuple[int, int], tuple[object, np.ndarray]] = {}

    def votes_of(self, member: PlainMember, X: np.ndarray) -> np.ndarray:
        key = id(member), id(X)
        if not self.remember or key not in self.memory:
            self.memory[key] = (member, X), member.predict(X)  # holding both keeps their ids from being reused
        return self.memory[key][1]

    def winners(self, X: np.ndarray, members: list[PlainMember]) -> np.ndarray:
        votes = np.array([self.votes_of(member, X) for member in members])
        weights = [member.weight for member in members]
        scores = plain_scores(votes, weights, [member.known for member in members], len(self.labels), self.dynamic)
        running = scores >= scores.max(axis=0) - 1e-9 * sum(weights)
        if self.dead_heat == "lowest-label":
            taken = np.zeros(len(X), dtype=bool)
            for c in np.argsort(np.array(self.labels)):
                running[c] &= ~taken
                taken |= running[c]
        for member in members:
            if member.svm is None:
                running[member.known[0]] = True
        undecided = running.sum(axis=0) > 1
        nearest = np.full(scores.shape, np.inf)
        for member, member_votes in zip(members, votes, strict=True):
            for c in member.known:
                asked = undecided & running[c] & (member_votes == c)
                distances = cdist(X[asked], member.rows[member.row_classes == c]).min(axis=1)
                nearest[c, asked] = np.minimum(nearest[c, asked], distances)
        return np.where(undecided, nearest.argmin(axis=0), running.argmax(axis=0))

    def predict(self, X: np.ndarray, n_members: int | None = None) -> np.ndarray:
        return np.array(self.labels)[self.winners(X, self.members[:n_members])]

    def draw(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> PlainMember | None:
        for _ in range(10):
            rows = self.random.choice(len(X), max(2, round(self.subset_size * len(X))), self.replacement, weights)
            if len(set(y[rows])) == 1:
                continue
            svm = SVC(kernel="rbf", C=self.C, gamma=self.gamma).fit(X[rows], y[rows])
            kept = list(rows[svm.support_])
            room = {c: self.n_prototypes - count for c, count in zip(svm.classes_, svm.n_support_, strict=True)}
            for row in rows:
                if room[y[row]] > 0 and row not in kept:
                    kept.append(row)
                    room[y[row]] -= 1
            member = PlainMember(svm, list(svm.classes_), X[kept], y[kept])
            error = weights[self.votes_of(member, X) != y].sum()
            if error <= 0.5 + 1e-9:
                error = np.clip(error, self.error_floor, 0.499)
                member.weight = np.log((1 - error) / error)
                return member
        return None

    def partial_fit(self, X: np.ndarray, labels: np.ndarray) -> None:
        self.labels += [label for label in dict.fromkeys(labels) if label not in self.labels]
        y = np.array([self.labels.index(label) for label in labels])
        weights = np.full(len(X), 1 / len(X))
        free = list(range(len(X)))
        for _ in range(self.n_estimators):
            if self.members:
                right = self.winners(X, self.members) == y
                error = weights[~right].sum()
                if 0 < error < 0.5:
                    weights[right] *= error / (1 - error)
                    weights /= weights.sum()
            if len(set(y)) > 1:
                member = self.draw(X, y, weights)
                if member is None:
                    weights = np.full(len(X), 1 / len(X))
                    member = self.draw(X, y, weights)
                assert member is not None, "the twin covers stages that an SVM can learn"
                self.members.append(member)
            elif free:
                size = min(self.n_prototypes, len(free))
                rows = self.random.choice(free, size, False, weights[free] / weights[free].sum())
                self.members.append(PlainMember(None, [y[0]], X[rows], y[rows]))
                free = [row for row in free if row not in rows]
