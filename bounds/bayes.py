"""Bounds on the Bayes error from a kNN error: equation 1.2 of Wenzel and Förstner (2009)."""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import ArrayLike


@register_jitable
def lower_bound(error: Any, n_classes: Any) -> Any:
    """q − sqrt(max(0, q² − error·q)) with q = (C − 1)/C, for scalars in kernels and for arrays outside them.

    It is rearranged so that small errors lose no digits, and is 0 for fewer than two classes.
    """
    chance = 1.0 - 1.0 / np.maximum(n_classes, 1.0)
    capped = np.minimum(error, chance)
    return capped / (1.0 + np.sqrt(1.0 - capped / np.maximum(chance, 0.5)))


def bayes_bounds(error: ArrayLike, n_classes: ArrayLike) -> tuple[Any, Any]:
    """The lower and upper bound on the Bayes error of `n_classes` classes whose kNN error is `error`.

    Both hold in the limit of many samples, so on real data they are estimates.

    Parameters
    ----------
    error
        The kNN error, from 0 to 1.
    n_classes
        The number of classes. Arrays broadcast.

    Returns
    -------
    tuple[Any, Any]
        The lower and the upper bound, as numbers or arrays.

    Examples
    --------
    >>> lower, upper = bayes_bounds(0.18, 2)
    >>> round(lower, 12), upper
    (0.1, 0.18)
    """
    errors, counts = np.broadcast_arrays(np.asarray(error, dtype=np.float64), np.asarray(n_classes, dtype=np.float64))
    if not np.all((errors >= 0) & (errors <= 1)):
        raise ValueError("error must be a fraction from 0 to 1.")
    if not np.all(np.isfinite(counts) & (counts >= 1) & (counts == np.floor(counts))):
        raise ValueError("n_classes must be a whole number of at least 1.")
    lower = lower_bound(errors, counts)
    return (float(lower), float(errors)) if errors.ndim == 0 else (lower, errors.copy())
