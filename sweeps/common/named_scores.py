"""The scores that a user's function gives by name, and which of them count."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from sweeps.common.arrays import Floats


class NamedScores(NamedTuple):
    """What `scoring.better` and `scoring.target` say of them.

    >>> NamedScores.of(["a", "b"], {"target": ["b", "exam"]}).names
    ('a', 'b', 'exam')
    """

    names: tuple[str, ...]  # the tasks, and then any targets that are never taught
    target: tuple[str, ...]
    are_accuracies: bool  # from 0 to 1. Else they are any finite numbers
    is_lower_better: bool

    @classmethod
    def of(cls, tasks: Sequence[str], scoring: Mapping[str, Any]) -> Self:
        """From the spec's table `scoring`."""
        better, target = scoring.get("better"), scoring.get("target") or ()
        names = tuple(dict.fromkeys([*tasks, *target]))
        return cls(names, tuple(target or tasks), not (better or target), better == "lower")

    @property
    def weights(self) -> Floats:
        return np.array([name in self.target for name in self.names], float)

    def as_merits(self, scores: Floats) -> Floats:
        """Turned so that more is better."""
        return -scores if self.is_lower_better else scores
