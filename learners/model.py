"""The state of a linear learner on coded labels, which an estimator and a scored stream both drive."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from learners.arrays import Floats, Ints
from learners.running_statistics import Arrivals, RunningStatistics, Spread

# Each place down the tie ranking costs this share of a typical score: more than rounding, less than real differences.
TIE_SHARE = 1e-10
# Squares of features, and their sums, must not overflow.
LARGEST_FEATURE = 1e50
BLOCK_ROWS = 1024


def check_magnitude(X: Floats) -> None:
    if X.size and not -LARGEST_FEATURE <= X.min() <= X.max() <= LARGEST_FEATURE:
        raise ValueError(f"Features must be finite and within ±{LARGEST_FEATURE:g}. Scale them first.")


class Rule(NamedTuple):
    """Row x scores `weights @ (x - centre) + offsets`, with an entry for each class of `classes`."""

    classes: Ints
    weights: Floats
    centre: Floats
    offsets: Floats

    def scores(self, X: Floats) -> Floats:
        return (X - self.centre) @ self.weights.T + self.offsets

    def offsets_from(self, origin: Floats) -> Floats:
        """The offsets for rows that are measured from `origin` instead of the centre."""
        return self.offsets + self.weights @ (origin - self.centre)


class Model(ABC):
    """Learns rows whose labels are codes. Its settings are attributes, named like its estimator's parameters."""

    def __init__(self, n_classes: int, n_features: int, **settings: Any) -> None:
        self.statistics = RunningStatistics(n_classes, n_features)
        self.configure(**settings)

    def configure(self, **settings: Any) -> None:
        vars(self).update(settings)
        self._rule: Rule | None = None

    def widen(self, positions: Ints, n_classes: int) -> None:
        """Make room for new classes; the known ones move to `positions`."""
        self.statistics.widen(positions, n_classes)

    def admit(self, X: Floats, codes: Ints) -> Arrivals:
        """Count a block in. Whoever calls this goes on to update the rest of the state."""
        self._rule = None
        return self.statistics.admit(X, codes)

    def learn(self, X: Floats, codes: Ints, rows: Ints) -> None:
        """Learn `X[rows]` in order. Kernels see gathered copies, so one compiled version serves read-only data too."""
        for start in range(0, len(rows), BLOCK_ROWS):
            block = rows[start : start + BLOCK_ROWS]
            self.learn_block(np.ascontiguousarray(X[block]), codes[block])

    def rule(self) -> Rule:
        """The present classifier over the taught classes. Its first largest score wins, ties included."""
        if self._rule is None:
            rule = self.solve(self.statistics.taught.copy())
            handicaps = self.handicap(self.statistics.spread) * np.arange(len(rule.classes))
            self._rule = rule._replace(offsets=rule.offsets - handicaps)
        return self._rule

    def handicap(self, spread: Spread) -> Floats:
        return TIE_SHARE * self.typical_score(spread)

    @abstractmethod
    def learn_block(self, X: Floats, codes: Ints) -> object: ...

    @abstractmethod
    def solve(self, classes: Ints) -> Rule:
        """The scores of these classes, with no regard to ties."""

    @abstractmethod
    def typical_score(self, spread: Spread) -> Floats:
        """The order of magnitude of the scores, and so of their rounding errors."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_rule": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Object stores and memory maps hand back read-only arrays, and learning goes on in place.
        vars(self).update(state)
        for owner in (self, self.statistics):
            arrays = {name: value for name, value in vars(owner).items() if isinstance(value, np.ndarray)}
            vars(owner).update({name: np.array(array) for name, array in arrays.items()})


@dataclass(frozen=True)
class Blueprint:
    """What one of the four linear learners builds its model from."""

    model_type: type[Model]
    settings: dict[str, Any]

    def build(self, n_classes: int, n_features: int) -> Any:
        return self.model_type(n_classes, n_features, **self.settings)


def blueprint_of(learner: Any) -> Blueprint | None:
    """That of exactly one of the four, once its parameters are checked: a subclass may learn differently."""
    if "_blueprint" not in vars(type(learner)):
        return learner if isinstance(learner, Blueprint) else None
    from learners.sklearn_private import validate_parameters

    validate_parameters(learner)
    return learner._blueprint()
