"""A curve as arrays, and the one way in which it is thinned for figures and for MLflow."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeps.analysis.summary import Curve
from sweeps.common.arrays import Floats

MAX_POINTS = 300


class Line(NamedTuple):
    x: NDArray
    y: Floats

    def thinned(self, most: int = MAX_POINTS) -> "Line":
        """At most so many of its points: both ends and each stretch's extremes, so that spikes survive."""
        n = len(self.x)
        if n <= most:
            return Line(self.x.copy(), self.y.copy())  # a view would keep a whole chunk in memory
        width = math.ceil(n / (most // 2 - 1))
        stretches = np.minimum(np.arange(math.ceil(n / width) * width), n - 1).reshape(-1, width)
        values, firsts = self.y[stretches], stretches[:, 0]
        kept = np.unique(np.concatenate([[0, n - 1], firsts + values.argmin(axis=1), firsts + values.argmax(axis=1)]))
        return Line(self.x[kept], self.y[kept])

    def at(self, x: NDArray) -> Floats:
        """The latest score at or before each `x`, or else the first."""
        return self.y[np.maximum(np.searchsorted(self.x, x, side="right") - 1, 0)]

    def as_curve(self, most: int = MAX_POINTS) -> Curve:
        """Its finite points, thinned, at whole steps."""
        x, y = Line(self.x[np.isfinite(self.y)], self.y[np.isfinite(self.y)]).thinned(most)
        return Curve(steps=np.rint(x).astype(int).tolist(), values=y.tolist())
