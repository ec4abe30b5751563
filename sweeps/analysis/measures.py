"""Metrics and curves as a `Run` may hold them: finite, and few enough to log quickly."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sweeps.analysis.summary import Curve

MAX_POINTS = 300


def finite(metrics: Mapping[str, float | None]) -> dict[str, float]:
    return {name: float(value) for name, value in metrics.items() if value is not None and math.isfinite(value)}


def trial_counts(trials: pd.DataFrame) -> dict[str, float]:
    """Of one configuration's trials."""
    return {"n_trials": len(trials), "n_failed": int((trials["status"] != "ok").sum())}


def thinned(steps: ArrayLike, values: ArrayLike) -> Curve:
    """Evenly spaced finite points of a curve, with its first and last.

    >>> curve = thinned(range(1000), range(1000))
    >>> len(curve.steps), curve.steps[0], curve.steps[-1]
    (300, 0, 999)
    """
    values = np.asarray(values, dtype=float)
    kept = np.flatnonzero(np.isfinite(values))
    kept = kept[np.linspace(0, len(kept) - 1, min(len(kept), MAX_POINTS)).round().astype(int)]
    return Curve(steps=np.asarray(steps)[kept].tolist(), values=values[kept].tolist())
